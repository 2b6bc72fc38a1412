"""Writes a DLL that has no code, and passes its one function on to another DLL.

It needs no compiler, so a wheel can be tested on a machine that has no toolchain.
"""

import struct

_FILE_ALIGNMENT, _PAGE = 0x200, 0x1000
_DIRECTORY_SIZE = 40


def forwarding_dll(name: str, function: str, target: str) -> bytes:
    """`target` is `MODULE.FUNCTION`."""
    exports = _export_table(name, function, target)
    headers = _headers(len(exports))
    return headers.ljust(_FILE_ALIGNMENT, b"\0") + exports.ljust(_FILE_ALIGNMENT, b"\0")


def _export_table(name: str, function: str, target: str) -> bytes:
    """An export whose address lies inside the table itself is the name of another's export."""
    addresses = _PAGE + _DIRECTORY_SIZE
    names, ordinals, name_at = addresses + 4, addresses + 8, addresses + 10
    function_at = name_at + len(name) + 1
    target_at = function_at + len(function) + 1
    directory = struct.pack("<12x7I", name_at, 1, 1, 1, addresses, names, ordinals)
    tables = struct.pack("<IIH", target_at, function_at, 0)
    return directory + tables + f"{name}\0{function}\0{target}\0".encode("ascii")


def _headers(table_size: int) -> bytes:
    dos = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I", 0x40)
    optional = b"".join([
        struct.pack("<H22xQ", 0x20B, 0x1_8000_0000),  # 64 bits, no entry point, the usual base
        struct.pack("<II6H4x", _PAGE, _FILE_ALIGNMENT, 6, 0, 0, 0, 6, 0),
        struct.pack("<II4xHH", 2 * _PAGE, _FILE_ALIGNMENT, 3, 0x160),  # it may load anywhere
        struct.pack("<36xI", 16),  # the number of data directories
        struct.pack("<II120x", _PAGE, table_size),  # of which the exports are the first
    ])  # fmt: skip
    coff = struct.pack("<4sHH12xHH", b"PE", 0x8664, 1, len(optional), 0x2022)  # x64, a DLL
    section = struct.pack(
        "<8s4I12xI", b".edata", table_size, _PAGE, _FILE_ALIGNMENT, _FILE_ALIGNMENT, 0x4000_0040
    )
    return dos + coff + optional + section

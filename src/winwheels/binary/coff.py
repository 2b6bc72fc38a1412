"""Objects and static libraries: machine, C runtime, needs and GPU code, member by member."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from winwheels.binary import elf, fatbin, symbols
from winwheels.binary.model import MACHINES, Binary
from winwheels.binary.span import Corrupt, Span
from winwheels.formats.cuda import Arch

_BIG_OBJECT = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")
_IMPORT_STUB = b"\0\0\xff\xff\0\0"  # then its machine
_RUNTIME = re.compile(
    rb'RuntimeLibrary=(M[TD])_[a-z]+(Release|Debug)|DEFAULTLIB:"?(LIBCMT|MSVCRT)(D?)\b',
    re.IGNORECASE,
)
_DEFAULT_LIBRARY = re.compile(rb'[-/]defaultlib:"?([\w+-]+)')
_INDEXES = {b"/": 4, b"/SYM64/": 8}  # the name of an archive's index -> the width of its numbers


class Header(NamedTuple):
    machine: int
    time_at: int
    table: int = 0  # of its sections
    sections: int = 0
    symbols_at: int = 0
    symbols_size: int = 0
    symbol_size: int = 18


def read_header(span: Span) -> Header | None:
    """None for what is no COFF object: a symbol table, LLVM bitcode, a text file."""
    if span.size < 20:
        return None
    machine, count, symbols_at, rows, optional_size = span.unpack("<HH4xIIH", 0)
    header = Header(machine, 4, 20 + optional_size, count, symbols_at, 18 * rows)
    if (machine, count) == (0, 0xFFFF):  # an import stub, a /bigobj object or a /GL object
        header = Header(span.unpack("<H", 6)[0], 8)
        if span.size >= 56 and span.read(12, 16) == _BIG_OBJECT:
            count, symbols_at, rows = span.unpack("<III", 44)
            header = Header(header.machine, 8, 56, count, symbols_at, 20 * rows, 20)
    return header if header.machine in MACHINES else None


def read_object(span: Span, name: str = "") -> Binary | None:
    if span.size >= 20 and span.read(0, 4) == elf.MAGIC:
        return elf.read(span)
    header = read_header(span)
    if header is None:
        return None
    sections = list(_sections(span, header.table, header.sections))
    directives = b"".join(
        data.read(0, min(data.size, 1 << 20)) for n, data in sections[:8] if n == ".drectve"
    )
    runtimes = {}
    for linkage, build, library, debug in _RUNTIME.findall(directives.upper()):
        flag = linkage.decode() or ("MT" if library == b"LIBCMT" else "MD")
        runtimes[f"/{flag}{'d' * bool(debug or build == b'DEBUG')}"] = [name]
    # GNU's import libraries are made of objects, the last of which has the DLL's name in .idata$7.
    is_stub = not header.sections and span.read(0, 6) == _IMPORT_STUB
    tables = [(section, data) for section, data in sections if section.startswith(".idata$")]
    dlls = [data.string(0) for section, data in tables if section == ".idata$7" and data.size > 4]
    if is_stub:
        dlls.append(span.string(21 + len(span.string(20))))
    wanted = symbols.imported(span, header.symbols_at, header.symbols_size, header.symbol_size)
    return Binary(
        kind="object",
        machine=MACHINES[header.machine],
        size=span.size,
        runtimes=runtimes,
        gpu=fatbin.in_sections(sections),
        is_static=not (is_stub or tables),
        stubs_for=frozenset(dll.lower() for dll in dlls if dll),
        dllimports=frozenset(() if tables else wanted),
        default_libraries=frozenset(
            map(bytes.decode, _DEFAULT_LIBRARY.findall(directives.lower()))
        ),
    )


def _sections(span: Span, table: int, count: int) -> Iterator[tuple[str, Span]]:
    """The few sections that matter. An object of C++ can have a hundred thousand others."""
    headers = span.part(table, 40 * count)
    for start in range(0, headers.size, 40 << 12):
        block = headers.read(start, min(40 << 12, headers.size - start))
        for found in re.finditer(rb"\.drectve|\.nv_fatb|__nv_rel|\.idata\$\d", block):
            if found.start() % 40 == 0:
                size, offset = headers.unpack("<16xII", start + found.start())
                yield found[0].decode(), span.part(offset, size)


def _entries(span: Span) -> Iterator[tuple[bytes, int, int, bytes]]:
    """The name as it is written, the offset, the size and the first 8 bytes of each member."""
    at, end, read = 8, span.size, span.read
    while at < end:
        header = read(at, 68 if at + 68 <= end else 60)
        digits = header[48:58].strip()
        if header[58:60] != b"`\n" or not digits.isdigit():
            raise Corrupt(f"the member at byte {at:,} has no sound header")
        size = int(digits)
        if at + 60 + size > end:
            raise Corrupt(f"it is cut off: {at + 60 + size:,} bytes are needed, {end:,} there")
        yield header[:16].rstrip(), at + 60, size, header[60:]
        at += 60 + size + size % 2


def members(span: Span, *, every_stub: bool = True) -> Iterator[tuple[str, Span]]:
    """An import library has tens of thousands of stubs, and one for each DLL may tell all."""
    long_names, stubs = b"", set()
    for name, at, size, head in _entries(span):
        if not every_stub and head.startswith(_IMPORT_STUB):
            if (name, head) in stubs:
                continue
            stubs.add((name, head))
        if name == b"//":
            long_names = span.read(at, size)
        elif name[:1] == b"/" and name[1:].isdigit():
            start = int(name[1:])
            name = re.split(rb"\0|/\n", long_names[start : start + 1024], maxsplit=1)[0]
            yield name.decode(errors="replace"), span.part(at, size)
        elif name[:1] != b"/":
            yield name.removesuffix(b"/").decode(errors="replace"), span.part(at, size)


def _defined(span: Span) -> Sequence[int]:
    name, at, size, _ = next(_entries(span), (b"", 0, 0, b""))
    return symbols.defined(span.part(at, size), _INDEXES[name]) if size and name in _INDEXES else ()


def read_archive(span: Span) -> Binary:
    machines: set[str] = set()
    runtimes: dict[str, list[str]] = {}
    gpu: set[Arch] = set()
    dlls: set[str] = set()
    dllimports: set[str] = set()
    libraries: set[str] = set()
    is_static = False
    for name, data in members(span, every_stub=False):
        if member := read_object(data, name):
            machines.add(member.machine)
            gpu |= member.gpu
            dlls |= member.stubs_for
            dllimports |= member.dllimports
            libraries |= member.default_libraries
            is_static |= member.is_static
            for flag in member.runtimes:
                runtimes.setdefault(flag, []).append(name)
    return Binary(
        kind="library",
        machine=" and ".join(sorted(machines)),
        size=span.size,
        runtimes=runtimes,
        gpu=frozenset(gpu),
        is_static=is_static,
        stubs_for=frozenset(dlls),
        defines=_defined(span),
        dllimports=frozenset(dllimports),
        default_libraries=frozenset(libraries),
    )

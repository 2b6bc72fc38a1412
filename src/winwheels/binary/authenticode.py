"""The Authenticode signature of a DLL or program. Whether its signer is trusted is not asked.

Signing pads the file to eight bytes, appends the signature, and sets two fields of the header.
"""

import hashlib
from typing import IO, NamedTuple

from winwheels.binary import pe
from winwheels.binary.span import Span

_CERTIFICATES = 4  # an index into `Image.tables`; this table's address is an offset in the file
_ALIGNMENT = 8
_BLOCK = 1 << 20
_ALGORITHMS = ("sha256", "sha1", "sha384", "sha512")


class _Layout(NamedTuple):
    fields: tuple[range, range]  # the checksum, and the entry that points to the signature
    end: int  # of all that comes before the signature
    signature: bytes


def _layout(file: IO[bytes]) -> _Layout:
    """Raises Corrupt for another kind of file."""
    span = Span.of(file)
    image = pe.Image(span)
    checksum = image.optional_header + 64
    tables = image.optional_header + (112 if image.thunk == "<Q" else 96)
    entry = tables + 8 * _CERTIFICATES
    fields = range(checksum, checksum + 4), range(entry, entry + 8)
    start, size = image.tables[_CERTIFICATES]
    if size and start + size == span.size:
        return _Layout(fields, start, span.read(start, size))
    return _Layout(fields, span.size, b"")


def digest(file: IO[bytes], algorithm: str = "sha256") -> bytes:
    """The hash that a signature vouches for. Signing does not change it."""
    (checksum, entry), end, _ = _layout(file)
    hashed = hashlib.new(algorithm)
    for start, stop in ((0, checksum.start), (checksum.stop, entry.start), (entry.stop, end)):
        file.seek(start)
        for at in range(start, stop, _BLOCK):
            hashed.update(file.read(min(_BLOCK, stop - at)))
    hashed.update(bytes(-end % _ALIGNMENT))
    return hashed.digest()


def is_signed(file: IO[bytes]) -> bool:
    """A signature does not count if the file was changed afterwards."""
    signature = _layout(file).signature
    return bool(signature) and any(digest(file, name) in signature for name in _ALGORITHMS)


def strip(file: IO[bytes]) -> None:
    """Leaves the same bytes of a signed file as of the file before it was signed."""
    fields, end, _ = _layout(file)
    for field in fields:
        file.seek(field.start)
        file.write(bytes(len(field)))
    file.seek(end)
    file.write(bytes(-end % _ALIGNMENT))
    file.truncate()

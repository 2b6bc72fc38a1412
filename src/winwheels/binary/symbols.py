"""What a static library defines, and what it expects from DLLs."""

import re
from array import array
from collections.abc import Iterator

from winwheels.binary.span import Corrupt, Span

_IMPORTED = re.compile(rb"__imp_([^\0]+)")  # the prefix of whatever is declared dllimport
_IMPORTED_SHORT = re.compile(rb"__imp_([^\0]{1,2})")  # up to eight letters stand in the row itself
_BLOCK = 1 << 20


def _whole_names(span: Span) -> Iterator[bytes]:
    """A list of names that each end with a zero, in blocks that cut no name in two."""
    at = 0
    while at < span.size:
        block = span.read(at, min(_BLOCK, span.size - at))
        if at + len(block) < span.size:
            block = block[: block.rfind(b"\0") + 1]
        if not block:
            raise Corrupt("a name in it has no end")
        at += len(block)
        yield block


def defined(index: Span, width: int) -> "array[int]":
    """The hash() of each name in an archive's index, whose numbers are `width` bytes long.

    The names themselves would take hundreds of megabytes for a large library.
    """
    count = int.from_bytes(index.read(0, width), "big")
    names_at = width * (1 + count)  # past the count, and an offset for each name
    keys = array("q")
    for block in _whole_names(index.part(names_at, index.size - names_at)):
        keys.extend(map(hash, block.decode("latin-1").split("\0")))
    return keys


def imported(span: Span, table_at: int, table_size: int, row_size: int) -> set[str]:
    """The names that an object refers to as dllimport, without the prefix."""
    if not table_at:
        return set()
    found = set()
    table = span.part(table_at, table_size)
    step = _BLOCK - _BLOCK % row_size  # whole rows
    for at in range(0, table.size, step):
        rows = table.read(at, min(step, table.size - at))
        for short_name in _IMPORTED_SHORT.finditer(rows):
            if short_name.start() % row_size == 0:
                found.add(short_name[1])
    # Longer names are in the string table, which follows, and whose first four bytes are its size.
    strings_at = table_at + table_size
    if span.size >= strings_at + 4:
        (strings_size,) = span.unpack("<I", strings_at)
        for block in _whole_names(span.part(strings_at + 4, max(0, strings_size - 4))):
            found.update(_IMPORTED.findall(block))
    return {name.decode("latin-1") for name in found}

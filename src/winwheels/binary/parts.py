"""Divides a binary into the fields and sections that its format names, to say where two differ."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from winwheels.binary import coff, pe
from winwheels.binary.span import Span

_CODEVIEW = 2  # the debug entry that names a PDB
_DEBUG_ENTRY_SIZE, _DEBUG_ENTRY_LIMIT = 28, 64
_RELOCATION_SIZE = 10
_MEMBER_FIELDS = (("time", 16, 12), ("owner", 28, 6), ("group", 34, 6), ("mode", 40, 8))
PDB_GUID, PDB_PATH = "debug directory field PDB GUID and age", "debug directory field PDB path"


class Part(NamedTuple):
    name: str
    data: Span
    follows: bool = False  # an offset, size or sum, which changes with the parts that it describes
    without: tuple[Span, ...] = ()  # fields inside it, which are parts of their own
    is_field: bool = False  # one value, such as a time or a path


def _field(name: str, data: Span, *, follows: bool = False) -> Part:
    return Part(name, data, follows=follows, is_field=True)


def of_image(span: Span) -> Iterator[Part]:
    """The parts of a DLL or program."""
    image = pe.Image(span)
    yield _field("header field TimeDateStamp", span.part(image.header + 8, 4))
    yield _field("header field LinkerVersion", span.part(image.optional_header + 2, 2))
    yield _field("header field CheckSum", span.part(image.optional_header + 64, 4), follows=True)
    fields = [*_directory_times(image), *_debug_fields(span, image)]
    yield from fields
    field_spans = tuple(field.data for field in fields)
    starts, ends = [], []
    for name, _, data in image.sections:
        yield Part(f"section {name}", data, without=field_spans)
        if data.size:
            offset = data.start - span.start
            starts.append(offset)
            ends.append(offset + data.size)
    yield Part("headers", span.part(0, min(starts, default=0)), follows=True)
    end = max(ends, default=0)
    yield Part("data after the sections", span.part(end, span.size - end), follows=True)


def _directory_times(image: pe.Image) -> Iterator[Part]:
    for name, table in (("export", pe.EXPORTS), ("resource", pe.RESOURCES)):
        address, _ = image.tables[table]
        if address:
            data, at = image.locate(address)
            yield _field(f"{name} directory field TimeDateStamp", data.part(at + 4, 4))


def _debug_fields(span: Span, image: pe.Image) -> Iterator[Part]:
    address, size = image.tables[pe.DEBUG]
    if not address:
        return
    size = min(size, _DEBUG_ENTRY_SIZE * _DEBUG_ENTRY_LIMIT)
    for entry in range(address, address + size, _DEBUG_ENTRY_SIZE):
        data, at = image.locate(entry)
        yield _field("debug directory field TimeDateStamp", data.part(at + 4, 4))
        kind, length, offset = data.unpack("<12xII4xI", at)
        if kind == _CODEVIEW and length >= 24:  # "RSDS", 20 bytes of GUID and age, then the path
            yield _field(PDB_GUID, span.part(offset + 4, 20))
            yield _field(PDB_PATH, span.part(offset + 24, length - 24))


def of_object(span: Span) -> Iterator[Part]:
    """The parts of a COFF object. Any other file has none."""
    header = coff.read_header(span)
    if header is None:
        return
    yield _field("header field TimeDateStamp", span.part(header.time_at, 4))
    if not header.sections:
        return
    symbols = span.part(header.symbols_at, header.symbols_size)
    # The string table follows the symbols, and begins with its own size in four bytes.
    names_at = header.symbols_at + symbols.size
    names_size = span.size - names_at if header.symbols_at else 0
    names = span.part(names_at, names_size)
    for index in range(header.sections):
        row = span.read(header.table + coff.SECTION_HEADER_SIZE * index, coff.SECTION_HEADER_SIZE)
        yield from _section_parts(span, row, names)
    if names.size >= 4:
        yield Part("symbol names", names.part(4, names.size - 4))
    yield Part("symbol table", symbols, follows=True)


def _section_parts(span: Span, row: bytes, names: Span) -> Iterator[Part]:
    short_name, size, offset, relocations_at, count = struct.unpack("<8s8x3I4xH6x", row)
    name = short_name.rstrip(b"\0").decode("latin-1")
    if name.startswith("/") and name[1:].isdecimal():  # the offset of a long name
        name = names.string(int(name[1:]))
    if not offset:  # as for .bss, which has a size and no bytes in the file
        size = 0
    yield Part(f"section {name}", span.part(offset, size))
    relocations = span.part(relocations_at, _RELOCATION_SIZE * count)
    yield Part(f"relocations of section {name}", relocations, follows=True)


def of_member_header(archive: Span, member: Span) -> Iterator[Part]:
    header = member.start - archive.start - coff.MEMBER_HEADER_SIZE
    for name, at, size in _MEMBER_FIELDS:
        yield _field(f"archive header field {name}", archive.part(header + at, size))

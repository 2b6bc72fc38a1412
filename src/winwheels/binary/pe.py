"""DLLs and executables: machine, imports, exports, versions and GPU code."""

import io
import itertools
import struct
from collections.abc import Iterator
from typing import NamedTuple

from winwheels.binary import coff, fatbin
from winwheels.binary.model import MACHINES, Binary, Import
from winwheels.binary.span import Corrupt, Span

MAGIC = b"MZ"

# Indexes into `Image.tables`, which the format calls its data directories.
EXPORTS, IMPORTS, RESOURCES, DEBUG, DELAY_IMPORTS, CLR = 0, 1, 2, 6, 13, 14
_TABLE_COUNT = 16
_PE32, _PE32_PLUS = 0x10B, 0x20B
_IS_DLL = 0x2000
_FIXED_FILE_INFO = b"\xbd\x04\xef\xfe"  # the signature of VS_FIXEDFILEINFO
_SECTION_LIMIT = 256
_SYMBOL_LIMIT = 500_000  # names, and
_NAME_BYTES_LIMIT = 1 << 26  # their bytes, in one file: tables can be made to overlap


class Section(NamedTuple):
    name: str
    address: int  # in memory, from the start of the image: tables point to each other by these
    data: Span


def _read_tables(span: Span, count_at: int) -> list[tuple[int, int]]:
    """The address and size of each table. One that the file lacks has zeros."""
    (count,) = span.unpack("<I", count_at)
    tables = [(0, 0)] * _TABLE_COUNT
    for index in range(min(count, _TABLE_COUNT)):
        tables[index] = span.unpack("<II", count_at + 4 + 8 * index)
    return tables


def _read_sections(span: Span, table: int, count: int) -> Iterator[Section]:
    for index in range(count):
        row = table + coff.SECTION_HEADER_SIZE * index
        name, _, address, size, offset = span.unpack("<8s4I", row)
        if not size:  # the offset of an empty section may be anything
            offset = 0
        yield Section(name.rstrip(b"\0").decode("latin-1"), address, span.part(offset, size))


class Image:
    """A PE file's headers. Its tables are read on demand."""

    def __init__(self, span: Span) -> None:
        (self.header,) = span.unpack("<I", 0x3C)  # the DOS header points to the PE header
        signature, self.machine, count, self.time, optional_size, self.flags = span.unpack(
            "<4sHHI8xHH", self.header
        )
        self.optional_header = self.header + 24
        magic, linker_major, linker_minor = span.unpack("<HBB", self.optional_header)
        if signature != b"PE\0\0" or magic not in (_PE32, _PE32_PLUS) or count > _SECTION_LIMIT:
            raise Corrupt("it starts like a Windows program, but has no sound PE header")
        self.linker = (linker_major, linker_minor)
        if magic == _PE32_PLUS:
            self.thunk, table_count_at = "<Q", 108
        else:
            self.thunk, table_count_at = "<I", 92
        self.tables = _read_tables(span, self.optional_header + table_count_at)
        self.sections = list(_read_sections(span, self.optional_header + optional_size, count))
        self._symbols = self._name_bytes = 0

    def locate(self, address: int) -> tuple[Span, int]:
        """The section that holds an address, and the offset in it."""
        for _, start, data in self.sections:
            if 0 <= address - start < data.size:
                return data, address - start
        raise Corrupt(f"a table in it points to {address:#x}, which is in no section")

    def name(self, address: int) -> str:
        data, offset = self.locate(address)
        name = data.string(offset)
        self._name_bytes += len(name)
        self._count()
        return name

    def _names(self, addresses: tuple[int, ...]) -> frozenset[str]:
        """Linkers write the names of exports end to end, and then one read gives them all."""
        if not addresses:
            return frozenset()
        first, last = addresses[0], addresses[-1]
        if 0 < last - first < 1 << 24:
            data, at = self.locate(first)
            text = data.read(at, min(last - first, data.size - at)).decode("latin-1")
            names = text.split("\0")[:-1]
            starts = itertools.accumulate((len(name) + 1 for name in names), initial=first)
            if tuple(starts) == addresses:
                return frozenset([*names, self.name(last)])
        return frozenset(map(self.name, addresses))

    def _count(self) -> None:
        self._symbols += 1
        if self._symbols > _SYMBOL_LIMIT or self._name_bytes > _NAME_BYTES_LIMIT:
            raise Corrupt(f"it lists more than {_SYMBOL_LIMIT:,} symbols, or 64 MiB of names")

    def rows(self, address: int, layout: str) -> Iterator[tuple[int, ...]]:
        """A table that ends with a row of zeros."""
        if not address:
            return
        data, start = self.locate(address)
        for at in itertools.count(start, struct.calcsize(layout)):
            row = data.unpack(layout, at)
            if not any(row):
                return
            yield row

    def symbols(self, address: int) -> Iterator[str | int]:
        """The names and ordinals that are imported from one DLL."""
        by_ordinal = 1 << (8 * struct.calcsize(self.thunk) - 1)  # the top bit
        for (entry,) in self.rows(address, self.thunk):
            if entry & by_ordinal:
                self._count()
                yield entry & 0xFFFF
            else:
                yield self.name(entry + 2)  # past the loader's hint

    def imports(self) -> Iterator[Import]:
        for names, dll, bound in self.rows(self.tables[IMPORTS][0], "<I8xII"):
            yield Import(self.name(dll), tuple(self.symbols(names or bound)), False)
        for is_relative, dll, names in self.rows(self.tables[DELAY_IMPORTS][0], "<II8xI12x"):
            if is_relative:  # absolute addresses here ended with Visual C++ 6
                yield Import(self.name(dll), tuple(self.symbols(names)), True)

    def exports(self) -> tuple[frozenset[str], range]:
        if not self.tables[EXPORTS][0]:
            return frozenset(), range(0)
        data, at = self.locate(self.tables[EXPORTS][0])
        first, count, named, names = data.unpack("<16xIII4xI", at)
        addresses: tuple[int, ...] = ()
        if named:
            data, at = self.locate(names)
            addresses = data.unpack(f"<{named}I", at)
        return self._names(addresses), range(first, first + count)

    def version(self) -> tuple[int, ...]:
        """The file version, from the fixed part of the version resource."""
        address, size = self.tables[RESOURCES]
        if not address:
            return ()
        data, at = self.locate(address)
        resources = data.read(at, min(size, data.size - at, 1 << 20))
        found = resources.find(_FIXED_FILE_INFO)
        if not 0 <= found <= len(resources) - 16:
            return ()
        minor, major, revision, build = struct.unpack_from("<4H", resources, found + 8)
        return major, minor, build, revision


def code_range(head: bytes, size: int) -> range:
    """Where a file that starts with `head` has machine code alone, which `read` never looks at."""
    if not head.startswith(MAGIC):
        return range(0)
    try:
        image = Image(Span.of(io.BytesIO(head))._replace(size=size))
    except (Corrupt, struct.error):
        return range(0)
    # A linker can be told to merge .rdata, or single tables, into .text.
    sections = {section.name: section for section in image.sections}
    if ".text" not in sections or ".rdata" not in sections:
        return range(0)
    _, address, code = sections[".text"]
    if any(0 <= table - address < code.size for table, _ in image.tables):
        return range(0)
    return range(code.start, code.start + code.size)


def read(span: Span) -> Binary:
    image = Image(span)
    exports, ordinals = image.exports()
    machine = MACHINES.get(image.machine, f"machine {image.machine:#x}")
    clr_address, _ = image.tables[CLR]
    if machine == "x86" and clr_address:  # as .NET marks an assembly for any CPU
        machine = ""
    return Binary(
        kind="DLL" if image.flags & _IS_DLL else "program",
        machine=machine,
        size=span.size,
        imports=tuple(image.imports()),
        exports=exports,
        ordinals=ordinals,
        linker=image.linker,
        version=image.version(),
        gpu=fatbin.in_sections((section.name, section.data) for section in image.sections),
    )

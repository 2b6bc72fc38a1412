"""Objects and static libraries: machine, C runtime and GPU code, member by member."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from winwheels.binary import elf, fatbin
from winwheels.binary.model import MACHINES, Binary
from winwheels.binary.span import Corrupt, Span
from winwheels.model.cuda import Arch

_BIG_OBJECT = bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")
_IMPORT_STUB = b"\0\0\xff\xff\0\0"  # then its machine
_RUNTIME = re.compile(
    rb'RuntimeLibrary=(M[TD])_[a-z]+(Release|Debug)|DEFAULTLIB:"?(LIBCMT|MSVCRT)(D?)\b',
    re.IGNORECASE,
)


class Header(NamedTuple):
    machine: int
    time_at: int
    table: int = 0  # of its sections
    sections: int = 0
    symbols_at: int = 0
    symbols_size: int = 0


def read_header(span: Span) -> Header | None:
    """None for what is no COFF object: a symbol table, LLVM bitcode, a text file."""
    if span.size < 20:
        return None
    machine, count, symbols_at, symbols, optional_size = span.unpack("<HH4xIIH", 0)
    header = Header(machine, 4, 20 + optional_size, count, symbols_at, 18 * symbols)
    if (machine, count) == (0, 0xFFFF):  # an import stub, a /bigobj object or a /GL object
        header = Header(span.unpack("<H", 6)[0], 8)
        if span.size >= 56 and span.read(12, 16) == _BIG_OBJECT:
            count, symbols_at, symbols = span.unpack("<III", 44)
            header = Header(header.machine, 8, 56, count, symbols_at, 20 * symbols)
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
    gpu = fatbin.in_sections(sections)
    return Binary(
        kind="object", machine=MACHINES[header.machine], size=span.size, runtimes=runtimes, gpu=gpu
    )


def _sections(span: Span, table: int, count: int) -> Iterator[tuple[str, Span]]:
    """The few sections that matter. An object of C++ can have a hundred thousand others."""
    headers = span.part(table, 40 * count)
    for start in range(0, headers.size, 40 << 12):
        block = headers.read(start, min(40 << 12, headers.size - start))
        for found in re.finditer(rb"\.drectve|\.nv_fatb|__nv_rel", block):
            if found.start() % 40 == 0:
                size, offset = headers.unpack("<16xII", start + found.start())
                yield found[0].decode(), span.part(offset, size)


def members(span: Span) -> Iterator[tuple[str, Span]]:
    long_names, at = b"", 8
    while at < span.size:
        header = span.read(at, 60)
        name, size = header[:16].rstrip(), header[48:58].strip()
        if header[58:] != b"`\n" or not size.isdigit():
            raise Corrupt(f"the member at byte {at:,} has no sound header")
        data = span.part(at + 60, int(size))
        at += 60 + data.size + data.size % 2
        if name == b"//":
            long_names = data.read(0, data.size)
        elif name[:1] == b"/" and name[1:].isdigit():
            name = re.split(rb"\0|/\n", long_names[int(name[1:]) :][:1024])[0]
            yield name.decode(errors="replace"), data
        elif name[:1] != b"/":
            yield name.removesuffix(b"/").decode(errors="replace"), data


def read_archive(span: Span) -> Binary:
    machines: set[str] = set()
    runtimes: dict[str, list[str]] = {}
    gpu: set[Arch] = set()
    stubs: set[bytes] = set()
    for name, data in members(span):
        # An import library has tens of thousands of stubs, and one of each machine tells all.
        if data.size >= 20 and (head := data.read(0, 8)).startswith(_IMPORT_STUB):
            if head in stubs:
                continue
            stubs.add(head)
        if member := read_object(data, name):
            machines.add(member.machine)
            gpu |= member.gpu
            for flag in member.runtimes:
                runtimes.setdefault(flag, []).append(name)
    machine = " and ".join(sorted(machines))
    return Binary(
        kind="library", machine=machine, size=span.size, runtimes=runtimes, gpu=frozenset(gpu)
    )

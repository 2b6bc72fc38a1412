"""NVIDIA's fat binaries: which machine code and PTX they hold, from the entries' headers alone."""

from collections.abc import Iterable, Iterator

from winwheels.binary.span import Corrupt, Span
from winwheels.formats.cuda import Arch

MAGIC = b"\x50\xed\x55\xba"
SECTIONS = (".nv_fatb", "__nv_rel")  # Windows cuts a section's name to eight letters
_PTX, _SASS = 1, 2
_SUFFIX_FLAGS = {1 << 20: "a", 1 << 21: "f"}
_PADDING_LIMIT = 1 << 12
_SMALLEST_HEADER, _SMALLEST_ENTRY_HEADER = 16, 48


def in_sections(sections: Iterable[tuple[str, Span]]) -> frozenset[Arch]:
    found: frozenset[Arch] = frozenset()
    for name, data in sections:
        if name.startswith(SECTIONS):
            found |= targets(data)
    return found


def targets(span: Span) -> frozenset[Arch]:
    """A linker puts the fat binaries of all the objects in one section, with padding between."""
    found: set[Arch] = set()
    at = 0
    while True:
        padding = span.read(at, min(_PADDING_LIMIT, span.size - at)).find(MAGIC)
        if padding < 0:
            return frozenset(found)
        header_size, size = span.unpack("<6xHQ", at + padding)
        start = at + padding + max(_SMALLEST_HEADER, header_size)
        found.update(_entries(span.part(start, size)))
        at = start + size


def _entries(span: Span) -> Iterator[Arch]:
    at = 0
    while at < span.size:
        kind, header_size, payload_size, target, flags = span.unpack("<H2xIQ12xI8xQ", at)
        if header_size < _SMALLEST_ENTRY_HEADER:
            raise Corrupt("its GPU code has an entry with no sound header")
        if kind in (_PTX, _SASS):
            major, minor = divmod(target, 10)
            yield Arch(kind == _PTX, major, minor, _suffix(flags))
        at += header_size + payload_size


def _suffix(flags: int) -> str:
    for flag, suffix in _SUFFIX_FLAGS.items():
        if flags & flag:
            return suffix
    return ""

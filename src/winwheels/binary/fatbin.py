"""NVIDIA's fat binaries: which machine code and PTX they hold, from the entries' headers alone."""

from collections.abc import Iterable

from winwheels.binary.span import Corrupt, Span
from winwheels.formats.cuda import Arch

MAGIC = b"\x50\xed\x55\xba"
SECTIONS = (".nv_fatb", "__nv_rel")  # Windows cuts a section's name to eight letters
_PTX, _SASS = 1, 2
_SUFFIX_FLAGS = {1 << 20: "a", 1 << 21: "f"}
_PADDING_LIMIT = 1 << 12


def in_sections(sections: Iterable[tuple[str, Span]]) -> frozenset[Arch]:
    return frozenset().union(
        *(targets(data) for name, data in sections if name.startswith(SECTIONS))
    )


def targets(span: Span) -> frozenset[Arch]:
    found, at = set(), 0
    while (gap := span.read(at, min(_PADDING_LIMIT, span.size - at)).find(MAGIC)) >= 0:
        header_size, size = span.unpack("<6xHQ", at + gap)
        start = at + gap + max(16, header_size)
        entries, at, entry = span.part(start, size), start + size, 0
        while entry < size:
            kind, header_size, payload, target, flags = entries.unpack("<H2xIQ12xI8xQ", entry)
            if header_size < 48:
                raise Corrupt("its GPU code has an entry with no sound header")
            if kind in (_PTX, _SASS):
                suffix = next((s for flag, s in _SUFFIX_FLAGS.items() if flags & flag), "")
                found.add(Arch(kind == _PTX, target // 10, target % 10, suffix))
            entry += header_size + payload
    return frozenset(found)

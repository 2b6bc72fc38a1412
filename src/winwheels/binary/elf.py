"""ELF files: just enough to say what one is, and to find the GPU code in nvcc's Linux output."""

from winwheels.binary import fatbin
from winwheels.binary.model import Binary
from winwheels.binary.span import Span

MAGIC = b"\x7fELF"
_GPU_MACHINES = (190, 224)  # NVIDIA and AMD code objects are ELF on every system
_64_BIT, _LITTLE_ENDIAN, _RELOCATABLE = 2, 1, 1
_SECTION_HEADER_SIZE = 64


def read(span: Span) -> Binary:
    width, order, kind, machine = span.unpack("<4xBB10xHH", 0)
    if machine in _GPU_MACHINES:
        return Binary(kind="GPU code", machine="GPU", size=span.size)
    sections = []
    if (width, order) == (_64_BIT, _LITTLE_ENDIAN):
        sections = _gpu_sections(span)
    return Binary(
        kind="object" if kind == _RELOCATABLE else "ELF file",
        machine="Linux",
        size=span.size,
        gpu=fatbin.in_sections(sections),
    )


def _gpu_sections(span: Span) -> list[tuple[str, Span]]:
    table, count, names_index = span.unpack("<40xQ12xHH", 0)
    rows = [span.unpack("<I20xQQ", table + _SECTION_HEADER_SIZE * index) for index in range(count)]
    if names_index >= count:
        return []
    _, names_at, names_size = rows[names_index]
    names = span.part(names_at, names_size)
    sections = []
    for name_at, offset, size in rows:
        name = names.string(name_at)
        if name.startswith(fatbin.SECTIONS):
            sections.append((name, span.part(offset, size)))
    return sections

"""ELF files: just enough to say what one is, and to find the GPU code in nvcc's Linux output."""

from winwheels.binary import fatbin
from winwheels.binary.model import Binary
from winwheels.binary.span import Span

MAGIC = b"\x7fELF"
_GPU_MACHINES = (190, 224)  # NVIDIA and AMD code objects are ELF on every system


def read(span: Span) -> Binary:
    width, order, kind, machine = span.unpack("<4xBB10xHH", 0)
    if machine in _GPU_MACHINES:
        return Binary(kind="GPU code", machine="GPU", size=span.size)
    sections = []
    if (width, order) == (2, 1):  # 64-bit, little-endian
        table, count, names_index = span.unpack("<40xQ12xHH", 0)
        rows = [span.unpack("<I20xQQ", table + 64 * index) for index in range(count)]
        if names_index < count:
            names = span.part(*rows[names_index][1:])
            named = ((names.string(name), offset, size) for name, offset, size in rows)
            sections = [
                (n, span.part(*place)) for n, *place in named if n.startswith(fatbin.SECTIONS)
            ]
    return Binary(
        kind="object" if kind == 1 else "ELF file",
        machine="Linux",
        size=span.size,
        gpu=fatbin.in_sections(sections),
    )

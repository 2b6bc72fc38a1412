"""Reads what a binary is, needs and holds, without running it or loading it into memory."""

from pathlib import Path
from typing import IO

from winwheels.binary import coff, elf, fatbin, pe
from winwheels.binary.model import Binary
from winwheels.binary.span import Corrupt, Span

_MACH_O_MAGICS = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # 64-bit, and universal

MAGICS = (pe.MAGIC, coff.ARCHIVE_MAGIC, elf.MAGIC, fatbin.MAGIC, *_MACH_O_MAGICS)
LOADABLE_SUFFIXES = (".dll", ".pyd", ".exe")
SUFFIXES = (*LOADABLE_SUFFIXES, ".lib", ".a", ".obj", ".o")


def read(file: IO[bytes]) -> Binary:
    """Raises Corrupt for anything that is not a whole binary of a known kind."""
    span = Span.of(file)
    start = span.read(0, min(8, span.size))
    if not start:
        raise Corrupt("it is empty")
    if start.startswith(pe.MAGIC):
        return pe.read(span)
    if start == coff.ARCHIVE_MAGIC:
        return coff.read_archive(span)
    if start.startswith(fatbin.MAGIC):
        return Binary(kind="GPU code", machine="GPU", size=span.size, gpu=fatbin.targets(span))
    if start.startswith(_MACH_O_MAGICS):
        return Binary(kind="Mach-O file", machine="macOS", size=span.size)
    if found := coff.read_object(span):
        return found
    raise Corrupt(f"it starts with {start!r}, as no binary does")


def read_path(path: Path) -> Binary:
    with path.open("rb") as file:
        return read(file)

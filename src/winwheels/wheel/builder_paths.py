"""Blanks out where the builder keeps its work folders and tools, wherever a build has noted it.

Such a path often has the user's name, and leads nowhere on another machine. It keeps its length,
so no offset in a binary moves, and its last folder, by which `verify` names the cause.
"""

import re
from pathlib import Path, PurePath

from msgspec.structs import astuple

from winwheels.planning.plan import Plan
from winwheels.system import files

_BLOCK = 16 << 20
_OVERLAP = 4096  # more bytes than any spelling of a folder has
# A separator and an encoding: as CMake, Windows, a string in source code, and wchar_t have a path.
_SPELLINGS = (
    ("/", "utf-8"),
    ("\\", "utf-8"),
    ("\\\\", "utf-8"),
    ("/", "utf-16-le"),
    ("\\", "utf-16-le"),
)
# A parent folder -> each of our folders in it -> what takes its place.
Blanks = dict[bytes, dict[bytes, bytes]]


def folders_of(plan: Plan) -> list[Path]:
    """The work folders and the tools that a build knows of."""
    folders = [one.folders.root for one in plan.with_needs]
    return folders + [kit.prefix for kit in astuple(plan.kits)]


def blank_out(plan: Plan, content: Path) -> None:
    blanks = _blanks(folders_of(plan))
    for _, entry in files.walk(content):
        _blank_file(Path(entry), blanks)


def _blanks(folders: list[Path]) -> Blanks:
    blanks: Blanks = {}
    for folder in folders:
        for path in (folder, PurePath(str(folder).lower())):  # as os.path.normcase leaves it
            names = ["", *path.parent.parts[1:], ""]  # without the drive, which is Z: under Wine
            blank_names = [re.sub(".", "_", name) for name in names]
            for separator, encoding in _SPELLINGS:
                parent = separator.join(names).encode(encoding)
                blank = separator.join(blank_names).encode(encoding)
                name = path.name.encode(encoding)
                blanks.setdefault(parent, {})[parent + name] = blank + name
    return blanks


def _blank_file(path: Path, blanks: Blanks) -> None:
    size = path.stat().st_size
    with path.open("r+b") as file:
        for start in range(0, size, _BLOCK):
            file.seek(start)
            # Wine touches every page that a read asks for, however small the file is.
            block = original = file.read(min(size - start, _BLOCK + _OVERLAP))
            for parent, replacements in blanks.items():
                if parent in block:
                    for folder, blank in replacements.items():
                        block = block.replace(folder, blank)
            if block != original:
                file.seek(start)
                file.write(block)

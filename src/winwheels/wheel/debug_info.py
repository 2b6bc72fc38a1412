"""For `--debug-info`: finds the PDB of each binary in a wheel, and keeps it out of the wheel."""

import mmap
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from winwheels import console
from winwheels.binary import parts
from winwheels.binary.span import Corrupt, Span
from winwheels.errors import WheelError
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wording import some

SUFFIX = ".pdbs"  # of the folder beside the wheel, which is laid out as the wheel is


def collect(plan: Plan, content: Path, folder: Path) -> None:
    """`content` is the unpacked wheel, before any runtime DLL was added."""
    made = defaultdict(list)
    for root in (content, plan.folders.tree):
        for name, entry in files.walk(root):
            if name.lower().endswith(".pdb"):
                made[entry.name.lower()].append(Path(entry))
    images = [n for n, _ in files.walk(content) if n.lower().endswith((".dll", ".pyd", ".exe"))]
    without = []
    for image in images:
        name, guid = _named_by(content / image)
        pdb = _with_guid(made[name.lower()], guid)
        if pdb:
            copy = (folder / image).with_name(name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(pdb, copy)
        else:
            without.append(image)
    if not folder.exists():
        raise WheelError(
            f"--debug-info was given, and the build left no PDB for {some(images) or 'the wheel'}.",
            "Check that the project does not link with flags of its own alone, or delete its PDBs.",
        )
    if without:
        console.say(f"there is no PDB for {some(without)}", "wheel")
    for paths in made.values():
        for path in paths:
            if content in path.parents:
                files.remove(path)


def _named_by(image: Path) -> tuple[str, bytes]:
    """The PDB's file name and GUID, as a debugger looks for them."""
    with suppress(Corrupt, KeyError), image.open("rb") as file:
        fields = {part.name: part.data for part in parts.of_image(Span.of(file))}
        path, guid = fields[parts.PDB_PATH], fields[parts.PDB_GUID]
        text = path.read(0, path.size).partition(b"\0")[0].decode(errors="replace")
        return PureWindowsPath(text).name, guid.read(0, 16)
    return "", b""


def _with_guid(pdbs: list[Path], guid: bytes) -> Path | None:
    """A linker's PDB and a compiler's may have one name, and so may those of two folders."""
    for pdb in pdbs:
        with suppress(ValueError), pdb.open("rb") as file:  # an empty file cannot be mapped
            if mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ).find(guid) >= 0:
                return pdb
    return None

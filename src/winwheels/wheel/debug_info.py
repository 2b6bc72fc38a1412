"""For `--debug-info`: finds the PDB of each binary in a wheel, and keeps it out of the wheel."""

import mmap
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

from msgspec.structs import astuple

from winwheels.binary import parts
from winwheels.binary.span import Corrupt, Span
from winwheels.errors import WheelError
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wheel.acceptance import accepted, how_to_accept
from winwheels.wheel.runtime_dlls import loadable_files
from winwheels.wording import some
from winwheels.workdir import source_tree

SUFFIX = ".pdbs"  # of the folder beside the wheel, which is laid out as the wheel is
NO_PDB = "no-pdb"  # for `accept`


def collect(plan: Plan, content: Path, folder: Path) -> None:
    """`content` is the unpacked wheel, before any runtime DLL was added."""
    made = defaultdict(list)
    for root in (content, plan.folders.tree):
        for name, entry in files.walk(root):
            if name.lower().endswith(".pdb"):
                made[entry.name.lower()].append(Path(entry))
    images = [path.relative_to(content).as_posix() for path in loadable_files(content)]
    without = []
    for image in images:
        name, guid = _named_by(content / image)
        pdb = _with_guid(made[name.lower()], guid)
        if pdb:
            copy = (folder / image).with_name(name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(pdb, copy)
        elif not accepted(plan, NO_PDB, image, PurePosixPath(image).name):
            without.append(image)
    if linked := _not_ready_made(plan, content, without):
        raise WheelError(
            f"--debug-info was given, and the build left no PDB for {some(linked)}.",
            "Check that the project does not link with flags of its own alone, strip its binaries "
            f"or delete its PDBs. To do without one, add {how_to_accept(NO_PDB, linked[0])}.",
        )
    if not folder.exists():
        raise WheelError("--debug-info was given, and no binary has a PDB.", "Leave it out.")
    for paths in made.values():
        for path in paths:
            if content in path.parents:
                files.remove(path)


def _not_ready_made(plan: Plan, content: Path, images: list[str]) -> list[str]:
    """No PDB can be had for a copy of a file of the sources, of a needed wheel or of a tool."""
    if not images:
        return []
    known = {state.sha256 for state in source_tree.read_ledger(plan.folders).written.values()}
    sizes = {(content / image).stat().st_size for image in images}
    for root in (plan.folders.needs, *(kit.prefix for kit in astuple(plan.kits))):
        for _, entry in files.walk(root):
            if entry.is_file() and entry.stat().st_size in sizes:
                known.add(files.sha256_of(Path(entry)))
    return [image for image in images if files.sha256_of(content / image) not in known]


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

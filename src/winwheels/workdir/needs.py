"""Edits in the unpacked wheels of a build's needs. Each wheel's RECORD says what it should hold."""

import base64
import csv
import os
from pathlib import Path
from typing import NamedTuple

from winwheels.errors import EditsError
from winwheels.planning.folders import Folders
from winwheels.planning.plan import Plan
from winwheels.system import file_state, files
from winwheels.wording import some
from winwheels.workdir import user_files

_MARKER = "[0-9a-f]" * 64  # the wheel's hash names an empty file, which is written last


class _Survey(NamedTuple):
    touched: list[str]  # written or deleted since the wheel was unpacked
    edited: list[str]  # of those, the files that no wheel has


def _survey(folder: Path) -> _Survey:
    """Reads only the files that are newer than the marker."""
    present = dict(files.walk(folder))
    marker = next(folder.glob(_MARKER), None)
    if marker is None:
        return _Survey(list(present), list(present))
    del present[marker.name]
    recorded = _recorded(folder)
    touched = [name for name in recorded if name not in present]
    edited = []
    unpacked, unpacked_change = _times(marker)
    for name, entry in present.items():
        written, change = _times(entry)
        if written <= unpacked and 0 < change <= unpacked_change and name in recorded:
            continue
        if name not in recorded or recorded[name] not in ("", _as_in_record(Path(entry))):
            edited.append(name)
        elif written > unpacked:
            touched.append(name)
    return _Survey(touched + edited, edited)


def _times(path: os.PathLike[str]) -> tuple[int, int]:
    _, written, change = file_state.signature(path, os.lstat(path))
    return written, abs(change)


def _recorded(folder: Path) -> dict[str, str]:
    """RECORD has no hash of itself."""
    hashes = {}
    for record in folder.glob("*.dist-info/RECORD"):
        for row in csv.reader(record.read_text("utf-8", "replace").splitlines()):
            if len(row) > 1 and "/__pycache__/" not in row[0]:
                hashes[row[0]] = row[1]
    return hashes


def _as_in_record(path: Path) -> str:
    digest = bytes.fromhex(files.sha256_of(path)) if path.is_file() else b""
    return "sha256=" + base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _surveys(folders: Folders) -> dict[Path, _Survey]:
    return {folder: _survey(folder) for folder in sorted(folders.needs.glob("[!.]*/"))}


def edited(folders: Folders) -> list[str]:
    """By their names in the work tree, such as needs/zlib/include/zlib.h."""
    names = [f"needs/{path.name}" for path in folders.needs.glob("*") if path.is_file()]
    for folder, found in _surveys(folders).items():
        names += [f"needs/{folder.name}/{name}" for name in found.edited]
    return names


def damage(plan: Plan) -> str:
    """Why the compile stage must run, though its inputs are the same. Empty if it need not."""
    for folder, found in _surveys(plan.folders).items():
        if found.touched:
            return f"{folder} differs from its wheel in {some(found.touched)}"
    return ""


def clear_changed(plan: Plan) -> None:
    """Take away each unpacked wheel that is not as it was, so that it is unpacked again."""
    folders = plan.folders
    edits = edited(folders)
    for need in plan.needs:
        own = [name for name in edits if name.startswith(f"needs/{need.recipe}/")]
        if own and not plan.request.discard_edits:
            raise EditsError(
                f"{folders.tree} has edits in the wheel of {need.recipe}: {some(own, 8)}.",
                f"To keep them, make them in the tree of `doit patch:{need.recipe}`, and run "
                f"`doit refresh:{need.recipe}`. Then add --discard-edits, which moves these away.",
            )
    user_files.shelve(folders, {name: folders.tree / name for name in edits})
    changed = {folders.needs / name.split("/")[1] for name in edits}
    changed.update(folder for folder, found in _surveys(folders).items() if found.touched)
    for folder in filter(Path.is_dir, changed):
        # Renamed first: files that a kill left without their RECORD would count as edits.
        doomed = folders.temp / "need"
        files.remove(doomed)
        files.move(folder, doomed)
        files.remove(doomed)

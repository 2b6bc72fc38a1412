"""Notices when an installed folder has lost a file, or has one with other bytes."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from winwheels.system import files

_NAME = "winwheels-contents.json"


class _File(NamedTuple):
    sha256: str  # empty for a link
    executable: bool
    state: tuple[int, int, int]


Contents = dict[str, _File]
_found_intact: set[Path] = set()


def _look_at(entry: os.DirEntry[str]) -> _File:
    status = entry.stat(follow_symlinks=False)
    sha256 = "" if entry.is_symlink() else files.sha256_of(Path(entry))
    return _File(sha256, files.is_executable(status, False), files.state(status))


def _walk(folder: Path) -> dict[str, os.DirEntry[str]]:
    return {name: entry for name, entry in files.walk(folder) if not name.startswith("winwheels-")}


def _write(folder: Path, contents: Contents) -> None:
    with suppress(OSError):  # another user's folder, or a full disk
        files.write(folder / _NAME, msgspec.json.encode(contents))


def record(folder: Path) -> None:
    """Take the folder as it is for right, unless it has a record."""
    if not (folder / _NAME).exists():
        _write(folder, {name: _look_at(entry) for name, entry in _walk(folder).items()})


def begin_build() -> None:
    _found_intact.clear()


def damaged(folder: Path) -> list[str]:
    """Reads only the files that were touched since it last looked, and looks once in a build."""
    if folder in _found_intact:
        return []
    try:
        contents = msgspec.json.decode((folder / _NAME).read_bytes(), type=Contents)
    except (FileNotFoundError, msgspec.DecodeError):
        # No sign of damage, and another build may be running these programs: record them anew.
        with suppress(OSError):
            files.remove(folder / _NAME)
        return []
    found, wrong, touched = _walk(folder), [], {}
    for name, was in contents.items():
        if name not in found:
            wrong.append(name)
        elif (
            was.sha256
            and files.state(status := found[name].stat(follow_symlinks=False)) != was.state
        ):
            now = _look_at(found[name])
            if now.sha256 != was.sha256 or was.executable > files.is_executable(status, True):
                wrong.append(name)
            touched[name] = was._replace(state=now.state)
    if touched and not wrong:
        _write(folder, contents | touched)
    if not wrong:
        _found_intact.add(folder)
    return wrong

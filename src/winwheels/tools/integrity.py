"""Notices when an installed folder has lost a file, or has one with other bytes."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from winwheels.system import file_state, files
from winwheels.system.file_state import FileState, Verdict

_NAME = "winwheels-contents.json"


_Row = tuple[str, bool, tuple[int, int, int]]  # as stored: sha256, executable, signature

Contents = dict[str, FileState]
_found_intact: set[Path] = set()


def _walk(folder: Path) -> dict[str, os.DirEntry[str]]:
    return {name: entry for name, entry in files.walk(folder) if not name.startswith("winwheels-")}


def _read(folder: Path) -> Contents | None:
    rows = files.read_json(folder / _NAME, dict[str, _Row])
    if rows is None:
        return None
    contents = {}
    for name, (sha256, executable, signature) in rows.items():
        contents[name] = FileState(sha256, executable, *signature)
    return contents


def _write(folder: Path, contents: Contents) -> None:
    rows: dict[str, _Row] = {}
    for name, state in contents.items():
        rows[name] = (state.sha256, state.executable, state.signature)
    with suppress(OSError):  # another user's folder, or a full disk
        files.write(folder / _NAME, msgspec.json.encode(rows))


def record(folder: Path) -> None:
    """Take the folder as it is for right, unless it has a record."""
    if not (folder / _NAME).exists():
        _write(folder, {name: file_state.of(entry) for name, entry in _walk(folder).items()})


def forget(folder: Path) -> None:
    files.remove(folder / _NAME)


def begin_build() -> None:
    """Have `damaged` look at every folder again."""
    _found_intact.clear()


def damaged(folder: Path) -> list[str]:
    """Reads only the files that were touched since it last looked, and looks once in a build."""
    if folder in _found_intact:
        return []
    contents = _read(folder)
    if contents is None:
        # No sign of damage, and another build may be running these programs: record them anew.
        with suppress(OSError):
            forget(folder)
        return []
    wrong, touched = _compare(folder, contents)
    if wrong:
        return wrong
    if touched:
        _write(folder, contents | touched)
    _found_intact.add(folder)
    return []


def _compare(folder: Path, contents: Contents) -> tuple[list[str], Contents]:
    """The damaged files, and new records for those that were only touched."""
    found = _walk(folder)
    wrong = []
    touched = {}
    for name, state in contents.items():
        if name not in found:
            wrong.append(name)
            continue
        if not state.sha256:  # a link need only be there
            continue
        status = found[name].stat(follow_symlinks=False)
        verdict = state.compare(found[name], status)
        if verdict is Verdict.UNTOUCHED:
            continue
        lost_its_mode = state.executable and not files.is_executable(status, on_windows=True)
        if verdict is Verdict.DIFFERENT or lost_its_mode:
            wrong.append(name)
        else:
            touched[name] = state.renewed(found[name], status)
    return wrong, touched

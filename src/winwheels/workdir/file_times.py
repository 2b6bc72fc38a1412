"""Gives a work folder its file times back, after an archive has rounded or reset them.

Ninja, CMake, clang's precompiled headers and our stamps all go by times, down to the nanosecond.
So each stage ends with a record of every file's time and hash, and the record travels along.
"""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from winwheels import console
from winwheels.planning.folders import Folders
from winwheels.system import files
from winwheels.system.file_state import FileState, Verdict
from winwheels.wording import count

# No rounding keeps this time, not even that of a floating-point number.
_ODD_TIME = 1_700_000_000_999_999_900


# As stored: size, mtime, mode and sha256. There is no change time, since no copy would keep it.
_Row = tuple[int, int, int, str]


def _read(folders: Folders) -> dict[str, _Row]:
    return files.read_json(folders.file_times, dict[str, _Row]) or {}


def _state_and_mode(row: _Row) -> tuple[FileState, int]:
    size, mtime, mode, sha256 = row
    return FileState(sha256, bool(mode & stat.S_IXUSR), size, mtime), mode


def recorded(folders: Folders) -> dict[Path, FileState]:
    """Each file as it was at the last record."""
    states = {}
    for name, row in _read(folders).items():
        state, _ = _state_and_mode(row)
        states[folders.root / name] = state
    return states


def _files(folders: Folders) -> Iterator[tuple[str, os.DirEntry[str], os.stat_result]]:
    for top in (folders.tree, folders.setup, folders.wheel, folders.logs):
        for name, entry in files.walk(top, f"{top.name}/"):
            if entry.is_file(follow_symlinks=False):
                yield name.encode(errors="replace").decode(), entry, entry.stat()


def record(folders: Folders) -> None:
    """Reads only the files that changed since the last record."""
    known = _read(folders)
    rows: dict[str, _Row] = {}
    for name, entry, status in _files(folders):
        mode = stat.S_IMODE(status.st_mode)
        if name in known:
            state, old_mode = _state_and_mode(known[name])
            if state.has_size_and_time(status) and mode == old_mode:
                rows[name] = known[name]
                continue
        rows[name] = (status.st_size, status.st_mtime_ns, mode, files.sha256_of(Path(entry)))
    files.write(folders.file_times, msgspec.json.encode(rows))
    if not folders.time_witness.exists():
        _write_witness(folders)


def _write_witness(folders: Folders) -> None:
    """Write a file that holds its own time. Where the two disagree, the times were lost."""
    with files.staged(folders.time_witness) as partial:
        partial.touch()
        files.set_time(partial, _ODD_TIME)
        partial.write_text(str(partial.stat().st_mtime_ns))  # as this file system holds it
        files.set_time(partial, _ODD_TIME)


def _has_lost_its_times(folders: Folders) -> bool:
    witness = folders.time_witness
    return witness.exists() and witness.read_bytes() != b"%d" % witness.stat().st_mtime_ns


def restore(folders: Folders) -> None:
    """A file that is not as recorded counts as changed just now, whatever time it came with."""
    if not _has_lost_its_times(folders):
        return
    known = _read(folders)
    now = time.time_ns()
    restored = 0
    for name, entry, status in _files(folders):
        if name in known and _restore_file(Path(entry), status, known[name]):
            restored += 1
        else:
            files.set_time(Path(entry), now)
    _write_witness(folders)
    if restored:
        console.say(
            f"this folder is a copy; gave {count(restored, 'file')} their times back", "plan"
        )


def _restore_file(path: Path, status: os.stat_result, row: _Row) -> bool:
    """Give a file its time and mode back. False if its bytes are not the recorded ones."""
    state, mode = _state_and_mode(row)
    if state.compare(path, status) is Verdict.DIFFERENT:
        return False
    if mode != stat.S_IMODE(status.st_mode):  # zip forgets what may be run
        path.chmod(mode)
    files.set_time(path, state.mtime)
    return True

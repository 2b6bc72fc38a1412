"""Gives a work folder its file times back, after an archive has rounded or reset them.

Ninja, CMake, clang's precompiled headers and our stamps all go by times, down to the nanosecond.
So each stage ends with a record of every file's time and hash, and the record travels along.
"""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from winwheels import console
from winwheels.planning.folders import Folders
from winwheels.system import files
from winwheels.wording import count

# No rounding keeps this time, not even that of a floating-point number.
_ODD_TIME = 1_700_000_000_999_999_900


class State(NamedTuple):
    size: int
    mtime: int
    mode: int
    sha256: str


def _read(folders: Folders) -> dict[str, State]:
    return files.read_json(folders.file_times, dict[str, State]) or {}


def recorded(folders: Folders) -> dict[Path, State]:
    """Each file as it was at the last record."""
    return {folders.root / name: state for name, state in _read(folders).items()}


def _files(folders: Folders) -> Iterator[tuple[str, os.DirEntry[str], os.stat_result]]:
    for top in (folders.tree, folders.setup, folders.wheel, folders.logs):
        for name, entry in files.walk(top, f"{top.name}/"):
            if entry.is_file(follow_symlinks=False):
                yield name.encode(errors="replace").decode(), entry, entry.stat()


def record(folders: Folders) -> None:
    """Reads only the files that changed since the last record."""
    known, states = _read(folders), {}
    for name, entry, status in _files(folders):
        now = status.st_size, status.st_mtime_ns, stat.S_IMODE(status.st_mode)
        old = known.get(name)
        states[name] = old if old and old[:3] == now else State(*now, files.sha256_of(Path(entry)))
    files.write(folders.file_times, msgspec.json.encode(states))
    if not folders.time_witness.exists():
        _write_probe(folders)


def _write_probe(folders: Folders) -> None:
    with files.staged(folders.time_witness) as partial:
        partial.touch()
        files.set_time(partial, _ODD_TIME)
        partial.write_text(str(partial.stat().st_mtime_ns))  # as this file system holds it
        files.set_time(partial, _ODD_TIME)


def restore(folders: Folders) -> None:
    """A file that is not as recorded counts as changed just now, whatever time it came with."""
    probe = folders.time_witness
    if not probe.exists() or probe.read_bytes() == b"%d" % probe.stat().st_mtime_ns:
        return
    known, now, restored = _read(folders), time.time_ns(), 0
    for name, entry, status in _files(folders):
        old, path = known.get(name), Path(entry)
        if old and old.size == status.st_size and old.sha256 == files.sha256_of(path):
            if old.mode != stat.S_IMODE(status.st_mode):  # zip forgets what may be run
                path.chmod(old.mode)
            files.set_time(path, old.mtime)
            restored += 1
        else:
            files.set_time(path, now)
    _write_probe(folders)
    if restored:
        console.say(
            f"this folder is a copy; gave {count(restored, 'file')} their times back", "plan"
        )

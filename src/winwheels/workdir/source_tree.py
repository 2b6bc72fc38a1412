"""The source tree on disk, and a ledger that tells our files from the build's and the user's."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from winwheels.planning.folders import Folders
from winwheels.system import files
from winwheels.system.windows_names import LEFTOVER
from winwheels.workdir import user_files

_OPEN_IN_AN_IDE = (".idea", ".vscode", ".vs")


class Entry(NamedTuple):
    sha256: str
    executable: bool
    size: int
    mtime: int
    changed: int = -1  # 0 if Windows wrote it, which a rehearsal does in a folder of Linux


class Ledger(msgspec.Struct):
    sources: str = ""  # a digest of what was unpacked
    written: dict[str, Entry] = {}
    built: dict[str, int] = {}  # files that a build made or changed, with their times
    built_hashes: dict[str, str] = {}
    empty_folders: list[str] = []
    undone: int = 0  # how often something that a build did here was taken back

    @property
    def made(self) -> list[str]:
        return [name for name in self.built if name not in self.written]


class Survey(NamedTuple):
    edited: list[str]  # changed or added by hand
    missing: list[str]
    overwritten: list[str]  # ours, but changed while a build ran


class _Scan(NamedTuple):
    differing: dict[str, int]  # files that are not as we wrote them, with their times
    missing: list[str]
    leftovers: list[str]


def read_ledger(folders: Folders) -> Ledger:
    return files.read_json(folders.ledger, Ledger) or Ledger()


def write_ledger(folders: Folders, ledger: Ledger) -> None:
    ledger.built_hashes = {n: one for n, one in ledger.built_hashes.items() if n in ledger.built}
    files.write(folders.ledger, msgspec.json.encode(ledger))


def _scan(folders: Folders, ledger: Ledger) -> _Scan:
    """Reads only the files that were touched, and notes in the ledger those that are unchanged."""
    differing, missing, leftovers, touched = {}, set(ledger.written), [], False
    for name, found in files.walk(folders.source):
        missing.discard(name)
        status, entry = found.stat(follow_symlinks=False), ledger.written.get(name)
        if entry is None:
            if LEFTOVER.search(name):
                leftovers.append(name)
            else:
                differing[name] = status.st_mtime_ns
        elif (state := files.state(status)) != entry[2:]:
            is_from_windows = state[2] and not entry.changed
            has_mode = is_from_windows or files.is_executable(status, entry[1]) == entry[1]
            is_plain = has_mode and found.is_file(follow_symlinks=False)
            if not (is_plain and files.sha256_of(Path(found)) == entry.sha256):
                differing[name] = status.st_mtime_ns
            elif not is_from_windows:
                ledger.written[name], touched = Entry(*entry[:2], *state), True
    if touched:
        with suppress(OSError):  # a full disk: they are then read once more
            write_ledger(folders, ledger)
    gone = sorted(name for name in missing if not (folders.source / name).is_file())
    return _Scan(differing, gone, leftovers)


def survey(folders: Folders) -> Survey:
    _note_the_builds_files(folders, killed=True)
    ledger = read_ledger(folders)
    differing, missing, _ = _scan(folders, ledger)
    # What changed during a build counts as the build's, until it changes once more.
    by_build = {
        name
        for name, mtime in differing.items()
        if ledger.built.get(name) == mtime
        or (name in ledger.built_hashes and ledger.built_hashes[name] == _hash(folders, name))
    }
    edited = [name for name in differing if name not in by_build]
    return Survey(edited, missing, sorted(by_build & ledger.written.keys()))


def _hash(folders: Folders, name: str) -> str:
    path = folders.source / name
    return files.sha256_of(path) if path.is_file() else ""


def leftovers(folders: Folders) -> list[str]:
    """A repository, backups and the like: the user's, and no part of the source."""
    ledger = read_ledger(folders)
    names = {}
    for name in _scan(folders, ledger).leftovers:
        match = LEFTOVER.search(name)
        top = name[: match.end()] if match else name
        if top not in names:  # the source may have a folder of that name, with files of its own
            names[top] = top == name or not any(n.startswith(f"{top}/") for n in ledger.written)
        names[name] = names.get(name) or not names[top]
    return [name for name, is_taken in names.items() if is_taken]


@contextmanager
def building(folders: Folders) -> Iterator[None]:
    """What changes in the tree during this block is the build's doing. It sees no leftovers."""
    try:
        names = (name for name in leftovers(folders) if name not in _OPEN_IN_AN_IDE)
        user_files.set_aside(folders, names)
        files.write(folders.building_marker, "")
        yield
    finally:
        with suppress(OSError):  # a full disk: the next run does it, as after a kill
            _note_the_builds_files(folders, killed=False)
            user_files.put_back(folders)


def _note_the_builds_files(folders: Folders, *, killed: bool) -> None:
    if not folders.building_marker.exists():
        return
    ledger = read_ledger(folders)
    changed = _scan(folders, ledger).differing
    if killed:  # it ran until its last word in the log, and a moment longer
        last = max(
            p.stat().st_mtime_ns for p in (folders.building_marker, *_logs_of_builds(folders))
        )
        changed = {name: at for name, at in changed.items() if at <= last + 5 * 10**9}
    new = (name for name, mtime in changed.items() if ledger.built.get(name) != mtime)
    ledger.built_hashes |= {name: _hash(folders, name) for name in new}
    ledger.built |= changed
    write_ledger(folders, ledger)
    folders.building_marker.unlink()


def _logs_of_builds(folders: Folders) -> list[Path]:
    return [log for log in map(folders.log, ("compile", "regenerate")) if log.exists()]


def take_back(folders: Folders) -> None:
    """Take out of the tree all that builds have added to it."""
    ledger = read_ledger(folders)
    if made := ledger.made:
        ledger.undone += 1
        write_ledger(folders, ledger)
        user_files.hold(folders, made)
        drop_empty_folders(folders, made, ledger.empty_folders)
        ledger.built = {name: at for name, at in ledger.built.items() if name in ledger.written}
        write_ledger(folders, ledger)


def drop_empty_folders(folders: Folders, gone: Iterable[str], wanted: Collection[str]) -> None:
    for folder in sorted({posixpath.dirname(name) for name in gone}, reverse=True):
        with suppress(OSError):
            while folder and folder not in wanted:
                files.remove(folders.source / folder / "__pycache__")
                (folders.source / folder).rmdir()
                folder = posixpath.dirname(folder)

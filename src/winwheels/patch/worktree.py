"""The source tree on disk, and a ledger that tells our files from the build's and the user's."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from winwheels import console, files
from winwheels.model.plan import Folders
from winwheels.text import count

if TYPE_CHECKING:
    from winwheels.fetch.unpack import Tree

_NOT_SOURCE = re.compile(
    r"(^|/)(\.git/|\.idea/|\.vscode/|\.vs/|\.#|\.DS_Store$|Thumbs\.db$)|(~|\.sw[po]|\.orig|\.rej|\.bak)$"
)


class Entry(NamedTuple):
    sha256: str
    executable: bool
    size: int
    mtime: int


class Ledger(msgspec.Struct):
    sources: str = ""  # a digest of what was unpacked
    written: dict[str, Entry] = {}
    built: dict[str, int] = {}  # files that a build made or changed, with their times


class Survey(NamedTuple):
    edited: list[str]  # changed or added by hand
    missing: list[str]
    overwritten: list[str]  # ours, but changed while a build ran


def _ledger_path(folders: Folders) -> Path:
    return folders.root / "stamps" / "tree.json"


def read_ledger(folders: Folders) -> Ledger:
    try:
        return msgspec.json.decode(_ledger_path(folders).read_bytes(), type=Ledger)
    except (FileNotFoundError, msgspec.DecodeError):
        return Ledger()


def _differing(folders: Folders, ledger: Ledger) -> tuple[dict[str, int], set[str]]:
    """Files that are not as we wrote them, with their times; and the names that are gone."""
    differing, missing = {}, set(ledger.written)
    for name, found in files.walk(folders.source):
        missing.discard(name)
        status, entry = found.stat(follow_symlinks=False), ledger.written.get(name)
        if entry is None:
            if not _NOT_SOURCE.search(name):
                differing[name] = status.st_mtime_ns
        elif (status.st_size, status.st_mtime_ns) != entry[2:] and (
            not found.is_file() or files.sha256_of(Path(found)) != entry.sha256
        ):
            differing[name] = status.st_mtime_ns
    return differing, {name for name in missing if not (folders.source / name).is_file()}


def survey(folders: Folders) -> Survey:
    _settle(folders)
    ledger = read_ledger(folders)
    differing, missing = _differing(folders, ledger)
    # What the build added is its own for good. A file of ours is, until it changes once more.
    overwritten = [
        n for n in differing if n in ledger.written and ledger.built.get(n) == differing[n]
    ]
    by_build = {*overwritten, *(name for name in ledger.built if name not in ledger.written)}
    return Survey([n for n in differing if n not in by_build], sorted(missing), overwritten)


def _marker(folders: Folders) -> Path:
    return folders.root / "stamps" / "building"


@contextmanager
def building(folders: Folders) -> Iterator[None]:
    """What changes in the tree during this block is the build's doing."""
    files.write(_marker(folders), "")
    try:
        yield
    finally:
        with suppress(OSError):  # a full disk: the next survey does it, as after a kill
            _settle(folders, until=time.time_ns())


def _settle(folders: Folders, until: int | None = None) -> None:
    if not _marker(folders).exists():
        return
    if until is None:  # killed: it ran until its last word in the log, and a moment longer
        log = folders.log("compile")
        until = (log if log.exists() else _marker(folders)).stat().st_mtime_ns + 5 * 10**9
    ledger = read_ledger(folders)
    ledger.built |= {n: at for n, at in _differing(folders, ledger)[0].items() if at <= until}
    files.write(_ledger_path(folders), msgspec.json.encode(ledger))
    _marker(folders).unlink()


def sync(folders: Folders, tree: Tree, sources: str, found: Survey) -> int:
    """Make the work tree equal to `tree`, touching only what differs. Gives how many files did."""
    ledger = read_ledger(folders)
    foreign = {*found.edited, *found.overwritten}
    # What was built from other sources must go too, or a backend might pack it.
    made = {name for name in ledger.built if name not in ledger.written}
    foreign.update(name for name in made if sources != ledger.sources or name in tree.files)
    if made and sources != ledger.sources:
        files.remove(folders.build)  # Ninja would not remake a file that no rule declares
    _keep_copies(folders, tree, foreign)
    gone = (set(ledger.written) | foreign) - set(tree.files)
    for name in gone:
        with suppress(NotADirectoryError):
            files.remove(folders.source / name)
        with suppress(OSError):
            os.removedirs((folders.source / name).parent)

    written: dict[str, Entry] = {}
    changed = len(gone)
    stale = foreign | set(found.missing)
    for name, content in tree.files.items():
        path, entry = folders.source / name, ledger.written.get(name)
        if entry is None or name in stale or entry[:2] != (content.sha256, content.executable):
            tree.place(name, path)
            changed += 1
        status = path.stat()
        written[name] = Entry(
            content.sha256, content.executable, status.st_size, status.st_mtime_ns
        )
    for name in ("", *tree.folders):
        (folders.source / name).mkdir(parents=True, exist_ok=True)
    built = {n: at for n, at in ledger.built.items() if n not in written and n not in gone}
    files.write(_ledger_path(folders), msgspec.json.encode(Ledger(sources, written, built)))
    return changed


def _keep_copies(folders: Folders, tree: Tree, names: set[str]) -> None:
    """Move aside what is about to be replaced: an edit made during a build looks like its work."""
    shelf = folders.root / "replaced" / time.strftime("%Y%m%d-%H%M%S")
    moved = 0
    for name in names:
        path = folders.source / name
        same = (
            name in tree.files
            and path.is_file()
            and files.sha256_of(path) == tree.files[name].sha256
        )
        if path.is_file() and not same:
            files.move(path, shelf / name)
            moved += 1
    if moved:
        console.say(f"moved {count(moved, 'file')} that no patch accounts for to {shelf}")

"""The source tree on disk, and a ledger that tells our files from the build's and the user's."""

import os
import posixpath
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import msgspec

from winwheels.errors import EditsError
from winwheels.planning.folders import Folders
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.system.file_state import FileState, Verdict
from winwheels.system.windows_names import LEFTOVER
from winwheels.wording import some
from winwheels.workdir import build_logs, user_files

_OPEN_IN_AN_IDE = (".idea", ".vscode", ".vs")
_AFTER_THE_LOG = 5 * 10**9  # nanoseconds that a killed build may have run after its last output


class Ledger(msgspec.Struct):
    sources: str = ""  # a digest of what was unpacked
    written: dict[str, FileState] = {}  # the files of the patched sources
    built: dict[str, int] = {}  # files that a build made or changed, with their times
    built_hashes: dict[str, str] = {}
    empty_folders: list[str] = []
    undone: int = 0  # how often something that a build did here was taken back
    # Changes during a build that no log explains, for `patch.trial`. A deleted file has no hash.
    doubtful: dict[str, str] = {}  # they may be the user's
    on_trial: dict[str, str] = {}  # taken back, to see whether a build makes them again
    proven: dict[str, str] = {}  # a build did

    @property
    def made(self) -> list[str]:
        """The files that builds added."""
        return [name for name in self.built if name not in self.written]


class Survey(NamedTuple):
    edited: list[str]  # changed or added by hand
    missing: list[str]
    overwritten: list[str]  # ours, but changed while a build ran


class _Scan(NamedTuple):
    differing: dict[str, int]  # files that are not as we wrote them, with their times
    missing: list[str]
    leftovers: list[str]
    touched: dict[str, int]  # as we wrote them, but with another time


def read_ledger(folders: Folders) -> Ledger:
    return files.read_json(folders.ledger, Ledger) or Ledger()


def write_ledger(folders: Folders, ledger: Ledger) -> None:
    for name in ledger.built_hashes.keys() - ledger.built.keys():
        del ledger.built_hashes[name]
    files.write(folders.ledger, msgspec.json.encode(ledger))


def _scan(folders: Folders, ledger: Ledger) -> _Scan:
    """Reads only the files that were touched, and notes in the ledger those that are unchanged."""
    differing = {}
    leftovers = []
    renewed = {}
    touched = {}
    unseen = set(ledger.written)
    for name, entry in files.walk(folders.source):
        unseen.discard(name)
        status = entry.stat(follow_symlinks=False)
        state = ledger.written.get(name)
        if state is None:
            if LEFTOVER.search(name):
                leftovers.append(name)
            else:
                differing[name] = status.st_mtime_ns
            continue
        verdict = state.compare(entry, status)
        if verdict is Verdict.UNTOUCHED:
            continue
        if verdict is Verdict.DIFFERENT or _has_another_mode(state, status):
            differing[name] = status.st_mtime_ns
        elif not state.is_from_windows:
            renewed[name] = state.renewed(entry, status)
            if not state.has_size_and_time(status):
                touched[name] = status.st_mtime_ns
    if renewed:
        ledger.written |= renewed
        with suppress(OSError):  # a full disk: they are then read once more
            write_ledger(folders, ledger)
    missing = sorted(name for name in unseen if not (folders.source / name).is_file())
    return _Scan(differing, missing, leftovers, touched)


def _has_another_mode(state: FileState, status: os.stat_result) -> bool:
    if state.is_from_windows:  # which could not set the mode
        return False
    return files.is_executable(status, on_windows=state.executable) != state.executable


def survey(folders: Folders) -> Survey:
    """How the tree on disk differs from what the patch stage wrote, and by whose doing."""
    _note_the_builds_files(folders, killed=True)
    ledger = read_ledger(folders)
    scan = _scan(folders, ledger)
    edited = []
    overwritten = []
    for name, mtime in scan.differing.items():
        if not _is_as_built(folders, ledger, name, mtime):
            edited.append(name)
        elif name in ledger.written:
            overwritten.append(name)
    return Survey(edited, scan.missing, sorted(overwritten))


def edits_error(plan: Plan, edits: list[str]) -> EditsError:
    command = f"doit refresh:{plan.recipe}"
    if plan.request.rehearsal:
        command += " --rehearsal"
    return EditsError(
        f"{plan.folders.source} has edits that no patch holds: {some(edits, 8)}.",
        f"To keep them, run `{command}` with the same flags. To drop them, add --discard-edits.",
    )


def _is_as_built(folders: Folders, ledger: Ledger, name: str, mtime: int) -> bool:
    """What changed during a build counts as the build's, until it changes once more."""
    if ledger.built.get(name) == mtime:
        return True
    return name in ledger.built_hashes and ledger.built_hashes[name] == _hash(folders, name)


def _hash(folders: Folders, name: str) -> str:
    path = folders.source / name
    return files.sha256_of(path) if path.is_file() else ""


def leftovers(folders: Folders) -> list[str]:
    """A repository, backups and the like: the user's, and no part of the source."""
    ledger = read_ledger(folders)
    found = []
    is_in_source: dict[str, bool] = {}
    for name in _scan(folders, ledger).leftovers:
        match = LEFTOVER.search(name)
        assert match
        top = name[: match.end()]  # the file itself, or a folder such as .git
        if top == name:
            found.append(name)
            continue
        if top not in is_in_source:
            is_in_source[top] = any(ours.startswith(f"{top}/") for ours in ledger.written)
            if not is_in_source[top]:
                found.append(top)
        if is_in_source[top]:  # the folder has files of the source too, and must stay
            found.append(name)
    return found


@contextmanager
def building(folders: Folders) -> Iterator[None]:
    """Notes what changes in the tree during this block. The build sees no leftovers."""
    try:
        names = (name for name in leftovers(folders) if name not in _OPEN_IN_AN_IDE)
        user_files.set_aside(folders, names)
        files.remove(build_logs.python_log(folders))
        files.write(folders.building_marker, "")
        yield
    finally:
        with suppress(OSError):  # a full disk: the next run does it, as after a kill
            _note_the_builds_files(folders, killed=False)
            user_files.put_back(folders)


@contextmanager
def building_by_hand(folders: Folders) -> Iterator[None]:
    """For a build tool that the user runs, who may have edits, and may go on editing meanwhile.

    The tool gets the files that appear during the block. Of the source's own files, it gets those
    that a build is known to write.
    """
    edited = set(survey(folders).edited)
    try:
        yield
    finally:
        ledger = read_ledger(folders)
        outputs = build_logs.ninja_outputs(folders)
        claimed = {}
        for name, mtime in _scan(folders, ledger).differing.items():
            if name in edited or ledger.built.get(name) == mtime:
                continue
            is_generated = (
                name not in ledger.written
                or name in ledger.built
                or user_files.is_of_a_backend(name)
                or name in outputs
            )
            if is_generated:
                claimed[name] = mtime
        if claimed:
            ledger.undone += 1  # so that the next build takes them back
            _add_built(folders, ledger, claimed)


def _add_built(folders: Folders, ledger: Ledger, changed: dict[str, int]) -> None:
    for name, mtime in changed.items():
        if ledger.built.get(name) != mtime:
            ledger.built_hashes[name] = _hash(folders, name)
    ledger.built |= changed
    write_ledger(folders, ledger)


def _note_the_builds_files(folders: Folders, *, killed: bool) -> None:
    if not folders.building_marker.exists():
        return
    ledger = read_ledger(folders)
    scan = _scan(folders, ledger)
    changed = scan.differing
    if killed:
        end = _end_of_killed_build(folders)
        changed = {name: mtime for name, mtime in changed.items() if mtime <= end}
    # A file that was touched may have held an edit for a while, and an object may have that.
    _note_doubts(folders, ledger, changed | scan.touched | dict.fromkeys(scan.missing, 0))
    _add_built(folders, ledger, changed)
    folders.building_marker.unlink()


def _note_doubts(folders: Folders, ledger: Ledger, changed: dict[str, int]) -> None:
    by_python, by_ninja = build_logs.PythonWrites(folders), build_logs.ninja_outputs(folders)
    generated_until = build_logs.end_of_generating(folders)
    for name, mtime in changed.items():
        if ledger.built.get(name) == mtime or user_files.is_of_a_backend(name):
            continue
        sha256 = _hash(folders, name)
        if ledger.on_trial.get(name) == sha256:
            ledger.proven[name] = ledger.on_trial.pop(name)
        is_output = name not in ledger.written and (name in by_ninja or mtime <= generated_until)
        is_logged = is_output or by_python.explain(name, mtime)
        is_known = sha256 in (ledger.proven.get(name), ledger.built_hashes.get(name))
        if not (is_logged or is_known):
            ledger.doubtful[name] = sha256


def _end_of_killed_build(folders: Folders) -> int:
    last_sign = folders.building_marker.stat().st_mtime_ns
    for log in (folders.log("compile"), folders.log("regenerate")):
        if log.exists():
            last_sign = max(last_sign, log.stat().st_mtime_ns)
    return last_sign + _AFTER_THE_LOG


def take_back(folders: Folders) -> None:
    """Take out of the tree all that builds have added to it."""
    ledger = read_ledger(folders)
    made = ledger.made
    if not made:
        return
    ledger.undone += 1
    write_ledger(folders, ledger)  # first, so that a kill cannot hide that files were taken
    user_files.hold(folders, made)
    drop_empty_folders(folders, made, ledger.empty_folders)
    for name in made:
        del ledger.built[name]
    write_ledger(folders, ledger)


def drop_empty_folders(folders: Folders, gone: Iterable[str], wanted: Collection[str]) -> None:
    """Remove the folders that the `gone` files have left empty, except the `wanted` ones."""
    for folder in sorted({posixpath.dirname(name) for name in gone}, reverse=True):
        with suppress(OSError):  # rmdir ends the climb at a folder that is not empty
            while folder and folder not in wanted:
                files.remove(folders.source / folder / "__pycache__")
                (folders.source / folder).rmdir()
                folder = posixpath.dirname(folder)

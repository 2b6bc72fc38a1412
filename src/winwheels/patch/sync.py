"""Brings the source tree on disk up to date with the patched sources."""

import posixpath
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from winwheels.errors import EditsError
from winwheels.fetch.unpack import Tree
from winwheels.planning.folders import Folders
from winwheels.system import file_state, files
from winwheels.system.file_state import FileState, Verdict
from winwheels.workdir import user_files
from winwheels.workdir.source_tree import (
    Ledger,
    Survey,
    drop_empty_folders,
    read_ledger,
    write_ledger,
)


def sync(folders: Folders, tree: Tree, sources: str, found: Survey) -> int:
    """Make the work tree equal to `tree`, touching only what differs. Gives how many files did."""
    ledger = read_ledger(folders)
    is_new = not folders.source.exists()
    foreign = {*found.edited, *found.overwritten}  # on disk, but not as we wrote them
    foreign.update(name for name in ledger.made if name in tree.files)
    to_write = _outdated(tree, ledger, stale=foreign | set(found.missing))
    for name in to_write:  # before any file changes: it may have to be read from the work tree
        tree.stored(tree.files[name])
    if found.missing or not foreign.isdisjoint(ledger.built):
        ledger.undone += 1
        write_ledger(folders, ledger)

    at_risk = set(foreign)
    if not is_new:
        at_risk.update(name for name in to_write if name not in ledger.written)
    expendable = {name for name in found.overwritten if user_files.is_of_a_backend(name)}
    _keep_copies(folders, tree, at_risk - expendable)
    for name in expendable:
        _remove_file(folders.source / name)

    gone = (set(ledger.written) | foreign) - set(tree.files)
    empty = sorted(tree.folders - set(tree.files))
    for name in gone:
        _refuse_late_edit(folders, tree, ledger, name)
        _remove_file(folders.source / name)
    once_empty = [f"{name}/" for name in ledger.empty_folders]
    drop_empty_folders(folders, [*gone, *once_empty], empty)
    if not is_new:
        _clear_the_way(folders, to_write)

    written = {name: state for name, state in ledger.written.items() if name in tree.files}
    for name in to_write:
        if not is_new:
            _refuse_late_edit(folders, tree, ledger, name)
        written[name] = _place(tree, name, folders.source / name, is_new=is_new)
    for name in ("", *empty):
        with suppress(FileExistsError, NotADirectoryError):  # a patch has put a file there
            (folders.source / name).mkdir(parents=True, exist_ok=True)

    no_longer_built = written.keys() | gone
    built = {name: mtime for name, mtime in ledger.built.items() if name not in no_longer_built}
    for name in foreign:
        ledger.doubtful.pop(name, None)
    write_ledger(
        folders, replace(ledger, sources=sources, written=written, built=built, empty_folders=empty)
    )
    return len(gone) + len(to_write)


def _outdated(tree: Tree, ledger: Ledger, stale: set[str]) -> list[str]:
    """The tree's files that are `stale`, or that the ledger does not have as they are wanted."""
    names = []
    for name, wanted in tree.files.items():
        state = ledger.written.get(name)
        is_recorded = (
            state and state.sha256 == wanted.sha256 and state.executable == wanted.executable
        )
        if name in stale or not is_recorded:
            names.append(name)
    return names


def _refuse_late_edit(folders: Folders, tree: Tree, ledger: Ledger, name: str) -> None:
    """An editor may have saved the file since the tree was surveyed."""
    path, state = folders.source / name, ledger.written.get(name)
    if not path.is_file():
        return
    is_ours = state and state.compare(path, path.lstat()) is not Verdict.DIFFERENT
    if not is_ours and _would_be_lost(tree, name, path):
        raise EditsError(
            f"{path} was changed while the tree was being written, and stays as it is now.",
            "Run the command again.",
        )


def _remove_file(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        files.remove(path)


def _place(tree: Tree, name: str, path: Path, *, is_new: bool) -> FileState:
    content = tree.files[name]
    tree.place(name, path)
    if name.endswith(".py") and not is_new:  # Python goes by the size and the second
        files.remove(path.with_name("__pycache__"))
    return FileState(content.sha256, content.executable, *file_state.signature(path, path.stat()))


def _keep_copies(folders: Folders, tree: Tree, names: set[str]) -> None:
    """Move aside what is about to be replaced: an edit made during a build looks like its work."""
    paths = {}
    for name in names:
        path = folders.source / name
        if _would_be_lost(tree, name, path):
            paths[name] = path
    user_files.shelve(folders, paths)


def _would_be_lost(tree: Tree, name: str, path: Path) -> bool:
    if path.is_symlink():
        return True
    if not path.is_file():
        return False
    return name not in tree.files or files.sha256_of(path) != tree.files[name].sha256


def _clear_the_way(folders: Folders, placed: list[str]) -> None:
    """A folder where a file is to go, or a file where a folder is, is not ours by now."""
    blocking = {name for name in placed if (folders.source / name).is_dir()}
    for folder in {posixpath.dirname(name) for name in placed}:
        while folder and not (folders.source / folder).is_dir():
            if (folders.source / folder).exists():
                blocking.add(folder)
            folder = posixpath.dirname(folder)
    user_files.shelve(folders, {name: folders.source / name for name in blocking})

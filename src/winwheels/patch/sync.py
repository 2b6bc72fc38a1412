"""Brings the source tree on disk up to date with the patched sources."""

import posixpath
from contextlib import suppress
from pathlib import Path

from winwheels.fetch.unpack import Tree
from winwheels.planning.folders import Folders
from winwheels.system import files
from winwheels.workdir import user_files
from winwheels.workdir.source_tree import (
    Entry,
    Ledger,
    Survey,
    drop_empty_folders,
    read_ledger,
    write_ledger,
)


def sync(folders: Folders, tree: Tree, sources: str, found: Survey) -> int:
    """Make the work tree equal to `tree`, touching only what differs. Gives how many files did."""
    ledger = read_ledger(folders)
    foreign = {*found.edited, *found.overwritten, *(n for n in ledger.made if n in tree.files)}
    stale = foreign | set(found.missing)
    placed = [
        name
        for name, content in tree.files.items()
        if name in stale or ledger.written.get(name, ())[:2] != (content.sha256, content.executable)
    ]
    for name in placed:  # before any file changes: it may have to be read from the work tree
        tree.stored(tree.files[name])
    if found.missing or not foreign.isdisjoint(ledger.built):
        ledger.undone += 1
        write_ledger(folders, ledger)
    is_new = not folders.source.exists()
    in_the_way = [] if is_new else [name for name in placed if name not in ledger.written]
    by_backend = {*found.overwritten} - {*user_files.not_of_a_backend(found.overwritten)}
    _keep_copies(folders, tree, {*foreign, *in_the_way} - by_backend)

    gone = (set(ledger.written) | foreign) - set(tree.files)
    for name in gone:
        if (path := folders.source / name).is_symlink() or path.is_file():
            files.remove(path)
    empty = sorted(tree.folders - set(tree.files))
    drop_empty_folders(folders, [*gone, *(f"{name}/" for name in ledger.empty_folders)], empty)
    _clear_the_way(folders, [] if is_new else placed)

    written = {name: entry for name, entry in ledger.written.items() if name in tree.files}
    for name in placed:
        path, content = folders.source / name, tree.files[name]
        tree.place(name, path)
        written[name] = Entry(content.sha256, content.executable, *files.state(path.stat()))
        if name.endswith(".py") and not is_new:  # Python goes by the size and the second
            files.remove(path.with_name("__pycache__"))
    for name in ("", *empty):
        with suppress(FileExistsError, NotADirectoryError):  # a patch has put a file there
            (folders.source / name).mkdir(parents=True, exist_ok=True)
    built = {n: at for n, at in ledger.built.items() if n not in written and n not in gone}
    write_ledger(
        folders, Ledger(sources, written, built, ledger.built_hashes, empty, ledger.undone)
    )
    return len(gone) + len(placed)


def _keep_copies(folders: Folders, tree: Tree, names: set[str]) -> None:
    """Move aside what is about to be replaced: an edit made during a build looks like its work."""

    def differs(name: str, path: Path) -> bool:
        return path.is_symlink() or (
            path.is_file()
            and (name not in tree.files or files.sha256_of(path) != tree.files[name].sha256)
        )

    paths = {name: folders.source / name for name in names}
    user_files.shelve(folders, {name: path for name, path in paths.items() if differs(name, path)})


def _clear_the_way(folders: Folders, placed: list[str]) -> None:
    """A folder where a file is to go, or a file where a folder is, is not ours by now."""
    blocking = {name for name in placed if (folders.source / name).is_dir()}
    for folder in {posixpath.dirname(name) for name in placed}:
        while folder and not (folders.source / folder).is_dir():
            if (folders.source / folder).exists():
                blocking.add(folder)
            folder = posixpath.dirname(folder)
    user_files.shelve(folders, {name: folders.source / name for name in blocking})

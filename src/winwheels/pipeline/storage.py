"""What the cache and the work root hold, and pruning it. What is not ours there is never listed."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from winwheels.compile import ccache
from winwheels.errors import UsageError, suggest
from winwheels.planning.folders import Folders
from winwheels.system import files, places
from winwheels.wording import some
from winwheels.workdir import file_times, leases, source_tree, user_files

KINDS = ("work", "tools", "downloads", "ccache")
IN_USE = "in use"
_DOOMED = ".pruned"


class Holding(NamedTuple):
    kind: str
    name: str
    path: Path
    size: int
    idle: float  # seconds since it was last used
    kept: str = ""  # why it may not be pruned
    pruned: int = 0  # bytes


class Choice(NamedTuple):
    """What to prune."""

    words: Sequence[str] = ()  # kinds and names
    idle: float = 0
    discard_edits: bool = False
    dry_run: bool = False


class _Part(NamedTuple):
    """What goes whole or not at all. A build gives each folder that it uses a new time."""

    path: Path
    size: int
    used: float


def _inside(folder: Path, pattern: str) -> list[Path]:
    return sorted(path for path in folder.glob("*") if re.fullmatch(pattern, path.name))


def _work_trees() -> list[Path]:
    roots = dict.fromkeys([places.work(), places.rehearsal_work()])
    found = (path for root in roots for path in _inside(root, r"[^.].*") if not path.is_symlink())
    return [path for path in found if _is_work_folder(Folders(path))]


def _is_work_folder(folders: Folders) -> bool:
    return folders.stamp("fetch").is_file() or folders.ledger.is_file()


def _places() -> Iterator[tuple[str, str, Path]]:
    for root in _work_trees():
        yield "work", root.name, root
    for kit in _inside(places.tools(), r"[\w.-]+-[0-9a-f]{10}|wine|rehearsal|tests-on-windows"):
        yield "tools", kit.name, kit
    for name in ("files", "git", "incoming"):
        yield "downloads", name, places.cache() / name
    yield "ccache", "ccache", ccache.folder()


def _part(path: Path) -> _Part:
    status = path.lstat()
    if path.is_symlink() or not path.is_dir():
        return _Part(path, status.st_size, status.st_mtime)
    size = sum(entry.stat(follow_symlinks=False).st_size for _, entry in files.walk(path))
    return _Part(path, size, status.st_mtime)


def _parts(kind: str, path: Path) -> list[_Part]:
    """A running build makes and removes files while we count them."""
    paths = [path]
    if kind == "downloads":
        paths = _inside(path, "[0-9a-f]{40}|[0-9a-f]{64}")
    elif kind == "ccache":  # it gives an entry a new time at each hit
        paths = [entry for entry in path.glob("[0-9a-f]/[0-9a-f]/*") if entry.name != "stats"]
    parts = []
    for one in paths:
        for _ in range(5):
            with suppress(FileNotFoundError):
                parts.append(_part(one))
                break
    return parts


def _edits(root: Path) -> str:
    """An edit made during a build looks like the build's own, so those count too."""
    folders = Folders(root)
    user_files.put_back(folders)
    file_times.restore(folders)
    edited, _, overwritten = source_tree.survey(folders)
    names = edited + user_files.not_of_a_backend(overwritten) + source_tree.leftovers(folders)
    names += [name for name, _ in files.walk(folders.replaced, "replaced/")]
    beside = (path for folder in (root, folders.tree) for path in sorted(folder.glob("*")))
    names += [path.name for path in beside if path.name == ".git" or path.is_file()]
    return f"edits in {some(names)}" if names else ""


def _remove(path: Path) -> None:
    """By a rename first, so that a kill leaves no half of a kit or a build tree in use."""
    if path.is_dir() and not path.is_symlink():
        files.move(path, path := path.with_name(f".{path.name}{_DOOMED}"))
    files.remove(path)


def _check(words: Sequence[str], names: Sequence[str]) -> None:
    known = ["all", *KINDS, *names]
    for word in words:
        if word.lower() not in map(str.lower, known):
            raise UsageError(f"Nothing that `doit cache` lists is '{word}'.", suggest(word, known))


def survey(choice: Choice | None = None) -> list[Holding]:
    """All that is held, as it was before pruning what `choice` asks for."""
    choice = choice or Choice()
    words, holdings = {word.lower() for word in choice.words}, []
    with leases.frozen() as leased:
        found = list(_places())
        _check(choice.words, [name for _, name, _ in found])
        # A build may come to need any tool, download or cached object.
        folders = (
            places.work(),
            places.rehearsal_work(),
            places.tools(),
            places.cache() / "incoming",
            places.cache() / "git",
        )
        busy = bool(leased) or any(map(files.holds_locked, folders))
        if words and not choice.dry_run:
            for folder in folders:
                for leftover in folder.glob(f".*{_DOOMED}"):
                    files.remove(leftover)
        for kind, name, path in found:
            with ExitStack() as stack:
                parts, now = _parts(kind, path), time.time()
                if not parts:
                    continue
                kept = IN_USE * (path in leased or (busy and kind != "work"))
                if kind in ("work", "tools") and not kept:
                    kept = IN_USE * (not stack.enter_context(files.locked_if_free(path)))
                if kind == "work" and not kept and not choice.discard_edits:
                    kept = _edits(path)
                going = []
                if words & {"all", kind, name.lower()} and not kept:
                    going = [p for p in parts if not choice.idle or now - p.used >= choice.idle]
                for part in () if choice.dry_run else going:
                    if kind == "work" and not choice.discard_edits:
                        user_files.rescue(
                            Folders(path), source_tree.read_ledger(Folders(path)).made
                        )
                    _remove(part.path)
            size, pruned = (sum(part.size for part in these) for these in (parts, going))
            idle = max(0, now - max(part.used for part in parts))
            holdings.append(Holding(kind, name, path, size, idle, kept, pruned))
    return holdings

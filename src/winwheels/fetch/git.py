"""Git sources. Each commit is cached as a bare repository, and read without a checkout.

So `core.autocrlf`, symlink rights, filters and path limits have no say in what comes out.
"""

import posixpath
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from winwheels.console import Advance
from winwheels.errors import FetchError, RecipeError, suggest
from winwheels.fetch import submodules
from winwheels.fetch.archives import Member
from winwheels.fetch.download import Unavailable, download
from winwheels.fetch.git_tree import members
from winwheels.fetch.parallel import fetch_all
from winwheels.fetch.repository import SUBMODULE, entries, path_of, run
from winwheels.fetch.store import mirror_urls
from winwheels.formats.source import Source
from winwheels.system import files, places, process
from winwheels.system.credentials import public
from winwheels.system.git_command import environment
from winwheels.wording import size_text

_FIRST_ANSWER = 25  # seconds
_DEPTH_LIMIT = 8
_AT_ONCE = 4
_WAITS = (0.5, 2.0)  # seconds before a fetch that broke off is repeated
# An old server hands out only what a branch or a tag names, and a dumb one only whole histories.
_REFUSED = re.compile("unadvertised object|not our ref|does not support shallow")
_SUPPLY = (
    "For a git source, set WINWHEELS_MIRROR to a local clone that has the commit (made with "
    "--recurse-submodules), to a folder of such clones, or to a folder that `fetch:R --mirror DIR` "
    "filled on another machine."
)


class Checkout(NamedTuple):
    path: str  # "" for the top repository
    commit: str


class _Request(NamedTuple):
    url: str
    checkout: Checkout
    wanted: submodules.Wanted  # of its own submodules


def packs(commit: str) -> list[Path]:
    return sorted(path_of(commit).glob("objects/pack/*"))


def _is_whole(repository: Path, commit: str) -> bool:
    try:
        run(repository, "rev-list", "--objects", "--quiet", "-1", f"{commit}^{{commit}}")
        for index in repository.glob("objects/pack/*.idx"):
            run(repository, "verify-pack", index)
    except Unavailable:
        return False
    return True


def commit_of(url: str, tag: str) -> str:
    """Where a tag points now. Empty if there is no such tag."""
    refs = run(None, "ls-remote", "--tags", "--", url, tag, f"{tag}^{{}}", limit=_FIRST_ANSWER)
    commits = {name: commit for commit, name in map(str.split, refs.splitlines())}
    # An annotated tag is an object of its own, and the name with ^{} gives its commit.
    return commits.get(f"refs/tags/{tag}^{{}}") or commits.get(f"refs/tags/{tag}", "")


def tags(url: str) -> list[str]:
    refs = run(None, "ls-remote", "--tags", "--refs", "--", url, limit=_FIRST_ANSWER)
    return [line.partition("refs/tags/")[2] for line in refs.splitlines()]


def _clones() -> Iterator[Path]:
    """Git folders in the local mirrors, with those of their submodules."""
    for name in places.mirrors():
        if "://" in name:
            continue
        mirror = Path(name).expanduser()
        for folder in (mirror, *sorted(mirror.glob("*/"))):
            inner = folder / ".git" if (folder / ".git").exists() else folder
            if inner.is_file() or (inner / "HEAD").is_file():
                yield inner
                for objects in inner.glob("modules/**/objects"):
                    yield objects.parent


def _from_pack(repository: Path, commit: str, url: str) -> None:
    pack = repository / "incoming.pack"
    download(url, pack, lambda done, total: None)
    (repository / "shallow").write_bytes(f"{commit}\n".encode())
    with pack.open("rb") as stream:
        run(repository, "index-pack", "--stdin", stdin=stream)
    pack.unlink()


def _from_remote(repository: Path, commit: str, url: str) -> None:
    try:
        _fetch_patiently(repository, "--depth=1", "--no-tags", "--", url, commit)
    except Unavailable as error:
        if not _REFUSED.search(str(error)):
            raise
        _fetch_patiently(repository, "--", url, "+refs/heads/*:refs/all/*", "+refs/tags/*:refs/t/*")


def _fetch_patiently(repository: Path, *arguments: str) -> None:
    for wait in (*_WAITS, None):
        try:
            run(repository, "fetch", *arguments)
            return
        except Unavailable as error:
            if wait is None or _REFUSED.search(str(error)):
                raise
            time.sleep(wait)


def _from_clone(repository: Path, commit: str, url: str) -> None:
    run(repository, "fetch", "--depth=1", "--no-tags", "--", url, commit)


def _fill(commit: str, way: Callable[[Path, str, str], None], address: str) -> None:
    """Make the commit's repository in the cache, whole or not at all."""
    with files.staged(path_of(commit)) as partial:
        run(None, "init", "--bare", "--template=", partial)
        way(partial, commit, address)
        if not _is_whole(partial, commit):
            raise Unavailable("the repository has no such commit")


def _fill_from_mirrors(commit: str, offline: bool) -> bool:
    ways = [(_from_pack, pack) for pack in mirror_urls(f"{commit}.pack", offline=offline)]
    ways += [(_from_clone, str(clone)) for clone in _clones()]
    for way, address in ways:
        with suppress(Unavailable):
            _fill(commit, way, address)
            return True
    return False


def _size(commit: str) -> int:
    return sum(pack.stat().st_size for pack in packs(commit))


def _obtain_commit(url: str, commit: str, tag: str, offline: bool) -> int:
    """Make sure that the cache has a commit. Gives the number of bytes that it gained."""
    repository = path_of(commit)
    online = not offline or url.startswith("file:")
    with files.locked(repository):
        if repository.is_dir() and _is_whole(repository, commit):
            if online:
                _check_tag(url, commit, tag)
            return 0
        if _fill_from_mirrors(commit, offline):
            return _size(commit)
        problem = "it is not in the cache, and --offline is on"
        if online:
            try:
                # git alone would wait minutes for a host that does not answer. Without --tags,
                # the host would send a ref for each of its pull requests.
                run(None, "ls-remote", "--tags", "--", url, limit=_FIRST_ANSWER)
                _check_tag(url, commit, tag)
                _fill(commit, _from_remote, url)
                return _size(commit)
            except Unavailable as error:
                problem = str(error)
    raise FetchError(f"{public(url)} at {commit}:\n  {problem}", _SUPPLY)


def _check_tag(url: str, commit: str, tag: str) -> None:
    """A commit id vouches for its content; the tag, where it can be asked, for its meaning."""
    if not tag:
        return
    try:
        tagged = commit_of(url, tag)
    except Unavailable:
        return
    if tagged != commit:
        raise FetchError(
            f"{public(url)}: tag {tag} and the pinned commit disagree\n"
            f"    pinned {commit}\n    tagged {tagged or '(no such tag)'}",
            "Find out whether the tag moved or the pin is wrong, and correct the recipe.",
        )


def read_file(commit: str, name: str, limit: int) -> bytes:
    """One small file of a cached commit."""
    blobs = {path: blob for mode, blob, path in entries(commit) if mode != SUBMODULE}
    if name not in blobs:
        beside = [path for path in blobs if path.endswith(posixpath.splitext(name)[1])]
        raise RecipeError(f"Commit {commit} has no file {name}.", suggest(name, beside[:200]))
    command = ["git", f"--git-dir={path_of(commit)}", "cat-file", "blob", blobs[name]]
    with process.started(command, env=environment(), stdout=subprocess.PIPE) as reader:
        assert reader.stdout
        data: bytes = reader.stdout.read(limit + 1)
    if len(data) > limit:
        raise RecipeError(
            f"{name} of commit {commit} is larger than {size_text(limit)}, the limit.",
            "Check that it is the right file.",
        )
    return data


def _submodules(parent: _Request) -> Iterator[_Request]:
    """The wanted submodules of one repository."""
    url, checkout, wanted = parent
    if not wanted:
        return
    pins = {entry.path: entry.id for entry in entries(checkout.commit) if entry.mode == SUBMODULE}
    urls = submodules.urls(url, checkout.commit) if pins else {}
    for path, inner in submodules.choose(pins, wanted, checkout.path).items():
        if path in urls:  # git itself passes over a submodule that .gitmodules does not name
            yield _Request(
                urls[path], Checkout(posixpath.join(checkout.path, path), pins[path]), inner
            )


def obtain(source: Source, *, offline: bool, moved: Advance) -> list[Checkout]:
    """Cache a source's commit and every wanted submodule's."""
    done: list[Checkout] = []
    level = [_Request(source.git, Checkout("", source.commit), source.submodules)]
    gained = 0

    def fetch(request: _Request) -> int:
        tag = "" if request.checkout.path else source.tag  # a submodule has none
        return _obtain_commit(request.url, request.checkout.commit, tag, offline)

    for _ in range(_DEPTH_LIMIT):
        gained += sum(fetch_all(fetch, level, _AT_ONCE))
        moved(gained, gained)
        parents, level = level, []
        for parent in parents:
            done.append(parent.checkout)
            level += _submodules(parent)
        if not level:
            return done
    raise FetchError(
        f"{public(source.git)} nests submodules more than {_DEPTH_LIMIT} deep.",
        "Name the ones that the build needs in `submodules`.",
    )


def checked_out(
    source: Source, is_excluded: Callable[[str], bool] = lambda name: False
) -> Iterator[Member]:
    """Every file of a cached source, and a folder for each submodule."""
    for path, commit in obtain(source, offline=True, moved=lambda done, total: None):
        yield from members(commit, path, is_excluded)


def export(commit: str, folder: Path) -> None:
    """Write a cached commit into a mirror folder."""
    repository = path_of(commit)
    with files.staged(folder / f"{commit}.pack") as partial, files.locked(repository):
        objects = repository / "objects.txt"
        objects.write_bytes(run(repository, "rev-list", "--objects", "-1", commit).encode())
        with objects.open("rb") as listing:
            name = run(repository, "pack-objects", repository / "out", stdin=listing).strip()
        shutil.copyfile(repository / f"out-{name}.pack", partial)
        for leftover in (objects, *repository.glob("out-*")):
            files.remove(leftover)

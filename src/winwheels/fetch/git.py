"""Git sources. Each commit is cached as a bare repository, and read without a checkout.

So `core.autocrlf`, symlink rights, filters and path limits have no say in what comes out.
"""

import posixpath
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from winwheels.console import Advance
from winwheels.errors import FetchError, RecipeError, suggest
from winwheels.fetch import submodules
from winwheels.fetch.archives import Member
from winwheels.fetch.download import Unavailable, download, local_path, public
from winwheels.fetch.git_tree import members
from winwheels.fetch.parallel import fetch_all
from winwheels.fetch.repository import SUBMODULE, entries, environment, path_of, run
from winwheels.fetch.store import mirror_urls
from winwheels.formats.source import Source
from winwheels.system import files, places, process
from winwheels.wording import size_text

_FIRST_ANSWER = 25  # seconds
_DEPTH_LIMIT = 8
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
    return commits.get(f"refs/tags/{tag}^{{}}") or commits.get(f"refs/tags/{tag}", "")


def _clones() -> Iterator[Path]:
    """Git folders in the local mirrors, with those of their submodules."""
    for mirror in (Path(name).expanduser() for name in places.mirrors() if "://" not in name):
        for folder in (mirror, *sorted(mirror.glob("*/"))):
            inner = folder / ".git" if (folder / ".git").exists() else folder
            if inner.is_file() or (inner / "HEAD").is_file():
                yield inner
                yield from (packed.parent for packed in inner.glob("modules/**/objects"))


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


def _obtain_commit(url: str, commit: str, tag: str, offline: bool) -> int:
    """Make sure that the cache has a commit. Gives the number of bytes that it gained."""
    repository = path_of(commit)
    online = not offline or url.startswith("file:")
    with files.locked(repository):
        if repository.is_dir() and _is_whole(repository, commit):
            if online:
                _check_tag(url, commit, tag)
            return 0
        ways = [(_from_pack, pack) for pack in mirror_urls(f"{commit}.pack", offline=offline)]
        ways += [(_from_clone, str(clone)) for clone in _clones()]
        problem = "it is not in the cache, and --offline is on"
        for way, address in [*ways, (_from_remote, url)] if online else ways:
            try:
                if way is _from_remote:
                    # git alone would wait minutes for a host that does not answer. Without
                    # --tags, the host would send a ref for each of its pull requests.
                    run(None, "ls-remote", "--tags", "--", url, limit=_FIRST_ANSWER)
                    _check_tag(url, commit, tag)
                with files.staged(repository) as partial:
                    run(None, "init", "--bare", "--template=", partial)
                    way(partial, commit, address)
                    if not _is_whole(partial, commit):
                        raise Unavailable("the repository has no such commit")
            except Unavailable as error:
                problem = str(error) if way is _from_remote else problem
            else:
                return sum(pack.stat().st_size for pack in packs(commit))
    raise FetchError(f"{public(url)} at {commit}:\n  {problem}", _SUPPLY)


def _check_tag(url: str, commit: str, tag: str) -> None:
    """A commit id vouches for its content; the tag, where it can be asked, for its meaning."""
    try:
        tagged = commit_of(url, tag) if tag else commit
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


def _submodules(
    url: str, checkout: Checkout, wanted: submodules.Wanted
) -> Iterator[tuple[str, Checkout, submodules.Wanted]]:
    """The wanted submodules of one repository, each with what is wanted of its own."""
    if not wanted:
        return
    links = {path: pin for mode, pin, path in entries(checkout.commit) if mode == SUBMODULE}
    urls = _submodule_urls(url, checkout.commit) if links else {}
    for path, inner in submodules.choose(links, wanted, checkout.path).items():
        if path in urls:  # git itself passes over a link that .gitmodules does not name
            yield urls[path], Checkout(posixpath.join(checkout.path, path), links[path]), inner


def _submodule_urls(url: str, commit: str) -> dict[str, str]:
    try:
        listing = run(path_of(commit), "config", "-z", "--list", f"--blob={commit}:.gitmodules")
    except Unavailable:
        return {}
    values = dict(item.partition("\n")[::2] for item in listing.split("\0"))
    return {
        path.rstrip("/"): _beside(url, values.get(key.removesuffix("path") + "url", ""))
        for key, path in values.items()
        if key.endswith(".path")
    }


def _beside(url: str, address: str) -> str:
    if not address.startswith(("./", "../")):
        return address
    if url.startswith("file:"):
        return (local_path(url) / address).resolve().as_uri()
    if url.startswith("http"):
        return urljoin(url.rstrip("/") + "/", address)
    server, _, path = url.rpartition(":")
    return f"{server}:{posixpath.normpath(posixpath.join(path, address))}"


def obtain(source: Source, *, offline: bool, moved: Advance) -> list[Checkout]:
    """Cache a source's commit and every wanted submodule's."""
    done: list[Checkout] = []
    level = [(source.git, Checkout("", source.commit), source.submodules)]
    gained = 0

    def fetch(item: tuple[str, Checkout, submodules.Wanted]) -> int:
        url, (path, commit), _ = item
        return _obtain_commit(url, commit, "" if path else source.tag, offline)

    for _ in range(_DEPTH_LIMIT):
        gained += sum(fetch_all(fetch, level, 4))
        moved(gained, gained)
        done += [checkout for _, checkout, _ in level]
        level = [inner for item in level for inner in _submodules(*item)]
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

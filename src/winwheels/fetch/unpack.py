"""Unpacks sources into a tree that exists only as a table.

Contents go into scratch space under numbers, and names stay in memory until they have been
checked. So no name in an archive, and no link, can make us write anywhere else.
"""

import posixpath
import shutil
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from winwheels.errors import FetchError, RecipeError, UnreadableError, suggest
from winwheels.fetch import archives, git, local_source, store
from winwheels.fetch.archives import Member
from winwheels.fetch.links import Reach
from winwheels.fetch.scratch import Content, Scratch
from winwheels.formats.source import Source
from winwheels.system import files, windows_names
from winwheels.wording import some

MEMBER_LIMIT = 500_000
_NAME_LIMIT = 4096
_OF_MACOS = ("__MACOSX", "._", ".DS_Store")  # what it adds to an archive
_HOW_CONDA_BUILT_IT = ("info/recipe", "info/test")
_LEAVE_OUT = "If the build does without it, add it to the source's `exclude`."


class _Listing(NamedTuple):
    files: dict[str, Content]
    links: dict[str, str]
    folders: list[str]
    in_lfs: list[str]


class Tree:
    def __init__(self, scratch: Path) -> None:
        self.files: dict[str, Content] = {}
        self.links: dict[str, str] = {}  # name -> the target, from the link's folder
        self.folders: set[str] = set()  # those that hold no file
        self.size_limit = 8.0  # GiB, with the copies of links
        self.links_to_nowhere: list[str] = []
        self._copies: list[str] = []
        self._scratch = Scratch(scratch)
        self._placed: dict[int, Path] = {}
        self.store, self.close = self._scratch.store, self._scratch.close

    def stored(self, content: Content) -> Content:
        """The same bytes, in scratch space. A tree that was not just unpacked must fetch them."""
        return content

    def path_of(self, content: Content) -> Path:
        content = self.stored(content)
        return self._placed.get(content.number) or self._scratch.path(content)

    def path(self, name: str) -> Path:
        """Where a file's content is now."""
        return self.path_of(self.files[name])

    def read(self, content: Content) -> bytes:
        return self.path_of(content).read_bytes()

    def place(self, name: str, target: Path) -> None:
        """Put a file in its place, by one rename."""
        number, source = self.stored(self.files[name]).number, self.path(name)
        if number in self._placed:
            source = Path(shutil.copyfile(source, self._scratch.folder / "copy"))
        source.chmod(0o755 if self.files[name].executable else 0o644)
        files.move(source, target)
        self._placed[number] = target

    def add(self, source: Source) -> None:
        try:
            found, links, folders, in_lfs = self._read(source)
        except (*archives.CORRUPT, OSError) as error:
            if getattr(error, "errno", None):  # the disk; bz2 and gzip raise OSError without one
                raise
            raise UnreadableError(
                f"{source.name} has the pinned hash, but is not a whole tar, zip or conda archive "
                f"({error}).",
                "Pin a sound archive, or set `unpack = false` to take the file as it is.",
            ) from None
        top = source.member or (_only_folder([*found, *links]) if _wrapped(source) else "")
        if top in found:
            found = {f"{top}/{posixpath.basename(top)}": found[top]}
        elif top and not any(name.startswith(f"{top}/") for name in found):
            choices = {posixpath.dirname(name) for name in found} | set(found)
            raise RecipeError(
                f"{source.name} has no member '{top}'.", suggest(top, sorted(choices))
            )
        prefix = f"{top}/" if top else ""
        exclude = source.exclude
        if source.conda and not source.member:
            exclude += _HOW_CONDA_BUILT_IT

        def chosen(listed: Iterable[str]) -> Iterator[tuple[str, str]]:
            for name in listed:
                inner = name.removeprefix(prefix)
                if name.startswith(prefix) and not _excluded(inner, exclude):
                    yield name, posixpath.join(source.into, inner)

        if missing := [name for name, _ in chosen(in_lfs)]:
            raise FetchError(
                f"{source.name} keeps files in Git LFS, so its commit has only pointers to them: "
                f"{some(missing, 8)}.",
                "Add them to the source's `exclude`. Give one that the build needs as a source of "
                "its own, with `unpack = false`.",
            )
        for name, new in chosen(found):
            self.files[new] = found[name]
            self.links.pop(new, None)
        for name, new in chosen(links):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(new), links[name]))
            if windows_names.escapes(target):
                raise FetchError(
                    f"{source.name}: the link {name} points outside the tree, to {links[name]}.",
                    _LEAVE_OUT,
                )
            self.links[new] = links[name]
            self.files.pop(new, None)
        filled = {posixpath.dirname(name) for name in (*found, *links, *folders)}
        self.folders.update(new for name, new in chosen(folders) if name not in filled)

    def _read(self, source: Source) -> _Listing:
        found: dict[str, Content] = {}
        links: dict[str, str] = {}
        folders: list[str] = []
        in_lfs: list[str] = []
        size = 0
        for number, member in enumerate(_members(source)):
            size += member.size
            if size > source.size_limit * 2**30 or number >= MEMBER_LIMIT:
                raise FetchError(
                    f"{source.name} unpacks to more than {source.size_limit:g} GiB or "
                    f"{MEMBER_LIMIT:,} files.",
                    "If it is meant to be that large, raise the source's `size-limit`.",
                )
            if windows_names.escapes(member.name) or len(member.name) > _NAME_LIMIT:
                raise FetchError(
                    f"{source.name} has a member that would land outside its folder: "
                    f"{member.name[:200]}.",
                    "Nothing was unpacked. Do not trust this archive; pin another.",
                )
            name = posixpath.normpath(member.name)
            if name == "." or (not source.git and name.startswith(_OF_MACOS)):
                continue
            if member.kind == "folder":
                folders.append(name)
            elif member.kind == "lfs":
                in_lfs.append(name)
            elif member.kind == "file":
                found[name] = self.store(member.stream, member.size, member.executable)
            else:
                target = member.stream.read(min(member.size, _NAME_LIMIT)).decode(errors="replace")
                if member.kind == "symlink":
                    links[name] = target
                elif posixpath.normpath(target) in found:
                    found[name] = found[posixpath.normpath(target)]
                    size += found[name].size
                else:
                    links[name] = f"/{target}"  # refused below, unless it is left out
        return _Listing(found, links, folders, in_lfs)

    def copy_links(self, size_limit: float) -> None:
        """Give each link copies of what it leads to: making one on Windows takes a rare right."""
        self.drop_copies()
        self.size_limit = size_limit
        copies, self.links_to_nowhere = self._reached(self.links)
        self._copies = list(copies)
        self.files |= copies

    def drop_copies(self) -> None:
        """Leave only the real files, so that a patch to one reaches its links too."""
        while self._copies:
            self.files.pop(self._copies.pop(), None)

    def detach(self, link: str) -> None:
        """Make the copies of one link files in their own right."""
        self.files |= self._reached([link])[0]
        del self.links[link]

    def _reached(self, links: Iterable[str]) -> tuple[dict[str, Content], list[str]]:
        """The copies for these links, and the links that lead to no file."""
        reach, copies, nowhere = Reach(self.files, self.links), {}, []
        size = sum(content.size for content in self.files.values())
        for link in sorted(links):
            nowhere.append(link)
            for rest, real in reach.of(link):
                if nowhere[-1:] == [link]:
                    nowhere.pop()
                if link + rest not in self.files:
                    copies[link + rest] = self.files[real]
                size += self.files[real].size
                if size > self.size_limit * 2**30 or len(self.files) + len(copies) > MEMBER_LIMIT:
                    raise FetchError(
                        f"Copying the sources' links makes more than {self.size_limit:g} GiB or "
                        f"{MEMBER_LIMIT:,} files.",
                        "Add the links that the build does without to the source's `exclude`.",
                    )
        return copies, nowhere

    def check_names(self) -> None:
        if bad := [f"{name}: {why}" for name, why in windows_names.unfit_for_windows(self.files)]:
            listing = "\n  ".join(bad[:10])
            raise FetchError(f"Windows cannot hold this source tree.\n  {listing}", _LEAVE_OUT)


def _members(source: Source) -> Iterator[Member]:
    if source.git:
        # With `member`, the globs start below that folder, and `Tree.add` applies them.
        globs = () if source.member else source.exclude
        yield from git.checked_out(source, lambda name: _excluded(name, globs))
    elif source.is_folder:
        yield from local_source.members(source)
    elif source.unpack:
        yield from archives.members(store.path_of(source.sha256), source.name)
    else:
        with (path := store.path_of(source.sha256)).open("rb") as file:
            yield Member(source.name, "file", path.stat().st_size, file)


def _wrapped(source: Source) -> bool:
    """Whether it is a kind of source that comes inside a folder named for it."""
    return not (source.git or source.is_folder or source.conda or source.name.endswith(".whl"))


def _only_folder(listed: list[str]) -> str:
    tops = {name.partition("/")[:2] for name in listed}
    return tops.pop()[0] if len(tops) == 1 and next(iter(tops))[1] else ""


def _excluded(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, glob) or _within(name, glob.rstrip("/")) for glob in globs)


def _within(name: str, parent: str) -> bool:
    return name == parent or parent == "." or name.startswith(f"{parent}/")

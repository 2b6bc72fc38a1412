"""Unpacks sources into a tree that exists only as a table.

Contents go into scratch space under numbers, and names stay in memory until they have been
checked. So no name in an archive, and no link, can make us write anywhere else.
"""

import posixpath
import shutil
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from winwheels import console, files, names
from winwheels.errors import FetchError, RecipeError, UnreadableError, suggest
from winwheels.fetch import archives, git, store
from winwheels.fetch.archives import Member
from winwheels.fetch.scratch import Content, Scratch
from winwheels.model.source import Source
from winwheels.text import count, some

MEMBER_LIMIT = 500_000
_NAME_LIMIT = 4096
_LINK_DEPTH = 16
_LEAVE_OUT = "If the build does without it, add it to the source's `exclude`."


class Tree:
    def __init__(self, scratch: Path) -> None:
        self.files: dict[str, Content] = {}
        self.links: dict[str, str] = {}  # name -> the target's name in the tree
        self.folders: set[str] = set()
        self._scratch = Scratch(scratch)
        self._placed: dict[int, Path] = {}
        self.store, self.close = self._scratch.store, self._scratch.close

    def path(self, name: str) -> Path:
        """Where a file's content is now."""
        content = self.files[name]
        return self._placed.get(content.number) or self._scratch.path(content)

    def place(self, name: str, target: Path) -> None:
        """Put a file in its place, by one rename."""
        content, source = self.files[name], self.path(name)
        if content.number in self._placed:
            source = Path(shutil.copyfile(source, self._scratch.folder / "copy"))
        source.chmod(0o755 if content.executable else 0o644)
        files.move(source, target)
        self._placed[content.number] = target

    def add(self, source: Source) -> None:
        try:
            found, links, folders = self._read(source)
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

        def chosen(listed: Iterable[str]) -> Iterator[tuple[str, str]]:
            for name in listed:
                inner = name.removeprefix(prefix)
                if name.startswith(prefix) and not _excluded(inner, source.exclude):
                    yield name, posixpath.join(source.into, inner)

        for name, new in chosen(found):
            self.files[new] = found[name]
            self.links.pop(new, None)
        for name, new in chosen(links):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(new), links[name]))
            if names.escapes(target):
                raise FetchError(
                    f"{source.name}: the link {name} points outside the tree, to {links[name]}.",
                    _LEAVE_OUT,
                )
            self.links[new] = target
            self.files.pop(new, None)
        self.folders.update(new for _, new in chosen(folders))

    def _read(self, source: Source) -> tuple[dict[str, Content], dict[str, str], list[str]]:
        found: dict[str, Content] = {}
        links: dict[str, str] = {}
        folders: list[str] = []
        size = 0
        for number, member in enumerate(_members(source)):
            size += member.size
            if size > source.size_limit * 2**30 or number >= MEMBER_LIMIT:
                raise FetchError(
                    f"{source.name} unpacks to more than {source.size_limit:g} GiB or "
                    f"{MEMBER_LIMIT:,} files.",
                    "If it is meant to be that large, raise the source's `size-limit`.",
                )
            if names.escapes(member.name) or len(member.name) > _NAME_LIMIT:
                raise FetchError(
                    f"{source.name} has a member that would land outside its folder: "
                    f"{member.name[:200]}.",
                    "Nothing was unpacked. Do not trust this archive; pin another.",
                )
            name = posixpath.normpath(member.name)
            if name == "." or name.startswith(("__MACOSX", "._", ".DS_Store")):
                continue
            if member.kind == "folder":
                folders.append(name)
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
        return found, links, folders

    def copy_links(self, size_limit: float) -> None:
        """Replace links by copies: making one on Windows takes a right that users lack."""
        size = sum(content.size for content in self.files.values())
        # A link to a folder that holds it has no end.
        live = {link: target for link, target in self.links.items() if not _within(link, target)}
        for _ in range(_LINK_DEPTH):  # a link may lead to, through or into other links
            before = len(self.files)
            for link, target in live.items():
                for name in [target] if target in self.files else _below(self.files, target):
                    if (copy := link + name[len(target) :]) not in self.files:
                        self.files[copy] = self.files[name]
                        self.links.pop(link, None)
                        size += self.files[name].size
                if size > size_limit * 2**30 or len(self.files) > MEMBER_LIMIT:
                    raise FetchError(
                        f"Copying the sources' links makes more than {size_limit:g} GiB or "
                        f"{MEMBER_LIMIT:,} files.",
                        "Add the links that the build does without to the source's `exclude`.",
                    )
            if len(self.files) == before:
                break
        if self.links:
            nowhere = sorted(self.links)
            console.say(f"left out {count(len(nowhere), 'link')} to nowhere: {some(nowhere)}")
        self.links.clear()

    def check_names(self) -> None:
        if bad := [f"{name}: {why}" for name, why in names.unfit_for_windows(self.files)]:
            listing = "\n  ".join(bad[:10])
            raise FetchError(f"Windows cannot hold this source tree.\n  {listing}", _LEAVE_OUT)


def _members(source: Source) -> Iterator[Member]:
    if source.git:
        for blob in git.blobs(source):
            kind: Literal["file", "symlink"] = "symlink" if blob.is_link else "file"
            yield Member(blob.name, kind, blob.size, blob.stream, blob.executable)
    elif source.unpack:
        yield from archives.members(store.path_of(source.sha256), source.name)
    else:
        with (path := store.path_of(source.sha256)).open("rb") as file:
            yield Member(source.name, "file", path.stat().st_size, file)


def _wrapped(source: Source) -> bool:
    """Whether it is a kind of source that comes inside a folder named for it."""
    return not (source.git or source.conda or source.name.endswith(".whl"))


def _only_folder(listed: list[str]) -> str:
    tops = {name.partition("/")[:2] for name in listed}
    return tops.pop()[0] if len(tops) == 1 and next(iter(tops))[1] else ""


def _excluded(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, glob) or _within(name, glob.rstrip("/")) for glob in globs)


def _within(name: str, folder: str) -> bool:
    return name == folder or folder == "." or name.startswith(f"{folder}/")


def _below(listed: Iterable[str], folder: str) -> list[str]:
    return [name for name in listed if name.startswith(f"{folder}/")]

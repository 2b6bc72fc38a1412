"""Follows the symbolic links of a tree that is only a table, as a file system would."""

import posixpath
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping

_HOPS = 40  # as on Linux


def resolve(links: Mapping[str, str], name: str) -> str | None:
    """The name with no link left in it. None if it leaves the tree, or has no end."""
    done: list[str] = []
    waiting = name.split("/")[::-1]  # a stack, with the next part on top
    hops = 0
    while waiting:
        part = waiting.pop()
        if part == "..":
            if not done:
                return None
            done.pop()
        elif part not in ("", "."):
            target = links.get("/".join([*done, part]))
            if target is None:
                done.append(part)
                continue
            hops += 1
            if hops > _HOPS or target.startswith("/"):
                return None
            waiting += target.split("/")[::-1]
    return "/".join(done)


class Reach:
    """The files that can be reached through each link."""

    def __init__(self, files: Collection[str], links: Mapping[str, str]) -> None:
        self._files, self._links = files, links
        self._names = sorted([*files, *links]) if links else []

    def of(self, link: str, passed: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
        """Each file's name below the link ('' or '/...'), and its real name.

        `passed` has the folders of the links that led here.
        """
        target = resolve(self._links, link)
        if not target:
            return
        if target in self._files:
            yield "", target
            return
        passed = (*passed, posixpath.dirname(link))
        if any(f"{folder}/".startswith(f"{target}/") for folder in passed):
            return  # a link to a folder above it, whose copies would have no end
        for name in self._below(target):
            inner = name.removeprefix(target)
            if name in self._links:
                for rest, real in self.of(name, passed):
                    yield inner + rest, real
            else:
                yield inner, name

    def _below(self, folder: str) -> list[str]:
        # "0" follows "/", so these bounds hold all that is in the folder.
        start = bisect_left(self._names, f"{folder}/")
        end = bisect_left(self._names, f"{folder}0")
        return self._names[start:end]

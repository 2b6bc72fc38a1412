"""Remembers the unpatched sources, so that a changed patch need not unpack them again.

A table has every name and hash. Most contents are in the work tree itself, and `originals/` has
those that patches replaced. Each is checked against its hash as it is read.
"""

import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec

from winwheels.fetch.scratch import Content
from winwheels.fetch.unpack import Tree
from winwheels.planning.folders import Folders
from winwheels.system import files

_ELSEWHERE = -1  # the number of a content that is not in scratch space


class NotKept(Exception):
    """Something has to come from the sources after all."""


class Table(msgspec.Struct):
    sources: str  # a digest of what was unpacked
    files: dict[str, Content]
    links: dict[str, str]
    folders: list[str]
    size_limit: float


class Remembered(Tree):
    """The unpatched tree, from its table. Any use of it may raise NotKept."""

    def __init__(self, folders: Folders, sources: str) -> None:
        table = files.read_json(folders.unpacked_sources, Table)
        if table is None or table.sources != sources:
            raise NotKept
        super().__init__(folders.unpacking)
        self.files, self.links = dict(table.files), table.links
        self.folders, self.size_limit = set(table.folders), table.size_limit
        self._work, self._table = folders, table
        self._loaded: dict[str, Content] = {}

    @cached_property
    def _names(self) -> dict[str, str]:
        return {content.sha256: name for name, content in self._table.files.items()}

    def stored(self, content: Content) -> Content:
        if content.number != _ELSEWHERE:
            return content
        if content.sha256 not in self._loaded:
            self._loaded[content.sha256] = self._load(content)
        return self._loaded[content.sha256]

    def _load(self, content: Content) -> Content:
        in_tree = self._work.source / self._names[content.sha256]
        for path in (self._work.originals / content.sha256, in_tree):
            if path.is_file() and path.stat().st_size == content.size:
                with path.open("rb") as file:
                    found = self.store(file, content.size, content.executable)
                if found.sha256 == content.sha256:
                    return found
        raise NotKept


def remember(folders: Folders, sources: str, tree: Tree) -> None:
    """Write the table of a tree that is not patched yet."""
    tree.drop_copies()
    contents = {name: content._replace(number=_ELSEWHERE) for name, content in tree.files.items()}
    table = Table(sources, contents, tree.links, sorted(tree.folders), tree.size_limit)
    files.write(folders.unpacked_sources, msgspec.json.encode(table))


def keep(folders: Folders, tree: Tree, replaced: Iterable[Content]) -> None:
    """Let `originals/` hold these contents, and no others."""
    wanted = {content.sha256: content for content in replaced}
    for name, entry in files.walk(folders.originals):
        if name in wanted and files.sha256_of(Path(entry)) == name:
            del wanted[name]
        else:
            files.remove(Path(entry))
    for name, content in wanted.items():
        with files.staged(folders.originals / name) as partial:
            shutil.copyfile(tree.path_of(content), partial)

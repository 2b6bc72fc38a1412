"""Makes the patched tree in scratch space. The work tree sees it only if every patch applied."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path

from winwheels.errors import PatchError
from winwheels.fetch.hashes import with_hashes
from winwheels.fetch.unpack import Tree
from winwheels.formats.source import Source
from winwheels.patch import changes, diff
from winwheels.patch.diff import Change
from winwheels.patch.hunks import BadPatch
from winwheels.planning.plan import File
from winwheels.system.text import read_text

SIZE_LIMIT = 16 << 20
_HEADER_WITH_CR = re.compile(rb"^(@@ -|diff ).*\r", re.MULTILINE)


@contextmanager
def unpacked(sources: tuple[Source, ...], scratch: Path) -> Iterator[Tree]:
    with closing(Tree(scratch)) as tree:
        for source in with_hashes(sources):
            tree.add(source)
        tree.copy_links(sum(source.size_limit for source in sources))
        yield tree


def read(patch: File) -> list[Change]:
    try:
        return diff.parse(text_of(patch.path))
    except BadPatch as error:
        raise PatchError(
            f"{patch.path} cannot be read: {error}.",
            "Make it again with `git diff --output=FILE`, or with `doit refresh:RECIPE`.",
        ) from None


def text_of(path: Path) -> str:
    """Where the patch's own lines end in LF, a CR belongs to the file that is patched."""
    text = read_text(path, SIZE_LIMIT, stray_bytes="surrogateescape")
    data = path.read_bytes()
    is_utf8 = json.detect_encoding(data).startswith("utf-8")
    if is_utf8 and b"\n" in data and not _HEADER_WITH_CR.search(data):
        return data.decode("utf-8-sig", "surrogateescape")
    return text


def commits(patch: File) -> list[list[Change]]:
    return [list(commit) for _, commit in groupby(read(patch), lambda change: change.commit)]


def apply_all(tree: Tree, patches: Iterable[File]) -> None:
    for patch in patches:
        apply(tree, patch)
    tree.copy_links(tree.size_limit)


def apply(tree: Tree, patch: File) -> None:
    """Apply all of one patch, or none of it. The tree's links are left without their copies."""
    tree.drop_copies()
    before = dict(tree.files), dict(tree.links)
    try:
        changed = False
        for commit in commits(patch):
            changed |= changes.apply(tree, commit)
        if not changed:
            raise BadPatch("it changes nothing")
    except BadPatch as error:
        tree.files, tree.links = before
        raise PatchError(
            f"{patch.path} does not apply: {error}",
            "No file was changed. `doit pin:RECIPE --to VERSION` gives this version a work tree "
            "with the hunks that fit, and the rest marked. Mend the marks, and run "
            "`doit refresh:RECIPE`.",
        ) from None

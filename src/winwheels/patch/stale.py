"""Applies a series as far as it fits, and marks in the tree each hunk that does not."""

import difflib
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from winwheels.errors import PatchError
from winwheels.fetch.scratch import Content
from winwheels.fetch.unpack import Tree
from winwheels.patch import changes, hunks, series
from winwheels.patch.changes import Misfit
from winwheels.patch.hunks import BadPatch, Hunk
from winwheels.planning.plan import File

# As git marks a conflict, so that editors offer to take either side.
_SOURCE, _EXPECTED, _WANTED, _END = "<<<<<<< the source", "||||||| what ", "=======", ">>>>>>> "
_MARK = re.compile(r"<{7} the source$|\|{7} what .+ expects$|>{7} .+\.(patch|diff)", re.IGNORECASE)
_MARGIN = 10  # lines that upstream may have put into the middle of a hunk


class Attempt(NamedTuple):
    """What came of one patch."""

    patch: File
    error: PatchError | None  # why it is stale
    changed: dict[str, tuple[Content | None, Content | None]]  # each file, before and after
    misfits: list[Misfit]
    changes_links: bool

    @property
    def names(self) -> set[str]:
        return {*self.changed, *(misfit.name for misfit in self.misfits)}


def apply_what_fits(tree: Tree, patches: Iterable[File]) -> list[Attempt]:
    tree.drop_copies()
    attempts = [_attempt(tree, patch) for patch in patches]
    tree.copy_links(tree.size_limit)
    return attempts


def _attempt(tree: Tree, patch: File) -> Attempt:
    before, links = dict(tree.files), dict(tree.links)
    error, misfits = None, []
    try:
        series.apply(tree, patch)
    except PatchError as failure:
        error = failure
        try:
            for commit in series.commits(patch):
                misfits += changes.apply_what_fits(tree, commit)
        except BadPatch:  # it names no file of any tree
            raise failure from None
    changed = {name: (before.get(name), tree.files.get(name)) for name in {*before, *tree.files}}
    changed = {name: (old, new) for name, (old, new) in changed.items() if old != new}
    return Attempt(patch, error, changed, misfits, links != tree.links)


def mark(tree: Tree, attempts: Iterable[Attempt]) -> list[str]:
    """Gives the files with marks. They go in last, or they would be in later patches' way."""
    by_name: dict[str, list[tuple[str, Hunk]]] = defaultdict(list)
    for attempt in attempts:
        for name, hunk in attempt.misfits:
            by_name[name].append((attempt.patch.name, hunk))
    for name, misfits in by_name.items():
        content = tree.files.get(name)
        data = tree.read(content) if content else b""
        lines = [line.removesuffix("\n") for line in hunks.plain_lines(data)]
        data = hunks.apply(data, list(_conflicts(lines, misfits)))
        tree.files[name] = tree.store(
            io.BytesIO(data), len(data), bool(content and content.executable)
        )
    return sorted(by_name)


def has_marks(data: bytes) -> bool:
    return any(map(_MARK.match, hunks.plain_lines(data)))


def _conflicts(lines: list[str], misfits: list[tuple[str, Hunk]]) -> Iterator[Hunk]:
    """Hunks that put each misfit beside the lines that are most like those that it expects."""
    placed = [(_likely_place(lines, hunk), patch, hunk) for patch, hunk in misfits]
    done = 0
    for (start, end), patch, hunk in sorted(placed, key=lambda one: one[0]):
        start = max(start, done)
        sides = lines[start:end], hunk.before(exact=False), hunk.after(exact=False)
        start += _drop_shared(sides, 0)
        _drop_shared(sides, -1)
        present, expected, wanted = sides
        block = [_SOURCE, *present, f"{_EXPECTED}{patch} expects", *expected]
        block += [_WANTED, *wanted, _END + patch]
        yield Hunk("", start, [("-", line) for line in present] + [("+", line) for line in block])
        done = start + len(present)


def _drop_shared(sides: tuple[list[str], ...], end: int) -> int:
    """Take off one end the lines that all sides have there, and count them."""
    dropped = 0
    while all(sides) and len({side[end] for side in sides}) == 1:
        for side in sides:
            del side[end]
        dropped += 1
    return dropped


def _likely_place(lines: list[str], hunk: Hunk) -> tuple[int, int]:
    present = [line.strip() for line in lines]
    expected = [line.strip() for line in hunk.old]
    # Each line that is still there votes for where the hunk begins. A rare one counts for more.
    votes: dict[int, float] = defaultdict(float)
    times = Counter(present)
    for offset, line in enumerate(expected):
        for at in range(len(present)) if line and times[line] else ():
            if present[at] == line:
                votes[at - offset] += 1 / times[line]
    if not votes:
        at = max(0, min(hunk.start, len(lines)))
        return at, min(at + len(expected), len(lines))
    best = max(votes, key=lambda start: (votes[start], -abs(start - hunk.start)))
    top = max(0, best - _MARGIN)
    near = present[top : best + len(expected) + _MARGIN]
    blocks = difflib.SequenceMatcher(None, expected, near, autojunk=False).get_matching_blocks()
    first, last = blocks[0], blocks[-2]  # the very last is an empty one
    start, end = top + first.b - first.a, top + last.b + len(expected) - last.a
    return max(0, start), min(end, len(lines))

"""Applies the changes of one diff to a tree's table of files and links, as `git apply` would."""

import io
import posixpath
from dataclasses import replace
from typing import NamedTuple

from winwheels.errors import closest
from winwheels.fetch.scratch import Content
from winwheels.fetch.unpack import Tree
from winwheels.patch import hunks
from winwheels.patch.diff import Change
from winwheels.patch.hunks import AlreadyApplied, BadPatch, Hunk
from winwheels.system import windows_names

Entry = Content | str | None  # a file, a link's target, or nothing
_GIT_PREFIXES = ("a", "b")


class Misfit(NamedTuple):
    name: str
    hunk: Hunk


def apply(tree: Tree, changes: list[Change]) -> bool:
    """Apply the changes of one commit. Gives whether any file or link is now different."""
    changes = _prepared(tree, changes)
    pending = _Pending(tree, changes)
    for change in changes:
        pending.add(change)
    return _commit(tree, pending.entries)


def apply_what_fits(tree: Tree, changes: list[Change]) -> list[Misfit]:
    """Gives the hunks that do not fit. One whose result the file has already is not among them."""
    changes = _prepared(tree, changes)
    pending = _Pending(tree, changes)
    misfits = []
    for change in changes:
        name = change.new or change.old or ""
        fitting, others = _sorted_hunks(_bytes_of(tree, _entry(tree, change.old)), change.hunks)
        try:
            pending.add(replace(change, hunks=fitting))
        except BadPatch:  # the file is gone, is there already, or has more than is deleted
            others = [] if _is_done(tree, change) else change.hunks or [Hunk("", 0)]
        misfits += [Misfit(name, hunk) for hunk in others]
    _commit(tree, pending.entries)
    return misfits


def _prepared(tree: Tree, changes: list[Change]) -> list[Change]:
    usually_prefixed = _usually_prefixed(changes)
    changes = [_with_tree_names(tree, change, usually_prefixed) for change in changes]
    _detach_links(tree, changes)
    return changes


def _sorted_hunks(data: bytes, all_hunks: list[Hunk]) -> tuple[list[Hunk], list[Hunk]]:
    """Those that fit, and those that are still to be applied and do not."""
    fitting: list[Hunk] = []
    others = []
    for hunk in all_hunks:
        try:
            hunks.apply(data, [*fitting, hunk])
            fitting.append(hunk)
        except AlreadyApplied:
            pass
        except BadPatch:
            others.append(hunk)
    return fitting, others


def _is_done(tree: Tree, change: Change) -> bool:
    """Whether the source has itself deleted that file, or added it with those lines."""
    if not change.new:
        return _entry(tree, change.old) is None
    present = _entry(tree, change.new)
    if change.old or present is None:
        return False
    added = hunks.apply(b"", change.hunks)
    return hunks.plain_lines(_bytes_of(tree, present)) == hunks.plain_lines(added)


class _Pending:
    """What a diff makes of each name, kept apart from the tree until every change has fitted."""

    def __init__(self, tree: Tree, changes: list[Change]) -> None:
        self.entries: dict[str, Entry] = {}
        self._tree = tree
        self._arrived: set[str] = set()  # the names that the diff has added, copied or moved to
        # A name that the diff frees may be taken by an earlier change of it, as in a swap.
        self._freed: set[str] = set()
        for change in changes:
            if change.old and (change.renamed or not change.new):
                self._freed.add(change.old)

    def add(self, change: Change) -> None:
        old, new = change.old, change.new
        reads_original = self._reads_original(change)
        if old in self.entries and not reads_original:
            before = self.entries[old]
        else:
            before = _entry(self._tree, old)

        if old and before is None:
            if not _only_adds_lines(change):
                raise _no_such_file(self._tree, old)
            old = None  # `diff -N` names a new file on both sides
        if new and new != old:
            if self._is_taken(new):
                raise BadPatch(f"it adds {new}, which the source already has")
            self._arrived.add(new)

        after = _changed(self._tree, change, before)
        if old and not reads_original:
            self.entries[old] = None
        if new:
            self.entries[new] = after

    def _reads_original(self, change: Change) -> bool:
        """What is copied, moved or deleted is the file from before the diff, not a newcomer."""
        if change.copied:
            return True
        leaves_a_taken_name = change.old in self._arrived and change.old != change.new
        return leaves_a_taken_name and bool(_entry(self._tree, change.old))

    def _is_taken(self, name: str) -> bool:
        if name in self.entries:
            return self.entries[name] is not None
        return name not in self._freed and _entry(self._tree, name) is not None


def _only_adds_lines(change: Change) -> bool:
    return bool(change.hunks) and not any(hunk.old for hunk in change.hunks)


def _entry(tree: Tree, name: str | None) -> Entry:
    if not name:
        return None
    return tree.files.get(name) or tree.links.get(name)


def _no_such_file(tree: Tree, name: str) -> BadPatch:
    ending = name[-4:].lower()  # comparing with every name of a large tree would be slow
    meant = closest(name, (other for other in tree.files if other.lower().endswith(ending)))
    hint = f"Did you mean '{meant}'?" if meant else ""
    return BadPatch(f"the source has no file {name}. {hint}")


def _usually_prefixed(changes: list[Change]) -> bool | None:
    """Whether the diff's names have a prefix such as a/, if all that show it agree."""
    shown = {change.prefixed for change in changes if change.prefixed is not None}
    return shown.pop() if len(shown) == 1 else None


def _with_tree_names(tree: Tree, change: Change, usually_prefixed: bool | None) -> Change:
    """The change with the tree's own names: without the a/ and b/ that it usually has."""
    names = [name for name in (change.new, change.old) if name]
    if not names:
        raise BadPatch("one of its diffs names no file")
    for name in names:
        if windows_names.escapes(name):
            raise BadPatch(f"{name} is outside the source tree")
    prefixed = change.prefixed
    if prefixed is None:
        prefixed = _seems_prefixed(tree, change, names, usually_prefixed)
    old = _tree_name(change.old, prefixed)
    new = _tree_name(change.new, prefixed)
    if old and new and not (change.renamed or change.copied):
        # `diff x.orig x` gives one file two names. The tree shows which is meant.
        if _entry(tree, old) and not _entry(tree, new):
            new = old
        else:
            old = new
    return replace(change, old=old, new=new)


def _tree_name(name: str | None, prefixed: bool) -> str | None:
    if not name:
        return name
    if prefixed:
        name = _without_prefix(name) or name
    return posixpath.normpath(name)


def _without_prefix(name: str) -> str:
    return name.partition("/")[2]


def _seems_prefixed(
    tree: Tree, change: Change, names: list[str], usually_prefixed: bool | None
) -> bool:
    """For names that do not show it themselves: by the tree, and by the patch's other names."""
    first_folder = names[0].partition("/")[0]
    looks_like_git = first_folder in _GIT_PREFIXES and usually_prefixed is not False
    if change.old:
        if not any(name in tree.files for name in names):
            return True
        return looks_like_git and any(_without_prefix(name) in tree.files for name in names)

    # A new file, which the tree cannot be asked for.
    if usually_prefixed is not None:
        return usually_prefixed
    is_folder_of_tree = any(name.startswith(f"{first_folder}/") for name in tree.files)
    return looks_like_git or not is_folder_of_tree


def _detach_links(tree: Tree, changes: list[Change]) -> None:
    """The work tree has copies in place of links, so a patch may be for such a copy alone."""
    replaced = {change.old for change in changes if change.link or change.renamed}
    for change in changes:
        edits_content = not (change.link or change.renamed or change.copied)
        if change.old and edits_content:
            name = change.old
        else:  # only a link to one of its folders is in the way
            name = posixpath.dirname(change.old or change.new or "")
        while name:
            if name in tree.links and name not in replaced:
                tree.detach(name)
            name = posixpath.dirname(name)


def _changed(tree: Tree, change: Change, before: Entry) -> Entry:
    """What the change makes of a file or link."""
    executable = change.executable
    if executable is None:
        executable = isinstance(before, Content) and before.executable
    if isinstance(before, Content) and change.new and not change.hunks:
        return before._replace(executable=executable)

    name = change.old or change.new
    try:
        data = hunks.apply(_bytes_of(tree, before), change.hunks)
    except BadPatch as error:
        raise BadPatch(f"in {name}, {error}") from None
    if not change.new:
        if hunks.plain_lines(data):
            raise BadPatch(f"it deletes {name}, which has more lines than the patch knows")
        return None
    if change.link or isinstance(before, str):
        return _link_target(change.new, data)
    return tree.store(io.BytesIO(data), len(data), executable)


def _bytes_of(tree: Tree, entry: Entry) -> bytes:
    """A diff treats a link as a file that holds its target."""
    if isinstance(entry, Content):
        return tree.read(entry)
    return (entry or "").encode()


def _link_target(link: str, data: bytes) -> str:
    target = data.decode(errors="replace")
    if windows_names.escapes(posixpath.normpath(posixpath.join(link, "..", target))):
        raise BadPatch(f"the link {link} would point outside the tree, to {target}")
    return target


def _is_same(one: Entry, other: Entry) -> bool:
    if isinstance(one, Content) and isinstance(other, Content):
        return one.sha256 == other.sha256 and one.executable == other.executable
    return one == other


def _commit(tree: Tree, entries: dict[str, Entry]) -> bool:
    changed = False
    for name, entry in entries.items():
        if not _is_same(entry, _entry(tree, name)):
            changed = True
        tree.files.pop(name, None)
        tree.links.pop(name, None)
        if isinstance(entry, Content):
            tree.files[name] = entry
        elif entry is not None:
            tree.links[name] = entry
    return changed

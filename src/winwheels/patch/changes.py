"""Applies the changes of one diff to a tree's table of files and links, as `git apply` would."""

import io
import posixpath
from dataclasses import replace

from winwheels.errors import suggest
from winwheels.fetch.scratch import Content
from winwheels.fetch.unpack import Tree
from winwheels.patch import hunks
from winwheels.patch.diff import Change
from winwheels.patch.hunks import BadPatch
from winwheels.system import windows_names

Entry = Content | str | None  # a file, a link's target, or nothing


def apply(tree: Tree, changes: list[Change]) -> bool:
    """Gives whether the tree is now another."""
    stated = {change.prefixed for change in changes} - {None}
    usual = stated.pop() if len(stated) == 1 else None
    changes = [_in_tree(tree, change, usual) for change in changes]
    _detach_links(tree, changes)
    # A name that the diff frees may be taken by an earlier line of it.
    freed = {c.old for c in changes if c.old and (c.renamed or not c.new)}
    result: dict[str, Entry] = {}
    arrived: set[str] = set()
    for change in changes:
        old, new = change.old, change.new
        # What is copied, moved or deleted is the file from before the diff.
        is_earlier = change.copied or (old in arrived and old != new and _entry(tree, old))
        before = _entry(tree, old) if is_earlier or old not in result else result[old or ""]
        if old and before is None:
            if not change.hunks or any(hunk.old for hunk in change.hunks):
                raise _no_such_file(tree, old)
            old = None  # `diff -N` names a new file on both sides
        if new and new != old:
            if result.get(new, None if new in freed else _entry(tree, new)) is not None:
                raise BadPatch(f"it adds {new}, which the source already has")
            arrived.add(new)
        after = _changed(tree, change, before)
        if old and not is_earlier:
            result[old] = None
        if new:
            result[new] = after
    return _commit(tree, result)


def _entry(tree: Tree, name: str | None) -> Entry:
    return tree.files.get(name or "") or tree.links.get(name or "")


def _no_such_file(tree: Tree, name: str) -> BadPatch:
    hint = suggest(name, (n for n in tree.files if n.lower().endswith(name[-4:].lower())))
    return BadPatch(f"the source has no file {name}. {hint if 'Did you' in hint else ''}")


def _in_tree(tree: Tree, change: Change, usual: bool | None) -> Change:
    """The change with the tree's own names: without the a/ and b/ that it usually has."""
    given = [name for name in (change.new, change.old) if name]
    if not given:
        raise BadPatch("one of its diffs names no file")
    if outside := next(filter(windows_names.escapes, given), None):
        raise BadPatch(f"{outside} is outside the source tree")
    prefixed = change.prefixed
    if prefixed is None:
        prefixed = _seems_prefixed(tree, change, given, usual)
    old, new = (
        name and posixpath.normpath((name.partition("/")[2] if prefixed else "") or name)
        for name in (change.old, change.new)
    )
    if old and new and not (change.renamed or change.copied):  # as in `diff x.orig x`
        old = new = new if _entry(tree, new) or not _entry(tree, old) else old
    return replace(change, old=old, new=new)


def _seems_prefixed(tree: Tree, change: Change, given: list[str], usual: bool | None) -> bool:
    """For names that do not show it themselves: by the tree, and by the patch's other names."""
    first = given[0].partition("/")[0]
    if change.old and any(name in tree.files for name in given):
        both = any(name.partition("/")[2] in tree.files for name in given)
        return both and first in ("a", "b") and usual is not False
    if change.old or first in ("a", "b") or usual:
        return usual is not False or bool(change.old)
    is_folder = any(name.startswith(f"{first}/") for name in tree.files)
    return usual is None and not is_folder


def _detach_links(tree: Tree, changes: list[Change]) -> None:
    """The work tree has copies in place of links, so a patch may be for such a copy alone."""
    replaced = {change.old for change in changes if change.link or change.renamed}
    for change in changes:
        name = "" if change.link or change.renamed or change.copied else change.old or ""
        name = name or posixpath.dirname(change.old or change.new or "")
        while name:
            if name in tree.links and name not in replaced:
                tree.detach(name)
            name = posixpath.dirname(name)


def _changed(tree: Tree, change: Change, before: Entry) -> Entry:
    name = change.old or change.new
    if isinstance(before, Content) and change.new and not change.hunks:
        executable = before.executable if change.executable is None else change.executable
        return before._replace(executable=executable)
    data = before.encode() if isinstance(before, str) else b""
    try:
        data = hunks.apply(tree.read(before) if isinstance(before, Content) else data, change.hunks)
    except BadPatch as error:
        raise BadPatch(f"in {name}, {error}") from None
    if not change.new:
        if hunks.plain_lines(data):
            raise BadPatch(f"it deletes {name}, which has more lines than the patch knows")
        return None
    if change.link or isinstance(before, str):
        target = data.decode(errors="replace")
        if windows_names.escapes(posixpath.normpath(posixpath.join(change.new, "..", target))):
            raise BadPatch(f"the link {change.new} would point outside the tree, to {target}")
        return target
    was_executable = bool(before and before.executable)
    executable = was_executable if change.executable is None else change.executable
    return tree.store(io.BytesIO(data), len(data), executable)


def _commit(tree: Tree, result: dict[str, Entry]) -> bool:
    def essence(entry: Entry) -> object:
        return (entry.sha256, entry.executable) if isinstance(entry, Content) else entry

    changed = False
    for name, entry in result.items():
        changed |= essence(entry) != essence(_entry(tree, name))
        tree.files.pop(name, None)
        tree.links.pop(name, None)
        if isinstance(entry, Content):
            tree.files[name] = entry
        elif entry is not None:
            tree.links[name] = entry
    return changed

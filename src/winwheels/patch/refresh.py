"""Turns edits in the work tree into the next patch of the series, and mends stale patches."""

import re
from pathlib import Path
from typing import NamedTuple

from winwheels import console
from winwheels.errors import EditsError, PatchError
from winwheels.fetch.scratch import Content
from winwheels.fetch.unpack import Tree
from winwheels.patch import hunks, series, stale, versioneer, with_sources
from winwheels.planning.plan import File, Plan
from winwheels.system import files, places, user_file, windows_names
from winwheels.system.user_file import UserFile
from winwheels.wording import some
from winwheels.workdir import source_tree, user_files

_PREAMBLE = "Why: {cause}\nUpstream: not submitted\n\n"
_WORD = re.compile(r"[a-z0-9]+")
_NUMBER = re.compile(r"\d+")
_FIRST_DIFF = re.compile(r"^(diff |Index: |--- .*\n\+\+\+ )", re.MULTILINE)


class _Diffs(NamedTuple):
    mended: dict[File, str]  # the whole diff of each stale patch
    others: dict[str, str]  # by file


def refresh(plan: Plan, cause: str) -> list[Path]:
    """Write patches below the current folder, and give those that were written or removed."""
    if not plan.folders.source.is_dir():
        raise EditsError(
            f"There is no work tree for {plan.title}.",
            f"Run `doit patch:{plan.recipe}` with the same flags, and edit the tree that it names.",
        )
    mended, others = with_sources(plan, lambda tree: _differences(plan, tree))
    written = []
    if others:
        stale_ones = some([patch.path.stem for patch in mended])
        usual = f"goes with {stale_ones}" if mended else "local edits"
        written.append(_add_patch(plan, cause or usual, others))
    return [_replace_patch(plan, patch, diff) for patch, diff in mended.items()] + written


def _add_patch(plan: Plan, cause: str, diffs: dict[str, str]) -> Path:
    path = _folder_for(plan, set(diffs)) / _next_name(plan, cause)
    text = _PREAMBLE.format(cause=" ".join(cause.split())) + "".join(diffs.values())
    if not user_file.create(path, text.encode(errors="surrogateescape")):
        raise EditsError(f"There is already another {path}.", "Give this one other words in --why.")
    return path


def _replace_patch(plan: Plan, patch: File, diff: str) -> Path:
    """It keeps the words above its diff. A built-in patch is replaced by one of the same name."""
    root = next(root for root in places.roots()[::-1] if root / "patches" in patch.path.parents)
    inner = patch.path.relative_to(root)
    file = UserFile(Path.cwd() / inner)
    if files.sha256_of(patch.path) != patch.sha256:
        raise EditsError(f"{patch.path} was changed while this command ran.", "Run it again.")
    words = _FIRST_DIFF.split(series.text_of(patch.path))[0]
    if file.content is not None and not _has_twin(patch):
        copy = plan.folders.temp / patch.path.name
        files.write(copy, file.content)
        user_files.shelve(plan.folders, {inner.as_posix(): copy})
    if not diff:
        console.say(f"nothing is left of {patch.name}", "refresh")
    is_built_in = Path.cwd().resolve() != places.BUILTIN and (places.BUILTIN / inner).exists()
    if diff or is_built_in:  # which an empty file drops
        file.write((words + diff).encode(errors="surrogateescape") if diff else b"")
    else:
        file.path.unlink()
    return file.path


def _has_twin(patch: File) -> bool:
    """Whether another version has the same patch, as after `pin --to`."""
    for root in places.roots():
        for path in (root / "patches").rglob("*"):
            if path.name != patch.path.name or path.resolve() == patch.path.resolve():
                continue
            if files.sha256_of(path) == patch.sha256:
                return True
    return False


def _differences(plan: Plan, tree: Tree) -> _Diffs:
    attempts = stale.apply_what_fits(tree, plan.patches)
    versioneer.write_version(plan, tree)
    unmarked = dict(tree.files)
    marked = stale.mark(tree, attempts)
    found = source_tree.survey(plan.folders)
    ledger = source_tree.read_ledger(plan.folders)
    for attempt in attempts:
        is_from_pin = all(_was_written_from(tree, ledger, name) for name in attempt.names)
        if attempt.error and not is_from_pin:
            raise attempt.error
    _refuse_marks(plan, marked)

    diffs = {}
    for name in sorted({*found.edited, *found.missing, *marked}):
        diff = _difference(plan, tree, name, unmarked.get(name))
        if not diff:
            continue
        # Without its ledger, the tree is taken to have been made from the present patches.
        if ledger.sources and not _was_written_from(tree, ledger, name):
            raise EditsError(
                f"Both {name} and the patches to it have changed since the tree was made.",
                "Put the patches back as they were, refresh, and change them after that.",
            )
        diffs[name] = diff

    mended = {}
    for number, attempt in enumerate(attempts, 1):
        if attempt.error:
            # An edit of a file that a later patch changes too must come after that one.
            later = {name for other in attempts[number:] for name in other.names}
            own = attempt.names.intersection(diffs) - later
            mended[attempt.patch] = _mended(plan, tree, attempt, own, unmarked)
            diffs = {name: diff for name, diff in diffs.items() if name not in own}
    return _Diffs(mended, diffs)


def _refuse_marks(plan: Plan, marked: list[str]) -> None:
    paths = {name: plan.folders.source / name for name in marked}
    left = [
        name
        for name in marked
        if paths[name].is_file() and stale.has_marks(paths[name].read_bytes())
    ]
    if left:
        raise EditsError(
            f"{plan.folders.source} still has the marks of stale patches in {some(left, 8)}.",
            "Put the lines that you want in the place of each block from <<<<<<< to >>>>>>>. If "
            "the source has no such file any more, move the change, and delete the file.",
        )


def _mended(
    plan: Plan, tree: Tree, attempt: stale.Attempt, edited: set[str], unmarked: dict[str, Content]
) -> str:
    """The diff of the hunks that fit, with the work tree's version of the `edited` files."""
    if attempt.changes_links:
        raise PatchError(
            f"{attempt.patch.path} is stale and changes a link, which refresh cannot write.",
            "Correct that patch by hand.",
        )
    diffs = []
    for name in sorted(attempt.names):
        before, after = attempt.changed.get(name) or (unmarked.get(name), unmarked.get(name))
        if name in edited:
            diffs.append(_difference(plan, tree, name, before))
        else:
            old, new = (tree.read(content) if content else None for content in (before, after))
            modes = bool(before and before.executable), bool(after and after.executable)
            diffs.append(_diff(plan, name, old, new, modes))
    return "".join(diffs)


def _was_written_from(tree: Tree, ledger: source_tree.Ledger, name: str) -> bool:
    """Whether the file that was edited is the one that the present patches give."""
    if name in ledger.written and name in tree.files:
        return ledger.written[name].sha256 == tree.files[name].sha256
    return name not in ledger.written and name not in tree.files


def _difference(plan: Plan, tree: Tree, name: str, content: Content | None) -> str:
    """From `content` to the work tree's file."""
    path = plan.folders.source / name
    if path.is_symlink():
        raise EditsError(f"{name} is a link, and work trees have none.", "Put a copy in its place.")
    for _, why in windows_names.unfit_for_windows([name]):
        raise EditsError(f"{name} cannot be part of a source: {why}.", "Rename it.")
    old = tree.read(content) if content else None
    new = path.read_bytes() if path.is_file() else None
    was_executable = bool(content and content.executable)
    is_executable = new is not None and files.is_executable(path.stat(), was_executable)
    return _diff(plan, name, old, new, (was_executable, is_executable))


def _diff(
    plan: Plan, name: str, old: bytes | None, new: bytes | None, executable: tuple[bool, bool]
) -> str:
    is_text = hunks.is_text(old or b"") and hunks.is_text(new or b"")
    if old != new and not is_text:
        if new is None:
            fix = f"Add it to the source's `exclude`, and run `doit patch:{plan.recipe}`."
        else:
            fix = "Move it out of the tree, and add it as a source with `unpack = false`."
        raise EditsError(f"{name} is not text, so no patch can hold it.", fix)
    return "".join(hunks.write(name, old, new, executable))


def _folder_for(plan: Plan, touched: set[str]) -> Path:
    folder = Path.cwd() / "patches" / plan.recipe / plan.request.version
    # A patch that builds on one for a single toolchain is for that toolchain too.
    for patch in plan.patches:
        if patch.path.parent.name.lower() in plan.toolchain.lineage:
            targets = {(change.new or "").partition("/")[2] for change in series.read(patch)}
            if targets & touched:
                return folder / patch.path.parent.name
    return folder


def _next_name(plan: Plan, cause: str) -> str:
    """A name that sorts after the last patch's: with the next number, if that does."""
    slug = "-".join(_WORD.findall(cause.lower()))[:50].strip("-") or "edits"
    last = plan.patches[-1].name if plan.patches else "0000"
    if digits := _NUMBER.match(last):
        number = str(int(digits[0]) + 1).zfill(len(digits[0]))
        name = f"{number}-{slug}.patch"
        if name > last:
            return name
    return f"{Path(last).stem}_{slug}.patch"  # "_" sorts after "."

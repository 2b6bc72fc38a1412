"""The patch stage: unpack the sources, apply the series, and bring the work tree up to date."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, TypeVar

from winwheels import console
from winwheels.patch import long_names
from winwheels.planning.patch_files import left_behind
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wording import count, some
from winwheels.workdir import source_tree
from winwheels.workdir.stage import Inputs, Outcome, Stage

# Every command loads this module, so the working modules are imported where they are used.
if TYPE_CHECKING:
    from winwheels.fetch.scratch import Content
    from winwheels.fetch.unpack import Tree

T = TypeVar("T")
_METHOD = "2"  # raise it when the same sources and patches would give another tree


def _source_inputs(plan: Plan) -> Inputs:
    inputs = {}
    for order, source in enumerate(plan.sources):
        name = f"source {source.name} -> ./{source.into}"
        if source.member:
            name += f" ({source.member})"
        inputs[name] = files.digest(
            order, source.pin, source.submodules, source.unpack, source.exclude
        )
    return inputs


def _sources_digest(plan: Plan) -> str:
    return files.digest(_METHOD, _source_inputs(plan), [source.pin for source in plan.sources])


def _inputs(plan: Plan, before: Outcome) -> Inputs:
    inputs = _source_inputs(plan) | {patch.name: patch.sha256 for patch in plan.patches}
    if folder := long_names.windows_folder(plan):
        inputs["the length of the work folder"] = str(len(folder))
    if plan.request.versioneer_file:
        inputs["the version"] = plan.version
    return inputs | {"the way that trees are made": _METHOD}


def _damage(plan: Plan) -> str:
    edited, missing, _ = source_tree.survey(plan.folders)
    if edited or missing:
        return f"the work tree differs in {some(edited + missing)}"
    if not source_tree.read_ledger(plan.folders).sources:
        return "its ledger is gone"
    return ""


def with_sources(plan: Plan, use: Callable[[Tree], T]) -> T:
    """Call `use` with the unpatched tree: the remembered one, or failing that one just unpacked."""
    from winwheels.fetch.gather import gather
    from winwheels.patch import pristine, series

    with (
        suppress(pristine.NotKept),
        closing(pristine.Remembered(plan.folders, _sources_digest(plan))) as remembered,
    ):
        return use(remembered)
    # The fetch stage may have run long ago. Git checks its own objects as they are read.
    gather((source for source in plan.sources if source.sha256), offline=plan.request.offline)
    with series.unpacked(plan.sources, plan.folders.unpacking) as tree:
        pristine.remember(plan.folders, _sources_digest(plan), tree)
        return use(tree)


def update(plan: Plan) -> Outcome:
    """Make the work tree what the sources and patches say, whatever a build did to their files."""
    from winwheels.patch import series

    def make(tree: Tree) -> Outcome:
        unpatched = dict(tree.files)
        series.apply_all(tree, plan.patches)
        return _update(plan, tree, unpatched)

    return with_sources(plan, make)


def update_with_marks(plan: Plan) -> list[str]:
    """Make a work tree in which to mend stale patches. Gives the files that have marks."""
    from winwheels.patch import stale

    def make(tree: Tree) -> list[str]:
        unpatched = dict(tree.files)
        marked = stale.mark(tree, stale.apply_what_fits(tree, plan.patches))
        _update(plan, tree, unpatched)
        return marked

    return with_sources(plan, make)


def _update(plan: Plan, tree: Tree, unpatched: dict[str, Content]) -> Outcome:
    from winwheels.patch import pristine, versioneer
    from winwheels.patch.sync import sync

    versioneer.write_version(plan, tree)
    found = source_tree.survey(plan.folders)  # only now: unpacking may have taken minutes
    replaced = {name for name, content in unpatched.items() if tree.files.get(name) != content}
    replaced.update(name for name in found.overwritten if name in unpatched)
    left_out = _drop_long_names(plan, tree)
    tree.check_names()
    _refuse_to_lose_edits(plan, tree, found.edited)

    originals = [tree.stored(unpatched[name]) for name in replaced]
    changed = sync(plan.folders, tree, _sources_digest(plan), found)
    pristine.keep(plan.folders, tree, originals)
    long_names.note(plan, left_out)
    if nowhere := tree.links_to_nowhere:
        console.say(f"left out {count(len(nowhere), 'link')} to nowhere: {some(nowhere)}")
    patches = count(len(plan.patches), "patch", "patches")
    contents = sorted((name, file.sha256, file.executable) for name, file in tree.files.items())
    return Outcome(
        summary=f"{patches} applied, {count(changed, 'file')} written in {plan.folders.source}",
        digest=files.digest(contents, sorted(tree.folders)),
    )


def _drop_long_names(plan: Plan, tree: Tree) -> list[str]:
    """Take out of the tree what its host cannot hold, and give the names of those files."""
    left_out = long_names.too_long(plan, tree.files)
    for name in left_out:
        del tree.files[name]
    for name in long_names.too_long(plan, [f"{folder}/" for folder in tree.folders]):
        tree.folders.discard(name.removesuffix("/"))
    return left_out


def _refuse_to_lose_edits(plan: Plan, tree: Tree, edited: list[str]) -> None:
    edits = [name for name in edited if not _is_as_wanted(plan, tree, name)]
    if edits and not plan.request.discard_edits:
        raise source_tree.edits_error(plan, edits)


def _is_as_wanted(plan: Plan, tree: Tree, name: str) -> bool:
    """True after `refresh` has taken the edit, and for a file that a killed run of ours wrote."""
    from winwheels.patch.hunks import plain_lines

    path = plan.folders.source / name
    if name not in tree.files or not path.is_file():
        return False
    wanted = tree.files[name]
    if files.is_executable(path.stat(), wanted.executable) != wanted.executable:
        return False
    if files.sha256_of(path) == wanted.sha256:
        return True
    return plain_lines(path.read_bytes()) == plain_lines(tree.read(wanted))


def _run(plan: Plan, before: Outcome) -> Outcome:
    if notice := left_behind(plan.recipe, plan.request.version):
        console.say(notice, "patch")
    done = update(plan)
    return Outcome(summary=done.summary, digest=done.digest, report=before.report)


STAGE = Stage("patch", _inputs, _run, _damage)

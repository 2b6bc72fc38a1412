"""Turns edits in the work tree into the next patch of the series."""

import re
from pathlib import Path

from winwheels.errors import EditsError
from winwheels.fetch.unpack import Tree
from winwheels.patch import hunks, series, with_sources
from winwheels.planning.plan import Plan
from winwheels.system import files, windows_names
from winwheels.workdir import source_tree

_PREAMBLE = "Why: {cause}\nUpstream: not submitted\n\n"


def refresh(plan: Plan, cause: str) -> Path | None:
    """Write the patch below the current folder. None if the tree has no edits."""
    if not plan.folders.source.is_dir():
        raise EditsError(
            f"There is no work tree for {plan.title}.",
            f"Run `doit patch:{plan.recipe}` with the same flags, and edit the tree that it names.",
        )
    found = source_tree.survey(plan.folders)
    changes = with_sources(plan, lambda tree: _differences(plan, tree, found))
    if not changes:
        return None
    path = _next_path(plan, cause, set(changes))
    text = _PREAMBLE.format(cause=" ".join(cause.split())) + "".join(changes.values())
    files.write(path, text.encode(errors="surrogateescape"))
    return path


def _differences(plan: Plan, tree: Tree, found: source_tree.Survey) -> dict[str, str]:
    series.apply_all(tree, plan.patches)
    ledger, changes = source_tree.read_ledger(plan.folders), {}
    for name in sorted(found.edited + found.missing):
        if not (change := _difference(plan, tree, name)):
            continue
        base = ledger.written[name].sha256 if name in ledger.written else None
        # Without its ledger, the tree is taken to have been made from the present patches.
        if ledger.sources and base != (tree.files[name].sha256 if name in tree.files else None):
            raise EditsError(
                f"Both {name} and the patches to it have changed since the tree was made.",
                "Put the patches back as they were, refresh, and change them after that.",
            )
        changes[name] = change
    return changes


def _difference(plan: Plan, tree: Tree, name: str) -> str:
    path, content = plan.folders.source / name, tree.files.get(name)
    if path.is_symlink():
        raise EditsError(f"{name} is a link, and work trees have none.", "Put a copy in its place.")
    if unfit := next(windows_names.unfit_for_windows([name]), None):
        raise EditsError(f"{name} cannot be part of a source: {unfit[1]}.", "Rename it.")
    old = tree.read(content) if content else None
    new = path.read_bytes() if path.is_file() else None
    was = bool(content and content.executable)
    now = new is not None and files.is_executable(path.stat(), was)
    if old != new and not all(hunks.is_text(data or b"") for data in (old, new)):
        raise EditsError(
            f"{name} is not text, so no patch can hold it.",
            "Move it out of the tree, and add it as a source with `unpack = false`."
            if new is not None
            else f"Add it to the source's `exclude`, and run `doit patch:{plan.recipe}`.",
        )
    return "".join(hunks.write(name, old, new, (was, now)))


def _next_path(plan: Plan, cause: str, touched: set[str]) -> Path:
    folder = Path.cwd() / "patches" / plan.recipe / plan.version
    # A patch that builds on one for a single toolchain is for that toolchain too.
    for patch in plan.patches:
        if patch.path.parent.name.lower() in plan.toolchain.lineage:
            targets = {(change.new or "").partition("/")[2] for change in series.read(patch)}
            if targets & touched:
                folder /= patch.path.parent.name
                break
    slug = "-".join(re.findall(r"[a-z0-9]+", cause.lower()))[:50].strip("-") or "edits"
    last = plan.patches[-1].name if plan.patches else "0000"
    if digits := re.match(r"\d+", last):
        name = f"{int(digits[0]) + 1:0{len(digits[0])}}-{slug}.patch"
        if name > last:
            return folder / name
    return folder / f"{Path(last).stem}_{slug}.patch"  # "_" sorts after "."

"""Turns edits in the work tree into the next patch of the series."""

import re
from pathlib import Path

from winwheels import files
from winwheels.errors import EditsError
from winwheels.model.plan import Plan
from winwheels.patch import diff, series, worktree

_PREAMBLE = "Why: {cause}\nUpstream: not submitted\n\n"


def refresh(plan: Plan, cause: str) -> Path | None:
    """Write the patch below the current folder. None if the tree has no edits."""
    ledger = worktree.read_ledger(plan.folders)
    if not ledger.sources or not plan.folders.source.is_dir():
        raise EditsError(
            f"There is no work tree for {plan.title}.",
            f"Run `doit patch:{plan.recipe}` with the same flags, and edit the tree that it names.",
        )
    edited, missing, _ = worktree.survey(plan.folders)
    lines: list[str] = []
    with series.unpacked(plan.sources, plan.folders.root / "unpack") as tree:
        series.apply_all(tree, plan.patches)
        for name in sorted(edited + missing):
            old = tree.path(name).read_bytes() if name in tree.files else None
            new = (plan.folders.source / name).read_bytes() if name in edited else None
            change = list(diff.write(name, old, new))
            if change and not diff.is_text(new or old or b""):
                raise EditsError(
                    f"{name} is not text, so no patch can hold it.",
                    "Move it out of the tree, and add it as a source with `unpack = false`.",
                )
            base = ledger.written[name].sha256 if name in ledger.written else None
            if change and base != (tree.files[name].sha256 if name in tree.files else None):
                raise EditsError(
                    f"Both {name} and the patches to it have changed since the tree was made.",
                    "Put the patches back as they were, refresh, and change them after that.",
                )
            lines += change
    if not lines:
        return None
    path = _next_path(plan, cause, {*edited, *missing})
    text = _PREAMBLE.format(cause=" ".join(cause.split())) + "".join(lines)
    files.write(path, text.encode(errors="surrogateescape"))
    return path


def _next_path(plan: Plan, cause: str, touched: set[str]) -> Path:
    folder = Path.cwd() / "patches" / plan.recipe / plan.version
    # A patch that builds on one for a single toolchain is for that toolchain too.
    for patch in plan.patches:
        if patch.path.parent.name in plan.toolchain.lineage:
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

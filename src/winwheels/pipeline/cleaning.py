"""`clean STAGE:R`: removes what one stage made, and never a file that may be the user's."""

from pathlib import Path

from winwheels.pipeline.execution import workplace
from winwheels.planning.folders import Folders
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wording import some
from winwheels.workdir import file_times, needs, source_tree, stage, user_files


def clean(plan: Plan, name: str, *, dry_run: bool) -> list[str]:
    """Gives a line for each thing that was removed or kept."""
    if name == "fetch":
        return ["keeping the downloads, which builds share; `doit cache --prune` removes them"]
    folders = plan.folders
    if not folders.root.exists():
        return ["nothing to remove"]
    with workplace(plan):
        file_times.restore(folders)
        paths = [path for path in _made_by(plan, name) if path.exists()]
        edits = hand_edits(folders) if name == "patch" else []
        if edits:
            return [f"keeping {folders.source}, which has hand edits: {some(edits)}"]
        if name == "compile" and (edits := needs.edited(folders)):
            return [f"keeping {folders.tree}, which has hand edits: {some(edits)}"]
        if not dry_run:
            _remove(plan, name, paths)
    verb = "would remove" if dry_run else "removed"
    return [f"{verb} {path}" for path in paths] or ["nothing to remove"]


def _remove(plan: Plan, name: str, paths: list[Path]) -> None:
    folders = plan.folders
    stage.forget(plan, name)
    if name == "patch":
        stage.forget(plan, "compile")
        user_files.rescue(folders, source_tree.read_ledger(folders).made)
    for path in paths:
        if path.is_dir():  # renamed first, so that a kill leaves no half of it for a build to trust
            doomed = folders.temp / "cleaning"
            files.remove(doomed)
            files.move(path, doomed)
            path = doomed
        files.remove(path)
    if name == "patch":
        files.remove(folders.ledger)


def _made_by(plan: Plan, name: str) -> list[Path]:
    folders = plan.folders
    compiled = [folders.build, folders.install, folders.backend_wheel, folders.needs]
    if name == "build":  # another build may have put its own wheel there since
        return [path for path in stage.untouched(plan, name) if plan.request.out in path.parents]
    return {
        "patch": [*compiled, folders.source],  # a build tree relies on what it wrote there
        "compile": compiled,
        "wheel": [folders.wheel],
        "smoke": [folders.smoke],
    }.get(name, [])


def hand_edits(folders: Folders) -> list[str]:
    """An edit made during a build looks like the build's own work, so those count too."""
    edited, _, overwritten = source_tree.survey(folders)
    edited += needs.edited(folders)
    return edited + user_files.not_of_a_backend(overwritten) + source_tree.leftovers(folders)

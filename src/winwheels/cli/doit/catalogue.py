"""The stages as doit tasks, for the commands that ask about them: list, info, forget and clean."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from doit.task import Task

from winwheels.cli.graph import CHAIN, STAGES
from winwheels.errors import Failure
from winwheels.formats.recipe import find_recipe, recipe_folders
from winwheels.pipeline import execution
from winwheels.planning.plan import Plan


class StageOf(NamedTuple):
    """What a task stands for. A recipe that cannot be planned on this machine has no plan."""

    name: str
    plan: Plan | None
    why_outdated: Callable[[], str]


def stage_tasks(plan: Plan, label: str) -> Iterator[Task]:
    """`STAGE:label` for each stage, and then the tasks of the recipes that the plan needs."""
    reasons = cache(lambda: execution.why_outdated(plan, STAGES))
    needs = {_label_of_need(need): need for need in plan.needs}
    after: list[str] = []
    for name, (_, doc) in CHAIN.items():
        if name == "compile":
            after += [f"build:{other}" for other in needs]
        task = Task(f"{name}:{label}", None, doc=doc, task_dep=after)
        task.meta = {"build": plan.title, "work folder": str(plan.folders.root)}
        task.stage_of = StageOf(name, plan, lambda name=name: reasons()[name])  # type: ignore[misc]
        yield task
        after = [task.name]
    for other, need in needs.items():
        yield from stage_tasks(need, other)


def _label_of_need(need: Plan) -> str:
    """The words that would build it alone."""
    variant = f" --variant {need.variant}" if need.variant else ""
    return f"{need.recipe} --version {need.request.version}{variant}"


def unplanned_tasks(recipe: str, reason: str) -> Iterator[Task]:
    for name, (_, doc) in CHAIN.items():
        task = Task(f"{name}:{recipe}", None, doc=doc)
        task.stage_of = StageOf(name, None, lambda: reason)
        yield task


def recipe_lines() -> Iterator[str]:
    """Each recipe's name and versions. One that cannot be read must not hide the others."""
    folders = recipe_folders()
    width = max(map(len, folders)) + 3
    for name in folders:
        try:
            about = ", ".join(find_recipe(name)[1].versions)
        except Failure:
            about = "(it cannot be read)"
        yield f"{name:<{width}}{about}"

"""Refuses, when planning, what the recipe alone shows would fail after compiling."""

from collections.abc import Iterable, Iterator

from winwheels.errors import RecipeError, UsageError, suggest
from winwheels.formats.recipe import recipe_file
from winwheels.planning.backends.protocol import Fault
from winwheels.planning.choice import Choice
from winwheels.planning.plan import Plan
from winwheels.system import windows_names


def check_recipe_allows(choice: Choice) -> None:
    if advice := choice.settings.refused:
        request = choice.request
        raise UsageError(f"{request.recipe} {request.version} cannot be built this way.", advice)


def check(choice: Choice, plan: Plan) -> None:
    refuse(choice, (*_of_files(choice, plan), *_of_settings(choice)))


def refuse(choice: Choice, faults: Iterable[Fault]) -> None:
    for cause, fix in faults:
        raise RecipeError(f"{recipe_file(choice.folder)}: {cause}.", fix)


def _of_files(choice: Choice, plan: Plan) -> Iterator[Fault]:
    own = [file.name.removeprefix("recipe/") for file in plan.setup_files if "/" in file.name]
    scripts = [name.removeprefix("cmake/") for name in own if name.startswith("cmake/")]
    for name in choice.settings.cmake_include:
        if name not in scripts:
            yield f"`cmake-include` names {name}, which is not in cmake/", suggest(name, scripts)
    copied = own + [f"smoke/{file.name}" for file in plan.smoke.files]
    for name, why in windows_names.unfit_for_windows(copied):
        yield f"{name} cannot be copied: {why}", "Rename it."


def _of_settings(choice: Choice) -> Iterator[Fault]:
    settings = choice.settings
    for name, value in settings.env.items():
        if not name or "=" in name or "\0" in name + value:
            yield f"`env` cannot set {name!r}", "A name has no '=', and neither has a zero byte."
    for pattern in settings.licenses:
        if not pattern or any("**" in part and part != "**" for part in pattern.split("/")):
            yield (
                f"`licenses` has '{pattern}', which is not a glob for files",
                "Write one like 'LICENSE*' or 'third_party/**/COPYING'.",
            )
    for requirement in settings.requires:
        from packaging.requirements import InvalidRequirement, Requirement  # slow to load

        try:
            Requirement(requirement)
        except InvalidRequirement:
            yield f"`requires` has '{requirement}'", "Write one like 'numpy>=2'."
    needs = {need.recipe.lower(): need for need in settings.needs}
    for need in settings.needs:
        if need != needs[need.recipe.lower()]:
            yield f"`needs` has two builds of {need.recipe}", "Keep one: they would share a folder."

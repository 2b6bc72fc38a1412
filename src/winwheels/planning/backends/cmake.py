"""A plain CMake project. We configure, build and install it, and wrap the install tree."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.version import InvalidVersion, Version

from winwheels.planning.backends.protocol import BuildContext, Call, Fault, Phases
from winwheels.planning.choice import Choice
from winwheels.planning.folders import Folders
from winwheels.planning.plan import Plan

PYTHON_TAG = "py3"
MAKES_WHEEL = False


def faults(choice: Choice) -> Iterator[Fault]:
    """We write the wheel's metadata ourselves, so the recipe must give valid values."""
    request, settings = choice.request, choice.settings
    try:
        Version(request.number)
    except InvalidVersion:
        yield (
            f"a wheel cannot have the version '{request.version}'",
            "Write one like 1.2 or 1.2rc1.",
        )
    name = settings.distribution or request.recipe
    if not re.fullmatch(r"[A-Za-z0-9._-]+", name):
        yield (
            f"a wheel cannot have the name '{name}'",
            "Give `distribution` only letters, digits, '.', '_' and '-'.",
        )
    if settings.config_settings:
        yield '`config-settings` means nothing for build = "cmake"', "Use `options`."
    if "\n" in choice.recipe.summary.strip():
        yield "`summary` has more than one line", "Make it one."


def call(context: BuildContext) -> Call:
    folders, cmake = context.folders, context.tool("cmake")
    build = folders.build.as_posix()
    commands = (
        (cmake, "-C", folders.options.as_posix(), "-S", context.project, "-B", build),
        (context.tool("ninja"), "-C", build, "-j", "{env:MAX_JOBS}"),
        (cmake, "--install", build),
    )
    return Call(commands, env={}, options={"CMAKE_INSTALL_PREFIX": folders.install.as_posix()})


def setup_files(plan: Plan) -> dict[str, str]:
    return {}


def phases(plan: Plan) -> Phases:
    return Phases(plan.commands[0], plan.commands[1:], stop_early={})


def product(folders: Folders) -> Path:
    return folders.install


def install_prefix(plan: Plan) -> tuple[Path, str, str]:
    return plan.folders.install, "", "" if plan.wheel.packages else plan.wheel.module

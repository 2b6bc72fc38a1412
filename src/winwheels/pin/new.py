"""`new`: writes a first recipe for a package, and locks all that it needs."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from msgspec.structs import replace
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from winwheels import console
from winwheels.errors import UsageError
from winwheels.fetch.download import local_path
from winwheels.fetch.gather import gather
from winwheels.formats.recipe import Name, recipe_folders
from winwheels.formats.request import Request
from winwheels.formats.source import Source, inner_path
from winwheels.patch import series
from winwheels.pin.origin import Origin, find_origin
from winwheels.pin.own_tests import find_tests
from winwheels.pin.project import Project
from winwheels.pin.requirements import lock_source, resolvable
from winwheels.planning.choice import choose
from winwheels.planning.planner import make_plan
from winwheels.planning.toolchain_choice import choose_toolchain
from winwheels.system import files, places
from winwheels.system.machine import this_machine
from winwheels.wording import some

_STABLE_ABI_TAG = re.compile(r"cp3(?P<minor>\d+)")
_LONGEST_LINE = 96  # a longer list gets a line for each item


def new(typed: str, request: Request, *, tag: str = "", subdirectory: str = "") -> Path:
    """Gives the recipe's file. `request` may have the recipe's name and its version."""
    choose_toolchain(request)
    try:
        subdirectory = inner_path(subdirectory, "--subdirectory")
    except ValueError as error:
        cause, fix = str(error).replace("\n", ".\n").rsplit("\n", 1)
        raise UsageError(cause, fix) from None
    origin = find_origin(typed, tag)
    gather([origin.source], offline=False)
    scratch = places.claim_work() / f"new-{origin.source.pin[:12]}"
    with files.locked(scratch), series.unpacked((origin.source,), scratch) as tree:
        project = Project(tree, subdirectory)
        name = _name(request.recipe or canonicalize_name(project.stated("name") or origin.name))
        version = _version(request.version or project.stated("version") or origin.version)
        request = replace(request, recipe=name, version=version)
        folder = _free_folder(request.recipe, request.version)
        recipe = _recipe(origin, project, request, folder)
        folder.mkdir(parents=True)
        try:
            files.write(folder / "recipe.toml", tomlkit.dumps(recipe))
            lock_source(choose(request), project, scratch)
            make_plan(request, this_machine())
        except BaseException:
            files.remove(folder)
            with suppress(OSError):  # it has other recipes
                folder.parent.rmdir()
            raise
    return folder / "recipe.toml"


def _name(name: str) -> str:
    try:
        return msgspec.convert(name, Name)
    except msgspec.ValidationError:
        fix = "Give one of letters, digits and hyphens with --name."
        raise UsageError(f"'{name}' cannot be a recipe's name.", fix) from None


def _version(text: str) -> str:
    fix = "Give it with --version, such as 1.2.3."
    if not text:
        raise UsageError("The source does not state its version.", fix)
    try:
        return msgspec.convert(str(Version(text)), Name)
    except (InvalidVersion, msgspec.ValidationError):
        raise UsageError(f"'{text}' is not a version.", fix) from None


def _free_folder(name: str, version: str) -> Path:
    for known, folder in recipe_folders().items():
        if canonicalize_name(known) == canonicalize_name(name):
            raise UsageError(
                f"There is already a recipe {known}, in {folder}.",
                f"`doit pin:{known} --to {version}` adds a version to it. For a second recipe, "
                "give --name.",
            )
    folder = Path.cwd() / "recipes" / name
    if folder.exists():
        raise UsageError(f"{folder} is already there.", "Move it away, or give --name.")
    return folder


def _recipe(
    origin: Origin, project: Project, request: Request, folder: Path
) -> tomlkit.TOMLDocument:
    keys: dict[str, Any] = {"subdirectory": project.subdirectory}
    if project.has_backend:
        distribution = canonicalize_name(project.stated("name") or origin.name)
        if distribution != canonicalize_name(request.recipe):
            keys["distribution"] = distribution
        keys |= _tests(project, distribution)
        python_api = str(project.setting("tool.scikit-build.wheel.py-api"))
        if stable := _STABLE_ABI_TAG.fullmatch(python_api):
            keys["abi3"] = f"3.{stable['minor']}"
    elif project.read("CMakeLists.txt"):
        keys["build"] = "cmake"
    else:
        raise _no_project(origin, project)
    recipe = tomlkit.document()
    for key, value in keys.items():
        if value:
            item = tomlkit.item(value)
            if isinstance(value, list) and len(f"{key} = {value}") > _LONGEST_LINE:
                item.multiline(True)
            recipe[key] = item
    source, sources = tomlkit.inline_table(), tomlkit.array().multiline(True)
    source.update(_source_table(origin.source, folder))
    sources.append(source)
    recipe["versions"] = {request.version: {"sources": sources}}
    return recipe


def _tests(project: Project, distribution: str) -> dict[str, list[str]]:
    tests = find_tests(project, distribution)
    if tests.paths:
        console.say(f"its own tests are in {some(tests.paths)}", "new")
    else:
        console.say("the source has no tests, so the wheel will only be imported", "new")
    return {
        "smoke-tests": tests.paths,
        "smoke-deselect": tests.deselect,
        "smoke-options": tests.options,
        "smoke-requires": resolvable(tests.requires, "win-64", beside=project.to_run),
    }


def _no_project(origin: Origin, project: Project) -> UsageError:
    inner_projects = []
    for name in project.names:
        folder, _, file = name.rpartition("/")
        if folder and file in ("pyproject.toml", "setup.py"):
            inner_projects.append(folder)
    place, fix = "at its top", "Check the address and --subdirectory."
    if project.subdirectory:
        place = f"in {project.subdirectory}"
    elif inner_projects:
        inner = min(inner_projects, key=len)
        fix = f"If the project is in {inner}, add `--subdirectory {inner}`."
    return UsageError(
        f"{origin.source.name} has no pyproject.toml, setup.py or CMakeLists.txt {place}.", fix
    )


def _source_table(source: Source, folder: Path) -> dict[str, Any]:
    """A file of this machine is named from the recipe, so that the two can move together."""
    table: dict[str, Any] = msgspec.to_builtins(source)
    if source.address.startswith("file:"):
        with suppress(ValueError):  # on another drive
            relative = os.path.relpath(local_path(source.address), folder)
            table[source.kind] = Path(relative).as_posix()
    return table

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


def new(typed: str, request: Request, *, tag: str = "", subdirectory: str = "") -> Path:
    """Gives the recipe's file. `request` may have the recipe's name and its version."""
    choose_toolchain(request)
    try:
        subdirectory = inner_path(subdirectory, "--subdirectory")
    except ValueError as error:
        raise UsageError(*str(error).replace("\n", ".\n").rsplit("\n", 1)) from None
    origin = find_origin(typed, tag)
    gather([origin.source], offline=False)
    scratch = places.claim_work() / f"new-{origin.source.pin[:12]}"
    with files.locked(scratch), series.unpacked((origin.source,), scratch) as tree:
        project = Project(tree, subdirectory)
        request = replace(
            request,
            recipe=_name(
                request.recipe or canonicalize_name(project.stated("name") or origin.name)
            ),
            version=_version(request.version or project.stated("version") or origin.version),
        )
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
    with suppress(InvalidVersion, msgspec.ValidationError):
        return msgspec.convert(str(Version(text)), Name)
    raise UsageError(
        f"'{text}' is not a version." if text else "The source does not state its version.",
        "Give it with --version, such as 1.2.3.",
    )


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
        is_named = distribution == canonicalize_name(request.recipe)
        keys |= {"distribution": not is_named and distribution, **_tests(project, distribution)}
        stable = re.fullmatch(r"cp3(\d+)", str(project.setting("tool.scikit-build.wheel.py-api")))
        keys["abi3"] = stable and f"3.{stable[1]}"
    elif project.read("CMakeLists.txt"):
        keys["build"] = "cmake"
    else:
        raise _no_project(origin, project)
    recipe = tomlkit.document()
    for key, value in keys.items():
        if value:
            item = tomlkit.item(value)
            recipe[key] = item.multiline(True) if len(f"{key} = {value}") > 96 else item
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
    marks = (re.fullmatch(r"(.+)/(pyproject\.toml|setup\.py)", name) for name in project.names)
    inner = min((mark[1] for mark in marks if mark), key=len, default="")
    place = f"in {project.subdirectory}" if project.subdirectory else "at its top"
    return UsageError(
        f"{origin.source.name} has no pyproject.toml, setup.py or CMakeLists.txt {place}.",
        f"If the project is in {inner}, add `--subdirectory {inner}`."
        if inner and not project.subdirectory
        else "Check the address and --subdirectory.",
    )


def _source_table(source: Source, folder: Path) -> dict[str, Any]:
    """A file of this machine is named from the recipe, so that the two can move together."""
    table: dict[str, Any] = msgspec.to_builtins(source)
    if source.address.startswith("file:"):
        with suppress(ValueError):  # on another drive
            table[source.kind] = Path(
                os.path.relpath(local_path(source.address), folder)
            ).as_posix()
    return table

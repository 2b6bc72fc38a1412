"""`new`: writes a first recipe for a package, and locks all that it needs."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from tomlkit.items import Array

from winwheels import console
from winwheels.errors import CommandError, EditsError, UsageError
from winwheels.fetch import store
from winwheels.fetch.gather import gather
from winwheels.formats.recipe import Name, recipe_folders
from winwheels.formats.request import Request
from winwheels.formats.source import Source, inner_path, local_path
from winwheels.patch import series
from winwheels.pin import torch_source
from winwheels.pin.origin import Origin, find_origin
from winwheels.pin.own_tests import find_tests
from winwheels.pin.project import Project, is_exact
from winwheels.pin.requirements import lock_source, resolvable
from winwheels.planning.choice import choose
from winwheels.planning.locked_tools import check_sets, recipe_lock
from winwheels.planning.planner import make_plan
from winwheels.planning.toolchain_choice import choose_toolchain
from winwheels.system import files, places
from winwheels.system.machine import this_machine
from winwheels.system.user_file import UserFile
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
    if origin.source.git and _is_private(origin.source):
        raise UsageError(
            f"The recipe would show to all where {origin.source.name} is on this machine.",
            "Give the repository's URL, or the path of a clone in or beside the current folder.",
        )
    content = origin.content
    gather([content], offline=False)
    scratch = places.claim_work() / f"new-{origin.source.pin[:12]}"
    with files.locked(scratch), series.unpacked((content,), scratch) as tree:
        project = Project(tree, "/".join(filter(None, [origin.subdirectory, subdirectory])))
        name = _name(request.recipe or canonicalize_name(project.stated("name") or origin.name))
        version = origin.version
        if not origin.source.is_checkout:
            version = _version(request.version or project.stated("version") or origin.version)
        request = replace(request, recipe=name, version=version)
        folder = _free_folder(request.recipe, request.version)
        is_extension = bool(request.torch_version) or torch_source.is_extension(project)
        recipe = _recipe(origin, project, request, folder, is_extension=is_extension)
        file = UserFile(folder / "recipe.toml")
        folder.mkdir(parents=True)
        companions = [recipe_lock(folder, version)]
        try:
            file.write(tomlkit.dumps(recipe))
            if _is_private(origin.source):
                companions.append(folder / origin.source.name)
                shutil.copyfile(store.path_of(origin.source.sha256), companions[-1])
            is_locked = _lock(request, project)
        except CommandError as error:  # of the backend, and to be mended in the recipe
            raise CommandError(f"{error.cause}\n{file.path} is kept.", error.fix) from None
        except BaseException as error:
            if not (file.has_changed() or isinstance(error, EditsError)):  # the user is at work
                _take_back([file.path, *companions], folder)
            raise
    next_step = f"`doit build:{name}` builds it"
    if not is_locked:
        next_step = f"its lock is not complete until `doit pin:{name}` has run where it builds"
    elif is_extension and places.HOST == "linux":
        next_step = f"{next_step} on Windows, and `doit rehearse:{name}` tries that here"
    console.say(console.hint(next_step), "new")
    return file.path


def _lock(request: Request, project: Project) -> bool:
    """Gives whether the lock is complete. A recipe that cannot be planned is refused."""
    choice = choose(request)

    def check() -> None:
        if choice.request.torch_version:  # this host's toolchain need not be one for it
            check_sets(choice)
        else:
            make_plan(request, this_machine())

    try:
        is_complete = lock_source(choice, project)
    except CommandError:
        check()
        raise
    check()
    return is_complete


def _take_back(written: list[Path], folder: Path) -> None:
    for path in written:
        files.remove(path)
    with suppress(OSError):  # the user has put something there
        folder.rmdir()
        folder.parent.rmdir()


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
    origin: Origin, project: Project, request: Request, folder: Path, *, is_extension: bool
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
    if is_extension:
        keys["smoke-requires"] = torch_source.others(keys.get("smoke-requires", []))
        keys |= torch_source.recipe_keys(project, request.torch_version)
    # Exact versions are this release's choice, and must not bind a later one.
    wants = keys.get("smoke-requires", [])
    exact = [want for want in wants if is_exact(Requirement(want))]
    keys["smoke-requires"] = [want for want in wants if want not in exact]
    recipe = tomlkit.document()
    for key, value in keys.items():
        if value:
            item = tomlkit.item(value)
            if isinstance(item, Array) and len(f"{key} = {value}") > _LONGEST_LINE:
                item.multiline(True)
            recipe[key] = item
    source, sources = tomlkit.inline_table(), tomlkit.array().multiline(True)
    source.update(_source_table(origin.source, folder))
    sources.append(source)
    recipe["versions"] = {request.version: {"sources": sources}}
    if exact:
        recipe["versions"][request.version]["smoke-requires"] = exact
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
    if _is_private(source):
        table["url"] = source.name  # that of its copy
    elif source.address.startswith("file:"):
        table[source.kind] = Path(os.path.relpath(local_path(source.address), folder)).as_posix()
    return table


def _is_private(source: Source) -> bool:
    """Whether the way from here to a local source spells out its whole path, or the user's home."""
    if not source.address.startswith("file:"):
        return False
    path, here = local_path(source.address).resolve(), Path.cwd().resolve()
    if path.is_relative_to(here):
        return False
    shared = [parent for parent in path.parents if here.is_relative_to(parent)]
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111, which a homeless user fails
    leads_home = path.is_relative_to(home) and not here.is_relative_to(home)
    return len(shared) <= 1 or leads_home

"""Moves a recipe to a new version, and locks what its build and its smoke tests need."""

import copy
import posixpath
import re
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement

from winwheels import console, files, places
from winwheels.errors import FetchError, PatchError, RecipeError, UsageError
from winwheels.fetch import git, store
from winwheels.fetch.download import Unavailable, public
from winwheels.fetch.gather import gather
from winwheels.fetch.unpack import Tree
from winwheels.model import document
from winwheels.model.choice import Choice, choose
from winwheels.model.inventory import find_patches
from winwheels.model.kits import python_lock, recipe_lock
from winwheels.model.lock import PLATFORMS, Lock, LockedSet, project_of, read_lock
from winwheels.model.planner import located
from winwheels.model.recipe import Name, When, merge, recipe_file
from winwheels.model.request import Request
from winwheels.model.source import KINDS, Source
from winwheels.patch import series
from winwheels.text import count, read_text
from winwheels.tools.resolve import resolve, write_lock


def relock(path: Path) -> None:
    lock = document.load(path, Lock)
    write_lock(path, Lock(sets={name: resolve(wanted) for name, wanted in lock.sets.items()}))
    console.say(f"wrote {path}", "lock")


def pin(request: Request, to: str) -> None:
    choice = choose(request)
    to = to if to in choice.recipe.versions else to.removeprefix("v")
    if to and to not in choice.recipe.versions:
        _add_version(choice, to)
    choice = choose(replace(request, version=to or choice.request.version))
    if choice.settings.build == "cmake" and not to:  # nothing to learn from the source
        _lock_requirements(choice, [], [])
        return
    sources = tuple(located(source, choice.folder) for source in choice.settings.sources)
    gather(sources, offline=request.offline)
    scratch = places.claim_work() / f"pin-{choice.request.recipe}"
    with files.locked(scratch), series.unpacked(sources, scratch) as tree:
        _try_patches(choice, tree)
        _lock_requirements(choice, *_requirements(choice, tree))


def _own_copy(choice: Choice) -> Path:
    """The recipe's folder below the current one: an installed recipe is not ours to change."""
    folder = Path.cwd() / "recipes" / choice.request.recipe
    if folder.resolve() != choice.folder.resolve():
        shutil.copytree(choice.folder, folder, dirs_exist_ok=True)
    return folder


def _add_version(choice: Choice, new: str) -> None:
    """Copy the chosen version's table and patches, with the new number in each source's name."""
    try:
        msgspec.convert(new, Name)
    except msgspec.ValidationError:
        raise UsageError(f"'{new}' is not a version.", "Write one like 1.2.3.") from None
    old, name = choice.request.version, choice.request.recipe
    text = read_text(recipe_file(choice.folder), document.SIZE_LIMIT)
    recipe: Any = tomlkit.parse(text)
    table = copy.deepcopy(recipe["versions"][old])
    number = re.compile(rf"(?<![\d.]){re.escape(old)}(?!\.?\d)")
    moved = 0
    for block in [table, *table.get("when", [])]:
        conditions = When(abi=block.get("abi"), toolchain=block.get("toolchain"))
        named = [s for s in block.get("sources", []) if "git" in s or _mentions(s, number)]
        if conditions.serves(choice.toolchain.abi, choice.toolchain.lineage):
            moved += sum(_repin(source, number, new, choice.folder) for source in named)
        elif named:
            del block["sources"]
            console.say("left out the sources of other toolchains; add them by hand", "pin")
    if not moved:
        raise RecipeError(
            f"No source of {name} {old} has '{old}' in its name or tag, so the place of {new} "
            "cannot be worked out.",
            f'Add [versions."{new}"] to {recipe_file(choice.folder)} by hand.',
        )
    recipe["versions"][new] = table
    for root in places.roots():
        if (patches := root / "patches" / name / old).is_dir():
            shutil.copytree(patches, Path.cwd() / "patches" / name / new, dirs_exist_ok=True)
    folder = _own_copy(choice)
    if recipe_lock(folder, old).is_file():
        shutil.copyfile(recipe_lock(folder, old), recipe_lock(folder, new))
    files.write(recipe_file(folder), tomlkit.dumps(recipe))
    console.say(f"added {new} to {recipe_file(folder)}", "pin")


def _mentions(source: Any, number: re.Pattern[str]) -> bool:
    return any(number.search(source.get(key, "")) for key in (*KINDS, "tag"))


def _repin(table: Any, number: re.Pattern[str], new: str, folder: Path) -> bool:
    """Point a source's table at the new version. False if it does not follow the version."""
    if "git" in table and "tag" in table and not _mentions(table, number):
        return False
    for key in (*KINDS, "tag", "member"):
        if key in table:
            table[key] = number.sub(new, table[key])
    source = located(msgspec.convert(table.unwrap(), Source), folder)
    if not source.git:
        table["sha256"] = store.first_sight(source)
    else:
        try:
            tags = [source.tag] if source.tag else [f"v{new}", new]
            tagged = [(tag, commit) for tag in tags if (commit := git.commit_of(source.git, tag))]
        except Unavailable as error:
            raise FetchError(f"{public(source.git)}: {error}", "Check the network.") from None
        if not tagged and source.tag:
            raise FetchError(f"{public(source.git)} has no tag {source.tag}.", "Check the version.")
        if not tagged:
            return False
        table["tag"], table["commit"] = tagged[0]
    console.say(f"{source.name}: {table.get('sha256') or table['commit']}", "pin")
    return True


def _try_patches(choice: Choice, tree: Tree) -> None:
    for patch in find_patches(choice):
        try:
            series.apply(tree, patch)
            print(f"applies  {patch.name}")
        except PatchError as error:
            print(f"stale    {patch.name}: {error.cause.partition(': ')[2]}")


def _requirements(choice: Choice, tree: Tree) -> tuple[list[str], list[str]]:
    """What the source's own pyproject.toml needs to build, and to run."""
    name = posixpath.join(choice.settings.subdirectory or "", "pyproject.toml")
    if choice.settings.build == "cmake" or name not in tree.files:
        return [], []
    try:
        project = tomllib.loads(read_text(tree.path(name), document.SIZE_LIMIT))
    except tomllib.TOMLDecodeError as error:
        raise RecipeError(f"The source's {name} is not valid TOML: {error}.", "Patch it.") from None
    build = project.get("build-system", {}).get("requires", [])
    return build, project.get("project", {}).get("dependencies", [])


def _lock_requirements(choice: Choice, to_build: list[str], to_run: list[str]) -> None:
    version = choice.request.version
    sets = dict(read_lock(recipe_lock(choice.folder, version)).sets)
    for name, wanted in _wanted_sets(choice, to_build, to_run):
        if not wanted.wants:
            sets.pop(name, None)
        elif name not in sets or sets[name].wants != wanted.wants:
            sets[name] = resolve(wanted, _held(wanted) if name.startswith("build") else ())
            console.say(f"{name}: {count(len(sets[name].files), 'file')}", "pin")
    if sets != read_lock(recipe_lock(choice.folder, version)).sets:
        path = recipe_lock(_own_copy(choice), version)
        write_lock(path, Lock(sets=dict(sorted(sets.items()))))
        console.say(f"wrote {path}", "pin")


def _wanted_sets(
    choice: Choice, to_build: list[str], to_run: list[str]
) -> Iterator[tuple[str, LockedSet]]:
    """One lock serves both hosts and every variant."""
    blocks = choice.recipe.blocks(choice.request.version)
    for host, platform in PLATFORMS.items():
        foreign = "msvc" if host == "linux" else "mingw"
        other = "msvc" if host == "linux" else "mingw-cross"
        settings = merge(
            [
                b
                for b in blocks
                if not (isinstance(b, When) and (b.abi == foreign or b.toolchain == other))
            ]
        )
        builds = tuple(dict.fromkeys([*to_build, *settings.build_requires]))
        yield f"build {platform}", LockedSet("pypi", platform, builds if settings.sources else ())
        yield f"tools {platform}", LockedSet("conda", platform, settings.tools)
    everything = merge(list(blocks))
    yield (
        "smoke",
        LockedSet("pypi", "win-64", tuple(dict.fromkeys([*to_run, *everything.smoke_requires]))),
    )


def _held(wanted: LockedSet) -> tuple[str, ...]:
    """The standard build tools keep their pinned versions, unless the source rules those out."""
    standard = python_lock().sets[f"build {wanted.platform}"].files
    versions = {project_of(file): file.split("-")[1] for _, file, *_ in map(str.split, standard)}
    for want in wanted.wants:
        try:
            requirement = Requirement(want)
        except InvalidRequirement as error:
            raise RecipeError(f"'{want}' is not a requirement: {error}", "Correct it.") from None
        project = project_of(f"{requirement.name}-")
        if project in versions and versions[project] not in requirement.specifier:
            del versions[project]
    return tuple(f"{project}=={version}" for project, version in versions.items())

"""Adds a version to a recipe: its table, its pins, and copies of its patches and lock."""

import copy
import re
import shutil
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from winwheels import console, files, places
from winwheels.errors import FetchError, RecipeError, UsageError
from winwheels.fetch import git, store
from winwheels.fetch.download import Unavailable, public
from winwheels.model import document
from winwheels.model.choice import Choice
from winwheels.model.kits import recipe_lock
from winwheels.model.recipe import Name, When, located, recipe_file
from winwheels.model.source import KINDS, Source
from winwheels.text import read_text


def own_copy(choice: Choice) -> Path:
    """The recipe's folder below the current one: an installed recipe is not ours to change."""
    folder = Path.cwd() / "recipes" / choice.request.recipe
    if folder.resolve() != choice.folder.resolve():
        shutil.copytree(choice.folder, folder, dirs_exist_ok=True)
    return folder


def add_version(choice: Choice, new: str) -> None:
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
    folder = own_copy(choice)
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
    if source.sha256_from:  # the new commit has its hash
        return True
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

"""Finds the patches of a build, and refuses a file that looks like one and would not be applied."""

import re
from itertools import product
from pathlib import Path

from winwheels.errors import RecipeError, suggest
from winwheels.formats.recipe import BasedRecipe, Recipe
from winwheels.formats.toolchain import toolchain_files
from winwheels.planning.choice import Choice
from winwheels.planning.plan import File
from winwheels.planning.recipe_files import hashed
from winwheels.system import files, places
from winwheels.system.text import read_text

_PATCH = re.compile(r"[^.].*\.(patch|diff)(\.txt)?", re.IGNORECASE)  # Notepad adds the .txt
# Notes, and what editors and file managers leave.
_NO_PATCH = re.compile(
    r"(^|/)([.#]|(readme|licen[cs]e|notes)[^/]*$|thumbs\.db$|desktop\.ini$)|(~|\.(md|bak|orig))$",
    re.IGNORECASE,
)


def find_patches(choice: Choice) -> tuple[File, ...]:
    """Those of the recipe's base, under names that say so, and then its own."""
    recipe, found = choice.recipe, []
    _check_strays(choice, choice.folder, recipe)
    if isinstance(recipe, BasedRecipe):
        _check_strays(choice, recipe.base_folder, recipe.base)
        for path in _patches_of(recipe.based_on, choice):
            found.append(hashed(path, f"{recipe.based_on}/{path.name}"))
    found += map(hashed, _patches_of(choice.request.recipe, choice))
    return tuple(found)


def _folders(parent: Path, *names: str) -> list[Path]:
    """parent/NAME/NAME..., in any letter case, as on Windows. An empty name is passed over."""
    if not parent.is_dir():
        return []
    if not names:
        return [parent]
    first, *rest = names
    if not first:
        return _folders(parent, *rest)
    found = []
    for path in sorted(parent.iterdir()):
        if path.name.lower() == first.lower():
            found += _folders(path, *rest)
    return found


def _patches_of(recipe: str, choice: Choice) -> list[Path]:
    """patches/RECIPE/VERSION and the subfolders that hold, from every root, in name order."""
    names = choice.recipe.version_names
    versions = [name for name in names if names[name] == choice.request.version]
    subfolders = ("", *choice.settings.patches, *reversed(choice.toolchain.lineage))
    found: dict[str, Path] = {}
    for root, version, subfolder in product(places.roots(), versions, subfolders):
        for folder in _folders(root / "patches", recipe, version, subfolder):
            for path in folder.iterdir():
                if path.name in found and _is_blank(path):
                    del found[path.name]
                elif _PATCH.fullmatch(path.name):
                    found[path.name] = path
    return [found[name] for name in sorted(found, key=str.casefold)]


def _is_blank(path: Path) -> bool:
    """Such a file takes away the patch of its name. Windows' shells cannot write an empty one."""
    return path.stat().st_size < 16 and not read_text(path, 16, stray_bytes="replace").strip()


def _check_strays(choice: Choice, recipe_folder: Path, recipe: Recipe) -> None:
    """A misplaced or misnamed patch would leave the source unpatched, and nobody would notice."""
    roots = places.roots()
    # The patches of a recipe that another has replaced are for that one's versions.
    for root in roots[roots.index(recipe_folder.parents[1]) :]:
        for top in _folders(root / "patches", recipe_folder.name):
            for name, entry in files.walk(top):
                fault, fix = _fault(choice, recipe, top, name)
                if fault:
                    raise RecipeError(
                        f"{entry.path} {fault}, so no build would apply it.",
                        f"{fix}, or move it away.",
                    )


def _fault(choice: Choice, recipe: Recipe, top: Path, name: str) -> tuple[str, str]:
    """What is wrong with the file of that name below `top`, and the fix. Empty if nothing is."""
    *folders, file = name.split("/")
    is_patch = _PATCH.fullmatch(file)
    if not is_patch and _NO_PATCH.search(name):
        return "", ""
    versions = {alias.lower(): version for alias, version in recipe.version_names.items()}
    version = versions.get(folders[0].lower()) if folders else None
    if version is None and is_patch:
        return "is in no folder of a version", f"Move it to {top / choice.request.version}"
    if version != choice.request.version:
        return "", ""
    known = _subfolders(choice, recipe)
    if folders[1:] and "/".join(folders[1:]).lower() not in known:
        fault = "is in a folder that names no toolchain and is in no `patches`"
        return fault, f"{suggest(folders[1], known)} Move it there"
    if not is_patch:
        return "is not named *.patch or *.diff", "Rename it"
    return "", ""


def _subfolders(choice: Choice, recipe: Recipe) -> list[str]:
    version = choice.request.version
    names = list(toolchain_files())
    for block in (*recipe.blocks(version), *choice.recipe.blocks(version)):
        names += map(str.lower, block.patches)
    return names

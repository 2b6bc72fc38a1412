"""The files that come with a recipe, each with its hash: patches, smoke tests, CMake files."""

import re
from itertools import product
from pathlib import Path

from winwheels.errors import RecipeError, suggest
from winwheels.formats.recipe import BasedRecipe, Recipe, recipe_file, recipe_folder
from winwheels.formats.toolchain import Toolchain, toolchain_files
from winwheels.planning.choice import Choice
from winwheels.planning.plan import File
from winwheels.system import files, places
from winwheels.system.text import read_text
from winwheels.system.windows_names import LEFTOVER

_PATCH = re.compile(r"[^.].*\.(patch|diff)(\.txt)?", re.IGNORECASE)  # Notepad adds the .txt
# Notes, and what editors and file managers leave.
_NO_PATCH = re.compile(
    r"(^|/)([.#]|(readme|licen[cs]e|notes)[^/]*$|thumbs\.db$|desktop\.ini$)|(~|\.(md|bak|orig))$",
    re.IGNORECASE,
)


def hashed(path: Path, name: str = "") -> File:
    return File(name or path.name, path, files.sha256_of(path))


def files_in(folder: Path, prefix: str = "") -> tuple[File, ...]:
    return tuple(hashed(Path(entry), name) for name, entry in files.walk(folder, prefix))


def definitions(choice: Choice) -> tuple[File, ...]:
    """The TOML files that a plan is made from."""
    found = [hashed(path) for path in (recipe_file(choice.folder), *choice.toolchain.files)]
    recipe = choice.recipe
    if isinstance(recipe, BasedRecipe):
        found.append(hashed(recipe_file(recipe.base_folder), f"{recipe.based_on}/recipe.toml"))
    return tuple(found)


def setup_files(choice: Choice, scripts: dict[str, Path], imported: list[str]) -> tuple[File, ...]:
    """What is copied to the setup folder. `scripts` are the backend's, by their names there."""
    found = []
    for name in ("cmake", "package"):
        own = files_in(choice.folder / name, f"recipe/{name}/")
        found += [file for file in own if not LEFTOVER.search(file.name)]
    found += map(hashed, _cmake_files(choice.toolchain))
    found += [hashed(path, name) for name, path in scripts.items()]
    if choice.toolchain.host == "linux":
        # A cross build imports these in place of the modules that load Windows binaries.
        for recipe in imported:
            modules = files_in(recipe_folder(recipe) / "cross", "python/")
            found += [file for file in modules if file.name.endswith(".py")]
    return tuple(found)


def _cmake_files(toolchain: Toolchain) -> list[Path]:
    """Ours, and the toolchain file with whatever else bears its name, for it to read."""
    paths = sorted(Path(__file__).parent.glob("*.cmake"))
    if toolchain.cmake_file:
        beside = sorted(toolchain.cmake_file.parent.glob(f"{toolchain.cmake_file.stem}.*"))
        paths += [path for path in beside if path.suffix not in (".toml", ".lock")]
    return paths


def find_patches(choice: Choice) -> tuple[File, ...]:
    """Those of the recipe's base, under names that say so, and then its own."""
    base, own = choice.recipe.based_on, _patches_of(choice.request.recipe, choice)
    _check_strays(choice, choice.folder, choice.recipe)
    if isinstance(choice.recipe, BasedRecipe):
        _check_strays(choice, choice.recipe.base_folder, choice.recipe.base)
    inherited = _patches_of(base, choice) if base else []
    return (*(hashed(path, f"{base}/{path.name}") for path in inherited), *map(hashed, own))


def _folders(parent: Path, *names: str) -> list[Path]:
    """In any letter case, as on Windows."""
    found = [parent]
    for name in filter(None, names):
        inside = (path for folder in found if folder.is_dir() for path in sorted(folder.iterdir()))
        found = [path for path in inside if path.name.lower() == name.lower() and path.is_dir()]
    return found


def _patches_of(recipe: str, choice: Choice) -> list[Path]:
    """patches/RECIPE/VERSION and the subfolders that hold, from every root, in name order."""
    found: dict[str, Path] = {}
    names = choice.recipe.version_names
    versions = [name for name in names if names[name] == choice.request.version]
    inners = ("", *choice.settings.patches, *reversed(choice.toolchain.lineage))
    for root, version, inner in product(places.roots(), versions, inners):
        for folder in _folders(root / "patches", recipe, version, inner):
            for path in (path for path in folder.iterdir() if _PATCH.fullmatch(path.name)):
                if found.pop(path.name, None) is None or not _is_blank(path):
                    found[path.name] = path
    return [found[name] for name in sorted(found, key=str.casefold)]


def _is_blank(path: Path) -> bool:
    """Such a file takes away the patch of its name. Windows' shells cannot write an empty one."""
    return path.stat().st_size < 16 and not read_text(path, 16, stray_bytes="replace").strip()


def _check_strays(choice: Choice, folder: Path, recipe: Recipe) -> None:
    """A misplaced or misnamed patch would leave the source unpatched, and nobody would notice."""
    versions = {name.lower(): version for name, version in recipe.version_names.items()}
    roots = places.roots()
    # The patches of a recipe that another has replaced are for that one's versions.
    roots = roots[roots.index(folder.parents[1]) :]
    for top in (top for root in roots for top in _folders(root / "patches", folder.name)):
        for name, entry in files.walk(top):
            if _NO_PATCH.search(name) and not _PATCH.fullmatch(entry.name):
                continue
            *parents, _ = name.split("/")
            version = versions.get(parents[0].lower()) if parents else None
            if version is None:
                if not _PATCH.fullmatch(entry.name):
                    continue
                fault = "is in no folder of a version"
                fix = f"Move it to {top / choice.request.version}"
            elif version != choice.request.version:
                continue
            elif parents[1:] and "/".join(parents[1:]).lower() not in _subfolders(choice, recipe):
                fault = "is in a folder that names no toolchain and is in no `patches`"
                fix = f"{suggest(parents[1], _subfolders(choice, recipe))} Move it there"
            elif not _PATCH.fullmatch(entry.name):
                fault, fix = "is not named *.patch or *.diff", "Rename it"
            else:
                continue
            raise RecipeError(
                f"{entry.path} {fault}, so no build would apply it.", f"{fix}, or move it away."
            )


def _subfolders(choice: Choice, recipe: Recipe) -> list[str]:
    blocks = (b for one in (recipe, choice.recipe) for b in one.blocks(choice.request.version))
    return [*toolchain_files(), *(name.lower() for block in blocks for name in block.patches)]

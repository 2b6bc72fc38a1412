"""The release set, release.toml: which builds make a release, and which of them are wanted now."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from winwheels.errors import RecipeError, UnreadableError, UsageError, suggest
from winwheels.formats import cuda, document
from winwheels.formats.document import Table
from winwheels.formats.recipe import Strings, recipe_folders
from winwheels.formats.request import Request
from winwheels.formats.tool_locks import python_version
from winwheels.formats.toolchain import find_toolchain
from winwheels.system import places

FILE = "release.toml"
BUILD_LIMIT = 256  # the most jobs that a GitHub matrix takes
_LINUX_RUNNER = "ubuntu-24.04"
_KEYS = 'docs/releasing.md describes each key. Versions go in quotes, as in pythons = ["3.12"].'


class Wheels(Table, frozen=True):
    """One build for each combination of its lists."""

    recipe: str
    version: str = ""
    variants: Strings = ()
    toolchains: Strings = ()
    pythons: Strings = ()
    cuda: Strings = ()
    cuda_arch: str | None = None
    cudnn: bool = False
    quick: bool = False
    runner: str = ""
    linux_runner: str = ""


class ReleaseSet(Table, frozen=True):
    format: Literal[1] = 1
    runner: str = "windows-2022"
    linux_runner: str = _LINUX_RUNNER
    wheels: tuple[Wheels, ...] = ()


class Build(NamedTuple):
    name: str  # from the set alone, so that no flag changes it
    request: Request
    runner: str  # the Windows machine, which tests every wheel
    linux_runner: str = _LINUX_RUNNER  # builds the wheel instead, if its toolchain runs on Linux


def find_set(typed: str) -> Path:
    if not typed:
        return next(r / FILE for r in reversed(places.roots()) if (r / FILE).is_file())
    path = Path(typed).expanduser()
    if not path.is_file():
        state = "is a folder" if path.is_dir() else "does not exist"
        raise UnreadableError(f"{path} {state}.", f"Give --set a file like {FILE}.")
    return path


def read_set(path: Path) -> list[Build]:
    try:
        listed = document.load(path, ReleaseSet)
    except RecipeError as error:
        raise RecipeError(error.cause, _KEYS if "recipes.md" in error.fix else error.fix) from None
    builds: list[Build] = []
    for index, entry in enumerate(listed.wheels):
        try:
            for build in _builds(entry, listed):
                builds.append(build)
                if len(builds) > BUILD_LIMIT:
                    raise UsageError(f"That is more than {BUILD_LIMIT} builds.", "Split the set.")
        except UsageError as error:
            raise RecipeError(f"{path}: wheels[{index}]: {error.cause}", error.fix) from None
    if not builds:
        raise RecipeError(f"{path} lists no wheels.", 'Add [[wheels]], with recipe = "NAME".')
    name, times = Counter(build.name for build in builds).most_common(1)[0]
    if times > 1:
        raise RecipeError(f"{path} lists {name} {times} times.", "Keep one.")
    return builds


def _builds(entry: Wheels, listed: ReleaseSet) -> Iterator[Build]:
    if not entry.recipe:
        raise UsageError("`recipe` is empty.", suggest("", recipe_folders()))
    toolchains = [find_toolchain(name).name for name in entry.toolchains]
    pythons = [python_version(typed) for typed in entry.pythons]
    toolkits = [_toolkit(typed) for typed in entry.cuda]
    if not any(toolkits) and (entry.cudnn or entry.cuda_arch is not None):
        raise UsageError("`cudnn` and `cuda-arch` need a toolkit.", 'Add cuda = ["12.8"].')
    axes = (some or [""] for some in (entry.variants, toolchains, pythons, toolkits))
    for variant, toolchain, python, toolkit in product(*axes):
        request = Request(
            recipe=entry.recipe.lower(),
            version=entry.version,
            variant=variant,
            toolchain=toolchain,
            python=python,
            cuda=toolkit,
            cuda_arch=entry.cuda_arch if toolkit else None,
            cudnn=entry.cudnn and bool(toolkit),
            quick=entry.quick,
        )
        parts = [entry.recipe, entry.version, variant, toolchain, python and f"py{python}"]
        if toolkits:
            parts.append(f"cu{toolkit}" if toolkit else "cpu")
        parts += ["cudnn" if request.cudnn else "", "quick" if entry.quick else ""]
        runners = entry.runner or listed.runner, entry.linux_runner or listed.linux_runner
        yield Build("-".join(filter(None, parts)).lower(), request, *runners)


def _toolkit(typed: str) -> str:
    return "" if typed.lower() in ("", "none", "cpu") else cuda.toolkit_version(typed)


def select(builds: list[Build], words: Sequence[str], given: Request) -> list[Build]:
    """The builds that the words name and the flags allow, with the flags laid over them."""
    named = {build.name for word in words for build in _named(builds, word.lower())}
    wanted = {
        "variant": given.variant,
        "cuda": given.cuda and _toolkit(given.cuda),
        "toolchain": given.toolchain and find_toolchain(given.toolchain).name,
        "python": given.python and python_version(given.python),
    }
    chosen = []
    for build in builds:
        own = build.request
        request = replace(
            given,
            **{key: getattr(own, key) for key in ("recipe", "version", "variant")},
            **{key: getattr(own, key) for key in ("cuda", "cuda_arch", "cudnn")},
            toolchain=own.toolchain or wanted["toolchain"],
            python=own.python or wanted["python"],
            quick=own.quick or given.quick,
        )
        fits = all(getattr(request, key) == wanted[key] for key in wanted if getattr(given, key))
        if fits and (build.name in named or not words):
            chosen.append(build._replace(request=request))
    if not chosen:
        raise UsageError(
            "No build of the release set fits those names and flags.",
            "`doit release --list` shows the builds.",
        )
    return chosen


def _named(builds: list[Build], word: str) -> list[Build]:
    found = [build for build in builds if build.name == word] or [
        build for build in builds if build.request.recipe == word or fnmatchcase(build.name, word)
    ]
    if not found:
        known = [name for build in builds for name in (build.request.recipe, build.name)]
        raise UsageError(f"The release set has no build '{word}'.", suggest(word, known))
    return found

"""The release set, release.toml: which builds make a release, and which of them are wanted now."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from winwheels.errors import RecipeError, UnreadableError, UsageError, suggest
from winwheels.formats import cuda, document, torch_build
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
    torches: Strings = ()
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
    """The file that --set names, or else the current folder's, or else the built-in one."""
    if not typed:
        own = places.roots()[-1] / FILE
        return own if own.is_file() else places.BUILTIN / FILE
    path = Path(typed).expanduser()
    if not path.is_file():
        state = "is a folder" if path.is_dir() else "does not exist"
        raise UnreadableError(f"{path} {state}.", f"Give --set a file like {FILE}.")
    return path


def read_set(path: Path) -> list[Build]:
    try:
        listed = document.load(path, ReleaseSet)
    except RecipeError as error:
        # The general advice is about the keys of a recipe.
        fix = _KEYS if error.fix == document.REFERENCE else error.fix
        raise RecipeError(error.cause, fix) from None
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
    labelled = [torch_build.parse(typed).cuda for typed in entry.torches]
    if not any([*toolkits, *labelled]) and (entry.cudnn or entry.cuda_arch is not None):
        raise UsageError("`cudnn` and `cuda-arch` need a toolkit.", 'Add cuda = ["12.8"].')
    axes = (some or [""] for some in (entry.variants, toolchains, pythons, entry.torches, toolkits))
    for variant, toolchain, python, typed, toolkit in product(*axes):
        build = torch_build.parse(typed).for_cuda(toolkit) if typed else None
        has_cuda = bool(toolkit or (build and build.cuda))
        if toolkits and has_cuda and not toolkit:
            raise UsageError(f"{build} is not for the CPU.", "Leave out its label, or `cuda`.")
        request = Request(
            recipe=entry.recipe.lower(),
            version=entry.version,
            variant=variant,
            toolchain=toolchain,
            python=python,
            cuda=toolkit,
            torch_version=str(build or ""),
            cuda_arch=entry.cuda_arch if has_cuda else None,
            cudnn=entry.cudnn and has_cuda,
            quick=entry.quick,
        )
        yield Build(
            name=_build_name(request, lists_cuda=bool(toolkits)),
            request=request,
            runner=entry.runner or listed.runner,
            linux_runner=entry.linux_runner or listed.linux_runner,
        )


def _build_name(request: Request, *, lists_cuda: bool) -> str:
    parts = [request.recipe, request.version, request.variant, request.toolchain]
    if request.python:
        parts.append(f"py{request.python}")
    if request.torch_version:
        parts.append(torch_build.PROJECT + torch_build.parse(request.torch_version).release)
    if toolkit := _toolkit_of(request):
        parts.append(f"cu{toolkit}")
    elif lists_cuda:
        parts.append("cpu")
    if request.cudnn:
        parts.append("cudnn")
    if request.quick:
        parts.append("quick")
    return "-".join(filter(None, parts)).lower()


def _toolkit_of(request: Request) -> str:
    if request.cuda or not request.torch_version:
        return request.cuda
    return torch_build.parse(request.torch_version).cuda


def _toolkit(typed: str) -> str:
    return "" if typed.lower() in ("", "none", "cpu") else cuda.toolkit_version(typed)


def select(builds: list[Build], words: Sequence[str], given: Request) -> list[Build]:
    """The builds that the words name and the flags allow, with the flags laid over them."""
    named: set[str] = set()
    for word in words:
        named.update(build.name for build in _named(builds, word.lower()))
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
            recipe=own.recipe,
            version=own.version,
            variant=own.variant,
            cuda=own.cuda,
            cuda_arch=own.cuda_arch,
            cudnn=own.cudnn,
            torch_version=own.torch_version or given.torch_version,
            toolchain=own.toolchain or wanted["toolchain"],
            python=own.python or wanted["python"],
            quick=own.quick or given.quick,
        )
        facts = replace(request, cuda=_toolkit_of(request))
        fits = all(getattr(facts, key) == wanted[key] for key in wanted if getattr(given, key))
        fits &= _is_for(own.torch_version, given.torch_version)
        if fits and (build.name in named or not words):
            chosen.append(build._replace(request=request))
    if not chosen:
        raise UsageError(
            "No build of the release set fits those names and flags.",
            "`doit release --list` shows the builds.",
        )
    return chosen


def _is_for(listed: str, given: str) -> bool:
    """A version without a label selects every build of that release."""
    if not (listed and given):
        return True
    own, wanted = torch_build.parse(listed), torch_build.parse(given)
    return own.release == wanted.release and (not wanted.label or own.cuda == wanted.cuda)


def _named(builds: list[Build], word: str) -> list[Build]:
    """The build of exactly that name, or else those of that recipe or pattern."""
    for build in builds:
        if build.name == word:
            return [build]
    found = [b for b in builds if b.request.recipe == word or fnmatchcase(b.name, word)]
    if not found:
        known = []
        for build in builds:
            known += [build.request.recipe, build.name]
        raise UsageError(f"The release set has no build '{word}'.", suggest(word, known))
    return found

"""Chooses the locked packages of a build: compiler, Pythons, build and smoke requirements."""

import re
from functools import cache
from pathlib import Path

from winwheels.errors import RecipeError, UsageError
from winwheels.formats import target
from winwheels.formats.lock import PLATFORMS, Lock, Platform, project_of, read_lock
from winwheels.formats.recipe import Settings
from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.formats.toolchain import Toolchain
from winwheels.planning.plan import Kit, Kits
from winwheels.system import files, places
from winwheels.system.places import Host

DEFAULT_PYTHON = "3.12"
# A build only runs these. Any other package with compiled code may hold headers or libraries.
_ONLY_RUN = ("cmake", "cython", "ninja", "patchelf", "pyyaml")


@cache
def _python_lock(roots: tuple[Path, ...]) -> Lock:
    paths = [root / "toolchains" / "python.lock" for root in roots]
    return read_lock(next(path for path in reversed(paths) if path.is_file()))


@cache
def pytest_packages(python: str = DEFAULT_PYTHON) -> tuple[Source, ...]:
    lock = read_lock(places.BUILTIN / "toolchains" / "pytest.lock")
    return lock.sets[target.CONDA].sources(python)


def python_lock() -> Lock:
    return _python_lock(tuple(places.roots()))


def pythons() -> list[str]:
    names = (name.split()[0] for name in python_lock().sets)
    return list(dict.fromkeys(name for name in names if name != "build"))


def python_version(typed: str) -> str:
    """X.Y from 3.12, 312, cp312 or python3.12. A free-threaded one keeps its t."""
    form = re.fullmatch(r"(?:cp|py|python)?(3)\.?(\d+t?)", typed.lower() or DEFAULT_PYTHON)
    if not form or f"{form[1]}.{form[2]}" not in pythons():
        raise UsageError(
            f"Python '{typed}' is not pinned.", f"Choose from: {', '.join(pythons())}."
        )
    return f"{form[1]}.{form[2]}"


def _kit(host: Host, name: str, packages: tuple[Source, ...], *bases: Kit) -> Kit:
    pins = [package.sha256 for kit in bases for package in kit.packages]
    pins += [package.sha256 for package in packages]
    return Kit(places.tools(host) / f"{name}-{files.digest(pins)[:10]}", packages)


def python_kit(version: str, platform: Platform, host: Host = places.HOST) -> Kit:
    return _kit(host, f"python{version}", python_lock().sets[f"{version} {platform}"].sources())


def toolchain_kit(toolchain: Toolchain) -> Kit:
    sets = read_lock(toolchain.lock_file).sets.values() if toolchain.lock_file else ()
    return _kit(toolchain.host, "compiler", tuple(s for one in sets for s in one.sources()))


def openmp_kit(toolchain: Toolchain) -> Kit:
    """The runtime that a rehearsal has too. A kit of its own keeps the compiler's cache valid."""
    locked = read_lock(places.BUILTIN / "toolchains" / "rehearsal.lock").sets["openmp"].sources()
    is_used = any("{openmp}" in pattern for pattern in toolchain.runtime_licenses.values())
    own = tuple(one for one in locked if is_used and one.name.startswith("llvm-openmp-"))
    return _kit(toolchain.host, "llvm-openmp", own)


def allocator_kit(host: Host) -> Kit:
    """mimalloc, which only Linux can preload. It changes no object, so no cache key names it."""
    locked = read_lock(places.BUILTIN / "toolchains" / "allocator.lock").sets.get(PLATFORMS[host])
    return _kit(host, "allocator", locked.sources() if locked else ())


def recipe_lock(folder: Path, version: str) -> Path:
    return folder / f"{version}.lock"


def locked_for(
    request: Request, folder: Path, name: str, wants: tuple[str, ...], python: str
) -> tuple[Source, ...]:
    """One set of the recipe's lock, which must have been resolved for what the recipe wants."""
    path = recipe_lock(folder, request.version)
    locked = read_lock(path).sets.get(name)
    if missing := [want for want in wants if not locked or want not in locked.wants]:
        raise RecipeError(
            f"{request.recipe} asks for {', '.join(missing)}, which {path} does not pin.",
            f"Run `doit pin:{request.recipe}` with the same flags.",
        )
    if locked and (lacking := locked.lacking(python)):
        raise RecipeError(
            f"{path} has no {', '.join(lacking)} for Python {python}.",
            f"Run `doit pin:{request.recipe}` with the same flags. It locks them, or names the "
            "one that has no wheel for that Python.",
        )
    return locked.sources(python) if locked else ()


def build_requirements(folder: Path, version: str, host: Host) -> tuple[str, ...]:
    """What the source and the recipe asked for when the recipe was pinned."""
    locked = read_lock(recipe_lock(folder, version)).sets.get(f"build {PLATFORMS[host]}")
    return locked.wants if locked else ()


def _windows_twins(
    request: Request, folder: Path, linux: tuple[Source, ...], python: str
) -> tuple[Source, ...]:
    """The Windows wheels of a cross build's requirements, for their headers and libraries."""
    compiled = {project_of(one.pypi) for one in linux if not one.pypi.endswith("-any.whl")}
    if not (wanted := compiled.difference(_ONLY_RUN)):
        return ()
    locked = locked_for(request, folder, f"build {target.CONDA}", (), python)
    twins = {project_of(one.pypi): one for one in locked if target.WHEEL_TAG in one.pypi}
    if "numpy" in wanted - twins.keys():  # its Linux headers would compile, to wrong code
        raise RecipeError(
            f"{recipe_lock(folder, request.version)} has no NumPy for Windows, with its headers.",
            "Ask for numpy and for the sources outside any `when` block, and run "
            f"`doit pin:{request.recipe}`.",
        )
    return tuple(twins[project] for project in sorted(wanted & twins.keys()))


def choose_kits(
    request: Request, folder: Path, toolchain: Toolchain, settings: Settings, python: str
) -> Kits:
    host, platform = toolchain.host, PLATFORMS[toolchain.host]
    host_python = python_kit(python, platform, host)
    standard = python_lock().sets[f"build {platform}"].sources(python)
    own = locked_for(request, folder, f"build {platform}", settings.build_requires, python)
    build = {project_of(package.pypi): package for package in (*standard, *own)}
    twins = _windows_twins(request, folder, own, python) if host == "linux" else ()
    tools = locked_for(request, folder, f"tools {platform}", settings.tools, python)
    return Kits(
        toolchain=toolchain_kit(toolchain),
        tools=_kit(host, "tools", tools),
        host_python=host_python,
        build=_kit(host, "build", (*build.values(), *twins), host_python),
        target_python=python_kit(python, target.CONDA, host),
        smoke_python=python_kit(request.python, target.CONDA, host),
        smoke_pytest=_kit(host, "pytest", pytest_packages(request.python)),
        openmp=openmp_kit(toolchain),
        allocator=allocator_kit(host),
    )

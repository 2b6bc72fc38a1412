"""Chooses the locked packages of a build: compiler, Pythons, build and smoke requirements."""

from pathlib import Path

from msgspec.structs import replace

from winwheels.errors import RecipeError
from winwheels.formats import target
from winwheels.formats.lock import PLATFORMS, LockedSet, Platform, project_of, read_lock, set_name
from winwheels.formats.source import Source
from winwheels.formats.tool_locks import DEFAULT_PYTHON, python_lock, tool_lock
from winwheels.formats.toolchain import DEFAULTS, Toolchain, find_toolchain
from winwheels.planning import libraries, official_torch
from winwheels.planning.choice import Choice, python_host
from winwheels.planning.plan import Kit, Kits
from winwheels.system import places
from winwheels.system.places import Host

# A CMake build only runs these. Any other package with compiled code may hold headers or libraries.
_ONLY_RUN = ("cmake", "cython", "ninja", "patchelf", "pyyaml")


def python_kit(version: str, platform: Platform, host: Host = places.HOST) -> Kit:
    packages = python_lock().sets[f"{version} {platform}"].sources()
    return Kit.named(f"python{version}", packages, host)


def pytest_packages(python: str = DEFAULT_PYTHON) -> tuple[Source, ...]:
    return tool_lock("pytest").sets[target.CONDA].sources(python)


def toolchain_kit(toolchain: Toolchain) -> Kit:
    packages = read_lock(toolchain.lock_file).sources() if toolchain.lock_file else ()
    return Kit.named("compiler", packages, toolchain.host)


def llvm_kit() -> Kit:
    """The Linux clang and lld, with mingw-w64 and ccache."""
    return toolchain_kit(find_toolchain(DEFAULTS["linux"]))


def openmp_kit(host: Host) -> Kit:
    """LLVM's runtime for Windows. A kit of its own keeps the compiler's cache valid."""
    locked = tool_lock("openmp").sources()
    # The rest of that lock is the C runtime, which Windows and Python bring.
    runtime = tuple(package for package in locked if package.name.startswith("llvm-openmp-"))
    return Kit.named("llvm-openmp", runtime, host)


def allocator_kit(host: Host) -> Kit:
    """jemalloc, which only Linux can preload. It changes no object, so no cache key names it."""
    packages = tool_lock("allocator").sources() if host == "linux" else ()
    return Kit.named("allocator", packages, host)


def ccache_kit() -> Kit:
    """For the toolchains whose compiler is the machine's."""
    return Kit.named("ccache", tool_lock("ccache").sources())


def recipe_lock(folder: Path, version: str) -> Path:
    return folder / f"{version}.lock"


def locked_set(choice: Choice, use: str) -> LockedSet | None:
    """The variant's own set for that use, or else the one that the variants share."""
    request, key = choice.request, ""
    if use.startswith(("build", "smoke")):
        key = official_torch.lock_key(request, choice.settings)
    sets = read_lock(recipe_lock(choice.folder, request.version)).sets
    locked = sets.get(set_name(use, request.variant, key)) or sets.get(set_name(use, "", key))
    return locked and replace(locked, index=official_torch.index(key, choice.settings))


def has_sets(choice: Choice) -> bool:
    """False if the lock was never made for the PyTorch that an extension is to be built for."""
    return not choice.request.torch_version or bool(locked_set(choice, "smoke"))


def check_sets(choice: Choice) -> None:
    request = choice.request
    if key := official_torch.lock_key(request, choice.settings):
        locked = locked_set(choice, "smoke")
        if not locked or locked.lacking(request.python):
            raise official_torch.not_locked(request, key, locked.served if locked else [])


def locked_for(
    choice: Choice, name: str, wants: tuple[str, ...], python: str
) -> tuple[Source, ...]:
    """One set of the recipe's lock, which must have been resolved for what the recipe wants."""
    recipe = choice.request.recipe
    path = recipe_lock(choice.folder, choice.request.version)
    locked = locked_set(choice, name)
    missing = [want for want in wants if not locked or want not in locked.wants]
    if missing:
        raise RecipeError(
            f"{recipe} asks for {', '.join(missing)}, which {path} does not pin.",
            f"Run `doit pin:{recipe}` with the same flags.",
        )
    if not locked:
        return ()
    if lacking := locked.lacking(python):
        raise RecipeError(
            f"{path} has no {', '.join(lacking)} for Python {python}.",
            f"Run `doit pin:{recipe}` with the same flags. It locks them, or names the "
            "one that has no wheel for that Python.",
        )
    return locked.sources(python)


def _build_platform(choice: Choice) -> Platform:
    return PLATFORMS[python_host(choice.toolchain.host, choice.settings)]


def _build_set(choice: Choice) -> str:
    """The name of the lock's set with the build's requirements.

    A lock that was made for a backend in Linux Python has only a Linux set for what a recipe gives
    to `mingw-cross` alone. That set serves if its wheels run anywhere.
    """
    name = f"build {_build_platform(choice)}"
    own, linux = locked_set(choice, name), locked_set(choice, f"build {PLATFORMS['linux']}")
    if choice.is_under_wine and linux:
        wants = own.wants if own else ()
        if not wants or not set(choice.settings.build_requires) <= set(wants):
            return f"build {linux.platform}"
    return name


def build_requirements(choice: Choice) -> tuple[str, ...]:
    """What the source and the recipe asked for when the recipe was pinned."""
    locked = locked_set(choice, _build_set(choice))
    return locked.wants if locked else ()


def choose_kits(choice: Choice, python: str) -> Kits:
    """`python` is the one that builds, which need not be the one that the wheel is tested on."""
    check_sets(choice)
    toolchain, tested_python = choice.toolchain, choice.request.python
    host, platform = toolchain.host, PLATFORMS[toolchain.host]
    host_python = python_kit(python, _build_platform(choice), host)
    build = _build_packages(choice, python)
    tools = locked_for(choice, f"tools {platform}", choice.settings.tools, python)
    openmp = Kit.named("llvm-openmp", (), host)
    if any("{openmp}" in pattern for pattern in toolchain.runtime_licenses.values()):
        openmp = openmp_kit(host)
    return Kits(
        toolchain=toolchain_kit(toolchain),
        tools=Kit.named("tools", tools, host),
        host_python=host_python,
        build=Kit.named("build", build, host, base=host_python),
        target_python=python_kit(python, target.CONDA, host),
        smoke_python=python_kit(tested_python, target.CONDA, host),
        smoke_pytest=Kit.named("pytest", pytest_packages(tested_python), host),
        openmp=openmp,
        allocator=allocator_kit(host),
        libraries=libraries.kit(choice, recipe_lock(choice.folder, choice.request.version)),
        delvewheel=libraries.delvewheel(choice),
    )


def _build_packages(choice: Choice, python: str) -> tuple[Source, ...]:
    """The standard tools, with the recipe's own versions in place of any that it has too."""
    platform, name = _build_platform(choice), _build_set(choice)
    standard = python_lock().sets[f"build {platform}"].sources(python)
    standard += libraries.pkgconf(choice, platform)
    own = locked_for(choice, name, choice.settings.build_requires, python)
    if name != f"build {platform}":
        own = _run_on_windows(choice, own, standard, python)
    by_project = {project_of(package.pypi): package for package in (*standard, *own)}
    if platform == target.CONDA:
        return tuple(by_project.values())
    return (*by_project.values(), *_windows_twins(choice, own, python))


def _run_on_windows(
    choice: Choice, linux: tuple[Source, ...], standard: tuple[Source, ...], python: str
) -> tuple[Source, ...]:
    """The wheels of a Linux set, each compiled one replaced by that of Windows."""
    locked = locked_for(choice, f"build {target.CONDA}", (), python)
    windows = {project_of(one.pypi): one for one in (*standard, *locked)}
    found = []
    for wheel in linux:
        project = project_of(wheel.pypi)
        if wheel.pypi.endswith("-any.whl"):
            found.append(wheel)
        elif project in windows:
            found.append(windows[project])
        elif project != "patchelf":  # meson-python wants it on Linux alone
            raise RecipeError(
                f"{recipe_lock(choice.folder, choice.request.version)} has {project} only for "
                "Linux, and the backend runs in Windows Python.",
                f"Run `doit pin:{choice.request.recipe}`.",
            )
    return tuple(found)


def _windows_twins(choice: Choice, linux: tuple[Source, ...], python: str) -> tuple[Source, ...]:
    """The Windows wheels of a Linux Python's packages, for their headers and libraries."""
    compiled = {project_of(one.pypi) for one in linux if not one.pypi.endswith("-any.whl")}
    wanted = compiled.difference(_ONLY_RUN)
    if not wanted:
        return ()
    locked = locked_for(choice, f"build {target.CONDA}", (), python)
    twins = {project_of(one.pypi): one for one in locked if target.WHEEL_TAG in one.pypi}
    if "numpy" in wanted and "numpy" not in twins:  # its Linux headers would compile, to wrong code
        path = recipe_lock(choice.folder, choice.request.version)
        raise RecipeError(
            f"{path} has no NumPy for Windows, with its headers.",
            "Ask for numpy and for the sources outside any `when` block, and run "
            f"`doit pin:{choice.request.recipe}`.",
        )
    return tuple(twins[project] for project in sorted(wanted & twins.keys()))

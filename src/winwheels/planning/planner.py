"""Turns a request into a plan. It reads recipes, patches and locks, and changes nothing."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from winwheels.errors import RecipeError
from winwheels.formats import cpython, cuda, target
from winwheels.formats.recipe import BasedRecipe, Need, When, find_recipe, located, recipe_file
from winwheels.formats.releases import pairing_notes
from winwheels.formats.request import Request
from winwheels.formats.toolchain import REHEARSED, Toolchain
from winwheels.planning import backends, invocation, refusals, status
from winwheels.planning.choice import Choice, choose
from winwheels.planning.locked_tools import (
    build_requirements,
    choose_kits,
    locked_for,
    python_version,
    pythons,
)
from winwheels.planning.plan import File, Folders, Plan, Smoke, Wheel
from winwheels.planning.recipe_files import files_in, find_patches, hashed
from winwheels.system import files, places, windows_names
from winwheels.system.places import Host


class Machine(NamedTuple):
    cores: int
    memory: float  # GiB
    host: Host | None = places.HOST  # None: the toolchain's, to show a plan from anywhere


def this_machine() -> Machine:
    import psutil

    cores = os.cpu_count() or 1
    memory = psutil.virtual_memory().total
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
        container = Path("/sys/fs/cgroup/memory.max")
        if container.is_file() and (limit := container.read_text().strip()).isdigit():
            memory = min(memory, int(limit))
    return Machine(cores, memory / 2**30)


def make_plan(request: Request, machine: Machine, wanted_by: tuple[str, ...] = ()) -> Plan:
    choice = choose(request)
    request, folder, recipe, toolchain, settings = choice
    if request.recipe in wanted_by:
        circle = " -> ".join([*wanted_by, request.recipe])
        raise RecipeError(f"Recipes need each other: {circle}.", "Take one out of `needs`.")
    needs = tuple(
        make_plan(request_for(need, request), machine, (*wanted_by, request.recipe))
        for need in settings.needs
    )
    imported = [
        one.recipe for one, need in zip(needs, settings.needs, strict=True) if need.imported
    ]

    backend = backends.of(settings)
    refusals.refuse(choice, backend.faults(choice))
    for_any_python = (settings.python_tag or backend.PYTHON_TAG) == "py3"
    # A wheel that serves every Python is built with one, so that --python recompiles nothing.
    abi3 = "" if for_any_python else _abi3_python(settings.abi3, request.python)
    build_python = python_version("") if for_any_python else abi3 or request.python
    served = "" if for_any_python else "abi3" if abi3 else f"py{request.python}"
    host = machine.host or toolchain.host
    root = places.rehearsal_work() if request.rehearsal else places.work(host)
    folders = Folders(root / _key(request, toolchain, served))
    if toolchain.host == "windows":
        there = places.usual_windows_work() if request.rehearsal else places.work("windows")
        on_windows = Folders(there / folders.root.name)
        windows_names.check_length(on_windows.source, settings.longest_path or 0)
    kits = choose_kits(request, folder, toolchain, settings, build_python)
    archs: tuple[cuda.Arch, ...] = ()
    if request.cuda:
        typed = settings.cuda_arch if request.cuda_arch is None else request.cuda_arch
        archs = cuda.parse_archs("All+PTX" if typed is None else typed, request.cuda)
    # One GiB stays with the system.
    fitting = int((machine.memory - 1) / (settings.memory_per_job or 1))
    jobs = request.jobs or max(1, min(machine.cores, fitting))
    patches = find_patches(choice)
    wheel = _wheel(choice, bool(patches), for_any_python, is_abi3=bool(abi3))
    for_build = replace(request, python=build_python)
    wants = build_requirements(folder, request.version, toolchain.host)
    call = invocation.describe(
        for_build,
        toolchain,
        settings,
        folders,
        kits,
        archs,
        machine.memory,
        wheel.label,
        wants,
        [folders.needs / name for name in imported],
    )

    definitions = [hashed(path) for path in (recipe_file(folder), *toolchain.files)]
    if isinstance(recipe, BasedRecipe):
        definitions.append(
            hashed(recipe_file(recipe.base_folder), f"{recipe.based_on}/recipe.toml")
        )
    to_run = (*settings.requires, *settings.smoke_requires)
    own_files = (
        f for name in ("cmake", "package") for f in files_in(folder / name, f"recipe/{name}/")
    )
    plan = Plan(
        recipe=request.recipe,
        version=request.version,
        variant=request.variant,
        python=request.python,
        cuda=request.cuda,
        cuda_archs=archs,
        toolchain=call.toolchain,
        request=request,
        folders=folders,
        definitions=tuple(definitions),
        needs=needs,
        sources=tuple(located(source, folder) for source in settings.sources),
        patches=patches,
        kits=kits,
        build=settings.build or backends.DEFAULT,
        setup_files=(
            *(file for file in own_files if not windows_names.LEFTOVER.search(file.name)),
            *(hashed(path) for path in invocation.cmake_files(toolchain)),
            *(hashed(path, name) for name, path in call.scripts.items()),
            *(file for name in imported if toolchain.host == "linux" for file in _for_linux(name)),
        ),
        path=call.path,
        env=call.env,
        options=call.options,
        required={name: on for name, on in settings.options.items() if isinstance(on, bool)},
        commands=call.commands,
        jobs=jobs,
        disk=settings.disk or 0.2,
        wheel=wheel,
        smoke=Smoke(
            files=files_in(folder / "smoke"),
            packages=locked_for(request, folder, "smoke", to_run, request.python),
            limit=settings.smoke_limit or 300,
            subdirectory=settings.subdirectory or "",
            tests=settings.smoke_tests,
            deselect=settings.smoke_deselect,
            options=settings.smoke_options,
        ),
        notes=(*settings.notes, *pairing_notes(folder, request.version)),
        unproved=status.unproved(folder, request, toolchain),
        build_python=build_python,
        imported=tuple(imported),
    )
    refusals.check(choice, plan)
    return plan


def request_for(need: Need, request: Request) -> Request:
    """An extension fits only the build that it was compiled against, so the flags hold for both."""
    if not need.imported:
        request = replace(request, quick=False, cuda="", cudnn=False, cuda_arch=None)
    request = replace(request, debug_info=False, source=None, defines={})
    return replace(request, recipe=need.recipe, version=need.version, variant=need.variant)


def _for_linux(recipe: str) -> list[File]:
    """The modules that a cross build imports in place of those that load Windows binaries."""
    found = files_in(find_recipe(recipe)[0] / "cross", "python/")
    return [file for file in found if file.name.endswith(".py")]


def _abi3_python(oldest: str | None, python: str) -> str:
    """The Python that builds the abi3 wheel, or '' if that wheel does not serve this one."""
    able = [
        one
        for one in sorted(pythons(), key=cpython.numbers)
        if oldest and cpython.numbers(one) >= cpython.numbers(oldest)
        if not cpython.is_free_threaded(one)
    ]
    return able[0] if python in able else ""


def _key(request: Request, toolchain: Toolchain, python: str) -> str:
    """Names the work tree by what is built, not by its inputs: an edit then rebuilds little."""
    parts = [request.recipe, request.version, request.variant, toolchain.name, python]
    parts += [request.cuda and f"cu{request.cuda}", "quick" if request.quick else ""]
    parts.append("pdb" if request.debug_info else "")
    if request.rehearsal:  # in place of the toolchain's name, so that paths stay about as long
        parts[3] = toolchain.name.replace(REHEARSED, "") + "rehearsal"
    key = "-".join(filter(None, parts))
    return key if places.is_plain(Path(key)) else files.digest(key)[:16]


def _wheel(choice: Choice, is_patched: bool, for_any_python: bool, *, is_abi3: bool) -> Wheel:
    request, _, recipe, toolchain, settings = choice
    distribution = settings.distribution or request.recipe
    # Two variants must not share a file name.
    blocks = recipe.blocks(request.version)
    named_apart = any(isinstance(b, When) and b.variant and b.distribution for b in blocks)
    variant = "" if named_apart or request.variant in recipe.variants[:1] else request.variant
    parts = [settings.label or "", *toolchain.labels, variant, request.cuda and f"cu{request.cuda}"]
    parts += ["cudnn" if request.cudnn else "", "pdb" if request.debug_info else ""]
    # pip would take a patched wheel of the published name and version for the one that it has.
    if is_patched and backends.of(settings).MAKES_WHEEL and not any(parts):
        parts = ["patched"]
    parts = [*([] if settings.local_label is False else parts), *request.modes]
    label = ".".join(re.sub("[^a-z0-9]", "", part.lower()) for part in parts if part)
    tag = "py3-none" if for_any_python else cpython.wheel_tags(request.python)
    if is_abi3:
        tag = f"{cpython.abi_tag(settings.abi3 or '')}-abi3"
    version = f"{request.version}+{label}" if label else request.version
    project = canonicalize_name(distribution).replace("-", "_")
    return Wheel(
        name=f"{project}-{version}-{tag}-{target.WHEEL_TAG}.whl",
        distribution=distribution,
        summary=recipe.summary,
        label=label,
        licenses=settings.licenses,
        holds=settings.wheel_holds,
        accept=settings.accept,
        packages=settings.packages,
        requires=settings.requires,
        for_any_python=for_any_python,
        is_abi3=is_abi3,
    )

"""Turns a request into a plan. It reads recipes, patches and locks, and changes nothing."""

from pathlib import Path

from msgspec.structs import replace

from winwheels.errors import RecipeError
from winwheels.formats import cuda
from winwheels.formats.lock import project_named, project_of
from winwheels.formats.recipe import Need, located
from winwheels.formats.releases import pairing_notes
from winwheels.formats.request import Request
from winwheels.planning import (
    backends,
    invocation,
    naming,
    official_torch,
    recipe_files,
    refusals,
    status,
)
from winwheels.planning.choice import Choice, choose
from winwheels.planning.cuda_choice import choose_toolkit
from winwheels.planning.folders import Folders
from winwheels.planning.locked_tools import choose_kits, locked_for
from winwheels.planning.patch_files import find_patches
from winwheels.planning.plan import JobPools, Plan, Smoke, Toolkit
from winwheels.system import places, windows_names
from winwheels.system.machine import Machine


def make_plan(
    request: Request, machine: Machine, *, root: Path | None = None, wanted_by: tuple[str, ...] = ()
) -> Plan:
    """`root` is another work folder than the usual one. `wanted_by` are the recipes above it."""
    choice = choose(request)
    request, settings = choice.request, choice.settings
    refusals.check_recipe_allows(choice)
    official_torch.check_toolchain(request, settings, choice.toolchain)
    needs = _plan_needs(choice, machine, wanted_by)
    imported = []
    for need, planned in zip(settings.needs, needs, strict=True):
        if need.imported:
            imported.append(planned.recipe)
    refusals.refuse(choice, backends.of(settings).faults(choice))

    patches = find_patches(choice)
    wheel = naming.describe_wheel(choice, is_patched=bool(patches))
    build_python = naming.build_python(choice, wheel)
    folders = Folders(root or _work_root(choice, machine) / naming.work_folder(choice, wheel))
    _check_path_length(choice, folders)
    kits = choose_kits(choice, build_python)
    toolkit = choose_toolkit(request, choice.toolchain, settings.cuda_libraries)
    archs = _cuda_archs(choice)
    pools = JobPools.for_memory(machine.memory)
    for_build = choice._replace(request=replace(request, python=build_python))
    call = invocation.describe(for_build, folders, kits, archs, pools, wheel.label, imported)

    plan = Plan(
        recipe=request.recipe,
        version=request.number,
        variant=request.variant,
        python=request.python,
        toolkit=toolkit,
        cuda_archs=archs,
        toolchain=call.toolchain,
        request=request,
        folders=folders,
        definitions=recipe_files.definitions(choice),
        needs=needs,
        imported=tuple(imported),
        torch_use=official_torch.use(request, settings),
        sources=tuple(located(source, choice.folder) for source in settings.sources),
        subdirectory=settings.subdirectory or "",
        patches=patches,
        kits=kits,
        build=settings.build or backends.DEFAULT,
        is_under_wine=choice.is_under_wine,
        build_python=build_python,
        setup_files=recipe_files.setup_files(choice, call.scripts),
        path=call.path,
        env=call.env,
        options=call.options,
        required={name: on for name, on in settings.options.items() if isinstance(on, bool)},
        compile_flags=call.compile_flags,
        commands=call.commands,
        jobs=request.jobs or machine.jobs(settings.memory_per_job or 1),
        pools=pools,
        step_costs=settings.step_costs,
        disk=settings.disk or 0.2,
        wheel=wheel,
        smoke=_smoke(choice, toolkit, [need for need in needs if need.recipe in imported]),
        notes=(*settings.notes, *pairing_notes(choice.folder, request.version)),
        unproved=status.unproved(choice.folder, request, choice.toolchain),
        remark=choice.remark,
    )
    refusals.check(choice, plan)
    return plan


def _plan_needs(choice: Choice, machine: Machine, wanted_by: tuple[str, ...]) -> tuple[Plan, ...]:
    chain = (*wanted_by, choice.request.recipe)
    if choice.request.recipe in wanted_by:
        circle = " -> ".join(chain)
        raise RecipeError(f"Recipes need each other: {circle}.", "Take one out of `needs`.")
    requests = [request_for(need, choice.request) for need in choice.settings.needs]
    return tuple(make_plan(request, machine, wanted_by=chain) for request in requests)


def request_for(need: Need, request: Request) -> Request:
    """An extension fits only the build that it was compiled against, so the flags hold for both."""
    if not need.imported:
        request = replace(request, cuda="", cuda_folder=None, cudnn=False, cuda_arch=None)
        request = replace(request, quick=False)
    request = replace(request, debug_info=False, source=None, defines={}, compare=None)
    request = replace(request, torch_version="")
    return replace(request, recipe=need.recipe, version=need.version, variant=need.variant)


def _work_root(choice: Choice, machine: Machine) -> Path:
    if choice.request.rehearsal:
        return places.rehearsal_work()
    return places.work(machine.host or choice.toolchain.host)


def _check_path_length(choice: Choice, folders: Folders) -> None:
    """As the folder will be named on Windows, also when the plan is made on Linux."""
    if choice.toolchain.host != "windows":
        return
    root = places.usual_windows_work() if choice.request.rehearsal else places.work("windows")
    on_windows = Folders(root / folders.root.name)
    windows_names.check_length(on_windows.source, choice.settings.longest_path or 0)


def _cuda_archs(choice: Choice) -> tuple[cuda.Arch, ...]:
    if not choice.request.cuda:
        return ()
    # An empty list is an error, and no request for the default.
    for typed in (choice.request.cuda_arch, choice.settings.cuda_arch):
        if typed is not None:
            return cuda.parse_archs(typed, choice.request.cuda)
    return cuda.parse_archs("All+PTX", choice.request.cuda)


def _smoke(choice: Choice, toolkit: Toolkit | None, imported: list[Plan]) -> Smoke:
    settings = choice.settings
    ours = {project_of(need.wheel.name) for need in imported}  # no lock has these
    wants = (*settings.requires, *settings.smoke_requires)
    to_run = tuple(want for want in wants if project_named(want) not in ours)
    locked = locked_for(choice, "smoke", to_run, choice.request.python)
    by_project = {
        project_of(one.name): one for one in (*(toolkit.to_run if toolkit else ()), *locked)
    }
    return Smoke(
        files=recipe_files.files_in(choice.folder / "smoke"),
        packages=tuple(by_project.values()),
        limit=settings.smoke_limit or 300,
        subdirectory=settings.subdirectory or "",
        tests=settings.smoke_tests,
        deselect=settings.smoke_deselect,
        options=settings.smoke_options,
        must_run=settings.smoke_must_run,
    )

"""`pin:R`: move a recipe to a new version, try its patches, and lock its requirements."""

from msgspec.structs import replace

from winwheels import console, fetch, patch
from winwheels.errors import EditsError
from winwheels.fetch import local_source
from winwheels.fetch.gather import gather
from winwheels.formats.recipe import located
from winwheels.formats.releases import read_releases
from winwheels.formats.request import Request
from winwheels.patch import series, stale
from winwheels.pin import upstream
from winwheels.pin.libraries import lock_libraries
from winwheels.pin.project import Project
from winwheels.pin.requirements import lock_requirements, lock_source
from winwheels.pin.version import add_version
from winwheels.pipeline.execution import plan_for, workplace
from winwheels.planning import backends
from winwheels.planning.choice import Choice, choose
from winwheels.planning.patch_files import find_patches, left_behind
from winwheels.system import files, places
from winwheels.wording import some
from winwheels.workdir import stage

LATEST = "latest"


def pin(request: Request, to: str) -> None:
    choice = choose(request)
    to = _in_full(to, choice)
    if to and to not in choice.recipe.versions:
        add_version(choice, to)
    request = replace(request, version=to or choice.request.version)
    choice = choose(request)
    if notice := left_behind(choice.request.recipe, choice.request.version):
        console.say(notice, "pin")
    lock_libraries(choice)
    if not to and not backends.of(choice.settings).MAKES_WHEEL:  # nothing to learn from the source
        lock_requirements(choice, [], [])
        return
    sources = tuple(
        local_source.with_hash(located(source, choice.folder)) for source in choice.settings.sources
    )
    gather(sources, offline=request.offline)
    scratch = places.claim_work() / f"pin-{choice.request.recipe}"
    with files.locked(scratch), series.unpacked(sources, scratch) as tree:
        attempts = stale.apply_what_fits(tree, find_patches(choice))
        for attempt in attempts:
            if attempt.error:
                print(f"stale    {attempt.patch.name}: {attempt.error.cause.partition(': ')[2]}")
            else:
                print(f"applies  {attempt.patch.name}")
        lock_source(choice, Project(tree, choice.settings.subdirectory or ""))
    if any(attempt.error for attempt in attempts):
        _offer_to_mend(request)


def _in_full(typed: str, choice: Choice) -> str:
    names = choice.recipe.version_names
    if typed in names:
        return names[typed]
    if typed.lower() == LATEST:
        version = upstream.highest(choice.recipe)
        latest = upstream.latest(choice.folder, choice.recipe, version)
        console.say(f"the latest release is {latest}", "pin")
        return latest
    number = typed.removeprefix("v")
    return names.get(number) or read_releases(choice.folder).in_full(number)


def _offer_to_mend(request: Request) -> None:
    plan = plan_for(request)
    refresh = f"`doit refresh:{plan.recipe} --version {request.version}` with the same flags"
    with workplace(plan):
        stage.advance(fetch.STAGE, plan, stage.Outcome(), quiet=True)
        stage.forget(plan, patch.STAGE.name)
        try:
            marked = patch.update_with_marks(plan)
        except EditsError as error:
            console.say(f"{error.cause} It stays as it is. To keep them, run {refresh}.", "pin")
            return
    if marked:
        advice = f"The rest is marked with <<<<<<< in {some(marked, 8)}. Mend that, and run"
    else:
        advice = "Upstream has the rest already. To take it out of the patches, run"
    console.say(f"The work tree has the hunks that fit. {advice} {refresh}.", "pin")
    console.print_path(plan.folders.source)

"""`pin:R`: move a recipe to a new version, try its patches, and lock its requirements."""

from msgspec.structs import replace

from winwheels import console
from winwheels.errors import PatchError
from winwheels.fetch.gather import gather
from winwheels.fetch.unpack import Tree
from winwheels.formats.recipe import located
from winwheels.formats.releases import read_releases
from winwheels.formats.request import Request
from winwheels.patch import series
from winwheels.pin.libraries import lock_libraries
from winwheels.pin.project import Project
from winwheels.pin.requirements import lock_requirements, lock_source
from winwheels.pin.version import add_version
from winwheels.planning import backends
from winwheels.planning.choice import Choice, choose
from winwheels.planning.patch_files import find_patches, left_behind
from winwheels.system import files, places


def pin(request: Request, to: str) -> None:
    choice = choose(request)
    if to not in choice.recipe.version_names:
        to = to.removeprefix("v")
    to = choice.recipe.version_names.get(to) or read_releases(choice.folder).in_full(to)
    if to and to not in choice.recipe.versions:
        add_version(choice, to)
    choice = choose(replace(request, version=to or choice.request.version))
    if notice := left_behind(choice.request.recipe, choice.request.version):
        console.say(notice, "pin")
    lock_libraries(choice)
    if not to and not backends.of(choice.settings).MAKES_WHEEL:  # nothing to learn from the source
        lock_requirements(choice, [], [])
        return
    sources = tuple(located(source, choice.folder) for source in choice.settings.sources)
    gather(sources, offline=request.offline)
    scratch = places.claim_work() / f"pin-{choice.request.recipe}"
    with files.locked(scratch), series.unpacked(sources, scratch) as tree:
        _try_patches(choice, tree)
        lock_source(choice, Project(tree, choice.settings.subdirectory or ""))


def _try_patches(choice: Choice, tree: Tree) -> None:
    for patch in find_patches(choice):
        try:
            series.apply(tree, patch)
            print(f"applies  {patch.name}")
        except PatchError as error:
            print(f"stale    {patch.name}: {error.cause.partition(': ')[2]}")

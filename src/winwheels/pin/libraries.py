"""Locks a recipe's `libraries`, without the C runtime and the Python that they depend on."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from msgspec.structs import replace
from rattler import RepoDataRecord, Version

from winwheels import console
from winwheels.errors import RecipeError
from winwheels.formats import target
from winwheels.formats.lock import Lock, LockedSet, read_lock
from winwheels.formats.tool_locks import python_lock
from winwheels.formats.toolchain import find_toolchain, toolchain_files
from winwheels.pin import conda
from winwheels.pin.resolve import with_lines, write_lock
from winwheels.pin.version import own_copy
from winwheels.planning import libraries
from winwheels.planning.choice import Choice, holds, select
from winwheels.planning.locked_tools import recipe_lock
from winwheels.system.user_file import UserFile
from winwheels.wording import count

# Windows, the toolchain and the build's Python bring these.
_OURS = ("ucrt", "vc", "vc14_runtime", "vcomp14", "vs2015_runtime", "python", "python_abi")
_OTHERWISE = "or give the library a recipe of its own and name that in `needs`."


def lock_libraries(choice: Choice) -> None:
    """Each list that some build can have gets a set, so none links what only another names."""
    file = UserFile(recipe_lock(choice.folder, choice.request.version))
    earlier = read_lock(file.path)
    kept = {locked.wants: locked for locked in libraries.sets_in(earlier)}
    sets = {name: one for name, one in earlier.sets.items() if not libraries.is_set(name)}
    for number, wants in enumerate(sorted(set(_lists(choice)) - {()}), 1):
        name = libraries.SET if number == 1 else f"{libraries.SET} {number}"
        sets[name] = kept.get(wants) or resolve_libraries(LockedSet("conda", target.CONDA, wants))
        if wants not in kept:
            console.say(f"{name}: {count(len(sets[name].files), 'file')}", "pin")
    if sets != earlier.sets:
        path = recipe_lock(own_copy(choice), choice.request.version)
        if path.resolve() != file.path.resolve():  # the recipe was a built-in one
            file = UserFile(path)
        write_lock(file, Lock(sets=dict(sorted(sets.items()))))
        console.say(f"wrote {path}", "pin")


def _lists(choice: Choice) -> Iterator[tuple[str, ...]]:
    """What `libraries` comes to, for each toolchain, variant and flag that a `when` can name."""
    blocks = choice.recipe.blocks(choice.request.version)
    toolchains = map(find_toolchain, toolchain_files())
    gpus = (("", False), ("any", False), ("any", True))
    either = (False, True)
    for toolchain, variant, (cuda, cudnn), quick, rehearsal in product(
        toolchains, choice.recipe.variants or [""], gpus, either, either
    ):
        request = replace(choice.request, variant=variant, cuda=cuda, cudnn=cudnn)
        request = replace(request, quick=quick, rehearsal=rehearsal)
        settings = select(blocks, partial(holds, request=request, toolchain=toolchain))
        yield libraries.wants_of(settings)


def resolve_libraries(wanted: LockedSet) -> LockedSet:
    names = [_name_in(want) for want in wanted.wants]
    try:
        records = conda.solve(wanted, [f"vc14_runtime <={_our_runtime()}"])
    except conda.Unsolvable as conflict:
        for want in wanted.wants:
            _check_exists(want)
        fix = f"In `libraries`, loosen a version or leave one library out, {_OTHERWISE}"
        raise RecipeError(conflict.cause, fix) from None
    usable = {one.name.normalized: one for one in records if _is_library(one)}
    for name in names:
        if name not in usable:
            raise RecipeError(
                f"`libraries` names {name}, which is a part of Python or the C runtime, or a "
                "Python package.",
                "Leave it out: every build has Python and the C runtime. A Python package "
                "belongs in `build-requires`.",
            )
    # What only Python needs, such as Tk, is never reached.
    for name in names:  # the list grows
        needed = map(_name_in, usable[name].depends)
        names += [one for one in needed if one in usable and one not in names]
    return with_lines(wanted, {conda.lock_line(usable[name]) for name in names})


def _our_runtime() -> Version:
    """The newest Visual C++ runtime that a wheel can be given, for whichever Python."""
    files = (package.name for package in python_lock().sources())
    return min(Version(file.split("-")[1]) for file in files if file.startswith("vc14_runtime-"))


def _name_in(want: str) -> str:
    return str(conda.spec(want).name.normalized)


def _is_library(record: RepoDataRecord) -> bool:
    is_for_one_python = "python_abi" in map(_name_in, record.depends)
    return not (record.name.normalized in _OURS or record.noarch.python or is_for_one_python)


def _check_exists(want: str) -> None:
    name = _name_in(want)
    builds = conda.builds_of(name, target.CONDA)
    if any(map(conda.spec(want).matches, builds)):
        return
    if builds:
        versions = dict.fromkeys(map(str, sorted(build.version for build in builds)))
        raise RecipeError(
            f"`libraries` asks for {want}, and conda-forge has no such version for Windows.",
            f"Its newest are {', '.join(list(versions)[-5:])}.",
        )
    if conda.builds_of(name, "linux-64"):
        raise RecipeError(
            f"`libraries` names {name}, which conda-forge has for Linux and not for Windows.",
            f"Turn off what needs it, {_OTHERWISE}",
        )
    fix = f"Give the name of its conda-forge package, {_OTHERWISE}"
    other = name.removeprefix("lib") if name.startswith("lib") else f"lib{name}"
    if other and conda.builds_of(other, target.CONDA):
        fix = f"Did you mean '{other}'?"
    raise RecipeError(f"`libraries` names {name}, and conda-forge has no such package.", fix)

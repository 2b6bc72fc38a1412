"""Locks what a recipe's build and its smoke tests need."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from winwheels import console
from winwheels.errors import RecipeError
from winwheels.formats import document, target
from winwheels.formats.lock import (
    PLATFORMS,
    Lock,
    LockedSet,
    Platform,
    project_named,
    project_of,
    read_lock,
    set_name,
)
from winwheels.formats.recipe import When, merge
from winwheels.formats.request import Request
from winwheels.formats.tool_locks import DEFAULT_PYTHON, python_lock, pythons
from winwheels.formats.toolchain import Toolchain, find_toolchain, toolchain_files
from winwheels.pin import torch_source
from winwheels.pin.hooks import Backend
from winwheels.pin.project import Project
from winwheels.pin.resolve import can_resolve, extend, resolve, write_lock
from winwheels.pin.version import own_copy
from winwheels.planning import backends, official_torch
from winwheels.planning.choice import Choice, choose, python_host, select
from winwheels.planning.locked_tools import locked_set, recipe_lock
from winwheels.planning.planner import request_for
from winwheels.system.places import Host
from winwheels.system.user_file import UserFile
from winwheels.wording import count


def relock(path: Path) -> None:
    """Resolve every set of a lock file anew, from its `wants`."""
    file = UserFile(path)
    lock = document.load(path, Lock)
    sets = {name: resolve(wanted) for name, wanted in lock.sets.items()}
    write_lock(file, Lock(sets=sets))
    console.say(f"wrote {path}", "lock")


def _locked_sets(choice: Choice) -> dict[str, LockedSet]:
    """What the chosen version's lock holds now."""
    return dict(read_lock(recipe_lock(choice.folder, choice.request.version)).sets)


def lock_source(choice: Choice, project: Project) -> bool:
    """Lock what the source states, and then what its backend adds when it is asked.

    Gives False if the backend is still to be asked, on a machine that can run it.
    """
    if not (backends.of(choice.settings).MAKES_WHEEL and project.has_backend):
        lock_requirements(choice, [], [])
        return True
    earlier, earlier_smoke = _locked_sets(choice), locked_set(choice, "smoke")
    backend = Backend(choice, project)
    # The backend runs with the earlier lock if that will do, so that its versions stay.
    must_resolve = backend.may_run and any(
        _falls_short(earlier.get(name), wanted, choice.request.python)
        for name, wanted in wanted_sets(choice, project.to_build, project.to_run, [])
    )
    if must_resolve:
        lock_requirements(choice, project.to_build, project.to_run)
    dynamic = _dynamic(choice, backend.requirements())
    to_run = project.to_run
    if not project.states_dependencies:
        to_run = _common_wants(choice, earlier_smoke)  # until it answers
        if backend.may_run:
            lock_requirements(choice, project.to_build, to_run, dynamic, may_extend=False)
        if (dependencies := backend.dependencies()) is not None:
            project.metadata["requires_dist"] = dependencies
            to_run = project.to_run
    lock_requirements(choice, project.to_build, to_run, dynamic, may_extend=not must_resolve)
    if backend.failure:
        raise backend.failure
    return backend.has_answered


def _dynamic(choice: Choice, asked: list[str] | None) -> list[str]:
    """Without an answer from the backend, the lock keeps what it has."""
    if asked is None:
        return _common_wants(choice, locked_set(choice, f"build {target.CONDA}"))
    return resolvable([want for want in asked if not _is_standard(want)], target.CONDA)


def _common_wants(choice: Choice, locked: LockedSet | None) -> list[str]:
    """A set's wants, less those of one variant. An extension's never came from its backend."""
    if not locked or choice.request.torch_version:
        return []
    special: list[str] = []
    for block in choice.recipe.blocks(choice.request.version):
        if isinstance(block, When) and block.variant:
            special += (*block.build_requires, *block.requires, *block.smoke_requires)
    return [want for want in locked.wants if want not in special]


def _falls_short(locked: LockedSet | None, wanted: LockedSet, python: str) -> bool:
    if locked is None:
        return bool(wanted.wants)
    return bool(locked.lacking(python)) or not set(wanted.wants) <= set(locked.wants)


def _is_standard(want: str) -> bool:
    """Whether every build has it already, as it has CMake and Ninja."""
    held = _held(LockedSet("pypi", target.CONDA, (want,)))
    requirement = Requirement(want)
    name = canonicalize_name(requirement.name)
    return not requirement.extras and any(pin.startswith(f"{name}==") for pin in held)


def resolvable(wants: list[str], platform: Platform, beside: Sequence[str] = ()) -> list[str]:
    """Those that have wheels for the platform. A message names each of the others."""

    def can_be_had(some: list[str]) -> bool:
        wanted = LockedSet("pypi", platform, (*beside, *some))
        return not some or can_resolve(wanted, DEFAULT_PYTHON)

    if can_be_had(wants):
        return wants
    kept: list[str] = []
    for want in wants:
        if can_be_had([*kept, want]):
            kept.append(want)
        else:
            console.say(
                f"left out {want}, which cannot be resolved to wheels for {platform}", "pin"
            )
    return kept


def lock_requirements(
    choice: Choice,
    to_build: list[str],
    to_run: list[str],
    dynamic: Sequence[str] = (),
    *,
    may_extend: bool = True,
) -> None:
    """`may_extend`: a set that stays is resolved for the Pythons that it lacks."""
    file = UserFile(recipe_lock(choice.folder, choice.request.version))
    earlier = _locked_sets(choice)
    sets = dict(earlier)
    chosen_key = official_torch.lock_key(choice.request, choice.settings)
    for name, wanted in wanted_sets(choice, to_build, to_run, dynamic):
        if not wanted.wants:
            sets.pop(name, None)
            continue
        held = _held(wanted) if name.startswith("build") else ()
        is_changed, key = name not in sets or sets[name].wants != wanted.wants, _key_of(name)
        if not is_changed:
            lacks_pythons = wanted.kind == "pypi" and set(pythons()) - set(sets[name].served)
            if not (may_extend and lacks_pythons and key == chosen_key):
                continue
        index = torch_source.index_to_ask(key, choice.settings)
        if is_changed:
            locked = resolve(replace(wanted, index=index), held)
        else:
            locked = extend(replace(sets[name], index=index), held)
        sets[name] = replace(locked, index="")
        if name.startswith("smoke"):
            sets[name] = _without(choice.settings.distribution or choice.folder.name, sets[name])
        console.say(f"{name}: {count(len(sets[name].files), 'file')}", "pin")
    if sets != earlier:
        path = recipe_lock(own_copy(choice), choice.request.version)
        if path.resolve() != file.path.resolve():  # the recipe was a built-in one
            file = UserFile(path)
        write_lock(file, Lock(sets=dict(sorted(sets.items()))))
        console.say(f"wrote {path}", "pin")


def _without(distribution: str, locked: LockedSet) -> LockedSet:
    """What a test needs may itself need the wheel under test, whose release is then of no use."""
    ours = canonicalize_name(distribution)
    return replace(locked, files=tuple(f for f in locked.files if project_of(f.split()[1]) != ours))


def wanted_sets(
    choice: Choice, to_build: list[str], to_run: list[str], dynamic: Sequence[str]
) -> Iterator[tuple[str, LockedSet]]:
    """One lock serves both hosts. A variant has a set of its own where it wants more.

    A set with no wants is one to remove.
    """
    wanted: dict[str, LockedSet] = {}
    for key, variant in _cells(choice):
        shared = dict(_sets(choice, key, "", to_build, to_run, dynamic))
        for use, own in _sets(choice, key, variant, to_build, to_run, dynamic):
            its_key, unused = (key if own.kind == "pypi" else ""), replace(own, wants=())
            own_name, shared_name = set_name(use, variant, its_key), set_name(use, "", its_key)
            if own == shared[use]:
                wanted[own_name] = unused
                wanted[shared_name] = own
            else:
                wanted[own_name] = own
                if not key:  # then every variant is a cell
                    wanted.setdefault(shared_name, unused)
    yield from wanted.items()


def _cells(choice: Choice) -> list[tuple[str, str]]:
    """The keys and variants to lock. An extension gets the one asked for, and keeps its others."""
    chosen, variants = (
        official_torch.lock_key(choice.request, choice.settings),
        choice.recipe.variants,
    )
    if not chosen:
        return [("", variant) for variant in variants or [""]]
    cells = [(chosen, choice.request.variant)]
    for name in _locked_sets(choice):
        if key := _key_of(name):
            named = [one for one in variants if name.endswith(set_name("", one, key))]
            cells.append((key, named[0] if named else ""))
    return list(dict.fromkeys(cells))


def _key_of(name: str) -> str:
    last = name.rpartition(" ")[2]
    return last if last.startswith(official_torch.KEY) else ""


def _sets(
    choice: Choice,
    key: str,
    variant: str,
    to_build: list[str],
    to_run: list[str],
    dynamic: Sequence[str],
) -> Iterator[tuple[str, LockedSet]]:
    """Each set by its use. With no variant, what they all want."""
    blocks = choice.recipe.blocks(choice.request.version)
    ours = _imported(choice, key)
    imported = [*ours, *torch_source.wants(key)]

    def is_of_variant(block: When) -> bool:
        return block.variant in (None, variant)

    def serves_any(toolchains: list[Toolchain], block: When) -> bool:
        return is_of_variant(block) and any(block.serves(t.abi, t.lineage) for t in toolchains)

    def for_index(wants: list[str]) -> tuple[str, ...]:
        """No index has our own wheels, so what they depend on is locked in their place."""
        replaced: list[str] = []
        for want in wants:
            replaced += ours.get(project_named(want), [want])
        return tuple(dict.fromkeys(replaced))

    builds: dict[Host, list[str]] = {host: [] for host in PLATFORMS}
    for host, platform in PLATFORMS.items():
        here = [one for one in map(find_toolchain, toolchain_files()) if one.host == host]
        settings = select(blocks, partial(serves_any, here))
        if settings.sources:  # or the recipe does not build on this host
            wants = [*to_build, *settings.build_requires, *dynamic, *imported]
            builds[python_host(host, settings)] += wants
        yield f"tools {platform}", LockedSet("conda", platform, settings.tools)
    for host, platform in PLATFORMS.items():
        yield f"build {platform}", LockedSet("pypi", platform, for_index(builds[host]))
    everything = select(blocks, is_of_variant)
    to_run = [*to_run, *everything.requires, *everything.smoke_requires, *imported]
    yield "smoke", LockedSet("pypi", "win-64", for_index(to_run))


def _imported(choice: Choice, key: str) -> dict[str, list[str]]:
    """The projects among `needs` that the build imports, each with what it depends on."""
    needs = list(choice.settings.needs)
    own = official_torch.own_need(needs)
    if key and own:
        needs.remove(own)
    requests = [request_for(need, choice.request) for need in needs if need.imported]
    if key == official_torch.OWN_KEY:
        requests.append(request_for(own or official_torch.OWN_NEED, Request(rehearsal=True)))
    found: dict[str, list[str]] = {}
    for needed in map(choose, requests):
        project = canonicalize_name(needed.settings.distribution or needed.folder.name)
        found[project] = _run_requirements(needed)
    return found


def _run_requirements(choice: Choice) -> list[str]:
    """What a recipe has locked for its smoke tests, less what only those tests need."""
    locked = locked_set(choice, "smoke")
    if not locked:
        return []
    settings = merge(list(choice.recipe.blocks(choice.request.version)))
    only_for_tests = set(settings.smoke_requires) - set(settings.requires)
    return [want for want in locked.wants if want not in only_for_tests]


def _held(wanted: LockedSet) -> tuple[str, ...]:
    """The standard build tools keep their pinned versions, unless the source rules those out."""
    standard = python_lock().sets[f"build {wanted.platform}"]
    versions = {}
    for source in standard.sources():  # those that all Pythons share
        project, version, *_ = parse_wheel_filename(source.pypi)
        versions[project] = version
    for want in wanted.wants:
        try:
            requirement = Requirement(want)
        except InvalidRequirement as error:
            raise RecipeError(f"'{want}' is not a requirement: {error}", "Correct it.") from None
        project = canonicalize_name(requirement.name)
        if project in versions and versions[project] not in requirement.specifier:
            del versions[project]
    return tuple(f"{project}=={version}" for project, version in versions.items())

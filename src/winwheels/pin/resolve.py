"""Resolves what a lock's sets want into files and hashes: conda by rattler, PyPI by uv."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

import tomlkit
from msgspec.structs import replace
from packaging.pylock import Package
from packaging.utils import parse_wheel_filename
from tomlkit.items import KeyType, SingleKey, Table

from winwheels import console
from winwheels.errors import FetchError, RecipeError
from winwheels.fetch.parallel import fetch_all
from winwheels.formats import cpython
from winwheels.formats.lock import Lock, LockedSet, project_named
from winwheels.formats.tool_locks import DEFAULT_PYTHON, pythons
from winwheels.pin import conda, wheel_search
from winwheels.pin.comments import with_comments
from winwheels.system import credentials
from winwheels.system.user_file import UserFile

_LinesByPython = dict[str, list[str]]  # each line is "SHA256 FILE"


def resolve(wanted: LockedSet, held: tuple[str, ...] = ()) -> LockedSet:
    """`held` are PyPI constraints: versions to keep to, should those projects be needed."""
    if wanted.kind == "conda":
        return with_lines(wanted, map(conda.lock_line, conda.solve(wanted)))
    return _pypi(wanted, held, {})


def extend(locked: LockedSet, held: tuple[str, ...] = ()) -> LockedSet:
    """Resolve a PyPI set for the Pythons that it lacks. The others keep their files."""
    kept = {}
    for python in locked.served:
        kept[python] = [f"{source.sha256} {source.pypi}" for source in locked.sources(python)]
    return _pypi(locked, held, kept)


def can_resolve(wanted: LockedSet, python: str) -> bool:
    try:
        wheel_search.solve(wanted, (), python)
    except FetchError:
        return False
    return True


def with_lines(locked: LockedSet, lines: Iterable[str]) -> LockedSet:
    return replace(locked, files=tuple(sorted(lines, key=lambda line: line.split()[1].lower())))


def write_lock(file: UserFile, lock: Lock) -> None:
    for locked in lock.sets.values():
        for want in locked.wants:
            if "file:" in want or credentials.kind_in(want):
                raise RecipeError(
                    f"The requirement {project_named(want)} has an address with a credential or "
                    "a path of this machine, which the lock would show to all.",
                    "Name the project alone, and give pip an index that has it.",
                )
    document = tomlkit.document()
    document.add(
        tomlkit.comment("Written by winwheels: the hash and name of every file, and no address.")
    )
    document["format"] = lock.format
    if lock.sets:
        sets = tomlkit.table(is_super_table=True)
        for name, locked in lock.sets.items():
            sets.add(SingleKey(name, KeyType.Basic), _set_table(locked))  # always in quotes
        document["sets"] = sets
    file.write(with_comments(document, file.content))


def _set_table(locked: LockedSet) -> Table:
    table = tomlkit.table()
    table.update(kind=locked.kind, platform=locked.platform, wants=locked.wants)
    if locked.pythons:
        table["pythons"] = locked.pythons
    lines = tomlkit.array()
    for line in locked.files:
        lines.add_line(line, indent="  ")
    lines.add_line(indent="")  # for the closing bracket
    table["files"] = lines
    return table


def _pypi(wanted: LockedSet, held: tuple[str, ...], found: _LinesByPython) -> LockedSet:
    """`found` has each Python's lines so far. A Python that cannot be served is left out."""
    preferred = _versions_in(found)
    failures = {}

    def add(python: str) -> None:
        try:
            packages = _solve(wanted, preferred, held, python)
            found[python] = wheel_search.best_wheels(packages, python, wanted)
        except FetchError as error:
            failures[python] = error

    wheel_search.prepare_for_threads()
    fetch_all(add, [python for python in pythons() if python not in found], at_once=6)
    if not found:
        raise failures.get(DEFAULT_PYTHON) or failures[min(failures)]
    for python in sorted(failures):
        reason = _gist(failures[python].cause)
        console.say(f"Python {python} is left out on {wanted.platform}. {reason}", "pin")
    return _merged(wanted, found)


def _versions_in(found: _LinesByPython) -> list[str]:
    """A constraint for each project, to the version that is locked."""
    pins = {}
    for lines in found.values():
        for line in lines:
            project, version, *_ = parse_wheel_filename(line.split()[1])
            pins[project] = f"{project}=={version}"
    return list(pins.values())


def _solve(
    wanted: LockedSet, preferred: list[str], held: tuple[str, ...], python: str
) -> Sequence[Package]:
    """Take the versions that the other Pythons have, if they will do."""
    if preferred:
        with suppress(FetchError):
            return wheel_search.solve(wanted, preferred, python)
    return wheel_search.solve(wanted, held, python)


def _gist(message: str) -> str:
    """uv's innermost cause, on one line and without its hints."""
    cause = message.rpartition("cause:")[2].partition("hint:")[0]
    return " ".join(cause.split())


def _merged(wanted: LockedSet, found: _LinesByPython) -> LockedSet:
    """One line for each file. It names its Pythons, unless it is for all."""
    served = sorted(found, key=lambda python: (cpython.numbers(python), python))
    pythons_of: dict[str, list[str]] = defaultdict(list)
    for python in served:
        for line in found[python]:
            pythons_of[line].append(python)
    lines = []
    for line, its_pythons in pythons_of.items():
        if its_pythons != served:
            line = " ".join([line, *its_pythons])
        lines.append(line)
    return with_lines(replace(wanted, pythons=tuple(served)), lines)

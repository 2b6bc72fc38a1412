"""Imports that none of the given files satisfies, with each cause said once."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from winwheels.audit.findings import Finding, finding
from winwheels.audit.graph import Graph, Place
from winwheels.audit.package import Package
from winwheels.audit.preinstalled import family_of, is_preinstalled
from winwheels.audit.severity import Usage
from winwheels.wording import count, some

# A vendoring tool may have added -HASH to any of these names.
_RUNTIME = re.compile(
    r"(msvcp|msvcr|vcruntime|concrt|vcomp|vccorlib|vcamp|mfc)\d+\w*|libstdc\+\+|libgcc_s|libwinpthread"
    r"|libgomp|libiomp5md|libomp\b|libc\+\+"
)
NOT_REDISTRIBUTABLE = re.compile(
    r"((msvcp|msvcr|vcruntime|concrt|vcomp)\d+(_\d|_threads)?d(_\w+)?|ucrtbased|libomp140d?\.\w+"
    r"|python\d+_d)(-\w+)?\.dll"
)


class _Cause(NamedTuple):
    code: str
    what: str  # a family, or one DLL
    dependency: str = ""  # declared and not given, and likely to have it


def check(package: Package, graph: Graph, use: Usage) -> Iterator[Finding]:
    causes: dict[_Cause, list[tuple[Place, str]]] = defaultdict(list)
    needed_at_once: set[tuple[Place, str]] = set()
    for member, binary in package.binaries.items():
        place = Place(package.name, member)
        for dll, _, is_delayed in binary.imports:
            dll = dll.lower()
            if cause := _cause(package, graph, use, place, dll, is_delayed):
                causes[cause].append((place, dll))
                if use.needs(member) and not is_delayed:
                    needed_at_once.add((place, dll))
    for cause, uses in causes.items():
        uses.sort(key=lambda one: one not in needed_at_once)
        found = _finding(package, graph, cause, uses)
        if cause.dependency:
            unchecked = f"The wheel declares {cause.dependency}, which was not given or checked."
            fix = f"Inspect this wheel together with a wheel of {cause.dependency}."
            yield replace(use.as_warning(found), detail=(unchecked, *found.detail), fix=fix)
        elif uses[0] in needed_at_once or found.severity != "error":
            yield found
        else:
            yield use.as_warning(found, "Importing an extension module does not load these.")


def _cause(
    package: Package, graph: Graph, use: Usage, place: Place, dll: str, is_delayed: bool
) -> _Cause | None:
    family = family_of(dll)
    if graph.provider(place, dll):
        return None
    if family and family.lacking_on:
        return None if is_delayed else _Cause("optional-windows-part", family.name)
    if is_preinstalled(dll, with_python=package.is_wheel):
        return None
    # msvcp140.dll loads concrt140.dll only for the few programs that import it themselves.
    if is_delayed and _RUNTIME.match(posixpath.basename(place.member).lower()):
        return None
    code = "missing-delay-dll" if is_delayed else "missing-dll"
    if NOT_REDISTRIBUTABLE.fullmatch(dll):
        return _Cause("runtime-not-redistributable", dll)
    if _RUNTIME.match(dll):
        code = "runtime-not-shipped"
    if use.is_strict:  # a recipe accepts DLLs by name
        return _Cause(code, dll)
    for dependency in use.unchecked:
        if dll.startswith(dependency.replace("-", "_")) or (
            family and re.fullmatch(family.wheels, dependency)
        ):
            return _Cause(code, family.name if family else dependency, dependency)
    return _Cause(code, family.name if family else dll)


def _finding(
    package: Package, graph: Graph, cause: _Cause, uses: list[tuple[Place, str]]
) -> Finding:
    first, *others = [dll for dll, _ in Counter(dll for _, dll in uses).most_common()]
    users = count(len({place for place, _ in uses}), "binary", "binaries")
    family = family_of(first)
    dlls = f"{some([first, *others], 4)} ({cause.what}) are" if others else f"{first} is"
    message, mark = f"{dlls} imported by {users}, and not shipped", "  (missing)"
    if family and family.lacking_on:
        message, mark = f"{dlls} imported by {users}, and missing on {family.lacking_on}", ""
    tree = graph.import_tree((place, dll + mark) for place, dll in uses)
    return replace(finding(cause.code, package.name, first, message, *tree), also=tuple(others))

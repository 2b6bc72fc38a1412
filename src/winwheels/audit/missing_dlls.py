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
_FIX_IN_A_RECIPE = (
    "Name its conda-forge package in the recipe's `libraries`, or the file itself in `runtime`. If "
    "another wheel has it, declare that dependency."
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
        for needed in binary.imports:
            dll = needed.dll.lower()
            if graph.provider(place, dll):
                continue
            if cause := _cause(package, use, member, dll, needed.delayed):
                causes[cause].append((place, dll))
                if use.needs(member) and not needed.delayed:
                    needed_at_once.add((place, dll))
    for cause, uses in causes.items():
        uses.sort(key=lambda one: one not in needed_at_once)
        found = _finding(package, graph, cause, uses)
        if use.is_strict and cause.code == "missing-dll" and not family_of(found.subject):
            found = replace(found, fix=_FIX_IN_A_RECIPE)
        if cause.dependency:
            unchecked = f"The wheel declares {cause.dependency}, which was not given or checked."
            fix = f"Inspect this wheel together with a wheel of {cause.dependency}."
            yield replace(use.as_warning(found), detail=(unchecked, *found.detail), fix=fix)
        elif uses[0] in needed_at_once or found.severity != "error":
            yield found
        else:
            yield use.as_warning(found, "Importing an extension module does not load these.")


def _cause(package: Package, use: Usage, member: str, dll: str, is_delayed: bool) -> _Cause | None:
    """None if it does no harm that the DLL is not shipped."""
    family = family_of(dll)
    if family and family.lacking_on:
        return None if is_delayed else _Cause("optional-windows-part", family.name)
    if is_preinstalled(dll, with_python=package.is_wheel):
        return None
    # msvcp140.dll loads concrt140.dll only for the few programs that import it themselves.
    if is_delayed and _RUNTIME.match(posixpath.basename(member).lower()):
        return None
    if NOT_REDISTRIBUTABLE.fullmatch(dll):
        return _Cause("runtime-not-redistributable", dll)

    if _RUNTIME.match(dll):
        code = "runtime-not-shipped"
    elif is_delayed:
        code = "missing-delay-dll"
    else:
        code = "missing-dll"
    if use.is_strict:  # a recipe accepts DLLs by name
        return _Cause(code, dll)
    dependency = _likely_supplier(dll, use.unchecked)
    if family:
        return _Cause(code, family.name, dependency)
    return _Cause(code, dependency or dll, dependency)


def _likely_supplier(dll: str, dependencies: tuple[str, ...]) -> str:
    """The first dependency that the DLL is named after, or is known to come with."""
    family = family_of(dll)
    for dependency in dependencies:
        if dll.startswith(dependency.replace("-", "_")):
            return dependency
        if family and re.fullmatch(family.wheels, dependency):
            return dependency
    return ""


def _finding(
    package: Package, graph: Graph, cause: _Cause, uses: list[tuple[Place, str]]
) -> Finding:
    times_imported = Counter(dll for _, dll in uses)
    first, *others = sorted(times_imported, key=lambda dll: -times_imported[dll])
    users = count(len({place for place, _ in uses}), "binary", "binaries")
    dlls_are = f"{first} is"
    if others:
        dlls_are = f"{some([first, *others], 4)} ({cause.what}) are"
    family = family_of(first)
    if family and family.lacking_on:
        state, mark = f"missing on {family.lacking_on}", ""
    else:
        state, mark = "not shipped", "  (missing)"
    message = f"{dlls_are} imported by {users}, and {state}"
    tree = graph.import_tree((place, dll + mark) for place, dll in uses)
    found = replace(finding(cause.code, package.name, first, message, *tree), also=tuple(others))
    if family and family.fix and cause.code != "runtime-not-redistributable":
        return replace(found, fix=family.fix)
    return found

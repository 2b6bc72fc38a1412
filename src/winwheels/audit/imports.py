"""Follows every import, down to the symbol, across all the packages given."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from winwheels.audit import missing_dlls
from winwheels.audit.findings import Finding, finding
from winwheels.audit.graph import Graph, Place
from winwheels.audit.package import Package
from winwheels.audit.severity import Usage
from winwheels.binary.model import Binary, Import
from winwheels.binary.system_dlls import on_every_windows
from winwheels.wording import count, some

_OPENMP = re.compile(r"vcomp|libiomp5md|libomp|libgomp")
_FIX_FOR_A_FOREIGN_COPY = (
    "Update or remove that copy, and install the current Visual C++ redistributable. If another "
    "package brings the copy, importing this one first helps too."
)
_MUTEX_CHANGE = (14, 40)  # from this toolset on, std::mutex needs a runtime that is as new


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def check(package: Package, graph: Graph, use: Usage) -> Iterator[Finding]:
    for member, binary in package.binaries.items():
        name = posixpath.basename(member).lower()
        if missing_dlls.NOT_REDISTRIBUTABLE.fullmatch(name):
            message = f"{member} may not be given to others"
            found = finding("runtime-not-redistributable", package.name, name, message)
            yield use.as_warning(found)
        for needed in binary.imports:
            if not on_every_windows(needed.dll):
                for found in _check_import(Place(package.name, member), needed, graph):
                    yield found if use.needs(member) else use.as_warning(found)
    yield from missing_dlls.check(package, graph, use)


def _check_import(place: Place, needed: Import, graph: Graph) -> Iterator[Finding]:
    """Whether the DLL that Windows would choose is good enough for its importer."""
    copies = graph.copies(place, needed.dll)
    if not copies:
        return
    file, member = place
    dll, chosen = needed.dll.lower(), copies[0]
    importer, offered, label = graph.binaries[place], graph.binaries[chosen], chosen.label(file)
    shadowing = _shadowing(file, copies, graph)

    lacking = _lacking(needed, offered)
    if lacking:
        message = f"{label} lacks {count(len(lacking), 'symbol')} that {member} imports"
        tree = graph.import_tree([(place, f"{needed.dll}: no {some(lacking, 5)}")])
        yield finding("missing-symbol", file, dll, message, *tree, *shadowing)

    needs_new_runtime = dll.startswith("msvcp140") and importer.linker >= _MUTEX_CHANGE
    if needs_new_runtime and _is_old(offered):
        message = (
            f"{member} is from toolset {_dotted(importer.linker)}, and "
            f"{label} is version {_dotted(offered.version)}"
        )
        found = finding("runtime-too-old", file, dll, message, *shadowing)
        if chosen.package != file:
            found = replace(found, fix=_FIX_FOR_A_FOREIGN_COPY)
        yield found
    elif shadowing and not lacking:
        yield finding("shadowed-dll", file, dll, shadowing[0])


def _shadowing(file: str, copies: list[Place], graph: Graph) -> list[str]:
    """A line of detail, if an older DLL is loaded in place of the package's own copy."""
    own = [copy for copy in copies if copy.package == file]
    if not own:
        return []
    loaded, hidden = graph.binaries[copies[0]].version, graph.binaries[own[0]].version
    if not loaded or loaded >= hidden:
        return []
    return [
        f"{copies[0].label(file)}, version {_dotted(loaded)}, "
        f"is loaded in place of {own[0].member}, version {_dotted(hidden)}"
    ]


def _lacking(needed: Import, offered: Binary) -> list[str]:
    lacking = []
    for symbol in needed.symbols:
        if isinstance(symbol, str):
            if symbol not in offered.exports:
                lacking.append(symbol)
        elif symbol not in offered.ordinals:
            lacking.append(f"ordinal {symbol}")
    return lacking


def _is_old(runtime: Binary) -> bool:
    return bool(runtime.version) and runtime.version[:2] < _MUTEX_CHANGE


def check_old_runtime(package: Package) -> Iterator[Finding]:
    for member, binary in package.binaries.items():
        if posixpath.basename(member).lower() == "msvcp140.dll" and _is_old(binary):
            message = f"{member} is version {_dotted(binary.version)}, under its plain name"
            yield finding("old-runtime-shipped", package.name, "msvcp140.dll", message)


def check_openmp(packages: Sequence[Package]) -> Iterator[Finding]:
    users = _openmp_users(packages)
    if len(users) < 2:
        return
    runtimes = list(users)
    file = users[runtimes[1]][0].package  # the package that brings in a second runtime
    detail = []
    for runtime, places in users.items():
        labels = [place.label(file) for place in places]
        detail.append(f"{runtime}: {some(labels)}")
    message = f"{' and '.join(runtimes)} are both used"
    yield finding("two-openmp", file, " ".join(runtimes), message, *detail)


def _openmp_users(packages: Sequence[Package]) -> dict[str, list[Place]]:
    """The importers of each OpenMP runtime. A runtime that forwards to another is not one."""
    users: dict[str, list[Place]] = defaultdict(list)
    for package in packages:
        for member, binary in package.binaries.items():
            if _OPENMP.match(posixpath.basename(member).lower()):
                continue
            for needed in binary.imports:
                if runtime := _OPENMP.match(needed.dll.lower()):
                    users[runtime[0]].append(Place(package.name, member))
    return users

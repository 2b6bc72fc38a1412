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
        if missing_dlls.NOT_REDISTRIBUTABLE.fullmatch(name := posixpath.basename(member).lower()):
            message = f"{member} may not be given to others"
            found = finding("runtime-not-redistributable", package.name, name, message)
            yield use.as_warning(found)
        for needed in binary.imports:
            if not on_every_windows(needed.dll):
                for found in _check_import(Place(package.name, member), needed, graph):
                    yield found if use.needs(member) else use.as_warning(found)
    yield from missing_dlls.check(package, graph, use)


def _check_import(place: Place, needed: Import, graph: Graph) -> Iterator[Finding]:
    if not (copies := graph.copies(place, needed.dll)):
        return
    (file, member), dll = place, needed.dll.lower()
    user, offered, label = graph.binaries[place], graph.binaries[copies[0]], copies[0].label(file)
    own = next((copy for copy in copies if copy.package == file), copies[0])
    shadow = []
    if () < offered.version < (hidden := graph.binaries[own].version):
        loaded = f"{label}, version {_dotted(offered.version)},"
        shadow = [f"{loaded} is loaded in place of {own.member}, version {_dotted(hidden)}"]
    is_too_old = dll.startswith("msvcp140") and _is_old(offered) and user.linker >= _MUTEX_CHANGE
    if lacking := _lacking(needed, offered):
        message = f"{label} lacks {count(len(lacking), 'symbol')} that {member} imports"
        detail = graph.import_tree([(place, f"{needed.dll}: no {some(lacking, 5)}")])
        yield finding("missing-symbol", file, dll, message, *detail, *shadow)
    if is_too_old:
        message = (
            f"{member} is from toolset {_dotted(user.linker)}, and "
            f"{label} is version {_dotted(offered.version)}"
        )
        found = finding("runtime-too-old", file, dll, message, *shadow)
        yield found if copies[0].package == file else replace(found, fix=_FIX_FOR_A_FOREIGN_COPY)
    if shadow and not (lacking or is_too_old):
        yield finding("shadowed-dll", file, dll, shadow[0])


def _lacking(needed: Import, offered: Binary) -> list[str]:
    return [
        f"ordinal {symbol}" if isinstance(symbol, int) else symbol
        for symbol in needed.symbols
        if symbol not in (offered.ordinals if isinstance(symbol, int) else offered.exports)
    ]


def _is_old(runtime: Binary) -> bool:
    return () < runtime.version[:2] < _MUTEX_CHANGE


def check_old_runtime(package: Package) -> Iterator[Finding]:
    for member, binary in package.binaries.items():
        if posixpath.basename(member).lower() == "msvcp140.dll" and _is_old(binary):
            message = f"{member} is version {_dotted(binary.version)}, under its plain name"
            yield finding("old-runtime-shipped", package.name, "msvcp140.dll", message)


def check_openmp(packages: Sequence[Package]) -> Iterator[Finding]:
    users: dict[str, list[Place]] = defaultdict(list)
    for package in packages:
        for member, binary in package.binaries.items():
            if not _OPENMP.match(posixpath.basename(member).lower()):
                for runtime in filter(None, (_OPENMP.match(i.dll.lower()) for i in binary.imports)):
                    users[runtime[0]].append(Place(package.name, member))
    if len(users) > 1:
        file = list(users.values())[1][0].package
        detail = (
            f"{name}: {some([p.label(file) for p in places])}" for name, places in users.items()
        )
        yield finding(
            "two-openmp", file, " ".join(users), f"{' and '.join(users)} are both used", *detail
        )

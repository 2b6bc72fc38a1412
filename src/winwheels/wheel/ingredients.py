"""For the SBOM: the locked packages whose code is in a wheel, unlike that of a mere tool.

Not every backend records which headers it read. So a package counts as compiled against if the
build was given its headers or static libraries, which follows from the locks alone.
"""

import json
import re
import zipfile
from collections.abc import Iterator

from msgspec.structs import asdict

from winwheels.fetch import store
from winwheels.formats import target
from winwheels.formats.lock import project_of
from winwheels.formats.manifest import Hashes
from winwheels.formats.source import Source
from winwheels.formats.tool_locks import python_lock
from winwheels.planning.plan import Kit, Plan
from winwheels.tools import kits
from winwheels.wheel import cyclonedx, declared_licences, library_dlls, purls
from winwheels.wheel.cyclonedx import Component, Origin
from winwheels.wheel.declared_licences import Licences

_HEADER_OR_LIBRARY = re.compile(r"\.(h|hh|hpp|hxx|lib|a)$", re.IGNORECASE)
# The conda kits that a wheel can take code from -> the files that the compiler takes.
_COMPILED_AGAINST = {
    "libraries": _HEADER_OR_LIBRARY,
    "toolchain": re.compile(r"-w64-mingw32/.*\.a$"),  # the runtime, which is linked statically
    "openmp": None,
    "tools": None,
    "target_python": None,
}


def of_wheel(plan: Plan, vendored: Hashes) -> Iterator[Component]:
    yield from _build_requirements(plan)
    unclaimed = dict(vendored)
    by_name: dict[str, Kit] = asdict(plan.kits)
    renamed = library_dlls.packages_by_name(plan)  # their bytes have changed too
    for name, compiled in _COMPILED_AGAINST.items():
        for package in by_name[name].packages:
            its_own = [dll for dll, owner in renamed.items() if owner == package]
            yield from _of_conda(by_name[name], package, compiled, its_own, unclaimed)
    for dll, sha256 in unclaimed.items():  # of Visual Studio, or of the recipe's `runtime`
        named = purls.of_file("", dll, sha256)
        yield cyclonedx.library(named, f"dll:{dll}", "vendored", sha256, dlls=dll)


def _build_requirements(plan: Plan) -> Iterator[Component]:
    """Such as pybind11, NumPy and CUDA. The headers of the standard tools are only examples."""
    standard = python_lock().sets[f"build {target.CONDA}"].sources(plan.build_python)
    tools = {project_of(package.name) for package in standard}
    own = [package for package in plan.kits.build.packages if project_of(package.name) not in tools]
    own += plan.locked.get("cuda", ())
    kits.fetch([], own, offline=plan.request.offline)
    for package in own:
        path = store.path_of(package.sha256)
        with zipfile.ZipFile(path) as archive:
            if any(map(_HEADER_OR_LIBRARY.search, archive.namelist())):
                licences = declared_licences.of_package(package.name, path)
                yield _component(package, "compiled-against", licences)


def _of_conda(
    kit: Kit,
    package: Source,
    compiled: re.Pattern[str] | None,
    renamed: list[str],
    unclaimed: Hashes,
) -> Iterator[Component]:
    """The package, if the wheel has code of it. Its DLLs are taken out of `unclaimed`."""
    if not compiled and not unclaimed:
        return
    info = kit.prefix / "info" / package.name.rsplit("-", 2)[0]
    listed = json.loads((info / "paths.json").read_bytes())["paths"]
    hashes = {file["_path"]: file.get("sha256", "") for file in listed}
    dlls = [dll for dll, sha256 in unclaimed.items() if dll in renamed or sha256 in hashes.values()]
    for dll in dlls:
        del unclaimed[dll]
    if dlls or (compiled and any(map(compiled.search, hashes))):
        index = json.loads((info / "index.json").read_bytes())
        licences = declared_licences.named(index.get("license"))
        yield _component(package, "vendored" if dlls else "compiled-against", licences, *dlls)


def _component(package: Source, origin: Origin, licences: Licences, *dlls: str) -> Component:
    named = purls.of_package(package.name, package.sha256)
    return cyclonedx.library(
        named, f"package:{package.name}", origin, package.sha256, licences, dlls=" ".join(dlls)
    )

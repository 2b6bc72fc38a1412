"""What static libraries will need when a program links them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from winwheels.audit.findings import Finding, finding
from winwheels.audit.package import Package
from winwheels.audit.preinstalled import is_preinstalled
from winwheels.binary import system_dlls
from winwheels.binary.model import Binary
from winwheels.wording import count, some

# The C++ library's own names, as MSVC and GCC write them. Its DLL has them, though objects that
# were compiled for another runtime hold inline copies.
_STANDARD = re.compile(r"\?((?!@@).)*@std@@|_Z(T[VIS])?N?K?S[tabsiod]|_[^Z]")
_OTHER_OPENMP = ("libiomp5md.dll", "libomp.dll")


def _libraries(package: Package) -> dict[str, Binary]:
    return {name: one for name, one in package.binaries.items() if one.kind == "library"}


def check(package: Package, everything: Sequence[Package]) -> Iterator[Finding]:
    if any(library.is_static for library in _libraries(package).values()):
        yield from _missing_dlls(package, everything) if package.is_wheel else ()
        yield from _static_dllimports(package, everything)
        yield from _default_openmp(package)


def _missing_dlls(package: Package, everything: Sequence[Package]) -> Iterator[Finding]:
    shipped = {posixpath.basename(name).lower() for one in everything for name in one.binaries}
    # A DLL that is imported as well has its own finding.
    imported = {i.dll.lower() for binary in package.binaries.values() for i in binary.imports}
    absent: dict[str, list[str]] = defaultdict(list)
    for member, library in _libraries(package).items():
        for dll in sorted(library.stubs_for - shipped - imported):
            if dll.endswith(".dll") and not is_preinstalled(dll, with_python=True):
                absent[dll].append(member)
    for dll, members in absent.items():
        message = f"a program that links {some(members)} needs {dll}, which is not shipped"
        yield finding("missing-link-dll", package.name, dll, message)


def _static_dllimports(package: Package, everything: Sequence[Package]) -> Iterator[Finding]:
    libraries = _libraries(package)
    wanted = {
        name
        for library in libraries.values()
        for name in library.dllimports
        if not _STANDARD.match(name) and name not in system_dlls.c_runtime()
    }
    stubs = {hash(f"__imp_{name}"): name for name in wanted}
    for binary in (binary for one in everything for binary in one.binaries.values()):
        wanted -= binary.exports
        wanted -= {stubs[key] for key in stubs.keys() & binary.defines}
    names = {hash(name): name for name in wanted}
    for member, library in libraries.items():
        if static := {names[key] for key in names.keys() & library.defines}:
            users = [user for user, one in libraries.items() if one.dllimports & static]
            message = (
                f"{member} is static, and {count(len(static), 'name')} of it "
                f"{'is' if len(static) == 1 else 'are'} declared dllimport in {some(users)}"
            )
            detail = (f"__imp_{name}" for name in sorted(static)[:5])
            yield finding("static-dllimport", package.name, member, message, *detail)


def _default_openmp(package: Package) -> Iterator[Finding]:
    """cl's /openmp makes every object ask for vcomp.lib, whichever runtime the project links."""
    libraries = _libraries(package)
    askers = [member for member, one in libraries.items() if "vcomp" in one.default_libraries]
    linked = [dll for dll in _OTHER_OPENMP if any(dll in x.stubs_for for x in libraries.values())]
    is_refused = any("nodefaultlib:vcomp" in text.lower() for text in package.texts.values())
    if askers and linked and not is_refused:
        other = linked[0].removesuffix(".dll")
        message = (
            f"{other} is shipped for linking, and vcomp is a default library of {some(askers)}"
        )
        detail = "No CMake file of the wheel passes /NODEFAULTLIB:vcomp."
        yield finding("two-openmp", package.name, f"{other} vcomp", message, detail)

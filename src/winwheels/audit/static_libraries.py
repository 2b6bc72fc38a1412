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
    if not any(library.is_static for library in _libraries(package).values()):
        return
    if package.is_wheel:
        yield from _missing_dlls(package, everything)
    yield from _static_dllimports(package, everything)
    yield from _default_openmp(package)


def _missing_dlls(package: Package, everything: Sequence[Package]) -> Iterator[Finding]:
    shipped = set()
    for one in everything:
        for member in one.binaries:
            shipped.add(posixpath.basename(member).lower())
    imported = package.imported_dlls()  # each of these has its own finding
    absent: dict[str, list[str]] = defaultdict(list)
    for member, library in _libraries(package).items():
        for dll in sorted(library.stubs_for - shipped - imported):
            if dll.endswith(".dll") and not is_preinstalled(dll, with_python=True):
                absent[dll].append(member)
    for dll, members in absent.items():
        message = f"a program that links {some(members)} needs {dll}, which is not shipped"
        yield finding("missing-link-dll", package.name, dll, message)


def _static_dllimports(package: Package, everything: Sequence[Package]) -> Iterator[Finding]:
    """Names that are expected from a DLL, and that only a static library defines."""
    libraries = _libraries(package)
    by_hash = {hash(name): name for name in _unresolved_dllimports(package, everything)}
    for member, library in libraries.items():
        static = {by_hash[key] for key in by_hash.keys() & library.defines}
        if not static:
            continue
        users = [user for user, one in libraries.items() if one.dllimports & static]
        verb = "is" if len(static) == 1 else "are"
        message = (
            f"{member} is static, and {count(len(static), 'name')} of it "
            f"{verb} declared dllimport in {some(users)}"
        )
        detail = [f"__imp_{name}" for name in sorted(static)[:5]]
        yield finding("static-dllimport", package.name, member, message, *detail)


def _unresolved_dllimports(package: Package, everything: Sequence[Package]) -> set[str]:
    """The names declared dllimport that no DLL exports, and no import library has a stub for."""
    names = set()
    for library in _libraries(package).values():
        for name in library.dllimports:
            if not _STANDARD.match(name) and name not in system_dlls.c_runtime():
                names.add(name)
    stubs = {hash(f"__imp_{name}"): name for name in names}
    for one in everything:
        for binary in one.binaries.values():
            names -= binary.exports
            for key in stubs.keys() & binary.defines:
                names.discard(stubs[key])
    return names


def _default_openmp(package: Package) -> Iterator[Finding]:
    """cl's /openmp makes every object ask for vcomp.lib, whichever runtime the project links."""
    askers = []
    linkable: set[str] = set()
    for member, library in _libraries(package).items():
        linkable |= library.stubs_for
        if "vcomp" in library.default_libraries:
            askers.append(member)
    others = [dll for dll in _OTHER_OPENMP if dll in linkable]
    is_refused = any("nodefaultlib:vcomp" in text.lower() for text in package.texts.values())
    if askers and others and not is_refused:
        other = others[0].removesuffix(".dll")
        message = (
            f"{other} is shipped for linking, and vcomp is a default library of {some(askers)}"
        )
        detail = "No CMake file of the wheel passes /NODEFAULTLIB:vcomp."
        yield finding("two-openmp", package.name, f"{other} vcomp", message, detail)

"""Whether an extension of torch fits: the torch that is installed, or the stable ABI."""

from collections.abc import Iterator

from msgspec.structs import replace

from winwheels.audit import metadata
from winwheels.audit.findings import Finding, finding
from winwheels.audit.package import Package
from winwheels.audit.preinstalled import family_of
from winwheels.audit.site_packages import Environment
from winwheels.formats.torch_build import PROJECT
from winwheels.wording import count, some


def _is_of_torch(dll: str) -> bool:
    family = family_of(dll.lower())
    return bool(family and family.name == PROJECT)


def undeclared(package: Package) -> list[str]:
    """Many an extension imports torch, and does not say that it depends on it."""
    return [PROJECT] if any(map(_is_of_torch, package.imported_dlls())) else []


def with_cause(found: Finding, package: Package, environment: Environment) -> Finding:
    """If the installed torch lacks a symbol or a DLL, the package is for another build."""
    torch = next((one for one in environment.installed if metadata.project(one) == PROJECT), None)
    is_lacking = found.code in ("missing-symbol", "missing-dll") and _is_of_torch(found.subject)
    if not (torch and is_lacking) or torch is package or torch.gone:
        return found
    project, version = metadata.project(package), metadata.name_and_version(torch)[1]
    return replace(
        found,
        message=f"it was built for another torch than {version}: {found.message}",
        fix=f"Install a wheel of {project} for torch {version}. docs/extensions.md shows how "
        "to build one, with `new` and --for-env.",
    )


def check_stable_abi(package: Package) -> Iterator[Finding]:
    """The stable ABI is C, so none of its names is mangled."""
    for member, binary in package.binaries.items():
        for needed in binary.imports:
            mangled = [str(name) for name in needed.symbols if str(name).startswith(("?", "_Z"))]
            if mangled and _is_of_torch(needed.dll):
                message = f"{member} imports {count(len(mangled), 'C++ name')} from {needed.dll}"
                yield finding("torch-abi-symbol", package.name, member, message, some(mangled, 3))

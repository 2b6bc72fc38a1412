"""Inspects an installed environment: which DLL each import really gets, and whether it works."""

from collections.abc import Sequence

from msgspec.structs import replace

from winwheels.audit import binaries, extensions, imports, metadata, severity, torch_extensions
from winwheels.audit.findings import Finding, finding
from winwheels.audit.graph import Graph, Place, places_of
from winwheels.audit.inspection import Inspection, from_findings
from winwheels.audit.package import Package
from winwheels.audit.site_packages import Environment
from winwheels.errors import UsageError, suggest
from winwheels.wording import some

_LOADED_AT_START = ("python3", "vcruntime140.dll")  # how the names of python.exe's own DLLs begin


def inspect(environment: Environment, modules: Sequence[str] = ()) -> Inspection:
    """Without modules, each package is checked as if it were the first to be imported."""
    if modules:
        checked, findings = _check_in_order(environment, modules)
    else:
        checked, findings = environment.installed, []
        for package in checked:
            findings += _check(package, environment, _loaded_at_start(environment.python))
    packages = [one for one in checked if one.binaries or one.corrupt or one.gone]
    # Any package may be imported first, and bring its runtime.
    for package in environment.installed:
        findings += imports.check_old_runtime(package)
    if modules:
        findings += imports.check_openmp(packages)
    return from_findings(packages, findings)


def _loaded_at_start(python: Package) -> set[Place]:
    dlls = [member for member in python.binaries if member.lower().startswith(_LOADED_AT_START)]
    return places_of(python, dlls)


def _check_in_order(
    environment: Environment, modules: Sequence[str]
) -> tuple[list[Package], list[Finding]]:
    """As one process imports them: dependencies come first, and a DLL stays loaded."""
    loaded = _loaded_at_start(environment.python)
    checked: dict[str, Package] = {}
    findings: list[Finding] = []
    for module in modules:
        owners = _owners(module, environment)
        related = []
        for owner in owners:
            related += _with_dependencies(owner, environment)
        for package in reversed(related):
            if any(package is owner for owner in owners):
                findings += _check(package, environment, loaded, module.replace(".", "/"))
            elif package.name not in checked:
                findings += _check(package, environment, loaded)
            checked[package.name] = package
    return list(checked.values()), findings


def _owners(module: str, environment: Environment) -> list[Package]:
    """The packages that install a module. A namespace package has several."""
    path = module.replace(".", "/")
    prefixes = (f"{path}/", f"{path}.")
    owners = []
    for package in environment.installed:
        if any(member.startswith(prefixes) for member in package.members):
            owners.append(package)
    if not owners:
        known = _top_level_modules(environment)
        raise UsageError(
            f"No installed package lists the module '{module}' in its RECORD.",
            suggest(module, known, otherwise="Give the name that follows `import`."),
        )
    return owners


def _top_level_modules(environment: Environment) -> set[str]:
    modules = set()
    for package in environment.installed:
        for member in package.members:
            name = member.partition("/")[0].partition(".")[0]
            if name.isidentifier():
                modules.add(name)
    return modules


def _with_dependencies(package: Package, environment: Environment) -> list[Package]:
    others = {metadata.project(one): one for one in environment.installed if one is not package}
    found = [package]
    for dependent in found:  # the list grows
        for project in (*metadata.dependencies(dependent), *torch_extensions.undeclared(dependent)):
            if project in others:
                found.append(others.pop(project))
    return found


def _check(
    package: Package, environment: Environment, loaded: set[Place], below: str = ""
) -> list[Finding]:
    """Adds to `loaded` what importing the package loads. `below` is a module's path."""
    if not (package.binaries or package.corrupt):
        return _check_gone(package, below)
    graph = _graph(package, environment, loaded)
    findings = list(binaries.check(package))
    starts = severity.entry_points(package, graph, binaries.unloadable(findings), below)
    use = severity.Usage(severity.loaded_members(package, graph, starts))
    findings += imports.check(package, graph, use)
    findings += extensions.check_reach(package, graph)
    findings += _check_gone(package, below)
    loaded |= graph.loaded_with(places_of(package, starts))
    findings = [torch_extensions.with_cause(one, package, environment) for one in findings]
    return [severity.adjusted(found, package, use) for found in findings]


def _check_gone(package: Package, below: str) -> list[Finding]:
    """A warning, if only Python sources are gone, or only binaries outside the module asked for."""
    if not package.gone:
        return []
    asked_for = severity.inside(below, package.gone)
    needed = [member for member in asked_for if not member.endswith(".py")]
    first, *others = dict.fromkeys([*needed, *package.gone])
    message = f"in RECORD and not on the disk: {some([first, *others], 5)}"
    found = replace(finding("missing-file", package.name, first, message), also=tuple(others))
    return [found if needed else replace(found, severity="warning")]


def _graph(package: Package, environment: Environment, loaded: set[Place]) -> Graph:
    """Only the package's dependencies put their folders on the search path.

    Any other package offers just the DLLs that are loaded already.
    """
    visible = _with_dependencies(package, environment)
    related = {one.name for one in visible}
    for other in environment.installed:
        if other.name in related:
            continue
        in_memory = Package(other.name, is_wheel=True)
        for member, binary in other.binaries.items():
            if Place(other.name, member) in loaded:
                in_memory.binaries[member] = binary
        visible.append(in_memory)
    python = environment.python
    beside = {Place(python.name, member) for member in python.binaries if "/" not in member}
    return Graph([*visible, python, environment.system], frozenset(loaded), beside)

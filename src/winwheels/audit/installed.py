"""Inspects an installed environment: which DLL each import really gets, and whether it works."""

from collections.abc import Iterator, Sequence

from winwheels.audit import binaries, imports, layout, severity
from winwheels.audit.findings import Finding
from winwheels.audit.graph import Graph, Place
from winwheels.audit.inspection import Inspection, from_findings
from winwheels.audit.package import Package
from winwheels.audit.site_packages import Environment
from winwheels.errors import UsageError, suggest


def inspect(environment: Environment, modules: Sequence[str] = ()) -> Inspection:
    """Without modules, each package is checked as if it were the first to be imported."""
    python = environment.python
    at_start = ("python3", "vcruntime140.dll")
    loaded = {Place(python.name, m) for m in python.binaries if m.lower().startswith(at_start)}
    checked: dict[str, Package] = {}
    findings: list[Finding] = []
    if not modules:
        for package in environment.installed:
            checked[package.name] = package
            findings += _check(package, environment, set(loaded))
    for module in modules:
        path = module.replace(".", "/")
        owners = _owners(module, environment)
        family = [one for owner in owners for one in _with_dependencies(owner, environment)]
        for package in reversed(family):
            is_owner = any(package is owner for owner in owners)
            if is_owner or package.name not in checked:
                checked[package.name] = package
                findings += _check(package, environment, loaded, path if is_owner else "")
    packages = [package for package in checked.values() if package.binaries or package.corrupt]
    # Any package may be imported first, and bring its runtime.
    findings += (f for one in environment.installed for f in imports.check_old_runtime(one))
    findings += imports.check_openmp(packages) if modules else ()
    return from_findings(packages, findings)


def _owners(module: str, environment: Environment) -> list[Package]:
    path = module.replace(".", "/")
    starts = (f"{path}/", f"{path}.")
    installed = environment.installed
    if owners := [one for one in installed if any(m.startswith(starts) for m in one.members)]:
        return owners
    tops = {m.split("/")[0].split(".")[0] for one in installed for m in one.members}
    hint = suggest(module, (top for top in tops if top.isidentifier()))
    raise UsageError(
        f"No installed package lists the module '{module}' in its RECORD.",
        hint if "Did you" in hint else "Give the name that follows `import`.",
    )


def _with_dependencies(package: Package, environment: Environment) -> list[Package]:
    others = {layout.project(one): one for one in environment.installed if one is not package}
    found = [package]
    for one in found:
        found += [others.pop(name) for name in layout.dependencies(one) if name in others]
    return found


def _check(
    package: Package, environment: Environment, loaded: set[Place], below: str = ""
) -> Iterator[Finding]:
    """Adds to `loaded`. Only the package's dependencies put their folders on the search path."""
    if not (package.binaries or package.corrupt):
        return
    python, related = environment.python, _with_dependencies(package, environment)
    earlier = (
        Package(
            one.name,
            True,
            binaries={m: b for m, b in one.binaries.items() if (one.name, m) in loaded},
        )
        for one in environment.installed
        if one.name not in {package.name for package in related}
    )
    beside = {Place(python.name, member) for member in python.binaries if "/" not in member}
    graph = Graph([*related, *earlier, python, environment.system], frozenset(loaded), beside)
    own = list(binaries.check(package))
    starts = severity.entry_points(package, graph, binaries.unloadable(own), below)
    use = severity.Usage(severity.loaded_members(package, graph, starts))
    yield from (
        severity.adjusted(f, package, use) for f in (*own, *imports.check(package, graph, use))
    )
    loaded |= graph.loaded_with(Place(package.name, m) for m in starts if m in package.binaries)

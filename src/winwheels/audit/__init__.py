"""The audit stage: `inspect` on the wheel, with the wheels that it declares it depends on."""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from winwheels import console
from winwheels.errors import WheelError
from winwheels.formats.lock import project_of
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wording import count
from winwheels.workdir import stage
from winwheels.workdir.stage import Inputs, Outcome, Stage

if TYPE_CHECKING:
    from winwheels.audit.findings import Finding
    from winwheels.audit.package import Package


def needed_wheels(plan: Plan) -> list[Path]:
    """The wheels of the recipes that a plan needs, and of those that they need."""
    return [stage.finished(need, "wheel").wheel for need in plan.all_needs]


def _inputs(plan: Plan, before: Outcome) -> Inputs:
    return {
        "the wheel": files.digest(before.digest, before.report),
        "the list of accepted findings": files.digest(plan.wheel.accept),
        "a dependency": files.digest([package.sha256 for package in plan.smoke.packages]),
    }


def _declared(plan: Plan, wheel: Package) -> list[Package]:
    from winwheels.audit import layout
    from winwheels.audit.package import read_package
    from winwheels.tools import kits

    kits.fetch([], plan.smoke.packages, offline=plan.request.offline)
    candidates = [*kits.wheelhouse(plan.smoke.packages, plan.folders.temp), *needed_wheels(plan)]
    by_project = {project_of(path.name): path for path in candidates}
    found = [wheel]
    for package in found:
        names = (name for name in layout.dependencies(package) if name in by_project)
        found += [read_package(by_project.pop(name)) for name in names]
    return found[1:]


def _judged(plan: Plan, found: Finding) -> Finding:
    from winwheels.audit.findings import rules

    rule = rules().findings[found.code]
    for acceptance in plan.wheel.accept:
        if acceptance.code in (found.code, *rule.accepted_as) and fnmatchcase(
            found.subject.lower(), acceptance.about.lower()
        ):
            return replace(found, accepted=acceptance.reason)
    return found


def _run(plan: Plan, before: Outcome) -> Outcome:
    from winwheels.audit import inspection
    from winwheels.audit.package import read_package

    wheel = read_package(before.wheel)
    result = inspection.inspect([wheel], _declared(plan, wheel), plan.cuda_archs, strict=True)
    result = result._replace(findings=[_judged(plan, found) for found in result.findings])
    if result.errors:
        listing = "\n".join(map(inspection.describe_finding, result.errors))
        raise WheelError(
            f"{before.wheel} fails its audit.\n{listing}",
            "Correct the recipe. If a finding is harmless, add it to `accept` with the reason.",
        )
    for found in result.findings:
        console.say(inspection.describe_finding(found), "audit")
    imports = sum(len(binary.imports) for binary in wheel.binaries.values())
    binaries = count(len(wheel.binaries), "binary", "binaries")
    return replace(
        before,
        summary=f"{binaries} and {count(imports, 'DLL import')} checked, no errors",
        report=before.report | {"audit": {"result": "passed", **inspection.as_json(result)}},
    )


STAGE = Stage("audit", _inputs, _run)

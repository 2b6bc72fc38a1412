"""Audits the wheel of a build. Any error that the recipe does not accept stops the build."""

from pathlib import Path

from msgspec.structs import replace

from winwheels import console
from winwheels.audit import inspection, metadata, torch_extensions
from winwheels.audit.findings import Finding, rules
from winwheels.audit.package import Package, read_package
from winwheels.errors import WheelError
from winwheels.formats.lock import project_of
from winwheels.planning.plan import Plan
from winwheels.tools import kits
from winwheels.wheel.acceptance import accepted
from winwheels.wording import count
from winwheels.workdir.stage import Outcome


def audit_wheel(plan: Plan, before: Outcome, needed_wheels: list[Path]) -> Outcome:
    wheel = read_package(before.wheel)
    dependencies = _read_dependencies(plan, wheel, needed_wheels)
    result = inspection.inspect([wheel], dependencies, plan.cuda_archs, strict=True)
    if plan.torch_use == "stable":
        result.findings.extend(torch_extensions.check_stable_abi(wheel))
    result = result._replace(findings=[_with_acceptance(plan, found) for found in result.findings])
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


def _read_dependencies(plan: Plan, wheel: Package, needed_wheels: list[Path]) -> list[Package]:
    """Of the locked and the built wheels, those that `wheel` requires, directly or not."""
    kits.fetch([], plan.smoke.packages, offline=plan.request.offline)
    locked_wheels = kits.wheelhouse(plan.smoke.packages, plan.folders.temp)
    unread = {project_of(path.name): path for path in (*locked_wheels, *needed_wheels)}
    found = [wheel]
    for package in found:  # the list grows
        for project in metadata.dependencies(package):
            if project in unread:
                found.append(read_package(unread.pop(project)))
    return found[1:]


def _with_acceptance(plan: Plan, found: Finding) -> Finding:
    """The finding, with the recipe's reason if the recipe accepts it."""
    for code in (found.code, *rules().findings[found.code].accepted_as):
        if reason := accepted(plan, code, found.subject):
            return replace(found, accepted=reason)
    return found

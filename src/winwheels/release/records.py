"""Makes a built wheel a released one, by writing its SBOM and provenance beside it."""

import shutil
from pathlib import Path

from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from winwheels.formats.manifest import read_manifest
from winwheels.planning.plan import Plan
from winwheels.release import wheels
from winwheels.release.provenance import envelope, provenance
from winwheels.release.sbom import sbom
from winwheels.release.wheels import MANIFEST, PROVENANCE, RETEST, SBOM, Released, parameters
from winwheels.system import files
from winwheels.wheel import failed_checks
from winwheels.workdir import stage


def _built(plan: Plan) -> Path:
    return plan.request.out / Path(stage.finished(plan, "wheel").outputs[0]).name


def write_records(plan: Plan) -> Released:
    """Release a built wheel, and those of its needs that it also depends on when installed."""
    path = _built(plan)
    metadata, _ = parse_email(wheels.dist_info(path, "METADATA"))
    lines = metadata.get("requires_dist", [])
    required = {canonicalize_name(Requirement(line).name) for line in lines}
    for need in plan.all_needs:
        project, *_ = parse_wheel_filename(_built(need).name)
        if project in required:
            write_records(need)

    manifest = read_manifest(path)
    wheel = Released(path, manifest.wheel.sha256, parameters(plan))
    for check in ("audit", "smoke"):  # it may have passed them since, with another --out
        failed_checks.forget(path.parent, wheel.sha256, check, plan.python)
    if not wheel.retested_on:
        files.remove(path.with_suffix(RETEST))
    if plan.folders.smoke_programs.is_dir():
        with files.staged(wheel.smoke_programs) as partial:
            shutil.copytree(plan.folders.smoke_programs, partial)
    bill = sbom(path, manifest)
    wheels.write_json(path.with_suffix(SBOM), bill)
    byproducts = {
        file.name: files.sha256_of(file) for file in map(path.with_suffix, (MANIFEST, SBOM))
    }
    statement = provenance(manifest, wheel.parameters, bill["components"], byproducts)
    files.write(path.with_suffix(PROVENANCE), envelope(statement) + b"\n")
    return wheel

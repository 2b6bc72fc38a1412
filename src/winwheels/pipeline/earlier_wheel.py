"""Chooses the wheel that a new one is compared with."""

import zipfile
from contextlib import suppress
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from winwheels import console
from winwheels.errors import UnreadableError, UsageError
from winwheels.formats import target
from winwheels.formats.manifest import Manifest, read_manifest
from winwheels.planning.plan import Plan
from winwheels.system import files


def check_named(named: Path) -> None:
    """`named` is the value of --compare."""
    is_wheel = named.name.endswith((f"{target.WHEEL_TAG}.whl", "-any.whl"))
    if not named.is_dir() and not (is_wheel and zipfile.is_zipfile(named)):
        raise UsageError(
            f"--compare names {named}, which is neither a wheel for Windows nor a folder.",
            "Give such a wheel under its own name, or the folder of an earlier release.",
        )


def find(plan: Plan, wheel: Path) -> Path | None:
    """The wheel that --compare names, or the last one of this build in that folder or in --out."""
    named = plan.request.compare
    if named:
        check_named(named)
        if not named.is_dir():
            return named
    elif plan.request.defines:  # an option is tried to see what it changes
        return None
    ours = _public_version(wheel)
    earlier = []
    for path in sorted((named or plan.request.out).glob("*.whl")):
        with suppress(InvalidWheelFilename, InvalidVersion):
            if _public_version(path) <= ours and _is_of_this_build(plan, wheel, path):
                earlier.append(path)
    earlier.sort(key=lambda path: (_public_version(path), path.name == wheel.name), reverse=True)
    for path in earlier:
        # A wheel that serves several Pythons is there already when it is tested on the second.
        is_itself = path.name == wheel.name and files.sha256_of(path) == files.sha256_of(wheel)
        if not is_itself and zipfile.is_zipfile(path):
            return path
    if named:
        console.say(f"not run: {named} has no earlier wheel of {plan.title}", "compare")
    return None


def manifest_of(wheel: Path) -> Manifest | None:
    """Another maker's wheel has none."""
    with suppress(UnreadableError):
        return read_manifest(wheel)
    return None


def _public_version(wheel: Path) -> Version:
    _, version, _, _ = parse_wheel_filename(wheel.name)
    return Version(version.public)


def _is_of_this_build(plan: Plan, wheel: Path, other: Path) -> bool:
    """A wheel of other flags has other features by design."""
    project, version, _, tags = parse_wheel_filename(wheel.name)
    its_project, its_version, _, its_tags = parse_wheel_filename(other.name)
    theirs = manifest_of(other)
    if not theirs:
        return bool(plan.request.compare) and (its_project, its_tags) == (project, tags)
    request = plan.request
    return (
        not theirs.dev
        and (theirs.recipe, theirs.variant) == (plan.recipe, plan.variant)
        and (theirs.toolchain, theirs.cuda) == (plan.toolchain.name, plan.cuda)
        and (theirs.quick, theirs.rehearsal) == (request.quick, request.rehearsal)
        and ("cudnn" in str(its_version)) == ("cudnn" in str(version))  # only the label tells
        and (theirs.python == plan.python or its_tags == tags)
    )

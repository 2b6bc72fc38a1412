"""`release --collect`: gathers the wheels that other jobs built and tested."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

from winwheels import console
from winwheels.errors import ReleaseError
from winwheels.formats.manifest import Hashes, read_manifest
from winwheels.pipeline import earlier_wheel
from winwheels.pipeline.comparison import compare
from winwheels.pipeline.execution import workplace
from winwheels.planning.plan import Plan
from winwheels.release.wheels import Released, member_hashes, parameters, wheels_of
from winwheels.system import files
from winwheels.wheel import failed_checks
from winwheels.wording import size_text, some

_GITHUB_LIMIT = 2 << 30  # a file that is attached to a release must be smaller
_SEE_THE_JOB = "See the log of the job that was to build and test it."


def collect(plan: Plan, plans: Sequence[Plan], arrived: list[Released], base_url: str) -> Released:
    """Copy a wheel that passed its second test, and those that it depends on, from other jobs.

    Among all the `plans` of the release, others may test the same wheel on other Pythons.
    """
    out, asked = plan.request.out, parameters(plan)
    came = [wheel for wheel in arrived if wheel.parameters == asked]
    if not came:
        raise ReleaseError(f"The wheel of {plan.title} did not arrive.", _SEE_THE_JOB)
    for wheel in came:
        wheel._replace(path=out / wheel.path.name).check_no_failure()
    pythons = {one.python for one in plans if parameters(one) == asked}
    for wheel in came:
        pythons -= set(wheel.retested_on)
    if pythons:
        raise ReleaseError(
            f"The wheel of {plan.title} has not passed --retest on Python {some(sorted(pythons))}.",
            _SEE_THE_JOB,
        )

    copies: dict[str, list[Released]] = {}
    for _, wheel in wheels_of(plan, arrived):
        if wheel.retested_on and not failed_checks.of(out, wheel.sha256):
            copies.setdefault(wheel.path.name, []).append(wheel)
    taken = [_passed_on_each(same, plans) for same in copies.values()]
    own = next(wheel for wheel in taken if wheel.parameters == asked)
    for wheel in taken:
        _check_size(wheel, base_url)
    _compare(plan, own, [wheel.path for wheel in taken if wheel is not own])
    for wheel in taken:
        for file in (wheel.path, *wheel.companions):
            with files.staged(out / file.name) as partial:
                shutil.copyfile(file, partial)
    return own._replace(path=out / own.path.name)


def _passed_on_each(copies: list[Released], plans: Sequence[Plan]) -> Released:
    """Several jobs may have built one wheel, and a pass counts only for the bytes that passed."""
    first = copies[0]
    pythons = {plan.python for plan in plans if parameters(plan) == first.parameters}
    for wheel in copies:
        untested = set(pythons)
        for other in copies:
            if other.sha256 == wheel.sha256 or _before_signing(other) == _before_signing(wheel):
                untested -= set(other.retested_on)
        if not untested:
            if any(other.sha256 != wheel.sha256 for other in copies):
                console.say(f"of several builds of one wheel, taking {wheel.path}", "release")
            return wheel
    raise ReleaseError(
        f"No one build of {first.path.name} has passed --retest on each of Python "
        f"{', '.join(sorted(pythons))}.",
        f"If jobs built it with different bytes, `doit verify:{first.parameters['recipe']}` says "
        "why. Or run --retest for each Python in one folder.",
    )


def _before_signing(wheel: Released) -> Hashes:
    """A signature has its time in it, and so differs from job to job."""
    return member_hashes(wheel.path) | read_manifest(wheel.path).wheel.signed


def _compare(plan: Plan, wheel: Released, needed: list[Path]) -> None:
    """The job that built it had no earlier release at hand."""
    if earlier := earlier_wheel.find(plan, wheel.path):
        tests = msgspec.to_builtins(read_manifest(wheel.path).checks.smoke.tests)
        with workplace(plan):
            compare(plan, wheel.path, tests, earlier, needed)


def _check_size(wheel: Released, base_url: str) -> None:
    """One wheel that GitHub refuses would fail the upload of all."""
    size = wheel.path.stat().st_size
    if "/releases/download/" in base_url and size >= _GITHUB_LIMIT:
        raise ReleaseError(
            f"{wheel.path.name} has {size_text(size)}, and GitHub takes less than 2 GiB.",
            "Build it for fewer GPU architectures, or publish it elsewhere with --base-url.",
        )

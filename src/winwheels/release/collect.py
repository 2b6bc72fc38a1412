"""`release --collect`: gathers the wheels that other jobs built and tested."""

import shutil

from winwheels import console
from winwheels.errors import ReleaseError
from winwheels.planning.plan import Plan
from winwheels.release.wheels import Released, parameters, wheels_of
from winwheels.system import files
from winwheels.wording import size_text

_GITHUB_LIMIT = 2 << 30  # a file that is attached to a release must be smaller


def collect(plan: Plan, arrived: list[Released], base_url: str) -> Released:
    """Copy a wheel that passed its second test, and those that it depends on, from other jobs."""
    passed = [wheel for wheel in arrived if wheel.has_passed_retest]
    copies: dict[str, list[Released]] = {}
    for _, wheel in wheels_of(plan, passed):
        copies.setdefault(wheel.path.name, []).append(wheel)
    own = [same[0] for same in copies.values() if same[0].parameters == parameters(plan)]
    if not own:
        came = any(wheel.parameters == parameters(plan) for wheel in arrived)
        problem = "has not passed --retest" if came else "did not arrive"
        raise ReleaseError(
            f"The wheel of {plan.title} {problem}.",
            "See the log of the job that was to build and test it.",
        )
    for wheel, *_ in copies.values():
        _check_size(wheel, base_url)
    for name, (wheel, *others) in copies.items():
        if any(other.sha256 != wheel.sha256 for other in others):
            console.say(f"jobs built {name} with different bytes; taking {wheel.path}", "release")
        for file in (wheel.path, *wheel.companions):
            with files.staged(plan.request.out / file.name) as partial:
                shutil.copyfile(file, partial)
    return own[0]._replace(path=plan.request.out / own[0].path.name)


def _check_size(wheel: Released, base_url: str) -> None:
    """One wheel that GitHub refuses would fail the upload of all."""
    size = wheel.path.stat().st_size
    if "/releases/download/" in base_url and size >= _GITHUB_LIMIT:
        raise ReleaseError(
            f"{wheel.path.name} has {size_text(size)}, and GitHub takes less than 2 GiB.",
            "Build it for fewer GPU architectures, or publish it elsewhere with --base-url.",
        )

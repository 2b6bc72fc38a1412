"""The smoke stage: install the wheel into a fresh Windows CPython, and run the recipe's tests."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from winwheels.audit import needed_wheels
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.workdir.stage import Inputs, Outcome, Stage

_MOST_SKIPPED = 12  # lines of a summary
_METHOD = "3"  # raise it when a wheel that passed could now fail


def _inputs(plan: Plan, before: Outcome) -> Inputs:
    return {
        "the wheel": files.digest(before.digest, before.report),
        "the way that wheels are tested": _METHOD,
        "the list of accepted findings": files.digest(plan.wheel.accept),
        "the Python": plan.kits.smoke_python.prefix.name,
        "the toolchain's `abi`": plan.toolchain.abi,
        "pytest": plan.kits.smoke_pytest.prefix.name,
        "`smoke-limit`": str(plan.smoke.limit),
        "`smoke-must-run`": files.digest(plan.smoke.must_run),
        **{f"smoke/{file.name}": file.sha256 for file in plan.smoke.files},
        **{package.name: package.sha256 for package in plan.smoke.packages},
        **_own_tests(plan),
    }


def _own_tests(plan: Plan) -> Inputs:
    smoke = plan.smoke
    if not smoke.tests:
        return {}
    pins = [source.pin for source in plan.sources]
    patches = [patch.sha256 for patch in plan.patches]
    return {
        "`smoke-tests`": files.digest(smoke.tests),
        "`smoke-deselect`": files.digest(smoke.deselect),
        "`smoke-options`": files.digest(smoke.options),
        "the source": files.digest(pins, patches),
    }


def summary(report: dict[str, Any]) -> str:
    """A line of counts, and one for each test that was not run."""
    counts = Counter(test["result"] for test in report["tests"])
    tally = [f"{counts[result]} {result}" for result in ("passed", "not run") if counts[result]]
    skipped = []
    for test in report["tests"]:
        if test["result"] == "not run":
            skipped.append(f"not run: {test['name']}: {test['detail']}")
    if len(skipped) > _MOST_SKIPPED:
        skipped[_MOST_SKIPPED - 1 :] = ["the manifest has the others that were not run"]
    return "\n".join([f"{', '.join(tally)} on {report['platform']}", *skipped])


def _run(plan: Plan, before: Outcome) -> Outcome:
    # Imported here, since every command loads this file, even with nothing to do.
    from winwheels.smoke.session import smoke

    report = smoke(plan, before.wheel, needed_wheels(plan))
    return replace(before, summary=summary(report), report=before.report | {"smoke": report})


STAGE = Stage("smoke", _inputs, _run)

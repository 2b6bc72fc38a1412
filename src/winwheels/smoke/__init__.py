"""The smoke stage: install the wheel into a fresh Windows CPython, and run the recipe's tests."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from winwheels.audit import needed_wheels
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.workdir.stage import Inputs, Outcome, Stage

_MOST_SKIPPED = 12  # lines of a summary


def _inputs(plan: Plan, before: Outcome) -> Inputs:
    return {
        "the wheel": files.digest(before.digest, before.report),
        "the Python": plan.kits.smoke_python.prefix.name,
        "the toolchain's `abi`": plan.toolchain.abi,
        "pytest": plan.kits.smoke_pytest.prefix.name,
        "`smoke-limit`": str(plan.smoke.limit),
        **{f"smoke/{file.name}": file.sha256 for file in plan.smoke.files},
        **{package.name: package.sha256 for package in plan.smoke.packages},
        **_own_tests(plan),
    }


def _own_tests(plan: Plan) -> Inputs:
    smoke = plan.smoke
    chosen = {"tests": smoke.tests, "deselect": smoke.deselect, "options": smoke.options}
    source = files.digest([s.pin for s in plan.sources], [patch.sha256 for patch in plan.patches])
    inputs = {f"`smoke-{key}`": files.digest(value) for key, value in chosen.items()}
    return inputs | {"the source": source} if smoke.tests else {}


def summary(report: dict[str, Any]) -> str:
    counts = Counter(test["result"] for test in report["tests"])
    tally = ", ".join(
        f"{counts[result]} {result}" for result in ("passed", "not run") if counts[result]
    )
    skipped = [
        f"not run: {t['name']}: {t['detail']}" for t in report["tests"] if t["result"] == "not run"
    ]
    if len(skipped) > _MOST_SKIPPED:
        skipped[_MOST_SKIPPED - 1 :] = ["the manifest has the others that were not run"]
    return "\n".join([f"{tally} on {report['platform']}", *skipped])


def _run(plan: Plan, before: Outcome) -> Outcome:
    from winwheels.smoke.session import smoke

    report = smoke(plan, before.wheel, needed_wheels(plan))
    return replace(before, summary=summary(report), report=before.report | {"smoke": report})


STAGE = Stage("smoke", _inputs, _run)

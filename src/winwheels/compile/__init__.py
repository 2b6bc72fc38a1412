"""The compile stage: CMake and Ninja, directly or through the source's own backend."""

from winwheels.compile.stamp import inputs
from winwheels.model.plan import Plan
from winwheels.stage import Outcome, Stage


def _run(plan: Plan, before: Outcome) -> Outcome:
    from winwheels.compile.build import build

    return build(plan, before)


STAGE = Stage("compile", inputs, _run)

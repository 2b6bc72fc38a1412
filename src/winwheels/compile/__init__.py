"""The compile stage: CMake and Ninja, directly or through the source's own backend."""

from winwheels.compile.incremental import inputs
from winwheels.planning.plan import Plan
from winwheels.workdir import needs
from winwheels.workdir.stage import Outcome, Stage


def _run(plan: Plan, before: Outcome) -> Outcome:
    # Every command loads this module, and most of them compile nothing.
    from winwheels.compile.build import build
    from winwheels.patch.trial import build_without_edits

    return build_without_edits(plan, lambda: build(plan, before))


STAGE = Stage("compile", inputs.of_stage, _run, needs.damage)

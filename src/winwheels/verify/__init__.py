"""The second build of `verify`: the same plan, with all changed that must not matter."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from winwheels import compile, console
from winwheels.pipeline import execution, preflight
from winwheels.pipeline.execution import workplace
from winwheels.planning.invocation import EPOCH
from winwheels.planning.plan import Plan
from winwheels.planning.planner import make_plan
from winwheels.system import files
from winwheels.system.machine import this_machine
from winwheels.wheel import SIGN
from winwheels.workdir.stage import Outcome, Stage, forget

ZONE = "VFY-13:45"  # a rule, which needs no database of zones on either host
# clang takes __DATE__ and __TIME__ from SOURCE_DATE_EPOCH, and other compilers from the clock. So
# it moves, in every field from the year to the second; by a fixed span, so that a build can resume.
LATER = EPOCH + 400 * 86400 + 3661
# ccache reads nothing, and keeps nothing that another build could read. It still starts the
# compiler, because it respells paths: without it, -Ia/.. would leave "a/../" in a __FILE__.
_NO_CACHE = {
    "CCACHE_RECACHE": "1",
    "CCACHE_REMOTE_ONLY": "1",
    "CCACHE_NOSTATS": "1",
    "CCACHE_NAMESPACE": "verify",
}


def second_plan(plan: Plan) -> Plan:
    """It links the same needed wheels as the first; each of those has a `verify` of its own."""
    first = plan.folders.root
    # A recipe whose name is not fit for a path has a digest for the name of its work folder.
    recipe = plan.recipe if plan.recipe in first.name else ""
    name = f"verify-{recipe}-{files.digest(first.name)[:6]}"
    if len(name) == len(first.name):  # a path's length can get into a binary too
        name += "0"
    second = make_plan(plan.request, this_machine(), root=first.with_name(name))
    env = second.env | _NO_CACHE | {"TZ": ZONE, "SOURCE_DATE_EPOCH": str(LATER)}
    # With the usual allocator, a compiler whose output depends on addresses gets other ones.
    kits = replace(second.kits, allocator=replace(second.kits.allocator, packages=()))
    return replace(second, needs=plan.needs, sources=plan.sources, env=env, kits=kits)


def check_room(*plans: Plan) -> None:
    """Stops unless the disk can hold all these builds at once."""
    builds: list[Plan] = []
    for plan in plans:
        builds += plan.with_needs
    preflight.check_room(builds)


def build_again(plan: Plan, stages: Sequence[Stage], *, always: bool = False) -> None:
    console.say(f"again, in {plan.folders.root}, with no compiler cache", "verify")
    goals = [stage.name for stage in stages]
    preflight.check(plan, goals)
    _start_from_nothing(plan)
    with _other_surroundings():
        execution.run(plan, stages, goals=goals, always=always)


def _start_from_nothing(plan: Plan) -> None:
    """Only a second build of these very inputs may carry on: any other could share a stale file."""
    marker = plan.folders.verified_inputs
    described = (plan.sources, [file.sha256 for file in plan.patches])
    inputs = files.digest(described, compile.STAGE.inputs(plan, Outcome()))
    with workplace(plan):
        if not (marker.is_file() and marker.read_text() == inputs):
            for name in ("compile", "wheel"):
                forget(plan, name)
            files.remove(plan.folders.build)
            files.write(marker, inputs)


@contextmanager
def _other_surroundings() -> Iterator[None]:
    """For this process too, which unpacks the sources and packs the wheel.

    It is not signed: that needs no second use of the key, and shows all that signing has changed.
    """
    zone = os.environ.get("TZ")
    signing = {SIGN: os.environ.pop(SIGN)} if SIGN in os.environ else {}
    umask = os.umask(0o027)
    if umask == 0o027:  # the first build had that one
        os.umask(0o077)
    _set_zone(ZONE)
    try:
        yield
    finally:
        os.umask(umask)
        _set_zone(zone)
        os.environ.update(signing)


def _set_zone(zone: str | None) -> None:
    os.environ.pop("TZ", None)
    if zone is not None:
        os.environ["TZ"] = zone
    if sys.platform != "win32":
        time.tzset()

"""One plan on its way through the stages, with its work folder locked meanwhile."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from winwheels import compile, console, fetch, patch
from winwheels.fetch import local_source
from winwheels.formats.request import Request
from winwheels.pipeline import preflight
from winwheels.planning.plan import JobPools, Plan
from winwheels.planning.planner import make_plan
from winwheels.system import files, places
from winwheels.system.machine import Machine, this_machine
from winwheels.tools import integrity
from winwheels.workdir import file_times, stage, user_files
from winwheels.workdir.stage import Outcome, Stage


def plan_for(request: Request, machine: Machine | None = None) -> Plan:
    """The plan, with what planning does not look at: this machine, and the files of --source."""
    plan = make_plan(request, machine or this_machine())
    checkout, *others = plan.sources
    return replace(plan, sources=(local_source.with_hash(checkout), *others))


def run(
    plan: Plan,
    stages: Sequence[Stage],
    *,
    goals: Collection[str],
    always: bool = False,
    done: Collection[str] = (),
) -> None:
    """`goals` are all the stages that the command will run, and `done` those that it has run."""
    console.say("\n".join(filter(None, [plan.title, plan.unproved, plan.remark])), "plan")
    outcome = Outcome()
    with workplace(plan):
        for one in stages:
            is_done = one.name in done
            outcome = stage.advance(
                one, plan, outcome, always=always and not is_done, quiet=is_done
            )
            if one.name == "patch" and "compile" in goals and not is_done:
                _check_before_compiling(plan, goals)


def _check_before_compiling(plan: Plan, goals: Collection[str]) -> None:
    if not is_compiled(plan):
        from winwheels.pipeline import build_requirements  # slow to load, with nothing to do

        build_requirements.check(plan)
        if "smoke" in goals:
            preflight.check_wine(plan)


@contextmanager
def workplace(plan: Plan) -> Iterator[None]:
    """Sole use of a plan's work folder, put back in order if a run was killed in it."""
    places.claim_work()
    with ExitStack() as stack:
        with stage.in_time(plan, "while another build had the work folder"):
            stack.enter_context(files.locked(plan.folders.root))
        user_files.put_back(plan.folders)
        integrity.begin_build()
        yield


def why_outdated(plan: Plan, stages: Sequence[Stage]) -> dict[str, str]:
    """For each stage, why a build would run it now; empty if it is up to date. Runs none."""
    if not plan.folders.root.exists():
        return {one.name: stage.NOT_RUN for one in stages}
    with files.locked_if_free(plan.folders.root) as is_free:
        if not is_free:
            return {one.name: "another build is using its work folder" for one in stages}
        user_files.put_back(plan.folders)
        file_times.restore(plan.folders)
        return _reasons(plan, stages)


def _reasons(plan: Plan, stages: Sequence[Stage]) -> dict[str, str]:
    reasons, before = {}, Outcome()
    for number, one in enumerate(stages):
        outdated_need = _outdated_need(plan, stages) if one.name == "compile" else ""
        reasons[one.name] = outdated_need or stage.why_outdated(one, plan, one.inputs(plan, before))
        if reasons[one.name]:  # the inputs of the later stages are then not known
            waiting = outdated_need or f"{one.name}:{plan.recipe} is not up to date"
            return reasons | {later.name: waiting for later in stages[number + 1 :]}
        before = stage.finished(plan, one.name)
    return reasons


def _outdated_need(plan: Plan, stages: Sequence[Stage]) -> str:
    for need in plan.needs:
        if any(why_outdated(need, stages).values()):
            return f"build:{need.recipe} is not up to date"
    return ""


def is_compiled(plan: Plan) -> bool:
    """A quick answer from the stamps alone, which needs no lock."""
    before = Outcome()
    for one in (fetch.STAGE, patch.STAGE, compile.STAGE):
        try:
            outcome = stage.recorded(one, plan, before)
        except FileNotFoundError:  # a recipe that it needs has no wheel yet
            return False
        if outcome is None:
            return False
        before = outcome
    return all(map(is_compiled, plan.needs))


def share(plan: Plan, builds: int) -> Plan:
    """The plan for one of several builds that run at once.

    Its jobs and CMake's job pools were sized for all the cores and memory. Neither is an input of
    a stage, so nothing is compiled again for this.
    """

    pools = JobPools(max(1, plan.pools.link // builds), max(1, plan.pools.cuda // builds))
    options = dict(plan.options)
    if options[JobPools.OPTION] == str(plan.pools):  # or the recipe has set its own
        options[JobPools.OPTION] = str(pools)
    return replace(plan, jobs=max(1, plan.jobs // builds), pools=pools, options=options)

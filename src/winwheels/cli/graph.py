"""The task graph.

    recipe + flags -> Plan -> fetch -> patch -> compile -> wheel -> audit -> smoke -> artifacts/

`STAGE:R` runs the chain up to that stage, and `build:R` all of it. One task takes a plan through
its stages, because the work folder must stay locked between them:

    prepare R -> build each recipe that R needs -> stages of R -> print the result

`verify:R` runs the chain a second time, elsewhere, and `release` once for each build of a set.
Every other command is a single step.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from winwheels import audit, compile, fetch, patch, smoke, verify, wheel
from winwheels.cli import (
    flags,
    machine,
    maintenance,
    queries,
    rehearse,
    release,
    report,
    results,
    shell,
    torch_flags,
)
from winwheels.cli.verb import Arguments, Parser, Step, Verb
from winwheels.pipeline import execution, preflight, publish
from winwheels.pipeline.execution import plan_for
from winwheels.planning.plan import Plan
from winwheels.planning.toolchain_choice import check_host
from winwheels.system import files

CHAIN = {
    "fetch": (fetch.STAGE, "Download and verify every input."),
    "patch": (patch.STAGE, "Fetch, then unpack and patch the sources."),
    "compile": (compile.STAGE, "Patch, then compile with Ninja."),
    "wheel": (wheel.STAGE, "Compile, then make the wheel in the work folder."),
    "audit": (audit.STAGE, "Make the wheel, then inspect it."),
    "smoke": (smoke.STAGE, "Audit, then test the installed wheel."),
    "build": (publish.STAGE, "Run every stage, and put the wheel in artifacts/."),
}
STAGES = [stage for stage, _ in CHAIN.values()]


def chain(plan: Plan, goal: str, *, always: bool = False) -> list[Step]:
    """The steps up to a goal, each after those that it depends on."""
    *needs, last = _builds(plan, goal, always, is_prepared=False)
    action = partial(_prepare, plan, goal, always)
    prepare = Step(f"prepare/{last.name}", action, schedules=last.after, plan=plan)
    return [prepare, *needs, last._replace(after=[prepare.name])]


def _up_to(goal: str) -> list[str]:
    return list(CHAIN)[: list(CHAIN).index(goal) + 1]


def _builds(plan: Plan, goal: str, always: bool, *, is_prepared: bool) -> Iterator[Step]:
    """A recipe's needs come first, so that no build waits for another while it holds its lock."""
    compiles, after = "compile" in _up_to(goal), []
    if goal != "patch":  # patching a source takes nothing from the needs
        goal_of_needs = "build" if compiles else goal
        for need in plan.needs:
            steps = list(_builds(need, goal_of_needs, always, is_prepared=compiles))
            after.append(steps[-1].name)
            yield from steps
    done = []
    if compiles and (is_prepared or plan.needs):  # `_prepare` has fetched and patched the chain
        done = _up_to("patch")
    action = partial(_run_stages, plan=plan, goal=goal, always=always, done=done)
    # Builds that differ only in flags such as --cudnn share a work folder.
    flags_given = files.digest(replace(plan.request, deadline=None))[:8]
    name = f"{goal}/{plan.folders.root.name}/{flags_given}"
    yield Step(name, action, after, plan=plan, compiles=compiles)


def _prepare(plan: Plan, goal: str, always: bool) -> None:
    """Whatever can fail within minutes is tried before the hours that a need may take."""
    if not plan.needs or "compile" not in _up_to(goal):
        preflight.check(plan, _up_to(goal))
        return
    plans = plan.with_needs
    goals = [_up_to(goal)] + [_up_to("build")] * len(plan.all_needs)
    check_host(plan.toolchain, preflight.plan_command(plan))
    preflight.check_room(plans)
    for one, its_goals in zip(plans, goals, strict=True):
        preflight.check(one, its_goals)
    fetch.with_needs(plan)
    for one, its_goals in zip(plans, goals, strict=True):
        execution.run(one, [fetch.STAGE, patch.STAGE], goals=its_goals, always=always)


def _run_stages(plan: Plan, goal: str, always: bool, done: Sequence[str]) -> None:
    goals = _up_to(goal)
    execution.run(plan, STAGES[: len(goals)], goals=goals, always=always, done=done)


def _declare(goal: str, parser: Parser) -> None:
    flags.declare_build(parser)
    if goal == "fetch":
        flags.declare_mirror(parser)
    if goal == "smoke":
        parser.flag(
            "--wheel", "FILE", "test this wheel, with any that it needs after it", nargs="+"
        )


def _steps(goal: str, arguments: Arguments) -> list[Step]:
    if getattr(arguments, "wheel", ""):
        return [Step(f"smoke/{arguments.recipe}", partial(results.smoke_given_wheel, arguments))]
    torch_flags.lock_if_new(flags.request_from(arguments))
    plan = plan_for(flags.request_from(arguments))
    steps = chain(plan, goal, always=arguments.run_options.always)
    result = partial(results.print_result, plan, goal, arguments)
    return [*steps, Step(f"result/{steps[-1].name}", result, [steps[-1].name], plan=plan)]


def _verify_steps(arguments: Arguments) -> list[Step]:
    plan = plan_for(flags.request_from(arguments))
    second, always = verify.second_plan(plan), arguments.run_options.always
    key, first = second.folders.root.name, chain(plan, "build", always=always)
    room = Step(f"check/{key}", partial(verify.check_room, plan, second), plan=plan)
    first[0] = first[0]._replace(after=[room.name])
    stages = STAGES[: len(_up_to("wheel"))]
    action = partial(verify.build_again, plan=second, stages=stages, always=always)
    again = Step(f"again/{key}", action, [first[-1].name], plan=second, compiles=True)
    compare = partial(results.compare, plan, second, arguments)
    return [room, *first, again, Step(f"result/{key}", compare, [again.name], plan=plan)]


VERBS = [
    *(
        Verb(goal, doc, partial(_declare, goal), partial(_steps, goal), True, takes=("-a", "-n"))
        for goal, (_, doc) in CHAIN.items()
    ),
    Verb(
        "verify",
        "Build twice, in different folders, and compare the wheels.",
        flags.declare_build,
        _verify_steps,
        per_recipe=True,
        takes=("-a", "-n"),
    ),
    rehearse.verb(chain),
    release.verb(chain),
    *maintenance.VERBS,
    *queries.VERBS,
    shell.verb(chain),
    *machine.VERBS,
    report.VERB,
]

"""`rehearse:R`: Linux downloads the inputs, and then the same command builds under Wine."""

import itertools
import sys
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from winwheels import console
from winwheels.cli import flags, results, torch_flags
from winwheels.cli.verb import Arguments, Step, Verb
from winwheels.errors import UsageError
from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.pipeline import preflight
from winwheels.pipeline.execution import plan_for, workplace
from winwheels.planning.plan import Plan, Toolkit
from winwheels.system import places
from winwheels.system.machine import this_machine
from winwheels.workdir import stage

Chain = Callable[..., list[Step]]


def _request(arguments: Arguments) -> Request:
    typed = replace(flags.request_from(arguments), rehearsal=True)
    if typed.source:
        raise UsageError(
            "A rehearsal builds only pinned sources, and takes no --source.",
            "Commit your edits, and name the checkout and that commit in the recipe.",
        )
    return typed


def _steps(chain: Chain, arguments: Arguments) -> Sequence[Step]:
    from winwheels.rehearsal.machine import MARK

    typed = _request(arguments)
    torch_flags.lock_if_new(typed)
    plan = plan_for(typed)
    if places.HOST == "linux":
        action = partial(_rehearse, typed, plan, arguments)
        return [Step(f"rehearse/{plan.folders.root.name}", action, plan=plan)]
    if not places.variable(MARK):
        raise UsageError(
            "A rehearsal is for Linux, and this is Windows.",
            f"Run the build itself: build:{plan.recipe} --toolchain {plan.toolchain.name}",
        )
    if not arguments.out:
        plan = plan_for(replace(typed, out=plan.folders.root / "artifacts"))
    goal, result = "build", partial(results.print_result, plan, "build", arguments)
    if plan.torch_use == "headers":
        goal, result = "audit", partial(torch_flags.refuse_compile_alone, plan)
    steps = chain(plan, goal, always=arguments.run_options.always)
    return [*steps, Step("result", result, [steps[-1].name])]


def _rehearse(typed: Request, plan: Plan, arguments: Arguments) -> None:
    from winwheels.rehearsal.differences import differences

    console.say("\n".join(differences(typed, plan, this_machine())), "differs")
    preflight.check(plan, ["smoke", "build"] if arguments.out else ["smoke"])
    _under_wine("rehearse", plan, arguments)


def _under_wine(verb: str, plan: Plan, arguments: Arguments) -> None:
    from winwheels.fetch.gather import gather
    from winwheels.rehearsal import machine

    offline = plan.request.offline
    plans = plan.with_needs
    inputs: list[Source] = []
    pythons = []
    for one in plans:
        inputs += itertools.chain(one.sources, *one.locked.values())
        pythons += [one.kits.host_python, one.kits.smoke_python]
    work = [one.folders.root for one in plans]
    with workplace(plan):
        gather(inputs, offline=offline)
        with machine.started(work, pythons, plan.toolkit, offline=offline) as windows:
            code = windows.winwheels(_words_for_windows(verb, plan, arguments))
    if code:
        sys.exit(code)


def _words_for_windows(verb: str, plan: Plan, arguments: Arguments) -> list[str]:
    """The user's own command. Of two equal flags, the later one counts."""
    from winwheels.tools.wine import windows_path

    words = [_program_option()]
    if arguments.run_options.always:
        words.append("-a")
    command = getattr(arguments, "command", [])  # of `shell:R`, where it must stay at the end
    typed_flags = arguments.words[: len(arguments.words) - len(command)]
    words += [f"{verb}:{plan.recipe}", *typed_flags, "--offline"]
    if console.settings.verbose:
        words.append("--verbose")
    if arguments.out:
        words += ["--out", windows_path(plan.request.out)]
    if plan.request.compare:
        words += ["--compare", windows_path(plan.request.compare)]
    if left := stage.seconds_left(plan):
        words += ["--deadline", f"{max(left, 0):.0f}s"]
    return [*words, *command]


def _program_option() -> str:
    """Hints printed under Wine must name the program that the user ran on Linux."""
    return f"--program={console.settings.program}"


def _require(command: Sequence[str]) -> None:
    if not command:
        raise UsageError(
            "A rehearsal has no prompt to type at.",
            "Give a command, as in `shell --rehearsal -- clang-cl hello.c`.",
        )


def shell_step(arguments: Arguments, command: Sequence[str]) -> Step:
    """`shell:R --rehearsal`"""
    _require(command)
    plan = plan_for(_request(arguments))
    return Step(f"shell/{plan.recipe}", partial(_under_wine, "shell", plan, arguments))


def in_shell(
    request: Request, toolkit: Toolkit | None, command: Sequence[str], words: Sequence[str]
) -> int:
    """`shell --rehearsal`. Gives the command's exit code."""
    from winwheels.rehearsal import machine

    _require(command)
    with machine.started(
        [places.rehearsal_work() / "tmp"], [], toolkit, offline=request.offline
    ) as windows:
        return windows.winwheels([_program_option(), "shell", *words])


def verb(chain: Chain) -> Verb:
    doc = "Run the Windows build on Linux, under Wine."
    return Verb("rehearse", doc, flags.declare_build, partial(_steps, chain), True, takes=["-a"])

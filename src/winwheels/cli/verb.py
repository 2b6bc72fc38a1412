"""A verb is a task that takes flags: `doctor`, or `build` for each recipe as `build:R`."""

import argparse
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, NoReturn

from winwheels.errors import UsageError, suggest
from winwheels.planning.plan import Plan

Arguments = argparse.Namespace
_DOITS = ("-a", "--always-execute", "-n", "--process", "-c", "--continue")


class RunOptions(NamedTuple):
    """doit's own options, which stand before the command. They reach a verb as `run_options`."""

    always: bool = False  # -a
    keep_going: bool = False  # --continue
    processes: int = 1  # -n


class Step(NamedTuple):
    """A node of the task graph. With -n it goes to a worker process, so it must pickle."""

    name: str
    action: Callable[..., object]
    after: Sequence[str] = ()
    # Steps that start only if this one passes. What comes after this one then waits for them too.
    schedules: Sequence[str] = ()
    plan: Plan | None = None
    compiles: bool = False  # with -n, the action then gets `plan=` with its share of the machine


class Result(NamedTuple):
    """What came of a step that ran. A worker process sends it back to the main one."""

    seconds: float
    value: Any = None  # what the action returned
    exit_code: int = 0
    cause: str = ""
    fix: str = ""


# Runs the goals among the steps. A verb that forms a graph while it runs gets one as `run_steps`.
RunSteps = Callable[[Sequence[Step], Sequence[str], RunOptions], dict[str, Result]]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        fix = f"`{self.prog} --help` lists what it takes."
        if stray := re.match(r"unrecognized arguments: (\S+?)(=|\s|$)", message):
            flags = [flag for flag in self._option_string_actions if flag.startswith("--")]
            message = f"{self.prog.split()[-1]} does not take '{stray[1]}'"
            fix = suggest(f"--{stray[1].lstrip('-/')}", flags)
            if stray[1].rstrip("0123456789") in _DOITS:
                fix = f"{stray[1]} is an option of doit, and goes before the command."
        raise UsageError(f"{message}.", fix)

    def flag(self, name: str, value: str, help: str, **options: Any) -> None:
        """A flag with a value, or with none if `value` is empty."""
        kind = {"metavar": value, "default": ""} if value else {"action": "store_true"}
        self.add_argument(name, help=help, **{**kind, **options})


class Verb(NamedTuple):
    name: str
    doc: str
    declare: Callable[[Parser], object]
    steps: Callable[[Arguments], Sequence[Step]]  # the last one is the goal
    per_recipe: bool = False
    takes: Collection[str] = ()  # which of doit's -a and -n apply to it
    with_recipe: "Verb | None" = None  # what the same word means with `:R`, if it does without too


def simple(
    name: str,
    doc: str,
    declare: Callable[[Parser], object],
    run: Callable[[Arguments], object],
    *,
    per_recipe: bool = False,
) -> Verb:
    """A verb that is a single step."""

    def steps(arguments: Arguments) -> list[Step]:
        return [Step(f"{name}/{getattr(arguments, 'recipe', '')}", lambda: run(arguments))]

    return Verb(name, doc, declare, steps, per_recipe)

"""A verb is a task that takes flags: `doctor`, or `build` for each recipe as `build:R`."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from winwheels.errors import UsageError, suggest

Arguments = argparse.Namespace


class Step(NamedTuple):
    """A node of the task graph."""

    name: str
    action: Callable[[], object]
    after: Sequence[str] = ()


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        fix = f"`{self.prog} --help` lists what it takes."
        if stray := re.match(r"unrecognized arguments: (\S+?)(=|\s|$)", message):
            flags = [flag for flag in self._option_string_actions if flag.startswith("--")]
            message = f"{self.prog.split()[-1]} does not take '{stray[1]}'"
            fix = suggest(f"--{stray[1].lstrip('-/')}", flags)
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

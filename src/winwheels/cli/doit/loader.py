"""Turns a command line into doit tasks.

A doit task's own parameters cannot shape the graph, so a command's flags are read here.
"""

import re
import runpy
import signal
import sys
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from doit.cmd_base import TaskLoader2
from doit.cmd_help import Help
from doit.doit_cmd import DoitMain
from doit.task import Task

from winwheels import console
from winwheels.cli import flags, graph
from winwheels.cli.doit import catalogue, commands, runner
from winwheels.cli.output import escape_unprintable
from winwheels.cli.verb import Arguments, Parser, RunOptions, Step, Verb
from winwheels.errors import Failure, UsageError, suggest
from winwheels.formats.recipe import recipe_folders
from winwheels.pipeline.execution import plan_for
from winwheels.system import places

_DOIT_OPTIONS = """\
doit's options go before the command:
  -a             Run stages even if they are up to date.
  -n N           Run N builds at once; they share the cores and the memory.
  --continue     After a failure, go on with the other builds."""


class Loader(TaskLoader2):  # type: ignore[misc]
    program = "winwheels"
    cmd_options = (
        {
            "name": "program",
            "long": "program",
            "default": "",
            "help": "the name by which hints call this program",
        },
    )

    def __init__(self, program: str = "") -> None:
        super().__init__()
        self.program = places.variable("WINWHEELS_PROGRAM") or program or self.program
        self.steps: list[Step] = []
        self.goals: dict[str, str] = {}  # the name of the last step, by what the user typed
        console.settings = console.Settings(self.program)
        self._adapt_doit()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        escape_unprintable()

    def _adapt_doit(self) -> None:
        """Plain `doit` makes its own DoitMain, so its classes are all that a loader can change."""
        DoitMain.BIN_NAME, DoitMain.DOIT_CMDS = self.program, commands.ALL
        # doit would swallow any word with a "=" in it as a variable, and fail on an empty one.
        DoitMain.process_args = lambda _, words: ["help"] if words == ["-h"] else list(words)
        # doit answers --help by itself, whichever command is registered as `help`.
        Help.print_usage = lambda *_: print(self.overview())

    def verbs(self) -> Sequence[Verb]:
        return graph.VERBS

    def setup(self, opt_values: dict[str, Any]) -> None:
        self.program = console.settings.program = opt_values["program"] or self.program

    def load_doit_config(self) -> dict[str, Any]:
        return {"reporter": runner.Reporter, "sort": "definition"}

    def load_tasks(self, cmd: Any, pos_args: list[str]) -> list[Task]:
        """Leaves in `pos_args` only the names of the chosen tasks."""
        if cmd.get_name() in ("list", "tabcompletion"):
            return self._everything(planned=getattr(cmd, "is_detailed", False))
        goals = list(takewhile(re.compile(r"\w\w+:").match, pos_args)) or pos_args[:1]
        words, pos_args[:] = pos_args[len(goals) :], goals
        if cmd.get_name() != "run":
            return self._asked_about(cmd.get_name(), pos_args, words)
        if not goals:
            print(self.overview())
            sys.exit(0)
        for goal in goals:
            verb, _ = self._find(goal, words)
            forms = _for_each_python(words) if verb.per_recipe else {"": words}
            for flag, its_words in forms.items():
                *steps, last = self._steps(goal, its_words, cmd.options)
                self.steps += [*steps, last._replace(name=last.name + flag)]
                self.goals[goal + flag] = last.name + flag
        return []  # the runner makes the tasks, as it does for `release`

    def _find(self, goal: str, words: Sequence[str]) -> tuple[Verb, str]:
        """The verb and the recipe of a word like `build:R`."""
        name, _, recipe = goal.partition(":")
        verbs = {verb.name: verb for verb in self.verbs()}
        verb = verbs.get(name.lower())
        if verb is None:
            fix = suggest(name, [*verbs, *(command.get_name() for command in commands.OFFERED)])
            if name in recipe_folders():
                fix = f"Did you mean 'build:{name}'?"
            raise UsageError(f"There is no command '{name}'.", fix)
        if verb.per_recipe and not recipe:
            meant = words[0] if words and not words[0].startswith("-") else "RECIPE"
            raise UsageError(
                f"{name} needs a recipe; there are {', '.join(recipe_folders())}.",
                f"Did you mean '{name}:{meant}'?",
            )
        if recipe and verb.with_recipe:
            return verb.with_recipe, recipe
        if recipe and not verb.per_recipe:
            raise UsageError(f"{name} takes no recipe.", f"Did you mean '{name}'?")
        return verb, recipe

    def _parser(self, goal: str, verb: Verb) -> Parser:
        parser = Parser(prog=f"{self.program} {goal}", description=verb.doc, allow_abbrev=False)
        verb.declare(parser)
        return parser

    def _steps(self, goal: str, words: list[str], options: RunOptions) -> Sequence[Step]:
        verb, recipe = self._find(goal, words)
        for flag, is_given in (("-a", options.always), ("-n", options.processes > 1)):
            if is_given and flag not in verb.takes:
                commands.refuse(f"{flag} does not apply to {verb.name}; leave it out.")
        given = Arguments(recipe=recipe, words=words, run_options=options, run_steps=runner.run)
        given.pythons, _ = _pythons(words)
        arguments = self._parser(goal, verb).parse_args(words, given)
        console.settings.verbose |= getattr(arguments, "verbose", False)
        return verb.steps(arguments)

    def _asked_about(self, command: str, goals: list[str], words: list[str]) -> list[Task]:
        """For info, forget and clean, which take the flags of the build that they are about."""
        if len(_for_each_python(words)) > 1:
            raise UsageError(f"{command} is about one build.", "Give --python once.")
        tasks: dict[str, Task] = {}
        for number, goal in enumerate(goals):
            verb, recipe = self._find(goal, words)
            goals[number] = name = f"{verb.name}:{recipe}" if recipe else verb.name
            if verb.name in graph.CHAIN:
                parser = Parser(prog=f"{self.program} {command} {goal}")
                flags.declare_build(parser)
                request = flags.request_from(parser.parse_args(words, Arguments(recipe=recipe)))
                stages = catalogue.stage_tasks(plan_for(request), recipe)
                tasks |= {task.name: task for task in stages}
            else:
                tasks[name] = Task(name, None, doc=verb.doc)
        return list(tasks.values())

    def _everything(self, *, planned: bool) -> list[Task]:
        """Each verb, with a subtask for each recipe. Only a status or a dependency needs a plan."""
        recipes, tasks = list(recipe_folders()), []
        stages: dict[str, Task] = {}
        if planned:
            for recipe in recipes:
                stages |= {task.name: task for task in _default_build(recipe)}
        for verb in self.verbs():
            names = [f"{verb.name}:{recipe}" for recipe in recipes if verb.per_recipe]
            tasks.append(
                Task(verb.name, None, doc=verb.doc, task_dep=names, has_subtask=verb.per_recipe)
            )
            for name in names:
                tasks.append(stages.get(name) or Task(name, None, doc=verb.doc))
                tasks[-1].subtask_of = verb.name
        return tasks

    def help(self, goal: str) -> str:
        is_bare = any(verb.per_recipe and verb.name == goal.lower() for verb in self.verbs())
        goal = f"{goal}:R" if is_bare else goal
        return self._parser(goal, self._find(goal, ())[0]).format_help()

    def overview(self) -> str:
        rows = {}
        for verb in self.verbs():
            for form in filter(None, (verb, verb.with_recipe)):
                name = f"{form.name}:R" if form.per_recipe else form.name
                rows[name] = form.doc
        for command in commands.OFFERED:
            rows[command.get_name()] = f"{command.doc_purpose.capitalize()}."
        lines = [f"usage: {self.program} COMMAND [flags]      `COMMAND --help` lists its flags\n"]
        lines += [f"  {name:<15}{doc}" for name, doc in rows.items()]
        lines += [f"\nR is a recipe: {', '.join(recipe_folders())}\n", _DOIT_OPTIONS]
        return "\n".join(lines)


def _pythons(words: list[str]) -> tuple[list[str], list[str]]:
    """The values of every --python, and the other words. Those after "--" are a command's own."""
    ours = list(takewhile(lambda word: word != "--", words))
    parser = Parser(prog=console.settings.program, add_help=False, allow_abbrev=False)
    parser.add_argument("--python", action="append", default=[])
    found, others = parser.parse_known_args(ours)
    return list(dict.fromkeys(found.python)), others + words[len(ours) :]


def _for_each_python(words: list[str]) -> dict[str, list[str]]:
    """Several --python make a goal each. Gives its words, by what is added to its name."""
    pythons, others = _pythons(words)
    if len(pythons) < 2:
        return {"": words}
    return {f" --python {python}": ["--python", python, *others] for python in pythons}


def _default_build(recipe: str) -> Iterator[Task]:
    try:
        plan = plan_for(flags.request_from(Arguments(recipe=recipe)))
    except Failure as failure:
        return catalogue.unplanned_tasks(recipe, failure.cause)
    return catalogue.stage_tasks(plan, recipe)


class DodoLoader(Loader):
    """For `doit` in a checkout, whose pyproject.toml names this loader: the verbs of dodo.py."""

    program = "doit"

    def verbs(self) -> Sequence[Verb]:
        verbs: Sequence[Verb] = runpy.run_path(str(Path("dodo.py").resolve()))["VERBS"]
        return verbs

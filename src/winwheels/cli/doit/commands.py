"""doit's own commands, made to work on the stages' stamps instead of doit's database."""

import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn

from doit import cmd_clean, cmd_completion, cmd_forget, cmd_help, cmd_info, cmd_list, cmd_run
from doit.action import PythonAction
from doit.cmd_base import Command, DoitCmdBase, check_tasks_exist
from doit.cmdparse import CmdParseError
from doit.dependency import DependencyStatus
from doit.exceptions import InvalidCommand
from doit.task import Task

from winwheels import console
from winwheels.cli.doit import catalogue, runner
from winwheels.cli.doit.catalogue import StageOf
from winwheels.cli.output import failures_as_messages
from winwheels.cli.verb import RunOptions
from winwheels.errors import DeadlineReached, UsageError
from winwheels.pipeline import cleaning, execution
from winwheels.wording import count, some
from winwheels.workdir import stage


def refuse(reason: str) -> NoReturn:
    console.write(f"error: {reason}")
    sys.exit(2)


class _Stamps:
    """Stands in for doit's `Dependency`, through which its commands read and drop a state."""

    def __init__(self, tasks: Callable[[], list[Task]]) -> None:
        self._tasks = tasks

    def status_is_ignore(self, task: Task) -> bool:
        return False

    def get_status(self, task: Task, tasks: object, get_log: bool = False) -> DependencyStatus:
        status, of = DependencyStatus(get_log), _stage_of(task)
        if not of:
            status.add_reason("stamp", "it keeps no stamp, and always runs", "run")
        elif reason := of.why_outdated():
            status.add_reason("stamp", reason, "run" if of.plan else "error")
        return status

    def remove(self, name: str) -> None:
        of = _stage_of(next(task for task in self._tasks() if task.name == name))
        if of and of.plan and of.plan.folders.root.exists():
            with execution.workplace(of.plan):
                stage.forget(of.plan, of.name)

    def close(self) -> None:
        pass


def _stage_of(task: Task) -> StageOf | None:
    return getattr(task, "stage_of", None)


class _Command(DoitCmdBase):  # type: ignore[misc]
    """One of doit's commands, with the stamps for its database, and with our help and errors."""

    listed: tuple[str, ...] = ()  # the long names of the options that have a use here

    def execute(self, params: Any, args: list[str]) -> Any:
        self.dep_manager = _Stamps(lambda: self.task_list)
        return super().execute(params, args)

    def parse_execute(self, in_args: list[str]) -> Any:
        if in_args[:1] in (["--help"], ["-h"]):
            print(self.help())
            return 0
        command = "doit" if self.name == "run" else f"doit {self.name}"
        with failures_as_messages():
            try:
                return super().parse_execute(in_args) or 0
            except (CmdParseError, InvalidCommand) as error:
                cause = str(error).removeprefix("Error parsing Command: ")
                cause = " ".join(re.split(r"\(parsing options|\nCheck", cause)[0].split())
                raise UsageError(
                    f"{cause.rstrip('.')}.",
                    f"See `{command} --help`. A build's flags go after its recipe.",
                ) from None

    def help(self) -> str:
        usage = f"usage: {self.bin_name} {self.name} [options] {self.doc_usage}".rstrip()
        rows = (
            f"  {option.help_param():<26}{option.help.partition('[')[0].strip()}"
            for option in self.get_options()
            if option.long in self.listed
        )
        return "\n".join([usage, "", f"{self.doc_purpose.capitalize()}.", "", *rows]).rstrip()

    def require_stages(self, names: list[str]) -> None:
        stages = {task.name for task in self.task_list if _stage_of(task)}
        if not names or not stages.issuperset(names):
            refuse(
                f"{self.name} takes a stage of one recipe, as in `doit {self.name} compile:R`; "
                "`doit cache --prune work` removes the work folders of all."
            )


class Run(_Command, cmd_run.Run):  # type: ignore[misc]
    doc_purpose = "run commands; the word `run` may be left out"
    listed = ("always-execute", "continue", "process")

    def execute(self, params: Any, args: list[str]) -> Any:
        if params["single"]:
            refuse("-s cannot skip a stage's inputs; `doit forget STAGE:R` repeats a single stage.")
        if params["par_type"] != "process":
            refuse("builds cannot share one process; leave out -P.")
        if params["num_process"] < 0:
            refuse("-n takes the number of builds to run at once, such as 2.")
        self.options = RunOptions(params["always"], params["continue"], params["num_process"] or 1)
        console.settings.verbose = params["verbosity"] == 2
        return super().execute(params, args)

    def _execute(self, outfile: Any, reporter: Any, pdb: bool) -> int:
        PythonAction.pm_pdb = pdb
        goals: dict[str, str] = self.loader.goals
        with ExitStack() as stack:
            if isinstance(outfile, str):
                outfile = stack.enter_context(Path(outfile).open("w", encoding="utf-8"))
            chosen = None
            if isinstance(reporter, str):  # the user named one of doit's
                chosen = self.reporters[reporter](outfile, {})
            results = runner.run(self.loader.steps, list(goals.values()), self.options, chosen)
        codes = [result.exit_code for result in results.values() if result.exit_code]
        if codes and len(goals) > 1:
            left = []
            for typed, name in goals.items():
                if name not in results or results[name].exit_code:
                    left.append(typed)
            console.write(f"\n{len(left)} of {count(len(goals), 'goal')} not reached: {some(left)}")
        # 75 tells a script to run the same command again, which cannot mend any other failure.
        return min(codes, key=lambda code: code == DeadlineReached.exit_code, default=0)


class List(_Command, cmd_list.List):  # type: ignore[misc]
    doc_purpose = "list the commands and the recipes"
    listed = ("all", "quiet", "status", "deps", "template")
    cmd_options = tuple(
        option | {"help": "print the tasks that each one depends on"}
        if option["name"] == "list_deps"
        else option
        for option in cmd_list.List.cmd_options
    )

    def execute(self, params: Any, args: list[str]) -> Any:
        self.is_detailed = params["status"] or params["list_deps"]
        params["subtasks"] = params["subtasks"] or self.is_detailed
        super().execute(params, args)
        if not (args or params["subtasks"] or params["quiet"] or params["template"]):
            print(f"\nRecipes, as in `{console.settings.program} build:RECIPE`:")
            print("\n".join(catalogue.recipe_lines()))

    def _list_filtered(self, tasks: Any, names: list[str], subtasks: bool) -> list[Task]:
        """doit's own would look up each dependency, and those on needed recipes are not listed."""
        check_tasks_exist(tasks, names)
        chosen = [tasks[name] for name in names]
        if subtasks:
            chosen += [task for task in tasks.values() if task.subtask_of in names]
        return chosen

    def _print_task(
        self, template: str, task: Task, status: bool, list_deps: bool, tasks: Any
    ) -> None:
        if self.is_detailed and task.has_subtask:  # a verb has no status of its own
            return
        super()._print_task(template, task, status, False, tasks)
        if list_deps:
            self.outstream.writelines(f" -  {name}\n" for name in task.task_dep)


class Info(_Command, cmd_info.Info):  # type: ignore[misc]
    doc_purpose = "say whether a stage is up to date, and why not"
    doc_usage = "TASK [flags of the build]"
    listed = ("no-status",)

    @staticmethod
    def get_reasons(reasons: dict[str, list[str]]) -> str:
        return "\n".join(f" * {console.hint(reason)}" for reason in reasons["stamp"])


class Forget(_Command, cmd_forget.Forget):  # type: ignore[misc]
    doc_purpose = "make a stage run again next time; no file is removed"
    listed = ("follow-sub",)
    doc_usage = "TASK... [flags of the build]"

    def _execute(self, forget_sub: bool, forget_all: bool) -> None:
        self.require_stages([] if forget_all else self.sel_tasks)
        super()._execute(forget_sub, forget_disable_default=False, forget_all=False)


class Clean(_Command, cmd_clean.Clean):  # type: ignore[misc]
    doc_purpose = "remove what a stage made; hand edits are kept"
    doc_usage = "TASK... [flags of the build]"
    listed = ("clean-dep", "dry-run")

    def _execute(self, dryrun: bool, cleandep: bool, cleanall: bool, pos_args: list[str]) -> None:
        self.require_stages([] if cleanall else pos_args)
        super()._execute(dryrun, cleandep, cleanall=False, cleanforget=True, pos_args=pos_args)

    def clean_tasks(self, tasks: list[Task], dryrun: bool, cleanforget: bool) -> None:
        for task in tasks:
            of = _stage_of(task)
            if of and of.plan:
                for line in cleaning.clean(of.plan, of.name, dry_run=dryrun):
                    self.outstream.write(f"{task.name} - {console.hint(line)}\n")


class Help(_Command, cmd_help.Help):  # type: ignore[misc]
    doc_purpose = "list the commands, or the flags of one"

    def execute(self, params: Any, args: list[str]) -> Any:
        if args and args[0] in self.cmds:
            return cmd_help.Help.execute(self, params, args[:1])
        self.loader.setup(params)
        print(self.loader.help(args[0]) if args else self.loader.overview())
        return 0


class TabCompletion(_Command, cmd_completion.TabCompletion):  # type: ignore[misc]
    doc_purpose = "print a script that completes commands in bash or zsh"
    listed = ("shell",)

    def execute(self, opt_values: Any, pos_args: list[str]) -> None:
        program = console.settings.program
        if not program.isidentifier():
            refuse(f"a shell completes only a program on PATH, such as doit, and not {program}.")
        sys.argv[0] = program  # where doit looks for the name
        self.cmds = {command.get_name(): command for command in (Run, *OFFERED)}
        cmd_completion.TabCompletion.execute(self, opt_values, pos_args)


class _Refused(Command):  # type: ignore[misc]
    doc_purpose = "not available"

    def parse_execute(self, in_args: list[str]) -> NoReturn:
        refuse(
            f"{self.name} works on doit's database, which winwheels does not use; "
            "see `doit info STAGE:R` and `doit forget STAGE:R`."
        )


class DumpDB(_Refused):
    pass


class Ignore(_Refused):
    pass


class ResetDep(_Refused):
    name = "reset-dep"


class Strace(_Refused):
    pass


OFFERED = (List, Info, Forget, Clean, TabCompletion, Help)
ALL = (Run, *OFFERED, DumpDB, Ignore, ResetDep, Strace)

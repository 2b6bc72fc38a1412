"""Runs steps with doit's scheduler: in this process, or with `-n` in several worker processes."""

import io
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from graphlib import TopologicalSorter
from itertools import combinations
from typing import Any

from doit.control import TaskControl
from doit.dependency import Dependency, SqliteDB
from doit.exceptions import BaseFail, TaskFailed, UnmetDependency
from doit.reporter import ErrorOnlyReporter
from doit.runner import MRunner, Runner
from doit.task import Stream, Task

from winwheels import console
from winwheels.cli import output, report
from winwheels.cli.verb import Result, RunOptions, Step
from winwheels.errors import Bug, Failure, MachineError, as_failure
from winwheels.pipeline import execution
from winwheels.planning.plan import Plan

_BUG = Bug()
_CRASHED = Result(0, None, _BUG.exit_code, _BUG.cause, _BUG.fix)


class Reporter(ErrorOnlyReporter):  # type: ignore[misc]
    """Steps print their own progress and errors, which leaves only the traceback of a bug."""

    def add_failure(self, task: Task, fail_info: BaseFail) -> None:
        if not isinstance(fail_info, UnmetDependency):
            super().add_failure(task, fail_info)
            if fail_info.report:
                output.print_failure(_BUG)


def run(
    steps: Iterable[Step], goals: Sequence[str], options: RunOptions, reporter: object = None
) -> dict[str, Result]:
    """Run the goals and all that they come after. A step that never started has no result."""
    graph = _merged(steps)
    workers = min(options.processes, len(graph))
    rivals = _rivals(graph) if workers > 1 else {}
    tasks = [_task(step, graph, rivals.get(name, ()), options) for name, step in graph.items()]
    control = TaskControl(tasks)
    control.process(list(goals))
    # doit remembers nothing, and always runs a task. Each stage decides by its own stamp.
    state = Dependency(SqliteDB, ":memory:")
    common = (state, reporter or Reporter(sys.stderr, {}), options.keep_going, False, Stream(2))
    runner = _Workers(*common, workers) if workers > 1 else Runner(*common)
    runner.run_all(control.task_dispatcher())
    return {task.name: task.meta or _CRASHED for task in tasks if task.executed}


def _merged(steps: Iterable[Step]) -> dict[str, Step]:
    """A build that several goals ask for runs once, after all that any of them puts before it."""
    graph: dict[str, Step] = {}
    for step in steps:
        first = graph.setdefault(step.name, step)
        graph[step.name] = first._replace(after=list(dict.fromkeys([*first.after, *step.after])))
    return graph


def _rivals(graph: Mapping[str, Step]) -> dict[str, list[Plan]]:
    """For each step that compiles, the builds that the graph allows to compile at the same time."""
    edges = {name: [*step.after, *step.schedules] for name, step in graph.items()}
    earlier: dict[str, set[str]] = {}
    for name in TopologicalSorter(edges).static_order():
        earlier[name] = {name}.union(*(earlier[other] for other in edges[name]))
    plans = {name: step.plan for name, step in graph.items() if step.plan and step.compiles}
    rivals: dict[str, list[Plan]] = {name: [] for name in plans}
    for one, other in combinations(plans, 2):
        if one not in earlier[other] and other not in earlier[one]:
            rivals[one].append(plans[other])
            rivals[other].append(plans[one])
    return rivals


def _task(
    step: Step, graph: Mapping[str, Step], rivals: Collection[Plan], options: RunOptions
) -> Task:
    return Task(
        step.name,
        [partial(_perform, step, rivals, options)],
        task_dep=[name for name in step.after if not graph[name].schedules],
        calc_dep=[name for name in step.after if graph[name].schedules],
        io={"capture": False},
    )


def _perform(step: Step, rivals: Collection[Plan], options: RunOptions, task: Task) -> object:
    started = time.monotonic()
    if multiprocessing.parent_process():
        console.settings.label = step.plan.folders.root.name if step.plan else step.name
    try:
        with report.recording(step):
            value = _act(step, rivals, options)
        sys.stdout.flush()
        result = Result(0, value)
    except BrokenPipeError:
        sys.stdout = io.StringIO()
        result = Result(0, exit_code=141)
    except SystemExit as stop:  # the step has said why
        result = Result(0, exit_code=int(stop.code or 0))
    except (Failure, OSError) as error:
        failure = as_failure(error)
        output.print_failure(failure)
        result = Result(0, None, failure.exit_code, failure.cause, failure.fix)
    task.meta = result._replace(seconds=time.monotonic() - started)
    if result.exit_code:
        return TaskFailed(result.cause, report=False)
    return {"task_dep": list(step.schedules)}


def _act(step: Step, rivals: Collection[Plan], options: RunOptions) -> object:
    if not (step.plan and rivals):
        return step.action()
    busy = sum(options.always or not execution.is_compiled(plan) for plan in rivals)
    return step.action(plan=execution.share(step.plan, min(busy + 1, options.processes)))


class _Workers(MRunner):  # type: ignore[misc]
    """doit's process pool, with workers that end when we do, and whose own end is noticed."""

    def run_tasks(self, task_dispatcher: Any) -> None:
        multiprocessing.set_start_method("spawn", force=True)  # on every host as on Windows
        self.console_settings = console.settings
        try:
            super().run_tasks(task_dispatcher)
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()
                worker.join()  # it stops its compilers first
            raise

    def _run_start_processes(self, job_q: Any, result_q: Any) -> Any:
        def watch(worker: multiprocessing.Process) -> None:
            worker.join()
            if worker.exitcode:
                result_q.put({"exit": _lost_worker, "exception": worker.exitcode})

        workers = super()._run_start_processes(job_q, result_q)
        for worker in workers:
            threading.Thread(target=watch, args=[worker], daemon=True).start()
        return workers

    def execute_task_subprocess(self, *arguments: Any) -> None:
        console.settings = self.console_settings
        output.escape_unprintable()
        signal.signal(signal.SIGINT, _ignore)  # the main process passes Ctrl-C on, as SIGTERM
        signal.signal(signal.SIGTERM, _interrupt_once)
        threading.Thread(target=_end_with_parent, daemon=True).start()
        super().execute_task_subprocess(*arguments)


def _lost_worker(exit_code: int) -> Failure:
    return MachineError(
        f"A worker process of -n was killed (exit code {exit_code}).",
        "If memory ran out, lower -n or --jobs. The same command carries on from here.",
    )


def _ignore(*_: object) -> None:
    """Unlike SIG_IGN, this is not inherited by child processes."""


def _interrupt_once(*_: object) -> None:
    signal.signal(signal.SIGTERM, _ignore)
    raise KeyboardInterrupt


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)  # as a kill of one process would, which ends its compilers too

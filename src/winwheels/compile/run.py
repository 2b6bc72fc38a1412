"""Runs a build's commands, retries what is passing, and names the first real error."""

import math
import re
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from winwheels import console
from winwheels.compile import cxx_libraries, firewall
from winwheels.compile.distcc.client import WorkerPool
from winwheels.compile.estimate import Estimate
from winwheels.errors import CommandError
from winwheels.explain import Diagnosis, explain
from winwheels.patch import long_names
from winwheels.planning.backends.compilers import FAILED_EXTENSIONS
from winwheels.planning.plan import Plan
from winwheels.system import files, process
from winwheels.tools import environment
from winwheels.wording import count, some, time_text
from winwheels.workdir import stage

RETRIES = 3
_SETTLING = 120  # seconds before an estimate is worth a warning
_STEP = re.compile(r"\[(?P<done>\d+)/(?P<total>\d+)\] (?!Re-(checking|running))")
_OUTDATED_HEADER = re.compile(
    r"has been modified since the precompiled header '(.+?\.pch)' was built"
)


class Run:
    advance: console.Progress

    def __init__(self, plan: Plan, env: dict[str, str], pool: WorkerPool) -> None:
        self.plan = plan
        self.env = env
        self.pool = pool
        self.jobs = plan.jobs
        self.steps = 0
        self.outdated: set[str] = set()  # precompiled headers that clang has refused
        self.peaks: list[int] = []  # the largest process of each command, in MiB
        self.log = plan.folders.log("compile")
        program = plan.kits.build.program("ninja").as_posix()
        self.ninja = (program, "-C", plan.drives.to_windows(plan.folders.build.as_posix()))
        self._estimate: Estimate | None = None
        self._last_step = math.inf
        self._has_warned = False

    def ask_ninja(self, *words: str) -> str:
        """What one of its tools prints. Nothing, if Ninja does not build this tree."""
        if not (self.plan.folders.build / "build.ninja").is_file():
            return ""
        answer = process.capture([*self.ninja, "-t", *words], env=self.env, limit=900)
        return answer.output if answer.code == 0 else ""

    def needed_files(self) -> list[str]:
        """All that the whole build reads or makes, by Ninja's names."""
        listing = self.ask_ninja("inputs", "all").replace("\\", "/")
        return [line.strip("\"'") for line in listing.splitlines()]

    def hear(self, line: str) -> None:
        self.outdated.update(_OUTDATED_HEADER.findall(line))
        if step := _STEP.match(line):
            self.steps += 1  # one command may run Ninja many times
            done, total = int(step["done"]), int(step["total"])
            self.advance(done, total, self._seconds_left(done, total, made=line.split()[-1]))

    def _begin_estimate(self) -> None:
        build = self.plan.folders.build
        needed = self.needed_files() if self.plan.step_costs else []
        missing = (name for name in needed if not (build / name).exists())
        self._estimate = Estimate(self.plan.step_costs, missing)

    def _seconds_left(self, done: int, total: int, made: str) -> float | None:
        is_new_run, self._last_step = done <= self._last_step, done
        if is_new_run:
            self._estimate = None
            # Ninja takes seconds to answer, and meanwhile the build's output must reach the log.
            threading.Thread(target=self._begin_estimate, daemon=True).start()
            return None
        if self._estimate is None:
            return None
        left = self._estimate.seconds_left(made, total - done)
        allowed = stage.seconds_left(self.plan)
        is_late = allowed is not None and left > allowed
        if is_late and self._estimate.seconds_taken > _SETTLING and not self._has_warned:
            self._has_warned = True
            warning = f"about {time_text(left)} are left, which is more than --deadline allows"
            console.say(f"{warning}; the next run will carry on from there", "compile")
        return left

    def until_done(self, command: Sequence[str], **more: str) -> None:
        """`more` has variables for this command alone."""
        retries = RETRIES
        while True:
            asked: list[str] = []
            start = self.log.stat().st_size
            code = self._once(command, more, self.log, asked)
            if code == 0:
                return
            found = explain(self.log, start)
            if self.outdated and retries:  # a header became older, which only clang minds
                retries -= 1
                console.say("making a precompiled header again", "compile")
                self._remove_outdated_headers()
            elif found and found.retry == "fewer-jobs" and self.jobs > 1:
                self.jobs //= 2
                console.say(f"out of memory; going on with {count(self.jobs, 'job')}", "compile")
            elif found and found.retry == "again" and retries:
                retries -= 1
                console.say(f"trying again after: {found.text}", "compile")
                time.sleep(1)
            else:
                cause = f"{Path(command[0]).name} failed (exit code {code})."
                raise self._failure(cause, found, asked)

    def _remove_outdated_headers(self) -> None:
        while self.outdated:
            name = self.plan.drives.to_linux(self.outdated.pop())
            header = (self.plan.folders.build / name).resolve()
            if header.is_relative_to(self.plan.folders.build):
                files.remove(header)
                # For clang-cl, Ninja knows the header only by the object made with it.
                files.remove(header.with_suffix(".obj"))

    def attempt(self, command: Sequence[str], **more: str) -> bool:
        """For a step that only saves time. If it fails, the build proper says why."""
        return self._once(command, more, self.plan.folders.log("regenerate"), []) == 0

    def _once(
        self, command: Sequence[str], more: dict[str, str], log: Path, asked: list[str]
    ) -> int:
        total = str(self.jobs + self.pool.slots)
        jobs = dict.fromkeys(("CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS"), total)
        with firewall.refusing_downloads(asked) as proxy:
            env = proxy | self.env | jobs | self.pool.environment(self.jobs) | more
            code = process.logged(
                [environment.expand(word, env) for word in command],
                env=env,
                cwd=self.plan.folders.source,
                log=log,
                limit=stage.seconds_left(self.plan),
                on_line=self.hear,
                on_peak=self.peaks.append,
            )
        if code is None:
            raise stage.out_of_time("while compiling")
        return code

    def check_extensions(self) -> None:
        markers = self.plan.folders.build / FAILED_EXTENSIONS
        failed = sorted(path.name for path in markers.glob("*"))
        if failed:
            cause = f"The extension {some(failed)} failed to build, and the backend carried on."
            raise self._failure(cause, explain(self.log), [])

    def _failure(self, cause: str, found: Diagnosis | None, asked: list[str]) -> CommandError:
        fix = "It printed nothing that looks like an error; see the end of the log."
        excerpt = ""
        if found:
            excerpt = self.plan.drives.to_linux(found.excerpt)
            cause += f" The first error, on line {found.line} of the log:\n{excerpt}"
            fix = cxx_libraries.advice(self.plan, excerpt) or f"{found.cause} {found.fix}"
        if asked:
            fix = (
                f"The build tried to download {some(list(dict.fromkeys(asked)))}. Compiling has no "
                "network: make that a pinned source of the recipe, or turn off what needs it."
            )
        missed = long_names.hint(self.plan, excerpt)
        return CommandError(cause, f"{fix}\n{missed}Whole log: {self.log}")

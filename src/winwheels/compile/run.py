"""Runs a build's commands, retries what is passing, and names the first real error."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

from winwheels import console
from winwheels.compile import cxx_libraries, firewall
from winwheels.compile.distcc.client import WorkerPool
from winwheels.errors import CommandError
from winwheels.explain import Diagnosis, explain
from winwheels.patch import long_names
from winwheels.planning.backends.compilers import FAILED_EXTENSIONS
from winwheels.planning.plan import Plan
from winwheels.system import files, process
from winwheels.tools import environment
from winwheels.wording import count, some
from winwheels.workdir import stage

RETRIES = 3
_STEP = re.compile(r"\[(?P<done>\d+)/(?P<total>\d+)\] (?!Re-(checking|running))")
_OUTDATED_HEADER = re.compile(
    r"has been modified since the precompiled header '(.+?\.pch)' was built"
)


class Run:
    advance: console.Advance

    def __init__(self, plan: Plan, env: dict[str, str], pool: WorkerPool) -> None:
        self.plan = plan
        self.env = env
        self.pool = pool
        self.jobs = plan.jobs
        self.steps = 0
        self.outdated: set[str] = set()  # precompiled headers that clang has refused
        self.peaks: list[int] = []  # the largest process of each command, in MiB
        self.log = plan.folders.log("compile")

    def _on_line(self, line: str) -> None:
        self.outdated.update(_OUTDATED_HEADER.findall(line))
        if step := _STEP.match(line):
            self.steps += 1  # one command may run Ninja many times
            self.advance(int(step["done"]), int(step["total"]))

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
                on_line=self._on_line,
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

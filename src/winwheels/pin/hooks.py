"""Asks a source's backend what only it knows, in the environment in which it will build."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from winwheels import console
from winwheels.compile import cross, firewall, setup
from winwheels.errors import CommandError, Failure, UsageError
from winwheels.explain import explain
from winwheels.pin import setup_script
from winwheels.pin.project import Project
from winwheels.pipeline.execution import workplace
from winwheels.planning.choice import Choice
from winwheels.planning.plan import Plan
from winwheels.planning.planner import make_plan
from winwheels.planning.toolchain_choice import check_host
from winwheels.system import files, process
from winwheels.system.machine import this_machine
from winwheels.tools.activate import build_environment

_LIMIT = 600
_SCRIPT = """\
import json, pathlib, sys
from importlib.metadata import Distribution
import build
builder, answer = build.ProjectBuilder("."), pathlib.Path(sys.argv[1])
try:
    answer.write_text(json.dumps({question}))
except build.BuildBackendException as error:  # it does not show why a backend cannot be imported
    sys.exit(getattr(error.exception, "traceback", error))
"""
_REQUIREMENTS = 'sorted(builder.get_requires_for_build("wheel"))'
_DEPENDENCIES = 'Distribution.at(builder.prepare("wheel", answer.parent)).requires or []'


class _Question(NamedTuple):
    code: str
    about: str
    key: str  # of a recipe, which can give the answer too


class _CannotRun(Exception):
    def __init__(self, why: str, *, can_elsewhere: bool = False) -> None:
        self.why, self.can_elsewhere = why, can_elsewhere


class Backend:
    """Where it cannot be run, its files are read. An answer is None if they do not tell.

    `failure` is then set, unless the recipe gives the answer, or another machine can ask.
    """

    def __init__(self, choice: Choice, project: Project) -> None:
        self._choice, self._project = choice, project
        self.failure: CommandError | None = None
        self.has_answered = True
        # An extension's setup.py needs gigabytes of PyTorch and CUDA, which only a build fetches.
        self.may_run = not choice.request.torch_version

    def requirements(self) -> list[str] | None:
        """What it needs beyond `[build-system].requires`, which must be locked by now."""
        read = setup_script.to_build(self._project)
        if not (self.may_run or setup_script.is_used(self._project)):
            read = []  # the other backends of extensions ask for CMake and Ninja alone
        question = _Question(_REQUIREMENTS, "what else it needs to build", "build-requires")
        return self._ask(question, read, is_given=bool(self._choice.settings.build_requires))

    def dependencies(self) -> list[str] | None:
        """As lines of Requires-Dist."""
        settings = self._choice.settings
        is_given = bool(settings.requires or (settings.needs and settings.smoke_requires))
        question = _Question(_DEPENDENCIES, "what the package depends on", "requires")
        return self._ask(question, setup_script.to_run(self._project), is_given=is_given)

    def _ask(
        self, question: _Question, read: list[str] | None, *, is_given: bool
    ) -> list[str] | None:
        """`read` is what its files say. `is_given` is whether the recipe has the question's key."""
        cause = f"The backend did not say {question.about}"
        again = f"run `doit pin:{self._choice.request.recipe}`"
        try:
            answer: list[str] = self._run(_SCRIPT.format(question=question.code))
        except _CannotRun as obstacle:
            if read is not None:
                return read
            if is_given or obstacle.can_elsewhere:
                self.has_answered = False
                console.say(f"{cause}, so the lock keeps what it has. {obstacle.why}", "pin")
            else:
                fix = f"List that in the recipe's `{question.key}`, and {again}."
                self._fail(f"{cause}. {obstacle.why}", fix)
        except Failure as failure:
            self._fail(f"{cause}. {failure.cause}", f"{failure.fix}\nThen {again}.")
        else:
            return answer
        return None

    def _fail(self, cause: str, fix: str) -> None:
        self.failure = self.failure or CommandError(cause, fix)

    def _run(self, script: str) -> Any:
        if not self.may_run:
            raise _CannotRun("It imports PyTorch, so it is not run before the build.")
        try:
            check_host(self._choice.toolchain)
        except UsageError as error:
            raise _CannotRun(error.cause, can_elsewhere=True) from None
        plan = make_plan(self._choice.request, this_machine())
        log = plan.folders.log("pin")
        with workplace(plan), firewall.refusing_downloads([]) as proxy:
            if plan.imported:
                _unpack_needs(plan)
            env = build_environment(plan)
            setup.lay_out(plan, env)
            files.remove(log)
            source, answer = plan.folders.temp / "src", plan.folders.temp / "answer.json"
            self._copy_source(source)  # a backend writes into the tree
            python, folder = plan.kits.build.program("python"), source / self._project.subdirectory
            command = [str(python), "-c", script, plan.drives.to_windows(str(answer))]
            with cross.windows_tools(plan, proxy | env) as ready:
                code = process.logged(command, env=ready, cwd=folder, log=log, limit=_LIMIT)
            files.remove(source)
            if code != 0:
                raise _failure(log)
            return json.loads(answer.read_bytes())

    def _copy_source(self, folder: Path) -> None:
        tree = self._project.tree
        for name, content in tree.files.items():
            files.write(folder / name, tree.read(content))
            (folder / name).chmod(0o755 if content.executable else 0o644)


def _unpack_needs(plan: Plan) -> None:
    try:
        setup.unpack_needs(plan)
    except FileNotFoundError:
        names = ", ".join(plan.imported)
        raise _CannotRun(f"It imports {names}, which is not built yet.") from None


def _failure(log: Path) -> Failure:
    found = explain(log)
    if not found:
        return Failure("It failed.", f"Whole log: {log}")
    fix = "Mend that with `build-requires`, `env` or a patch."
    if found.known:
        fix = f"{found.cause} {found.fix}"
    return Failure(f"It failed:\n  {found.text}", f"{fix}\nWhole log: {log}")

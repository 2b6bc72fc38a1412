"""`shell` has a toolchain, and `shell:R` the environment of a build or of its smoke tests."""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from winwheels import console, fetch, patch
from winwheels.cli import flags, rehearse, shell_tools
from winwheels.cli.verb import Arguments, Parser, Step, Verb, simple
from winwheels.errors import EditsError, UsageError
from winwheels.pipeline import preflight
from winwheels.pipeline.execution import plan_for, workplace
from winwheels.planning.cuda_choice import choose_toolkit, with_cuda_version
from winwheels.planning.plan import Plan
from winwheels.planning.toolchain_choice import check_host, choose_toolchain
from winwheels.system import files, places, process
from winwheels.workdir import leases, stage

Chain = Callable[..., list[Step]]
# What an earlier developer prompt left behind, and vcvars would not overwrite.
_STALE = ("VSCMD_", "__VSCMD_", "VCTOOLS", "VCINSTALLDIR", "VSINSTALLDIR", "WINDOWSSDK")


def _declare_command(parser: Parser) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, help="after --: run this, not a shell")


def _declare(parser: Parser) -> None:
    flags.declare_toolchain(parser)
    parser.flag("--rehearsal", "", "run the command under Wine, with the stand-in of rehearse:R")
    _declare_command(parser)


def _declare_for_recipe(parser: Parser) -> None:
    flags.declare_build_or_rehearsal(parser)
    parser.flag("--smoke", "", "that of the smoke tests, with the wheel installed")
    _declare_command(parser)


def _command(arguments: Arguments) -> list[str]:
    words = list(arguments.command)
    return words[1:] if words[:1] == ["--"] else words


def _with_toolchain(arguments: Arguments) -> None:
    """The user's own environment with the toolchain's in front, so their Python still works."""
    from winwheels.tools.activate import activate_alone
    from winwheels.tools.environment import bare

    request, command = flags.request_from(arguments), _command(arguments)
    toolchain = choose_toolchain(request)
    toolkit = choose_toolkit(with_cuda_version(request), toolchain)
    if request.rehearsal and places.HOST == "linux":
        sys.exit(rehearse.in_shell(request, toolkit, command, arguments.words))
    check_host(toolchain)
    ours = activate_alone(toolchain, toolkit, offline=request.offline)
    plain = bare(places.work() / "tmp", places.work() / "tmp")
    env = {name: value for name, value in os.environ.items() if not name.startswith(_STALE)}
    env |= {name: value for name, value in ours.items() if plain.get(name) != value}
    if toolchain.cmake_file:
        env["CMAKE_TOOLCHAIN_FILE"] = str(toolchain.cmake_file)
    system = plain["PATH"].split(os.pathsep)
    added = [folder for folder in ours["PATH"].split(os.pathsep) if folder not in system]
    inherited = os.environ.get("PATH", plain["PATH"]).split(os.pathsep)
    if not command:
        console.say(f"{toolchain.name}; CXX is {env.get('CXX', 'not set')}; `exit` leaves", "shell")
    with leases.held():
        path = [*map(str, _cmake_and_ninja()), *added, *inherited]
        env["PATH"] = os.pathsep.join(dict.fromkeys(filter(None, path)))
        _enter(_located(command, env), env)


def _cmake_and_ninja() -> list[Path]:
    """Their folders. They are dependencies of winwheels, at the versions that builds use."""
    cmake = find_spec("cmake")
    if not (cmake and cmake.origin):  # in a rehearsal
        return []
    import ninja

    # Its own folder also has our Python, which must not hide the user's. A build tree remembers
    # where the copy is, so that has to outlast this command.
    folder = places.cache() / "ninja"
    if program := shutil.which("ninja", path=ninja.BIN_DIR):
        copy = folder / Path(program).name.lower()
        files.write(copy, Path(program).read_bytes())
        shutil.copymode(program, copy)
    return [Path(cmake.origin).parent / "data" / "bin", folder]


def _steps(chain: Chain, arguments: Arguments) -> Sequence[Step]:
    if arguments.rehearsal and places.HOST == "linux":
        return [rehearse.shell_step(arguments, _command(arguments))]
    plan, command = plan_for(flags.request_from(arguments)), _command(arguments)
    check_host(plan.toolchain, preflight.plan_command(plan))
    if arguments.smoke:
        preflight.check(plan, ["smoke"])
        before = [chain(plan, "audit")]
    else:
        before = [chain(need, "build") for need in plan.needs]
    action = partial(_in_smoke_tests if arguments.smoke else _in_build, plan, command)
    last = Step(f"shell/{plan.recipe}", action, [steps[-1].name for steps in before])
    return [*(step for steps in before for step in steps), last]


def _in_build(plan: Plan, command: list[str]) -> None:
    """The work folder is not locked meanwhile, so that a build can run in another window."""
    from winwheels.compile import ccache, cross, firewall, setup, windows_cache
    from winwheels.tools.activate import build_environment
    from winwheels.tools.environment import expand, with_path

    with ExitStack() as stack:
        with workplace(plan):
            try:
                stage.advance(patch.STAGE, plan, stage.advance(fetch.STAGE, plan, stage.Outcome()))
            except EditsError as error:
                console.say(f"{error.cause} It stays as it is.", "patch")
            env = build_environment(plan) | ccache.environment(plan)
            env |= stack.enter_context(ccache.sharing(plan)) | windows_cache.environment(plan, env)
            setup.lay_out(plan, env)
            setup.unpack_needs(plan)
            env = stack.enter_context(cross.windows_tools(plan, env))
            watched = shell_tools.lay_out(plan, env)
            stack.enter_context(leases.held([plan.folders.root]))
        env = stack.enter_context(firewall.refusing_downloads([])) | env
        env |= dict.fromkeys(("CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS"), str(plan.jobs))
        env = with_path(env, [watched.folder])
        if not command:
            commands = ([expand(word, env) for word in one] for one in plan.commands)
            lines = [process.show([watched.name_of(first), *rest]) for first, *rest in commands]
            console.say("\n".join([f"`exit` leaves. {plan.title} runs:", *lines]), "shell")
            if "TERM" in os.environ:
                env["TERM"] = os.environ["TERM"]
        _enter(_located(command, env, plan.folders.source), env, plan.folders.source)


def _in_smoke_tests(plan: Plan, command: list[str]) -> None:
    from winwheels.audit import needed_wheels
    from winwheels.smoke import session
    from winwheels.smoke.suite import Suite
    from winwheels.tools.environment import with_path
    from winwheels.tools.wine import windows_path

    wheel = stage.finished(plan, "audit").wheel
    with workplace(plan), session.installed(plan, wheel, needed_wheels(plan)) as python:
        env = python.windows.env | python.env | {"PYTHONUTF8": "1"}
        folder, tests, scripts = python.folder / "tests", ["FILE"], python.exe.parent
        python.add_pytest()
        if plan.smoke.tests:
            suite = Suite(plan, python.folder, python.site_packages)
            options, paths = suite.lay_out(wheel)
            folder, env["PYTEST_ADDOPTS"] = suite.project, shlex.join(options)
            tests = [os.path.relpath(path, folder).replace("/", "\\") for path in paths]
        if not command:
            how = subprocess.list2cmdline(["python", "-m", "pytest", *tests])
            console.say(f"`exit` leaves. The wheel is installed, and this tests it: {how}", "shell")
        if not python.windows.launcher:
            env = with_path(env, [scripts])
            _enter(_located(command, env, folder), env, folder)
        first, *rest = command or ["cmd"]
        own = scripts / f"{first.removesuffix('.exe')}.exe"
        words = [*python.windows.launcher, str(own) if own.is_file() else first, *rest]
        _enter(words, env | {"WINEPATH": windows_path(scripts)}, folder)


def _located(command: list[str], env: dict[str, str], folder: Path = Path()) -> list[str]:
    """The command, or else a shell, with its program's whole path."""
    is_windows = places.HOST == "windows"
    shell = os.environ.get("COMSPEC", "cmd") if is_windows else os.environ.get("SHELL", "/bin/sh")
    first, *rest = command or [shell]
    name = first if Path(first).name == first else str(folder.resolve() / first)
    program = shutil.which(name, path=env["PATH"])
    if program is None:
        raise UsageError(f"There is no program '{first}' on PATH.", "Check its name.")
    return [program, *rest]


def _enter(command: list[str], env: dict[str, str], folder: Path | None = None) -> NoReturn:
    sys.exit(shell_tools.in_foreground(command, env, folder))


def verb(chain: Chain) -> Verb:
    doc = "Open a shell, or run a command, in a build's environment."
    for_recipe = Verb("shell", doc, _declare_for_recipe, partial(_steps, chain), per_recipe=True)
    doc = "Open a shell, or run a command, with a toolchain."
    return simple("shell", doc, _declare, _with_toolchain)._replace(with_recipe=for_recipe)

"""Runs a Windows program under Wine as the emulator of a CMake that runs on Linux."""

import os
import shlex
import sys
from pathlib import Path

import winwheels
from winwheels import console
from winwheels.errors import MachineError
from winwheels.planning.plan import Plan
from winwheels.system import places, process
from winwheels.tools import wine
from winwheels.tools.environment import expand

_MAIN = "import sys; sys.path[:0] = sys.argv.pop(1).split(':'); import {} as e; e.main()"
# CMake also starts the build's Linux Python through its emulator.
_SCRIPT = """\
#!/bin/sh
[ "$(head -c 2 "$1" 2>/dev/null)" = MZ ] || exec "$@"
exec env {} "$@"
"""


def script(plan: Plan, env: dict[str, str]) -> str:
    """The program finds the DLLs that a wheel would carry, and those of Python."""
    folders = [Path(expand(pattern, env)).parent for pattern in plan.toolchain.runtime]
    folders += [*map(Path, plan.path[1:]), plan.kits.target_python.prefix]
    variables = {
        "WINWHEELS_CACHE": str(places.cache()),
        "WINEPATH": ";".join(map(wine.windows_path, folders)),
    }
    imports = ":".join([str(Path(winwheels.__file__).parents[1]), *filter(None, sys.path)])
    start = [sys.executable, "-I", "-c", _MAIN.format(__name__), imports]
    assignments = [f"{name}={value}" for name, value in variables.items()]
    return _SCRIPT.format(shlex.join([*assignments, *start]))


def main() -> None:
    try:
        with (
            wine.windows(dict(os.environ)) as windows,
            process.started(
                [*windows.launcher, *sys.argv[1:]], env=windows.env, stdin=None
            ) as child,
        ):
            code = child.wait()
    except MachineError as error:
        console.say(f"error: the build runs {sys.argv[1]}, which needs Wine. {error.fix}")
        code = 1
    sys.exit(code)

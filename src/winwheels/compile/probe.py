"""Compiles one file before the real build, to see that Ninja learns which headers it read.

Ninja finds them by the words of cl's /showIncludes. When those are translated and garbled by a code
page, it finds none, says nothing, and a later change to a header rebuilds nothing.
"""

from pathlib import Path

from winwheels import files, process
from winwheels.errors import MachineError
from winwheels.explain import explain
from winwheels.model.invocation import program
from winwheels.model.plan import Plan
from winwheels.tools.environment import expand
from winwheels.tools.visual_studio import ADD_ENGLISH

_PROJECT = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.25)\nproject(p C)\n"
    "add_library(p OBJECT p.c)\n",
    "p.c": '#include "tracked.h"\n',
    "tracked.h": "int tracked;\n",
}


def check_header_tracking(plan: Plan, env: dict[str, str]) -> None:
    folder = files.fresh_folder(plan.folders.temp / "probe")
    for name, text in _PROJECT.items():
        files.write(folder / name, text)
    cmake, ninja = (program(plan.kits.build, name) for name in ("cmake", "ninja"))
    defines = [f"-D{name}={expand(plan.options[name], env)}" for name in plan.toolchain.options]
    commands: list[list[str | Path]] = [[cmake, "-GNinja", *defines, "-B", "b"], [ninja, "-C", "b"]]
    log = plan.folders.log("compile")
    for command in commands:
        if process.logged(command, env=env, cwd=folder, log=log, limit=600) != 0:
            found = explain(log)
            raise MachineError(
                f"The {plan.toolchain.name} toolchain cannot compile a one-line file"
                + (f":\n{found.excerpt}" if found else "."),
                f"`doit doctor` says what it lacks. Whole log: {log}",
            )
    require_tracked(process.capture([ninja, "-C", "b", "-t", "deps"], env=env, cwd=folder).output)


def require_tracked(recorded: str) -> None:
    if "tracked.h" not in recorded:
        raise MachineError(
            "Ninja cannot tell which headers the compiler reads, so a changed header would rebuild "
            "nothing. The compiler's messages are not in English.",
            ADD_ENGLISH,
        )

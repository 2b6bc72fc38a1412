"""Makes a wheel from a CMake install tree, with scikit-build-core."""

import re
from pathlib import Path

import tomlkit

from winwheels import files, process
from winwheels.errors import WheelError
from winwheels.explain import explain
from winwheels.model.invocation import program
from winwheels.model.plan import Plan
from winwheels.tools.activate import tool_environment

_MODULE = '''\
"""Where the files of {distribution} are. `python -m {module}` prints the CMake prefix."""

from pathlib import Path

cmake_prefix_path = Path(__file__).resolve().parent
include_dir = cmake_prefix_path / "include"
dll_dir = cmake_prefix_path / "{dll_folder}"
'''
_MAIN = "from . import cmake_prefix_path\n\nprint(cmake_prefix_path.as_posix())\n"
_CMAKE = """\
cmake_minimum_required(VERSION 3.21)
project(wrap NONE)
set(CMAKE_INSTALL_MESSAGE NEVER)
install(DIRECTORY "{install}/" package/ DESTINATION {module})
"""


def wrap(plan: Plan, project: Path) -> Path:
    wheel, install = plan.wheel, plan.folders.install
    module = re.sub(r"\W+", "_", wheel.distribution.lower())
    dll_folder = (
        "bin" if any(install.glob("bin/*.dll")) and not any(install.glob("lib/*.dll")) else "lib"
    )
    text = _MODULE.format(distribution=wheel.distribution, module=module, dll_folder=dll_folder)
    files.write(project / "package" / "__init__.py", text)
    files.write(project / "package" / "__main__.py", _MAIN)
    for file in plan.setup_files:
        if file.name.startswith("recipe/package/"):
            files.write(project / file.name.removeprefix("recipe/"), file.path.read_bytes())
    files.write(
        project / "CMakeLists.txt", _CMAKE.format(install=install.as_posix(), module=module)
    )
    settings = {
        "build-system": {
            "requires": ["scikit-build-core"],
            "build-backend": "scikit_build_core.build",
        },
        "project": {
            "name": wheel.distribution,
            "version": plan.version,
            "description": wheel.summary,
            "entry-points": {"cmake.prefix": {module: module}},
        },
        "tool": {"scikit-build": {"wheel": {"packages": []}, "install": {"strip": False}}},
    }
    files.write(project / "pyproject.toml", tomlkit.dumps(settings))

    env = tool_environment(plan) | {"CMAKE_GENERATOR": "Ninja"}
    log = plan.folders.log("wheel")
    files.remove(log)
    command: list[str | Path] = [program(plan.kits.build, "python"), "-m", "build", "-wn"]
    if process.logged(command, env=env, cwd=project, log=log):
        found = explain(log)
        raise WheelError(
            f"scikit-build-core cannot wrap {install}" + (f":\n{found.excerpt}" if found else "."),
            f"Whole log: {log}",
        )
    return next(project.glob("dist/*.whl"))

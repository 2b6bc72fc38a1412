"""The Windows machine of a cross build: Wine, with the toolchain's Linux programs handed over.

The backend, CMake, Meson and Ninja run there, so whatever a project asks gets Windows' answer.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from winwheels.handover import cross, program, reaper
from winwheels.handover.drives import COMPILERS, TOOLS, WORK
from winwheels.planning.backends import compilers
from winwheels.planning.locked_tools import llvm_kit
from winwheels.planning.plan import Plan
from winwheels.system import files, process
from winwheels.tools import allocator, kits, venvs, wine, wine_prefix
from winwheels.tools.environment import expand

_OVERRIDES = (
    "services.exe=",  # no build needs them, and they take a second to start
    program.CMD_OVERRIDE,
)


@contextmanager
def windows_tools(plan: Plan, env: dict[str, str]) -> Iterator[dict[str, str]]:
    """Gives `env` with what the programs of the build's virtual environment need to run."""
    if not plan.is_under_wine:
        yield env
        return
    clang = llvm_kit()
    kits.fetch([clang], offline=plan.request.offline)
    kits.install(clang)
    python, table = plan.kits.target_python, plan.drives.table
    # With a drive Z: for the whole machine, Wine would find /usr/include and the like.
    drives = {letter: Path(table[letter]) for letter in (WORK, TOOLS)}
    temp = plan.drives.to_windows(str(plan.folders.temp))
    with wine_prefix.fresh(env, drives, temp) as prefix:
        wine_prefix.use_microsofts_runtime(prefix, python.prefix)
        program.mend_cmd(prefix / "drive_c", clang.prefix)
        _hand_over(plan, env, prefix / "drive_c", program.compiled(clang.prefix))
        with_path = env | {"WINEPATH": _windows_path(plan, env)}
        with wine.started(prefix, with_path, _OVERRIDES) as windows:
            venvs.install_for_wine(plan.kits.build, python, windows, plan.drives)
            try:
                yield windows.env | {venvs.WINE_VARIABLE: str(_counted(windows, prefix))}
            finally:  # a link to the work folder, which a copy of that folder would follow
                files.remove(plan.folders.temp / cross.DRIVE_LINKS)


def _counted(windows: wine.Windows, prefix: Path) -> Path:
    """A script that starts Wine so that the manifest gets the cost of the build."""
    script = prefix / "counted-wine"
    process.write_launcher(script, [sys.executable, "-IS", reaper.__file__, *windows.launcher])
    return script


def _windows_path(plan: Plan, env: dict[str, str]) -> str:
    """A program that the build makes also finds the DLLs that a wheel would carry, and Python's."""
    python = plan.kits.target_python.prefix
    folders = [plan.kits.build.prefix / "Scripts", COMPILERS, *plan.path[1:], *plan.toolchain.path]
    folders += [Path(pattern).parent for pattern in plan.toolchain.runtime]
    folders += [python, python / "Library/bin", python / "redist"]
    named = (plan.drives.to_windows(expand(str(folder), env)) for folder in folders)
    return ";".join(dict.fromkeys(named)).replace("/", "\\")


def _hand_over(plan: Plan, env: dict[str, str], drive_c: Path, handover: Path) -> None:
    copy = drive_c / "handover.exe"  # to link to: the prefix may be on another file system
    shutil.copy2(handover, copy)  # with its time, since a step may depend on a program
    for name, folder in plan.drives.table.items():
        if name.startswith("C:/"):
            _show_kit(Path(folder), drive_c / name.removeprefix("C:/"), copy)
    own = files.fresh_folder(drive_c / COMPILERS.removeprefix("C:/"))
    for name in cross.NAMES:
        os.link(copy, own / f"{name}.exe")
    settings = cross.Settings(
        drives=plan.drives.table | {"C:": str(drive_c)},
        drivers=_drivers(plan, env),
        launcher=allocator.launcher(plan.kits.allocator),
        system_folders=[str(one) for one in plan.kits.toolchain.prefix.glob("*/sysroot/usr/*")],
        build=str(plan.folders.build),
        temp=str(plan.folders.temp),
    )
    files.write(drive_c / "cross.json", json.dumps(settings))
    program.direct_calls(drive_c, cross, drive_c / "cross.json")


def _show_kit(kit: Path, view: Path, handover: Path) -> None:
    """The kit as Windows sees it: the same files, with a handover in place of each program."""
    files.fresh_folder(view / "bin")
    for entry in kit.glob("*"):
        if entry.name != "bin":
            (view / entry.name).symlink_to(entry)
    for linux in kit.glob("bin/*"):
        # A toolchain file or a recipe names it without the suffix.
        for name in (linux.name, f"{linux.name}.exe"):
            os.link(handover, view / "bin" / name)


def _drivers(plan: Plan, env: dict[str, str]) -> dict[str, list[str]]:
    drivers = {"ar": ["llvm-ar"], "windres": ["llvm-windres"]}
    script = compilers.driver(plan.toolchain)
    for name, variable, clang in (("cc", "CC", "clang"), ("c++", "CXX", "clang++")):
        if script:
            drivers[name] = [sys.executable, "-IS", str(plan.folders.setup / script.name), clang]
        else:
            drivers[name] = [expand(plan.toolchain.env.get(variable, name), env)]
    return drivers

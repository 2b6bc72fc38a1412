"""The toolchain's programs and flags, for backends that call a compiler without CMake."""

import json
import shlex
from pathlib import Path

from winwheels.formats import cpython
from winwheels.formats.toolchain import Toolchain
from winwheels.planning.folders import Folders
from winwheels.planning.plan import Plan

RECORD = "winwheels-compiler-path.txt"  # in the build tree, once one of these has compiled
_DRIVERS = {"CC": "clang", "CXX": "clang++"}
_BINUTILS = {"AR": "llvm-ar", "RANLIB": "llvm-ranlib", "STRIP": "llvm-strip"}
_BINUTILS |= {"WINDRES": "llvm-windres"}


def _driver(toolchain: Toolchain) -> Path | None:
    """NAME.py beside a toolchain's NAME.cmake gives other build systems the same compiler."""
    script = toolchain.cmake_file and toolchain.cmake_file.with_suffix(".py")
    return script if script and script.is_file() else None


def cross_programs(toolchain: Toolchain, folders: Folders) -> dict[str, str]:
    """Each by the variable that usually names it."""
    if not _driver(toolchain):
        return {}
    own = {key: (folders.programs / f"windows-{name}").as_posix() for key, name in _DRIVERS.items()}
    return own | _BINUTILS


def setup_files(plan: Plan) -> dict[str, str]:
    """backend.json tells the scripts that run inside the build where everything is."""
    folders, kits = plan.folders, plan.kits
    settings: dict[str, object] = {"record": (folders.build / RECORD).as_posix()}
    if plan.toolchain.host == "windows":
        programs = {
            "cl.exe": ["{env:CC}", *plan.compile_flags],
            "link.exe": [plan.options.get("CMAKE_LINKER", "link.exe"), *plan.link_flags],
            "lib.exe": ["lib.exe", "/Brepro"],
        }
        return {"backend.json": json.dumps(settings | {"programs": programs}, indent=2)}
    settings |= {
        "source": folders.source.as_posix(),
        "toolchain": kits.toolchain.prefix.as_posix(),
        "openmp": kits.openmp.prefix.as_posix(),
        "python": kits.target_python.prefix.as_posix(),
        "wheels": kits.windows_wheels.as_posix(),
        "emulator": folders.emulator.as_posix(),
        "abi": cpython.digits(plan.build_python),
        "flags": [*plan.compile_flags, f"-ffile-prefix-map={kits.build.prefix.as_posix()}=venv"],
        "link_flags": plan.link_flags,
        "shared_runtime": plan.options.get("MINGW_SHARED_RUNTIME") == "ON",
        "compiler_cache": plan.toolchain.compiler_cache,
    }
    texts = {"backend.json": json.dumps(settings, indent=2)}
    if driver := _driver(plan.toolchain):
        python, script = kits.host_python.prefix / "bin/python", folders.setup / driver.name
        start = shlex.join([python.as_posix(), "-IS", script.as_posix()])
        for name in _DRIVERS.values():
            texts[f"bin/windows-{name}"] = f'#!/bin/sh\nexec {start} {name} "$@"\n'
    return texts

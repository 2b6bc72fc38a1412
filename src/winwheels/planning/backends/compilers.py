"""The toolchain's programs and flags, for backends that call a compiler without CMake."""

import json
from pathlib import Path

from winwheels.formats import cuda
from winwheels.formats.toolchain import Toolchain
from winwheels.handover.drives import COMPILERS
from winwheels.planning.backends import nvcc
from winwheels.planning.plan import Plan

# In the build tree:
RECORD = "winwheels-compiler-path.txt"  # once one of these has compiled
FAILED_EXTENSIONS = "winwheels-failed"  # a folder, with a file for each

CROSS_COMPILERS = {"CC": f"{COMPILERS}/cc.exe", "CXX": f"{COMPILERS}/c++.exe"}


def driver(toolchain: Toolchain) -> Path | None:
    """NAME.py beside a toolchain's NAME.cmake gives other build systems the same compiler."""
    script = toolchain.cmake_file and toolchain.cmake_file.with_suffix(".py")
    return script if script and script.is_file() else None


def setup_files(plan: Plan) -> dict[str, str]:
    """site.json is for the build's Python, and backend.json for the toolchain's driver."""
    build = plan.folders.build
    site: dict[str, object] = {
        "programs": _programs(plan),
        "record": "" if plan.is_under_wine else (build / RECORD).as_posix(),
        "failed": plan.drives.to_windows((build / FAILED_EXTENSIONS).as_posix()),
    }
    if nvcc.is_launched(plan.request):
        site["nvcc"] = nvcc.launcher(plan.kits, plan.folders)
    if plan.torch_use and plan.cuda:
        site["gencode"] = cuda.gencode_flags(plan.cuda_archs)
    texts = {"site.json": json.dumps(site, indent=2)}
    if plan.is_under_wine:
        texts["backend.json"] = json.dumps(_for_driver(plan), indent=2)
    return texts


def _programs(plan: Plan) -> dict[str, list[str]]:
    """What setuptools runs in place of each of Microsoft's, and the flags that come last."""
    if plan.is_under_wine:  # the driver adds the flags
        return {name: [f"{COMPILERS}/{name}"] for name in ("cl.exe", "link.exe")}
    return {
        "cl.exe": ["{env:CC}", *plan.compile_flags],
        "link.exe": [plan.options.get("CMAKE_LINKER", "link.exe"), *plan.link_flags],
        "lib.exe": ["lib.exe", "/Brepro"],
    }


def _for_driver(plan: Plan) -> dict[str, object]:
    kits = plan.kits
    return {
        "record": (plan.folders.build / RECORD).as_posix(),
        "toolchain": kits.toolchain.prefix.as_posix(),
        "openmp": kits.openmp.prefix.as_posix(),
        "python": kits.target_python.prefix.as_posix(),
        "flags": [*plan.compile_flags, f"-ffile-prefix-map={kits.build.prefix.as_posix()}=venv"],
        "link_flags": plan.link_flags,
        "shared_runtime": plan.options.get("MINGW_SHARED_RUNTIME") == "ON",
        "compiler_cache": plan.toolchain.compiler_cache,
    }

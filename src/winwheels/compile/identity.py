"""Names the compiler that a build really ran, for the manifest."""

import json
import re

from winwheels.planning.backends import compilers, meson
from winwheels.planning.plan import Plan
from winwheels.system import process

_CMAKE_IDS = {"clang": "Clang", "clang-cl": "Clang", "msvc": "MSVC", "intel-llvm-cl": "IntelLLVM"}


def compiler(plan: Plan, env: dict[str, str]) -> str:
    """In CMake's words, such as "Clang 22.1.0". Empty if none ran."""
    build = plan.folders.build
    if (by_cmake := build / "winwheels-compiler.txt").is_file():
        return by_cmake.read_text(encoding="utf-8")
    if (by_meson := build / meson.FOLDER / "meson-info" / "intro-compilers.json").is_file():
        known = json.loads(by_meson.read_bytes())["host"]
        if found := known.get("cpp") or known.get("c"):
            return f"{_CMAKE_IDS.get(found['id'], found['id'])} {found['version']}"
    if (record := build / compilers.RECORD).is_file():
        # cl does not know this flag, but it always prints its banner.
        said = process.capture([record.read_text(encoding="utf-8"), "--version"], env=env)
        version = re.search(r"\d+(\.\d+){2,}", said.output + said.errors)
        return f"{plan.toolchain.compiler_id} {version[0] if version else ''}".strip()
    return ""

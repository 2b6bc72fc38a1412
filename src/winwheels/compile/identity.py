"""Names the compiler that a build really ran, for the manifest."""

import json
import re

from winwheels.planning.backends import compilers, meson
from winwheels.planning.plan import Plan
from winwheels.system import process

_CMAKE_IDS = {"clang": "Clang", "clang-cl": "Clang", "msvc": "MSVC", "intel-llvm-cl": "IntelLLVM"}


_VERSION = re.compile(r"\d+(\.\d+){2,}")


def compiler(plan: Plan, env: dict[str, str]) -> str:
    """In CMake's words, such as "Clang 22.1.0". Empty if none ran."""
    build = plan.folders.build
    by_cmake = build / "winwheels-compiler.txt"
    if by_cmake.is_file():
        return by_cmake.read_text(encoding="utf-8")

    by_meson = build / meson.FOLDER / "meson-info" / "intro-compilers.json"
    if by_meson.is_file():
        known = json.loads(by_meson.read_bytes())["host"]
        found = known.get("cpp") or known.get("c")
        if found:
            return f"{_CMAKE_IDS.get(found['id'], found['id'])} {found['version']}"

    record = build / compilers.RECORD
    if not record.is_file():
        return ""
    # cl does not know this flag, but it always prints its banner.
    said = process.capture([record.read_text(encoding="utf-8"), "--version"], env=env)
    if version := _VERSION.search(said.output + said.errors):
        return f"{plan.toolchain.compiler_id} {version[0]}".strip()
    return plan.toolchain.compiler_id

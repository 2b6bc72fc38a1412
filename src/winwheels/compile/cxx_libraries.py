"""Tells when MinGW fails to link because one of the recipe's `libraries` has a C++ interface.

A package cannot be refused beforehand: many have a C interface too, or serve by headers alone.
"""

import re

from winwheels.planning.libraries import conda_name
from winwheels.planning.plan import Plan
from winwheels.tools import conda_files

# The outermost namespace or class of a C++ symbol, or a function's own name, as lld prints them.
_UNDEFINED = re.compile(
    r"undefined symbol: (?:__declspec\(dllimport\) )?"
    r"(?:\w+ for (?P<type>\w+)|.*?(?P<name>\w+)(?:::|[(<\[]))"
)


def advice(plan: Plan, error: str) -> str:
    """Empty unless a library has the missing symbol's scope among its names for MSVC."""
    found = _UNDEFINED.search(error) if plan.toolchain.abi == "mingw" else None
    scope = found and (found["type"] or found["name"])
    if not scope or scope in ("std", "__declspec"):
        return ""
    mangled = re.compile(rb"[?@$\d]%s@@" % scope.encode())
    kit = plan.kits.libraries
    for package in kit.packages:
        for path in conda_files.files_of(kit, package):
            if path.suffix.lower() == ".lib" and mangled.search(path.read_bytes()):
                return (
                    f"{conda_name(package)} has a C++ interface, which MSVC compiled and "
                    f"{plan.toolchain.name} cannot link. Build on Windows with `--toolchain msvc` "
                    "or `clang-cl`. Or take it out of `libraries`, and compile it from a recipe "
                    "in `needs`."
                )
    return ""

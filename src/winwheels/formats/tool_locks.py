"""The locks in toolchains/ that belong to no one toolchain, and the Pythons that they pin."""

import re
from functools import cache
from pathlib import Path

from winwheels.errors import UsageError
from winwheels.formats.lock import Lock, read_lock
from winwheels.system import places

DEFAULT_PYTHON = "3.12"


def tool_lock(name: str) -> Lock:
    """toolchains/NAME.lock. One in the current folder takes the place of the built-in one."""
    paths = [root / "toolchains" / f"{name}.lock" for root in places.roots()]
    present = [path for path in paths if path.is_file()]
    return _read(present[-1])


@cache
def _read(path: Path) -> Lock:
    return read_lock(path)


def python_lock() -> Lock:
    """It has a set "X.Y PLATFORM" for each Python, and "build PLATFORM" for the standard tools."""
    return tool_lock("python")


def pythons() -> list[str]:
    names = dict.fromkeys(name.split()[0] for name in python_lock().sets)
    return [name for name in names if name != "build"]


def python_version(typed: str) -> str:
    """X.Y from 3.12, 312, cp312 or python3.12. A free-threaded one keeps its t."""
    form = re.fullmatch(r"(?:cp|py|python)?3\.?(\d+t?)", typed.lower() or DEFAULT_PYTHON)
    if form and f"3.{form[1]}" in pythons():
        return f"3.{form[1]}"
    raise UsageError(f"Python '{typed}' is not pinned.", f"Choose from: {', '.join(pythons())}.")

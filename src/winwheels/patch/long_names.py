"""Leaves out of the work tree what is too long for its host, and says so when a build misses it.

Large projects carry such files for other platforms. One that the build does need is rare, and the
only cure for it is a shorter work folder.
"""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from winwheels import console
from winwheels.planning.plan import Plan
from winwheels.system import files, places, windows_names
from winwheels.wording import count, some

_LONGEST_PART = 255  # bytes on Linux, characters on Windows
_LONGEST_FOLDER = windows_names.MAX_PATH - 12  # Windows keeps room in each folder for an 8.3 name
_FILE_NAME = re.compile(r"[\w.+-]*\w")  # within a message, so without a final full stop


def _listing(plan: Plan) -> Path:
    return plan.folders.log("left-out")


def windows_folder(plan: Plan) -> str:
    """The source tree's path on Windows, also when Linux patches it. Empty for a cross build."""
    if plan.toolchain.host != "windows":
        return ""
    if places.HOST == "windows":
        return str(plan.folders.source)
    inner = plan.folders.source.relative_to(plan.folders.root.parent)
    return str(places.usual_windows_work() / inner)


def excess(folder: str, name: str) -> int:
    """By how many characters a file's path below a Windows folder is too long."""
    path = f"{folder}/{name}"
    return max(len(path) - windows_names.MAX_PATH, len(posixpath.dirname(path)) - _LONGEST_FOLDER)


def too_long(plan: Plan, listed: Iterable[str]) -> list[str]:
    folder = windows_folder(plan)
    if folder:
        return [name for name in listed if excess(folder, name) > 0]
    return [name for name in listed if _has_long_part(name)]


def _has_long_part(name: str) -> bool:
    if len(name) <= _LONGEST_PART // 4:  # no character takes more than four bytes
        return False
    parts = name.encode(errors="replace").split(b"/")
    return max(map(len, parts)) > _LONGEST_PART


def note(plan: Plan, left_out: list[str]) -> None:
    """List the files for `hint`, and tell the user."""
    if not left_out:
        files.remove(_listing(plan))
        return
    files.write(_listing(plan), "".join(f"{n}\n" for n in left_out).encode(errors="replace"))
    console.say(
        f"left out {count(len(left_out), 'file')} with a path too long for Windows; "
        f"list: {_listing(plan)}",
        "patch",
    )


def hint(plan: Plan, error: str) -> str:
    """A line for a failure's advice, if files were left out: more exact if the error names one."""
    if not _listing(plan).is_file():
        return ""
    left_out = _listing(plan).read_text(encoding="utf-8").splitlines()
    words = set(_FILE_NAME.findall(error.lower()))
    named = [name for name in left_out if posixpath.basename(name).lower() in words]
    if not named:
        return (
            f"If a file is missing, look for it in {_listing(plan)}, which lists those that were "
            "left out because their paths are too long for Windows.\n"
        )
    fix = "Rename it with a patch."
    if folder := windows_folder(plan):
        least = min(excess(folder, name) for name in named)
        fix = f"Shorten WINWHEELS_WORK by {count(least, 'character')}, or rename it with a patch."
    return f"{some(named)} was left out, because its path is too long for Windows. {fix}\n"

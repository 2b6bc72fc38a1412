"""File names that Windows cannot hold or that are no part of a source, told on any host."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from winwheels.errors import MachineError

MAX_PATH = 259
# What editors and version control leave. The match ends with the file or folder to move aside.
LEFTOVER = re.compile(
    r"(^|/)(\.git|\.idea|\.vscode|\.vs|\.DS_Store|Thumbs\.db|\.#[^/]*|#[^/]*#)(?=/|$)"
    r"|(~|\.sw[po]|\.orig|\.rej|\.bak)$"
)
_DEVICE = re.compile(r"(?i)(?:^|/)(?P<device>con|prn|aux|nul|com[1-9]|lpt[1-9])(?:\.[^/]*)?(?:/|$)")
_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f\ud800-\udfff]')
_DROPPED_ENDING = re.compile(r"[. ](/|$)")
_ESCAPING = re.compile(
    r"^[/\\]|^[A-Za-z]:"  # from the root, or from a drive
    r"|(^|[/\\])\.\.([/\\]|$)"  # through ..
)


def escapes(name: str) -> bool:
    """Whether a name that should be relative could lead out of its folder, on any host."""
    return _ESCAPING.search(name) is not None


def _fault(name: str) -> str:
    if found := _DEVICE.search(name):
        return f"Windows keeps the name '{found['device']}' for a device"
    if found := _FORBIDDEN.search(name):
        return f"Windows allows no {found[0]!r} in a name"
    if _DROPPED_ENDING.search(name):
        return "Windows drops a dot or space at the end of a name"
    return ""


def unfit_for_windows(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each bad name, with what is wrong with it."""
    # Both by their names in lower case.
    files: dict[str, str] = {}
    folders: dict[str, str] = {}
    for name in names:
        if fault := _fault(name):
            yield name, fault
        twin = files.setdefault(name.lower(), name)
        if twin != name:
            yield name, f"it differs only by case from {twin}"
        folder = name.rpartition("/")[0]
        while folder and folder.lower() not in folders:
            folders[folder.lower()] = folder
            folder = folder.rpartition("/")[0]
    for both in sorted(files.keys() & folders.keys()):
        yield files[both], f"there is also a folder {folders[both]}"


def check_length(folder: Path, longest: int, name: str = "The recipe's `longest-path`") -> None:
    """cl.exe stops at MAX_PATH even where long paths are switched on."""
    excess = len(str(folder)) + len("/") + longest - MAX_PATH
    if excess > 0:
        raise MachineError(
            f"{name} has {longest} characters. Below {folder} that makes {MAX_PATH + excess}, and "
            f"MSVC takes {MAX_PATH}.",
            f"Shorten WINWHEELS_WORK by {excess} characters. If the build does without its longest "
            "files, remove `longest-path`: they are then left out.",
        )

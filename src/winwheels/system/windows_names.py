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
_DEVICE = re.compile(r"(?i)(?:^|/)(con|prn|aux|nul|com[1-9]|lpt[1-9])(?:\.[^/]*)?(?:/|$)")
_FORBIDDEN = re.compile(r'[<>:"|?*\x00-\x1f\ud800-\udfff]')


def escapes(name: str) -> bool:
    return re.search(r"^[/\\]|^[A-Za-z]:|(^|[/\\])\.\.([/\\]|$)", name) is not None


def unfit_for_windows(names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each bad name, with what is wrong with it."""
    files: dict[str, str] = {}
    folders: dict[str, str] = {}
    for name in names:
        if device := _DEVICE.search(name):
            yield name, f"Windows keeps the name '{device[1]}' for a device"
        elif character := _FORBIDDEN.search(name):
            yield name, f"Windows allows no {character[0]!r} in a name"
        elif re.search(r"[. ](/|$)", name):
            yield name, "Windows drops a dot or space at the end of a name"
        if (twin := files.setdefault(name.lower(), name)) != name:
            yield name, f"it differs only by case from {twin}"
        folder = name
        while (folder := folder.rpartition("/")[0]) and folder.lower() not in folders:
            folders[folder.lower()] = folder
    for both in sorted(files.keys() & folders.keys()):
        yield files[both], f"there is also a folder {folders[both]}"


def check_length(folder: Path, longest: int, name: str = "The recipe's `longest-path`") -> None:
    """cl.exe stops at MAX_PATH even where long paths are switched on."""
    if (excess := len(str(folder)) + 1 + longest - MAX_PATH) > 0:
        raise MachineError(
            f"{name} has {longest} characters. Below {folder} that makes {MAX_PATH + excess}, and "
            f"MSVC takes {MAX_PATH}.",
            f"Shorten WINWHEELS_WORK by {excess} characters. If the build does without its longest "
            "files, remove `longest-path`: they are then left out.",
        )

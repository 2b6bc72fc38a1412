"""Runs git in a folder of the user's."""

import os
import re
from pathlib import Path

from winwheels.errors import UsageError
from winwheels.system import process

_POINTS_ELSEWHERE = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|.*OBJECT_DIRECTOR.*|ATTR_.*)"
)


def environment() -> dict[str, str]:
    """The user's own, for proxies and credentials, less what would point at another repository."""
    kept = {
        name: value for name, value in os.environ.items() if not _POINTS_ELSEWHERE.fullmatch(name)
    }
    slow = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "60"}
    return slow | kept | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", "GIT_NO_REPLACE_OBJECTS": "1"}


def ask(folder: Path, *words: str) -> str:
    """What git prints. It does not refresh the index, which the user's own git may need."""
    command = ["git", "--no-optional-locks", *words]
    code, output, errors = process.capture(command, cwd=folder, env=environment(), limit=600)
    if code not in (0, 1):  # 1 is the "no" of a question
        raise UsageError(f"git cannot read {folder}: {errors.strip()}", "Correct what it names.")
    return output.removesuffix("\n")


def top_of(folder: Path) -> Path | None:
    """The repository that has this folder in it."""
    return next((one for one in (folder, *folder.parents) if (one / ".git").exists()), None)

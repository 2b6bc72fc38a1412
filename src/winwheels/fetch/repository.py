"""Runs git on the cache's bare repositories, one for each commit."""

import os
import re
from pathlib import Path
from typing import IO

from winwheels.fetch.download import Unavailable, public
from winwheels.system import places, process

SUBMODULE, LINK = "160000", "120000"


def path_of(commit: str) -> Path:
    return places.cache() / "git" / commit


def environment() -> dict[str, str]:
    """The user's own, for proxies and credentials, less what would point at another repository."""
    pointing = re.compile(r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|.*OBJECT_DIRECTOR.*|ATTR_.*)")
    kept = {name: value for name, value in os.environ.items() if not pointing.fullmatch(name)}
    slow = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "60"}
    return slow | kept | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", "GIT_NO_REPLACE_OBJECTS": "1"}


def run(
    repository: Path | None,
    *arguments: str | Path,
    limit: float = 6 * 3600,
    variables: dict[str, str] | None = None,
    stdin: IO[bytes] | None = None,
) -> str:
    where = [f"--git-dir={repository}"] if repository else []
    command = ["git", "-c", "fetch.unpackLimit=1", "-c", "gc.auto=0", *where, *arguments]
    # In a session of its own, ssh fails at once where it would wait for a password.
    code, output, errors = process.capture(
        command,
        env=environment() | (variables or {}),
        limit=limit,
        start_new_session=True,
        **({"stdin": stdin} if stdin else {}),
    )
    if code != 0:
        lines = errors.strip().splitlines() or [f"git exited with {code}"]
        raise Unavailable(public(next((x for x in lines if x.startswith("fatal")), lines[-1])))
    return output


def entries(commit: str) -> list[tuple[str, str, str]]:
    """Mode, object and path of everything in a commit."""
    listing = run(path_of(commit), "ls-tree", "-r", "-z", commit)
    return re.findall(r"(\d+) \w+ (\w+)\t([^\0]+)\0", listing)

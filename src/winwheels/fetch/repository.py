"""Runs git on the cache's bare repositories, one for each commit."""

import re
import subprocess
from pathlib import Path
from typing import IO, NamedTuple

from winwheels.fetch.download import Unavailable
from winwheels.system import places, process
from winwheels.system.credentials import public
from winwheels.system.git_command import environment

SUBMODULE, LINK, EXECUTABLE = "160000", "120000", "100755"  # git's modes
_TREE_ENTRY = re.compile(r"(?P<mode>\d+) \w+ (?P<id>\w+)\t(?P<path>[^\0]+)\0")


class Entry(NamedTuple):
    mode: str
    id: str  # of a blob, or of a submodule's commit
    path: str


def path_of(commit: str) -> Path:
    return places.cache() / "git" / commit


def run(
    repository: Path | None,
    *arguments: str | Path,
    limit: float = 6 * 3600,
    variables: dict[str, str] | None = None,
    stdin: IO[bytes] | None = None,
) -> str:
    """Git's output. A failure is Unavailable, with git's own reason."""
    where = [f"--git-dir={repository}"] if repository else []
    command = ["git", "-c", "fetch.unpackLimit=1", "-c", "gc.auto=0", *where, *arguments]
    # In a session of its own, ssh fails at once where it would wait for a password.
    code, output, errors = process.capture(
        command,
        env=environment() | (variables or {}),
        limit=limit,
        start_new_session=True,
        stdin=stdin or subprocess.DEVNULL,
    )
    if code != 0:
        raise Unavailable(public(_reason(errors) or f"git exited with {code}"))
    return output


def _reason(errors: str) -> str:
    lines = errors.strip().splitlines()
    for line in lines:
        if line.startswith("fatal"):
            return line
    return lines[-1] if lines else ""


def entries(commit: str) -> list[Entry]:
    """Every file, link and submodule of a commit."""
    listing = run(path_of(commit), "ls-tree", "-r", "-z", commit)
    return [Entry(*fields) for fields in _TREE_ENTRY.findall(listing)]

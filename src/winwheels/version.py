"""The version of winwheels: the release, and the commit that the code is from.

The build backend runs this file too, so an installed copy has the same version in its metadata.
"""

import subprocess
from functools import cache
from pathlib import Path

RELEASE = "0.3.0"
_ARCHIVED_COMMIT = "$Format:%H$"  # `git archive` fills this in, as for a forge's zip file
_DIGITS = 12


@cache
def version() -> str:
    """Such as 0.3.0+g1f82c0f4a2b1, with .dirty at its end if a tracked file was changed."""
    checkout = Path(__file__).resolve().parents[2]
    if (checkout / "src" / "winwheels").is_dir():
        return f"{RELEASE}+{_commit(checkout)}"
    from importlib import metadata  # slow to import

    return metadata.version("winwheels")


def _commit(checkout: Path) -> str:
    if not _ARCHIVED_COMMIT.startswith("$"):
        return f"g{_ARCHIVED_COMMIT[:_DIGITS]}"
    # With --git-dir, git neither looks in the folders above nor asks who owns this one.
    command = ["git", "--git-dir=.git", "describe", "--always", "--exclude=*"]
    command += [f"--abbrev={_DIGITS}", "--dirty=.dirty"]
    try:
        described = subprocess.run(
            command, cwd=checkout, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return f"g{described.stdout.decode().strip()}"

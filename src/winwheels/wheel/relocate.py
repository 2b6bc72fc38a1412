"""Makes a wheel's CMake and pkg-config files find their prefix from where they lie.

Many name the folder that they were installed to. No user has it, and no second build shares it.
"""

import os
import posixpath
import re
from pathlib import Path, PurePosixPath

from winwheels.planning import backends
from winwheels.planning.plan import Plan
from winwheels.system import files, places
from winwheels.tools.conda_files import OWN_FOLDER


def relocate(plan: Plan, content: Path) -> None:
    folder, rest, home = backends.of(plan).install_prefix(plan)
    prefix = _in_any_spelling(re.escape(folder.as_posix()) + rest)
    for name, entry in files.walk(content):
        own_folder = OWN_FOLDER.get(PurePosixPath(name).suffix.lower())
        if own_folder:
            way_home = posixpath.relpath(f"/{home}", f"/{posixpath.dirname(name)}")
            path = Path(entry)
            pieces = prefix.split(path.read_bytes())
            path.write_bytes(f"{own_folder}/{way_home}".encode().join(pieces))


def _in_any_spelling(path_pattern: str) -> re.Pattern[bytes]:
    """Finds the path with either kind of slash, and not as the start of a longer name."""
    any_slashes = os.fsencode(path_pattern).replace(b"/", rb"[/\\]+")
    flags = re.IGNORECASE if places.HOST == "windows" else re.NOFLAG
    return re.compile(any_slashes + rb"(?![\w.+~-])", flags)

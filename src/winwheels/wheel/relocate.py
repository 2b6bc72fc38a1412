"""Makes a wheel's CMake and pkg-config files find their prefix from where they lie.

Many name the folder that they were installed to. No user has it, and no second build shares it.
"""

import os
import posixpath
import re
from pathlib import Path

from winwheels.planning import backends
from winwheels.planning.plan import Plan
from winwheels.system import files, places

_OWN_FOLDER = {".cmake": "${CMAKE_CURRENT_LIST_DIR}", ".pc": "${pcfiledir}"}


def relocate(plan: Plan, content: Path) -> None:
    folder, rest, home = backends.of(plan).install_prefix(plan)
    prefix = os.fsencode(re.escape(folder.as_posix()) + rest).replace(b"/", rb"[/\\]+")
    pattern = re.compile(prefix + rb"(?![\w.+~-])", re.IGNORECASE * (places.HOST == "windows"))
    for name, entry in files.walk(content):
        if own := _OWN_FOLDER.get(posixpath.splitext(name)[1].lower()):
            way = posixpath.relpath(f"/{home}", f"/{posixpath.dirname(name)}")
            path = Path(entry)
            path.write_bytes(f"{own}/{way}".encode().join(pattern.split(path.read_bytes())))

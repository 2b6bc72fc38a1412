"""Makes a wheel's CMake and pkg-config files find their prefix from where they lie.

Many name the folder that they were installed to. No user has it, and no second build shares it.
"""

import os
import posixpath
import re
from pathlib import Path

from winwheels import files, places
from winwheels.model.plan import Plan
from winwheels.wheel import wrap

_OWN_FOLDER = {".cmake": "${CMAKE_CURRENT_LIST_DIR}", ".pc": "${pcfiledir}"}
_SLASH = rb"[/\\]+"


def _spelt(path: Path) -> bytes:
    return _SLASH.join(map(re.escape, os.fsencode(path.as_posix()).split(b"/")))


def _installed_to(plan: Plan) -> tuple[bytes, str]:
    """A pattern for that folder, and what it became in the wheel."""
    if plan.build == "cmake":
        return _spelt(plan.folders.install), "" if plan.wheel.packages else wrap.module_of(plan)
    # scikit-build-core installs to a temporary folder, which has another name each time.
    return _SLASH.join([_spelt(plan.folders.temp), rb"\w+", b"wheel", b"(?:plat|pure)lib"]), ""


def relocate(plan: Plan, content: Path) -> None:
    prefix, home = _installed_to(plan)
    pattern = re.compile(prefix + rb"(?![\w.+~-])", re.IGNORECASE * (places.HOST == "windows"))
    for name, entry in files.walk(content):
        if own := _OWN_FOLDER.get(posixpath.splitext(name)[1].lower()):
            way = posixpath.relpath(f"/{home}", f"/{posixpath.dirname(name)}")
            path = Path(entry)
            path.write_bytes(f"{own}/{way}".encode().join(pattern.split(path.read_bytes())))

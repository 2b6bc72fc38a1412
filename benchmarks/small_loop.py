"""`build:markupsafe` in a new work folder with a warm cache, against a native build. Aim: 1.0.

The native side makes a venv with this Python. pip builds the same sdist's wheel there, and installs
it with pytest, which runs the same tests. pip takes every package from a local folder. The two
sides take turns, and the first round only fills the caches.
"""

import os
import shutil
import sys
from pathlib import Path
from statistics import median

from measure import WINWHEELS, measure, scratch

PACKAGE = "markupsafe==3.0.3"
ROUNDS = 5


def ours(project: Path) -> float:
    with scratch() as folder:
        command = [*WINWHEELS, "build:markupsafe", "--out", folder / "out"]
        env = os.environ | {"WINWHEELS_WORK": str(folder / "work")}
        return measure(command, cwd=project, env=env).seconds


def native(downloads: Path) -> float:
    env = os.environ | {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(downloads),
        "PIP_NO_CACHE_DIR": "1",
    }
    with scratch() as folder:
        shutil.unpack_archive(next(downloads.glob("*.tar.gz")), folder)
        (source,) = folder.iterdir()
        python = folder / "env/bin/python"
        commands: list[list[str | Path]] = [
            [sys.executable, "-m", "venv", folder / "env"],
            [python, "-m", "pip", "install", ".", "pytest"],
            [python, "-m", "pytest"],
        ]
        return sum(measure(command, cwd=source, env=env).seconds for command in commands)


with scratch() as project:
    measure([*WINWHEELS, "new", PACKAGE], cwd=project)
    measure([sys.executable, "-m", "venv", project / "env"])
    download = [project / "env/bin/pip", "download", "--dest", project / "downloads"]
    measure([*download, "--no-binary", "markupsafe", PACKAGE, "pytest", "setuptools"])
    _, *pairs = [(ours(project), native(project / "downloads")) for _ in range(ROUNDS + 1)]
winwheels, by_hand = map(median, zip(*pairs, strict=True))
print(f"winwheels {winwheels:.1f} s, native {by_hand:.1f} s, ratio {winwheels / by_hand:.2f}")

"""The small loop: `build:markupsafe` with a warm cache, side by side with two yardsticks.

In a new work folder, against a native build. Aim: at most 1.0. The native side makes a venv with
this Python. pip builds the same sdist there, and installs it with pytest, which runs the same
tests. pip takes every package from a local folder.

With nothing to do, against `doit list` on a one-task file. Aim: at most 1.5.

The two sides take turns, and the first round only fills the caches.
"""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median

from measure import WINWHEELS, measure, scratch

PACKAGE = "markupsafe==3.0.3"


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


def compare(title: str, rounds: int, *sides: Callable[[], float]) -> None:
    _, *times = [[side() for side in sides] for _ in range(rounds + 1)]
    winwheels, other = map(median, zip(*times, strict=True))
    print(f"{title}: {winwheels:.2f} s against {other:.2f} s, ratio {winwheels / other:.2f}")


os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
with scratch() as project:
    measure([*WINWHEELS, "new", PACKAGE], cwd=project)
    measure([sys.executable, "-m", "venv", project / "env"])
    download = [project / "env/bin/pip", "download", "--dest", project / "downloads"]
    measure([*download, "--no-binary", "markupsafe", PACKAGE, "pytest", "setuptools"])
    compare("new work folder", 3, lambda: ours(project), lambda: native(project / "downloads"))

    (project / "dodo.py").write_text("def task_one():\n    return {'actions': None}\n")
    os.environ["WINWHEELS_WORK"] = str(project / "work")
    compare(
        "nothing to do",
        15,
        lambda: measure([*WINWHEELS, "build:markupsafe"], cwd=project).seconds,
        lambda: measure([sys.executable, "-m", "doit", "list"], cwd=project).seconds,
    )

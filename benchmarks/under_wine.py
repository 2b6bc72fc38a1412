"""A Windows wheel, installed with some other packages, and a Python under Wine that sees them."""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import scratch

from winwheels.formats.tool_locks import DEFAULT_PYTHON
from winwheels.planning.locked_tools import python_kit
from winwheels.system import process
from winwheels.tools import environment, kits, wine

Python = Callable[..., str]


@contextlib.contextmanager
def python_with(wheel: Path, *packages: str) -> Iterator[Python]:
    """Gives a function that runs Python with its arguments, and returns all that it printed."""
    kit = python_kit(DEFAULT_PYTHON, "win-64")
    kits.fetch([kit], offline=False)
    kits.install(kit)
    with scratch() as folder:
        site, log = folder / "site", folder / "log"
        target = ["--python-platform", "windows", "--python-version", DEFAULT_PYTHON]
        install = [sys.executable, "-m", "uv", "pip", "install", "-q", *target, "--target", site]
        subprocess.run([*install, wheel.resolve(), *packages], check=True)
        env = environment.bare(folder, folder) | {"PYTHONPATH": wine.windows_path(site)}
        # The makers' wheels expect Microsoft's C++ runtime on the machine.
        env["WINEPATH"] = wine.windows_path(kit.prefix / "redist")
        lend = f"import os\nkept = os.add_dll_directory({env['WINEPATH']!r})\n"
        (site / "sitecustomize.py").write_text(wine.GAPS_SCRIPT.read_text() + lend)
        with wine.windows(env) as windows:

            def python(*arguments: str | Path, cwd: Path = folder, limit: float = 3600) -> str:
                words = [wine.windows_path(w) if isinstance(w, Path) else w for w in arguments]
                command = [*windows.launcher, str(kits.interpreter(kit)), "-X", "utf8", *words]
                log.unlink(missing_ok=True)
                code = process.logged(command, env=windows.env, cwd=cwd, log=log, limit=limit)
                ending = "It did not exit." if code is None else f"Exit code {code}."
                return f"{log.read_text(errors='replace')}\n{ending}"

            yield python

"""Runs this test suite in Windows Python under Wine, set up by doitw.cmd as on a fresh machine."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from support.project import CHECKOUT
from support.visual_studio import hosted_packages

from winwheels.fetch import registries
from winwheels.fetch.download import certificates
from winwheels.fetch.gather import gather
from winwheels.planning.locked_tools import python_kit
from winwheels.system import files, places, process
from winwheels.tools import environment, kits, wine, wine_prefix

pytestmark = pytest.mark.builds
PYTHON = "3.11"  # later ones copy files with CopyFile2, which Wine 8 lacks


def copy_checkout(target):
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(
        listing, cwd=CHECKOUT, capture_output=True, text=True, check=True
    ).stdout.split("\0")
    wanted = {name for name in names if (CHECKOUT / name).is_file()}
    for name, entry in files.walk(target):
        if name not in wanted and not name.startswith(".venv/"):
            files.remove(Path(entry))
    for name in wanted:
        files.write(target / name, (CHECKOUT / name).read_bytes())


def test_the_suite_passes_in_windows_python(project):
    python = python_kit(PYTHON, "win-64")
    gather(hosted_packages(), offline=False)
    kits.install(python)
    kept = places.tools() / "tests-on-windows"  # with its .venv and tools, for the next run
    env = environment.bare(project.root, project.root) | {
        "PYTHON": wine.windows_path(kits.interpreter(python)),
        "WINWHEELS_CACHE": r"Y:\cache",
        "PIP_INDEX_URL": registries.pypi_indexes()[0],
        "MIRROR_FOR_TESTS": wine.windows_path(places.cache() / "files"),
        **{name: value for name, value in os.environ.items() if name.upper() == "HTTPS_PROXY"},
    }
    if isinstance(bundle := certificates(), str):
        env["PIP_CERT"] = wine.windows_path(Path(bundle))
    log = project.root / "windows.log"
    drives = {"Y:": kept, "Z:": Path("/")}
    with wine_prefix.fresh(env, drives) as prefix, wine.started(prefix, env) as windows:
        copy_checkout(kept / "checkout")
        command = [
            *windows.launcher,
            "cmd",
            "/c",
            "doitw.cmd",
            "test",
            "--",
            "-q",
            "-n0",
            "--tb=short",
        ]
        code = process.logged(command, env=windows.env, cwd=kept / "checkout", log=log, limit=1800)
    output = log.read_text(errors="replace")
    assert code == 0, output[-40_000:]
    assert "needs a Windows host" not in output
    assert re.search(r"\d+ passed", output)

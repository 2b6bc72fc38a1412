"""tvm-ffi's own Python tests on a Windows wheel, under Wine. Usage: upstream_tests.py WHEEL

Prints every test that did not pass, and the counts.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from measure import WINWHEELS, measure, scratch

from winwheels import process
from winwheels.model.planner import make_plan, this_machine
from winwheels.model.request import Request
from winwheels.tools import environment, kits, wine

measure([*WINWHEELS, "patch:tvm-ffi"])
plan = make_plan(Request(recipe="tvm-ffi"), this_machine())
python = plan.kits.smoke_python
kits.fetch([python], offline=False)
kits.install(python)

with scratch() as folder:
    shutil.copytree(plan.folders.source, folder / "upstream")
    target = ["--python-platform", "windows", "--python-version", plan.python, "--target", folder]
    packages = [Path(sys.argv[1]).resolve(), "pytest", "numpy"]
    subprocess.run(
        [sys.executable, "-m", "uv", "pip", "install", "-q", *target, *packages], check=True
    )
    env = environment.bare(folder, folder) | {"PYTHONPATH": wine.windows_path(folder)}
    with wine.windows(env, folder / "wine") as windows:
        tests = wine.windows_path(folder / "upstream" / "tests" / "python")
        command = [*windows.launcher, str(kits.interpreter(python)), "-B", "-m", "pytest", tests]
        command += ["-q", "--tb=no", "-rfE", "-o", "addopts="]
        code = process.logged(command, env=windows.env, cwd=folder, log=folder / "log", limit=3600)
    print((folder / "log").read_text(errors="replace").rpartition("short test summary")[2])
    print("It did not exit." if code is None else f"Exit code {code}.")

"""tvm-ffi's own Python tests on a Windows wheel, under Wine. Usage: upstream_tests.py WHEEL

Prints every test that did not pass, and the counts.
"""

import shutil
import sys
from pathlib import Path

from measure import WINWHEELS, measure, scratch
from under_wine import python_with

from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.system.machine import this_machine

measure([*WINWHEELS, "patch:tvm-ffi"])
plan = make_plan(Request(recipe="tvm-ffi"), this_machine())

with scratch() as folder, python_with(Path(sys.argv[1]), "pytest", "numpy") as python:
    tests = shutil.copytree(plan.folders.source, folder / "upstream") / "tests" / "python"
    said = python("-m", "pytest", tests, "-q", "--tb=no", "-rfE", "-o", "addopts=")
    print(said.rpartition("short test summary")[2])

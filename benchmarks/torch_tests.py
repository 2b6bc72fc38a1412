"""PyTorch 2.6.0's own tests under Wine. Usage: torch_tests.py OURS OFFICIAL FOLDER

Runs three files whole on our wheel, and on the official one every test that ours did not pass.
Prints the counts, and every test that passes on the official wheel alone. A test that crashes
Python or takes over five minutes counts as failed. pytest's reports are kept in FOLDER, and a
report that is there already is reused.
"""

import shutil
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from measure import WINWHEELS, measure, scratch
from under_wine import python_with

from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.system.machine import this_machine

FILES = ("test_torch.py", "test_autograd.py", "quantization/core/test_quantized_op.py")
PACKAGES = "pytest<9 pytest-xdist pytest-timeout expecttest hypothesis==6.100.0 numpy<2.3 psutil"
# In a worker, which xdist replaces when a test brings it down.
PYTEST = "-m pytest -q --noconftest -n1 --max-worker-restart=99 --timeout=300 --hypothesis-seed=0"
LEAVE_OUT = """
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if f"{item.parent.name}.{item.name}" not in PASSED]
"""
Results = dict[str, tuple[str, str]]  # a test's outcome and message


def results(report: Path) -> Results:
    found = {}
    for case in ElementTree.parse(report).iter("testcase"):
        name = f"{case.get('classname', '').rpartition('.')[2]}.{case.get('name')}"
        outcome = next((o for o in case if o.tag in ("failure", "error", "skipped")), None)
        if outcome is None:
            found[name] = "passed", ""
        else:
            word = "skipped" if outcome.tag == "skipped" else "failed"
            found[name] = word, " ".join(outcome.get("message", "").split())[:200]
    return found


def run(wheel: Path, reports: dict[str, Path], earlier: dict[str, Results]) -> None:
    measure([*WINWHEELS, "patch:torch"])
    source = make_plan(Request(recipe="torch"), this_machine()).folders.source
    with scratch() as folder, python_with(wheel, *PACKAGES.split()) as python:
        tests = shutil.copytree(source / "test", folder / "test")
        for file, report in reports.items():
            passed = {test for test, (word, _) in earlier.get(file, {}).items() if word == "passed"}
            (tests / "leave_out.py").write_text(f"PASSED = {passed}{LEAVE_OUT}", "utf-8")
            said = python(*PYTEST.split(), "-pleave_out", file, "--junitxml", report, cwd=tests)
            if not report.exists():
                sys.exit(said)


def results_of(wheel: Path, earlier: dict[str, Results]) -> dict[str, Results]:
    """The results of each file's tests, but for those that passed earlier."""
    reports = {file: kept / f"{wheel.stem}-{Path(file).stem}.xml" for file in FILES}
    if missing := {file: report for file, report in reports.items() if not report.exists()}:
        run(wheel, missing, earlier)
    return {file: results(report) for file, report in reports.items()}


ours, official, kept = (Path(word).resolve() for word in sys.argv[1:])
mine = results_of(ours, {})
theirs = results_of(official, mine)
for file in FILES:
    for name, found in (("ours", mine), ("official, of the rest", theirs)):
        print(file, name, dict(Counter(word for word, _ in found[file].values())))
    for test, (word, _) in theirs[file].items():
        if word == "passed":
            print(" ", test, *mine[file].get(test, ("not run",)))

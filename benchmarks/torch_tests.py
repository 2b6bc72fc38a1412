"""PyTorch 2.6.0's own tests under Wine. Usage: torch_tests.py OURS OFFICIAL FOLDER

Runs three files whole on each wheel, and keeps pytest's reports in FOLDER; a report that is there
already is reused. Prints the counts, and every test that passes on the official wheel alone.
A test that crashes Python or takes over five minutes counts as failed.
"""

import shutil
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from measure import WINWHEELS, measure, scratch
from under_wine import python_with

from winwheels.model.planner import make_plan, this_machine
from winwheels.model.request import Request

FILES = ("test_torch.py", "test_autograd.py", "quantization/core/test_quantized_op.py")
PACKAGES = "pytest<9 pytest-xdist pytest-timeout expecttest hypothesis==6.100.0 numpy<2.3 psutil"
# In a worker, which xdist replaces when a test brings it down.
PYTEST = "-m pytest -q --noconftest -n1 --max-worker-restart=99 --timeout=300 --hypothesis-seed=0"


def run(wheel: Path, reports: dict[str, Path]) -> None:
    measure([*WINWHEELS, "patch:torch"])
    source = make_plan(Request(recipe="torch"), this_machine()).folders.source
    with scratch() as folder, python_with(wheel, *PACKAGES.split()) as python:
        tests = shutil.copytree(source / "test", folder / "test")
        for file, report in reports.items():
            said = python(*PYTEST.split(), file, "--junitxml", report, cwd=tests)
            if not report.exists():
                sys.exit(said)


def results(report: Path) -> dict[str, tuple[str, str]]:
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


ours, official, kept = (Path(word).resolve() for word in sys.argv[1:])
paths = {
    wheel: {file: kept / f"{wheel.stem}-{Path(file).stem}.xml" for file in FILES}
    for wheel in (official, ours)
}
for wheel, reports in paths.items():
    if missing := {file: report for file, report in reports.items() if not report.exists()}:
        run(wheel, missing)
for file in FILES:
    mine, theirs = results(paths[ours][file]), results(paths[official][file])
    for name, found in (("ours", mine), ("official", theirs)):
        print(file, name, dict(Counter(word for word, _ in found.values())))
    for test, (word, _) in theirs.items():
        if word == "passed" and (here := mine.get(test, ("not run", "")))[0] != "passed":
            print(f"  {test} {here[0]}: {here[1]}")

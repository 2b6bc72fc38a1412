"""The smoke runner, in this Python. Its pytest is then the one that runs these tests."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from winwheels.smoke import runner
from winwheels.smoke.results import read_results

EVERY_KIND = """\
import sys, unittest, pytest

class TestPlain:
    def test_fails(self):
        assert 1 + 1 == 3

class Unit(unittest.TestCase):
    def test_fails(self):
        self.fail("no")

    def test_parts(self):
        for number in (1, 2):
            with self.subTest(number):
                self.assertEqual(number, 2)

class TestNeverMade:
    def __init__(self): ...
    def test_it(self): ...

async def test_async(): ...

@pytest.fixture
def untidy():
    yield
    raise OSError("in teardown")

def test_teardown(untidy): ...

@pytest.mark.parametrize("number", [1, 2])
def test_each(number, from_conftest):
    assert number == from_conftest

@pytest.mark.xfail
def test_known():
    assert False

def test_skips():
    raise unittest.SkipTest("no GPU")

def test_exits():
    sys.exit(0)

test_made = lambda name="a": name

@pytest.mark.parametrize("name", ["packaging", "pluggy", "iniconfig", "pygments"])
def test_hidden(name):
    with pytest.raises(ImportError):
        __import__(name)
"""


def results(project, text):
    conftest = "import pytest\n@pytest.fixture\ndef from_conftest():\n    return 1\n"
    project.write("conftest.py", conftest)
    (project.root / "tmp").mkdir(exist_ok=True)
    command = [sys.executable, "-BSI", runner.__file__, project.write("a.py", text)]
    file = project.root / "a.results"
    said = subprocess.run(
        [*command, Path(pytest.__file__).parents[1], file],
        env=os.environ | {"WINWHEELS_SMOKE_DLL_FOLDERS": ""},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert said.startswith("running a.py")
    told = read_results(file).values()
    return {one["name"].removeprefix("a.py::"): (one["result"], one["detail"]) for one in told}


def test_each_kind_of_test_is_run_and_counted(project):
    found = results(project, EVERY_KIND)
    by_result = {}
    for name, (result, _) in found.items():
        by_result.setdefault(result, set()).add(name)
    hidden = {f"test_hidden[{name}]" for name in ("packaging", "pluggy", "iniconfig", "pygments")}
    failed = "TestPlain::test_fails Unit::test_fails Unit::test_parts TestNeverMade test_async"
    assert by_result == {
        "loaded": {"a.py"},
        "passed": {"test_each[1]", "test_exits", "test_made", *hidden},
        "failed": {*failed.split(), "test_teardown", "test_each[2]"},
        "not run": {"test_known", "test_skips"},
    }
    assert found["TestPlain::test_fails"][1] == "AssertionError: assert (1 + 1) == 3"
    assert found["test_skips"][1] == "no GPU"


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("print('fine')", {"a.py": "passed"}),
        ("if __name__ == '__main__':\n    assert False", {"a.py": "failed"}),
        ("import unittest\nraise unittest.SkipTest('no')", {"a.py": "not run"}),
        ("import sys\nsys.exit(0)\ndef test_a(): ...", {"a.py": "not run"}),
        ("import sys\ndef test_a(): 1 / 0\nsys.exit()", {"a.py": "loaded", "test_a": "failed"}),
    ],
)
def test_a_script_is_a_test_and_passes_for_none_that_it_did_not_run(project, text, wanted):
    assert {name: result for name, (result, _) in results(project, text).items()} == wanted

"""`smoke-tests`: a package's own tests, on the installed wheel."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from winwheels import binary
from winwheels.errors import RecipeError
from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.smoke import suite
from winwheels.system.machine import this_machine
from winwheels.tools.forwarder import forwarding_dll

FROM_THE_WHEEL = "import hello\ndef test_origin():\n    assert hello.ORIGIN == 'wheel'\n"
KINDS = """\
import pytest
def test_fails(capsys):
    print("said")
    assert capsys.readouterr().out == "other"
def test_skips():
    pytest.skip("no GPU")
@pytest.mark.parametrize("text", ["a[", "b"])
def test_each(text, answer):
    assert answer == 42
def test_each_more(): ...
"""


def make_wheel(project, members):
    wheel = project.root / "hello-1.0-py3-none-any.whl"
    info = {
        "METADATA": "Metadata-Version: 2.1\nName: hello\nVersion: 1.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, text in (members | {f"hello-1.0.dist-info/{n}": info[n] for n in info}).items():
            archive.writestr(name, text)
    return wheel


@pytest.fixture
def run(project, monkeypatch):
    """The suite in this Python, with a plain folder for its site-packages."""
    monkeypatch.setattr(suite, "windows_path", str)

    def run(source, keys, shipped=()):
        project.recipe(source, top=keys)
        wheel = make_wheel(project, {"hello/__init__.py": "ORIGIN = 'wheel'"} | dict(shipped))
        site = project.root / "smoke" / "site"
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
        (site.parent / "tmp").mkdir()
        plan = make_plan(Request(recipe="hello"), this_machine())
        suite.copy_source(plan, site.parent)
        tests = suite.Suite(plan, site.parent, site)
        words = [word for some in tests.lay_out(wheel) for word in some]
        paths = [str(site), str(Path(pytest.__file__).parents[1])]
        start = (
            f"import os, sys; sys.path += {paths!r}; os.environ['WINWHEELS_SMOKE_DLL_FOLDERS'] = '';"
            "import pytest; pytest.main()"
        )
        command = [sys.executable, "-SI", "-c", start, *words, "--disable-plugin-autoload"]
        subprocess.run(command, cwd=tests.project, stdin=subprocess.DEVNULL, check=True)
        results = [*tests.results().values(), *tests.left_out(tests.results())]
        return {one["name"]: (one["result"], one["detail"]) for one in results}

    return run


@pytest.mark.parametrize(
    ("package", "tests", "more"),
    [
        ("hello", "tests", {"tests/__init__.py": "", "conftest.py": ""}),
        ("src/hello", "tests", {"pytest.ini": "[pytest]\npythonpath = src\naddopts = --cov"}),
        ("src/hello", "src/hello/tests", {"src/hello/tests/__init__.py": ""}),
    ],
)
def test_they_import_the_wheel_in_every_layout(run, package, tests, more):
    source = {f"{package}/__init__.py": "ORIGIN = 'source'", f"{tests}/test_a.py": FROM_THE_WHEEL}
    found = run(source | more, f'smoke-tests = ["{tests}"]')
    assert found == {f"{tests}/test_a.py::test_origin": ("passed", "")}


@pytest.mark.parametrize(
    ("package", "entry"), [("hello", "hello"), ("src/hello", "src"), ("hello", "hello/sub")]
)
def test_a_selected_package_gets_its_tests_and_nothing_that_the_wheel_forgot(run, package, entry):
    inside = {
        "__init__.py": "ORIGIN = 'source'",
        "sub/core.py": "",
        "sub/forgotten.py": "'>>> 1'",
        "sub/test_beside.py": "def test_b():\n    import hello.sub.forgotten",
        "sub/tests/data.txt": "",
        "sub/tests/test_a.py": f"{FROM_THE_WHEEL}    open(__file__.replace('test_a.py', 'data.txt')).close()",
    }
    source = {f"{package}/{name}": text for name, text in inside.items()} | {"README": ""}
    keys = f'smoke-tests = ["{entry}"]\nsmoke-options = ["--doctest-modules"]'
    found = run(source, keys, {"hello/sub/core.py": ""})
    assert {name.removeprefix(f"{package}/sub/"): one[0] for name, one in found.items()} == {
        "tests/test_a.py::test_origin": "passed",
        "test_beside.py::test_b": "failed",
        "forgotten.py": "not run",
    }


LEAVES_OUT = """\
collect_ignore = ["test_ignored.py"]
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.name != "test_dropped"]
"""
LEFT_OUT = """\
import pytest
def test_dropped(): ...
def test_slow(): ...
class TestMade:
    def __init__(self): ...
def test_passes(): ...
"""


def test_whatever_pytest_leaves_out_is_listed(run):
    source = {
        "tests/conftest.py": LEAVES_OUT,
        "tests/test_a.py": LEFT_OUT,
        "tests/test_ignored.py": "def test_a(): ...",
        "tests/build/test_deep.py": "def test_a(): ...",
        "checks/odd_name.py": "def test_a(): ...",
    }
    found = run(source, 'smoke-tests = ["tests", "checks"]\nsmoke-options = ["-k", "not slow"]')
    assert found.pop("tests/test_a.py::test_passes") == ("passed", "")
    in_a = [f"tests/test_a.py::{name}" for name in ("test_dropped", "test_slow", "TestMade")]
    listed = [*in_a, "tests/test_ignored.py", "tests/build/test_deep.py", "checks"]
    assert {name: one[0] for name, one in found.items()} == dict.fromkeys(listed, "not run")


def test_a_copy_that_a_test_makes_importable_fails_the_run(run):
    source = {"tests/hello/__init__.py": "", "tests/test_a.py": "import hello\ndef test_a(): ..."}
    assert run(source, 'smoke-tests = ["tests"]')["import hello"] == (
        "failed",
        "it came from tests/hello/__init__.py, and not from the wheel",
    )


def test_each_result_is_recorded_and_what_is_deselected_is_not_run(run):
    source = {
        "tests/conftest.py": "import pytest\nanswer = pytest.fixture(lambda: 42, name='answer')",
        "tests/test_a.py": KINDS,
        "tests/test_b.py": "import absent",
        "tests/posix/test_c.py": "import absent",
    }
    deselect = ["tests\\posix\\", "tests/test_a.py::test_each[b]", "*::test_each_m*"]
    found = run(source, f'smoke-tests = ["t*s"]\nsmoke-deselect = {deselect}'.replace("\\\\", "\\"))
    left_out = ("not run", "it is in `smoke-deselect`")
    assert found.pop("tests/test_a.py::test_fails")[0] == "failed"
    assert found == {
        "tests/test_a.py::test_skips": ("not run", "no GPU"),
        "tests/test_a.py::test_each[a[]": ("passed", ""),
        "tests/test_a.py::test_each[b]": left_out,
        "tests/test_a.py::test_each_more": left_out,
        "tests/test_b.py": ("failed", "ModuleNotFoundError: No module named 'absent'"),
        "tests/posix/test_c.py": left_out,
    }


def test_a_path_that_the_source_lacks_is_named(run):
    with pytest.raises(RecipeError, match="Did you mean 'tests'"):
        run({"tests/test_a.py": "", "README": ""}, 'smoke-tests = ["test"]')


def test_the_forwarding_dll_is_one_that_our_reader_takes(tmp_path):
    (dll := tmp_path / "a.dll").write_bytes(forwarding_dll("a.dll", "Function", "other.Function"))
    assert "Function" in binary.read_path(dll).exports


ON_WINE = """\
import ctypes, importlib, nt, os, shutil, subprocess, sys

def test_what_rust_imports():
    data = ctypes.create_string_buffer(32)
    assert ctypes.WinDLL("bcryptprimitives").ProcessPrng(data, 32) == 1 and any(data.raw)

def test_the_parent_of_a_child():
    command = [sys._base_executable, "-c", "import os, sitecustomize; print(os.getppid())"]
    env = os.environ | {"PYTHONPATH": os.path.join(sys.prefix, "Lib", "site-packages")}
    assert int(subprocess.check_output(command, env=env)) == os.getpid() != os.getppid()

def test_copying(tmp_path):
    shutil.copy2(__file__, tmp_path)

def test_the_standard_library_is_imported_from_one_listing(monkeypatch):
    asked, stat = [], nt.stat
    monkeypatch.setattr(nt, "stat", lambda path: asked.append(path) or stat(path))
    for name in ("stat", "scandir", "open"):
        monkeypatch.delattr(os, name)
    module = importlib.import_module("colorsys")
    monkeypatch.undo()
    assert module.rgb_to_hsv(0, 0, 1)[2] == 1 and module.__file__ not in asked

def test_a_module_of_the_tests_may_change(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "changing.py").write_text("value = 1")
    import changing
    (tmp_path / "changing.py").write_text("value = 22")
    assert importlib.reload(changing).value == 22

def test_a_function_that_wine_lacks():
    ctypes.WinDLL("kernel32").BaseDumpAppcompatCache()
"""


@pytest.mark.builds
def test_wine_fails_no_good_wheel_without_saying_so(project):
    project.recipe({"README": "", "tests/test_a.py": ON_WINE}, top='smoke-tests = ["tests"]')
    wheel = make_wheel(project, {"hello/__init__.py": ""})
    said = project.fails("smoke:hello", "--wheel", wheel)
    assert said.count("tests/test_a.py::") == 1 and "test_a_function_that_wine_lacks" in said
    assert "The cause is Wine, which lacks" in said and "`smoke-deselect`" in said

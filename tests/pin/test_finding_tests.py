from contextlib import closing
from io import BytesIO

import pytest

from winwheels.fetch.unpack import Tree
from winwheels.pin.own_tests import find_tests
from winwheels.pin.project import Project


@pytest.fixture
def read(tmp_path):
    with closing(Tree(tmp_path / "scratch")) as tree:

        def read(members):
            for name, text in members.items():
                data = text.encode() if isinstance(text, str) else text
                tree.files[name] = tree.store(BytesIO(data), len(data), False)
            return Project(tree)

        yield read


@pytest.mark.parametrize(
    ("names", "paths"),
    [
        ("tests/a/test_a.py tests/test_b.py vendor/x/tests/test_c.py test_d.py", ["tests"]),
        ("src/hello/tests/test_a.py docs/test_b.py", ["src/hello/tests"]),
        ("hello/test_hello.py hello/core.py", ["hello/test_hello.py"]),
        ("tests.py setup.py", ["tests.py"]),
        ("setup.py hello/__init__.py", []),
    ],
)
def test_where_the_tests_are(read, names, paths):
    assert find_tests(read(dict.fromkeys(names.split(), "")), "hello").paths == paths


def test_neither_a_helper_for_tests_nor_a_vendored_project_counts(read):
    other = dict.fromkeys(["csrc/x/LICENSE", "csrc/x/setup.py", "csrc/x/test/test_a.py"], "")
    assert find_tests(read(other | {"hello/testing.py": "devices = []"}), "hello").paths == []


def test_a_glob_in_testpaths_selects_its_folders(read):
    names = dict.fromkeys(["tests/test_a.py", "hello/a/tests/test_b.py"], "")
    project = read(names | {"pytest.ini": "[pytest]\ntestpaths = tests/ hello/*/tests"})
    assert find_tests(project, "hello").paths == ["tests", "hello/a/tests"]


def test_doctests_serve_where_there_are_no_others(read):
    found = find_tests(read({"hello/__init__.py": "import doctest"}), "hello")
    assert found == (["hello"], ["--doctest-modules"], [], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_projects_pytest_settings_choose_the_tests(read, encoding):
    settings = (
        "[tool:pytest]\r\ntestpaths = ./checks gone\r\naddopts = --cov=x -m 'not slow' -v\r\n"
    )
    members = {"setup.cfg": settings.encode(encoding), "checks/test_a.py": "", "test/test_b.py": ""}
    assert find_tests(read(members), "hello") == (["checks"], ["-m", "not slow"], [], [])


def test_what_does_not_test_the_wheel_is_deselected(read):
    names = ["tests/test_benchmark_a.py", "tests/test_stubs_pyright.py", "tests/test_workbench.py"]
    old = {"tests/test_z.py": "def test_main():\r\n    unittest.main(verbosity=2)"}
    old["tests/test_y.py"] = "import sys\nassert not sys._is_gil_enabled()"
    found = find_tests(read(dict.fromkeys(names, "") | old), "hello")
    assert found.deselect == [*names[:2], "tests/test_y.py", "tests/test_z.py::test_main"]


def test_a_developers_tool_is_required_if_a_test_runs_it(read):
    test = 'subprocess.run([sys.executable,\n "-m",\n "coverage", "run"])'
    project = read({"requirements/test.txt": "pytest-cov\nmypy", "tests/test_a.py": test})
    assert find_tests(project, "hello").requires == ["pytest-cov"]


def test_only_what_the_project_lists_is_required(read):
    project = read({
        "PKG-INFO": "Requires-Dist: a; os_name == 'nt'\nRequires-Dist: b; os_name == 'nt' and extra == 'test'\n",
        "pyproject.toml": "[dependency-groups]\ntests = ['pytest', 'mypy', 'pytest-cov', 'hello[x]']",
        "requirements/dev.txt": "-r a.txt\nPyYAML==6.0 \\\n  --hash=x\nscipy\nfurO  # docs\npytest-mock",
        "tests/test_a.py": "import yaml, unlisted\ntry:\n    import scipy\nexcept ImportError: ...",
    })  # fmt: skip
    assert project.to_run == ["a; os_name == 'nt'"]
    wanted = ['b; os_name == "nt"', "pytest-mock", "PyYAML==6.0"]
    assert find_tests(project, "hello").requires == wanted


def test_a_requirement_belongs_to_the_extra_that_its_marker_ends_in(read):
    lines = [
        "a; python_version < '3'",
        "b (>=1) ; extra=='test'",
        "c; (os_name == 'nt' or python_version < '3') and extra == 'test'",
        "d; extra == 'test' or extra == 'docs'",
    ]
    project = read({"PKG-INFO": "".join(f"Requires-Dist: {line}\n" for line in lines)})
    assert project.to_run == lines[:1]
    assert project.extras == {"test": ["b (>=1)", 'c; (os_name == "nt" or python_version < "3")']}

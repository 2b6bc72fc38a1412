"""Finds a project's own tests, the options that select them, and the packages that they need."""

import ast
import re
import warnings
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from winwheels.pin.project import Project, parsed, texts_of
from winwheels.planning.locked_tools import pytest_packages
from winwheels.smoke.pytest_settings import ini_section, pytest_settings

_TEST_FOLDER = re.compile(r"_?(unit_?)?test(s|ing|suite)?", re.IGNORECASE)
_TEST_FILES = ("test_*.py", "*_test.py")  # pytest's default
_PLAIN_TEST_FILES = ("test*.py", "*_tests.py")  # unittest's, and a common one
_OF_OTHERS = re.compile(
    r"(^|/)(\..*|_?vendor(ed)?|third[-_]?party|3rdparty|extern(al)?|deps|subprojects|docs?"
    r"|examples?|bench\w*|tools|scripts|ci)/",
    re.IGNORECASE,
)
# Of `addopts`, what decides which tests there are and how they are imported.
_SELECTING = re.compile(r"-m|-k|--(ignore|ignore-glob|deselect|import-mode|doctest-glob)")
# Projects list these beside what their tests need. They check the source, or run the tests.
_DEVELOPER_TOOLS = re.compile(
    r"(pytest-)?(cov|coverage|coveralls|codecov|xdist|mypy|pyright|ruff|flake8|black|isort|pylint"
    r"|checkdocs|enabler|sugar|instafail|tox|nox|twine|build|wheel|pip|sphinx|pre-commit|types)(-.*)?"
)
_NO_TEST_OF_BEHAVIOUR = re.compile(r"(^|_)(bench(marks?)?|mypy|pyright|flake8|pylint)(_|$)")
_REQUIREMENTS_FILE = re.compile(r"([^/]+/)?[^/]*\.(txt|in|pip)")


class OwnTests(NamedTuple):
    paths: list[str]
    options: list[str]
    requires: list[str]
    deselect: list[str]


def find_tests(project: Project, name: str) -> OwnTests:
    settings = pytest_settings(project.read)
    options = list(_selecting(settings.words("addopts")))
    candidates = [n for n in project.names if n.endswith(".py") and not _OF_OTHERS.search(n)]
    named = [str(PurePosixPath(path)) for path in settings.words("testpaths")]
    named = [path for path in named if any(f"{n}/".startswith(f"{path}/") for n in project.names)]
    found = _matching(candidates, tuple(settings.words("python_files")) or _TEST_FILES)
    if not found and (found := _matching(candidates, _PLAIN_TEST_FILES)):
        options += ["-o", f"python_files={' '.join(_PLAIN_TEST_FILES)}"]
    paths = named or _places(found)
    if not paths and (paths := _with_doctests(project, candidates)):
        options.append("--doctest-modules")
    scripts = [n for n in project.names if n.endswith(".py") and _is_read_by(n, paths)]
    deselect = list(_not_of_the_wheel(project, [n for n in found if _is_read_by(n, paths)]))
    scripts = [script for script in scripts if script not in deselect]
    requires = _requirements(project, name, scripts) if paths else []
    return OwnTests(paths, list(options) if paths else [], requires, deselect)


def _not_of_the_wheel(project: Project, test_files: list[str]) -> Iterator[str]:
    """Files that measure speed or run a checker on the source, and unittest's old entry point.

    Also a file that insists on a free-threaded Python as it is imported, where it could skip.
    """
    for name in test_files:
        text = project.read(name)
        is_other = _NO_TEST_OF_BEHAVIOUR.search(PurePosixPath(name).stem)
        if is_other or re.search(r"^assert .*(Py_GIL_DISABLED|_is_gil_enabled)", text, re.M):
            yield name
        elif re.search(r"^def test_main\(\):\s+unittest\.main\(", text, re.M):
            yield f"{name}::test_main"


def _selecting(words: list[str]) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word == "--doctest-modules" or _SELECTING.fullmatch(word.partition("=")[0]):
            yield from (word, following) if _SELECTING.fullmatch(word) else (word,)


def _matching(names: list[str], globs: tuple[str, ...]) -> list[str]:
    return [n for n in names if any(fnmatchcase(PurePosixPath(n).name, glob) for glob in globs)]


def _places(test_files: list[str]) -> list[str]:
    """The test folders that hold these files. Only if there is none, the files themselves."""
    folders = []
    for path in map(PurePosixPath, test_files):
        folders += [str(up) for up in path.parents if _TEST_FOLDER.fullmatch(up.name)][-1:]
    return list(dict.fromkeys(folders)) or test_files


def _with_doctests(project: Project, names: list[str]) -> list[str]:
    """The packages that run their own doctests."""
    starts = [name for name in names if re.fullmatch(r"(src/)?\w+/__init__\.py", name)]
    return [str(PurePosixPath(name).parent) for name in starts if "doctest" in project.read(name)]


def _is_read_by(name: str, paths: list[str]) -> bool:
    return name == "conftest.py" or any(f"{name}/".startswith(f"{path}/") for path in paths)


def _requirements(project: Project, name: str, scripts: list[str]) -> list[str]:
    """What the project lists for its tests, and what else it lists that the tests import.

    An import alone is never taken for the name of a project: anybody may own that name.
    """
    imported = {_stem(module) for script in scripts for module in _imports(project.read(script))}
    chosen: dict[str, Requirement] = {}
    lists = sorted(_lists(project), key=lambda pair: "test" not in pair[0].lower())
    for purpose, texts in lists:
        for want in filter(None, map(parsed, texts)):
            key = canonicalize_name(want.name)
            is_for_tests = "test" in purpose.lower() and not _DEVELOPER_TOOLS.fullmatch(key)
            is_plugin = key.startswith("pytest-") and not _DEVELOPER_TOOLS.fullmatch(key)
            if (is_for_tests or is_plugin or _stem(key) in imported) and not want.url:
                chosen.setdefault(key, want)
    chosen.pop(canonicalize_name(name), None)
    for ours, version, *_ in (parse_wheel_filename(one.name) for one in pytest_packages()):
        if ours == "pytest" and ours in chosen and version in chosen[ours].specifier:
            del chosen[ours]
    return [str(want) for _, want in sorted(chosen.items())]


def _stem(name: str) -> str:
    """What a project's name and its module's have in common, as in PyYAML and yaml."""
    name = canonicalize_name(name)
    return "coverage" if name == "pytest-cov" else re.sub(r"^(python-|py)", "", name)


def _imports(text: str) -> Iterator[str]:
    """The modules that a script runs with `python -m`, or imports outside any `try` or `if`."""
    yield from re.findall(r"""["']-m["'],\s*["'](\w+)""", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes: list[ast.AST] = [ast.parse(text)]
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.With):
            nodes += node.body


def _lists(project: Project) -> Iterator[tuple[str, list[str]]]:
    """Every list of requirements in the source, under a name that says what it is for."""
    for key in ("tool.cibuildwheel.windows.test-requires", "tool.cibuildwheel.test-requires"):
        value = project.setting(key)
        yield key, value.split() if isinstance(value, str) else texts_of(value)
    yield from ((key, texts_of(value)) for key, value in project.table("dependency-groups").items())
    yield from project.extras.items()
    for name in project.names:
        if "requirements" in name and _REQUIREMENTS_FILE.fullmatch(name):
            yield name, _lines(project.read(name))
    tox = ini_section(project.read("tox.ini"), "testenv") or {}
    yield "testenv", _lines(tox.get("deps", ""))
    yield "build", project.to_build


def _lines(text: str) -> list[str]:
    return [re.sub(r"(^|\s)(#|--|\\).*", "", line).strip() for line in text.splitlines()]

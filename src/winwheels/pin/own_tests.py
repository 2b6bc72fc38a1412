"""Finds a project's own tests, the options that select them, and the packages that they need."""

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from winwheels.pin.project import Project, parsed, texts_of
from winwheels.planning.locked_tools import pytest_packages
from winwheels.smoke.pytest_settings import ini_section, pytest_settings
from winwheels.smoke.selection import TEST_FILES, TEST_FOLDER, Listing, is_test_file, lineage

_PLAIN_TEST_FILES = ("test*.py", "*_tests.py")  # unittest's, and a common one
_DEFINES_TEST = re.compile(r"^\s*(async )?def test|^class .*Test", re.MULTILINE)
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
_ASSERTS_NO_GIL = re.compile(r"^assert .*(Py_GIL_DISABLED|_is_gil_enabled)", re.MULTILINE)
_UNITTEST_MAIN = re.compile(r"^def test_main\(\):\s+unittest\.main\(", re.MULTILINE)
_TOP_PACKAGE = re.compile(r"(src/)?\w+/__init__\.py")
_RUN_AS_MODULE = re.compile(r"""["']-m["'],\s*["'](\w+)""")  # as in [sys.executable, "-m", "x"]
_REQUIREMENTS_FILE = re.compile(r"([^/]+/)?[^/]*\.(txt|in|pip)")
_AFTER_REQUIREMENT = re.compile(r"(^|\s)(#|--|\\).*")  # a comment, an option or a continuation


class OwnTests(NamedTuple):
    paths: list[str]
    options: list[str]
    requires: list[str]
    deselect: list[str]


def find_tests(project: Project, name: str) -> OwnTests:
    """`name` is the project's own, which its tests must not require from an index."""
    settings = pytest_settings(project.read)
    options = list(_selecting(settings.words("addopts")))
    modules = [file for file in project.names if file.endswith(".py")]
    vendored = _vendored_folders(project)
    candidates = [
        one for one in modules if not (_OF_OTHERS.search(one) or one.startswith(vendored))
    ]

    test_files = _matching(candidates, tuple(settings.words("python_files")) or TEST_FILES)
    if not test_files:
        named = _matching(candidates, _PLAIN_TEST_FILES)
        test_files = [file for file in named if not _only_serves_tests(project, file)]
        if test_files:
            options += ["-o", f"python_files={' '.join(_PLAIN_TEST_FILES)}"]

    paths = _existing(project, settings.words("testpaths")) or _places(test_files)
    if not paths:
        paths = _with_doctests(project, candidates)
        options.append("--doctest-modules")
    if not paths:
        return OwnTests([], [], [], [])

    selected = set(paths)
    collected = [file for file in test_files if _is_read_by(file, selected)]
    deselect = list(_not_of_the_wheel(project, collected))
    scripts = [file for file in modules if _is_read_by(file, selected) and file not in deselect]
    return OwnTests(paths, options, _requirements(project, name, scripts), deselect)


def _vendored_folders(project: Project) -> tuple[str, ...]:
    """A folder with both a licence and a build script holds another project."""
    licensed, built = set(), set()
    for name in project.names:
        folder, _, file = name.rpartition("/")
        if file.upper().startswith(("LICENSE", "LICENCE", "COPYING")):
            licensed.add(folder)
        elif file in ("CMakeLists.txt", "setup.py", "pyproject.toml", "meson.build"):
            built.add(folder)
    return tuple(f"{folder}/" for folder in licensed & built if folder)


def _only_serves_tests(project: Project, name: str) -> bool:
    """As a package's testing.py does, which has code and no test."""
    text = project.read(name)
    return bool(text) and not _DEFINES_TEST.search(text)


def _existing(project: Project, paths: list[str]) -> list[str]:
    """`testpaths` may have globs. The whole project is too much: it has others' tests too."""
    source = Listing(project.names)
    found = []
    for path in paths:
        found += source.find(path)
    return [path for path in dict.fromkeys(found) if path]


def _not_of_the_wheel(project: Project, test_files: list[str]) -> Iterator[str]:
    """Files that measure speed or run a checker on the source, and unittest's old entry point.

    Also a file that insists on a free-threaded Python as it is imported, where it could skip.
    """
    for name in test_files:
        text = project.read(name)
        is_other = _NO_TEST_OF_BEHAVIOUR.search(PurePosixPath(name).stem)
        if is_other or _ASSERTS_NO_GIL.search(text):
            yield name
        elif _UNITTEST_MAIN.search(text):
            yield f"{name}::test_main"


def _selecting(words: list[str]) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if _SELECTING.fullmatch(word):  # its value is the next word
            yield word
            yield following
        elif word == "--doctest-modules" or _SELECTING.fullmatch(word.partition("=")[0]):
            yield word


def _matching(names: list[str], globs: tuple[str, ...]) -> list[str]:
    return [name for name in names if is_test_file(name, globs)]


def _places(test_files: list[str]) -> list[str]:
    """The test folders that hold these files. Only if there is none, the files themselves."""
    folders = []
    for path in map(PurePosixPath, test_files):
        for folder in reversed(path.parents):  # the outermost counts
            if TEST_FOLDER.fullmatch(folder.name):
                folders.append(str(folder))
                break
    return list(dict.fromkeys(folders)) or test_files


def _with_doctests(project: Project, names: list[str]) -> list[str]:
    """The packages that run their own doctests."""
    starts = [name for name in names if _TOP_PACKAGE.fullmatch(name)]
    return [str(PurePosixPath(name).parent) for name in starts if "doctest" in project.read(name)]


def _is_read_by(name: str, paths: set[str]) -> bool:
    return name == "conftest.py" or not paths.isdisjoint(lineage(name))


def _requirements(project: Project, name: str, scripts: list[str]) -> list[str]:
    """What the project lists for its tests, and what else it lists that the tests import.

    An import alone is never taken for the name of a project: anybody may own that name.
    """
    imported: set[str] = set()
    for script in scripts:
        imported.update(map(_stem, _imports(project.read(script))))
    chosen: dict[str, Requirement] = {}
    tests_first = sorted(_lists(project), key=lambda pair: "test" not in pair[0].lower())
    for purpose, texts in tests_first:
        for text in texts:
            want = parsed(text)
            if want and not want.url and _is_needed(want, purpose, imported):
                chosen.setdefault(canonicalize_name(want.name), want)
    chosen.pop(canonicalize_name(name), None)
    if "pytest" in chosen and _our_pytest_meets(chosen["pytest"]):
        del chosen["pytest"]
    return [str(chosen[key]) for key in sorted(chosen)]


def _is_needed(want: Requirement, purpose: str, imported: set[str]) -> bool:
    project = canonicalize_name(want.name)
    if _stem(project) in imported:
        return True
    if _DEVELOPER_TOOLS.fullmatch(project):
        return False
    return "test" in purpose.lower() or project.startswith("pytest-")


def _our_pytest_meets(want: Requirement) -> bool:
    for package in pytest_packages():
        project, version, *_ = parse_wheel_filename(package.name)
        if project == "pytest" and version in want.specifier:
            return True
    return False


def _stem(name: str) -> str:
    """What a project's name and its module's have in common, as in PyYAML and yaml."""
    name = canonicalize_name(name)
    if name == "pytest-cov":
        return "coverage"
    if name.startswith("python-"):
        return name.removeprefix("python-")
    return name.removeprefix("py")


def _imports(text: str) -> Iterator[str]:
    """The modules that a script runs with `python -m`, or imports outside any `try` or `if`."""
    yield from _RUN_AS_MODULE.findall(text)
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
        if isinstance(value, str):
            value = value.split()
        yield key, texts_of(value)
    for group, value in project.table("dependency-groups").items():
        yield group, texts_of(value)
    yield from project.extras.items()
    for name in project.names:
        if "requirements" in name and _REQUIREMENTS_FILE.fullmatch(name):
            yield name, _lines(project.read(name))
    tox = ini_section(project.read("tox.ini"), "testenv") or {}
    yield "testenv", _lines(tox.get("deps", ""))
    yield "build", project.to_build


def _lines(text: str) -> list[str]:
    return [_AFTER_REQUIREMENT.sub("", line).strip() for line in text.splitlines()]

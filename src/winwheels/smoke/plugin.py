"""The pytest plugin of every smoke run. It runs in the Python under test, without winwheels.

Results go to a file as they come, so pytest's output is the usual one, and a crash loses none.
results.py reads that file. `Script` serves a recipe's smoke script, and runner.py registers it.
`Suite` serves a package's own tests, and the hooks at the end of this file register it.
"""

import ast
import json
import os
import re
import sys
import traceback
import types
import unittest
from collections.abc import Generator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pytest
from _pytest.assertion.rewrite import rewrite_asserts

_DESELECTED = "it is in `smoke-deselect`"
_FILTERED = "`smoke-options` or a conftest.py deselects it"
_EXPECTED_FAILURE = "it is expected to fail"
_NOT_COLLECTED = re.compile(r"cannot collect [^']*'(?P<name>\w+)'")  # a warning of pytest
_TEST_DEFINITION = re.compile(rb"^\s*(async +)?def test", re.MULTILINE)


class Recorder:
    """Writes a line of JSON each time that the state of a test or of a file changes."""

    def __init__(self, results: Path) -> None:
        self._results = results.open("a", encoding="utf-8", buffering=1)  # a test may mock `open`

    def record(self, name: str, result: str, detail: str = "") -> None:
        self._results.write(json.dumps({"name": name, "result": result, "detail": detail}) + "\n")

    def file_name(self, in_node_id: str) -> str:
        raise NotImplementedError

    def name(self, node_id: str) -> str:
        """What the manifest calls one of pytest's nodes."""
        file, separator, inner = node_id.partition("::")
        return self.file_name(file) + separator + inner

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.record(self.name(nodeid), "started")

    def pytest_unconfigure(self) -> None:
        self._results.close()


class Script(Recorder):
    """Runs one file as `__main__`, and then its tests. A file with none is itself a test."""

    def __init__(self, results: Path, file: Path, root: Path, pytest_folder: Path) -> None:
        super().__init__(results)
        self.file, self.pytest_folder = file, pytest_folder
        self.script = file.relative_to(root).as_posix()  # two subfolders may have a test_io.py
        self.is_loaded = False

    def record(self, name: str, result: str, detail: str = "") -> None:
        sys.stdout.flush()  # or a later crash would keep a test's output from the log
        sys.stderr.flush()
        super().record(name, result, detail)

    def file_name(self, in_node_id: str) -> str:
        return self.script

    def load(self, config: pytest.Config) -> types.ModuleType:
        """Gives the module to collect tests from, which is empty if the script broke off."""
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        module.__file__ = str(self.file)
        sys.argv[:] = [str(self.file)]
        self.record(self.script, "started")
        try:
            source = self.file.read_bytes()
            tree = ast.parse(source, self.file)
            rewrite_asserts(tree, source, str(self.file), config)
            exec(compile(tree, self.file, "exec", dont_inherit=True), vars(module))
        except (unittest.SkipTest, pytest.skip.Exception) as reason:
            self.record(self.script, "not run", str(reason))
            return types.ModuleType("nothing")
        except BaseException as error:
            if not _is_clean_exit(error):
                traceback.print_exc()
                self.record(self.script, "failed", _describe(error))
                return types.ModuleType("nothing")
        self.is_loaded = True
        return module

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self) -> None:
        _lend_dlls()
        _hide_dependencies(self.pytest_folder)

    def pytest_pycollect_makemodule(self, module_path: Path, parent: Any) -> pytest.Module:
        load = self.load

        class Main(pytest.Module):
            def _getobj(self) -> types.ModuleType:
                return load(self.config)

        return Main.from_parent(parent, path=module_path)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.record(self.name(report.nodeid), "failed", report.longreprtext.strip()[-500:])

    def pytest_warning_recorded(self, warning_message: Any) -> None:
        text = str(warning_message.message)
        passed_over = _NOT_COLLECTED.match(text)
        if passed_over and Path(warning_message.filename) == self.file:
            name = f"{self.script}::{passed_over['name']}"
            self.record(name, "failed", text.partition(" (from")[0])

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not self.is_loaded:
            return
        if session.items:
            self.record(self.script, "loaded")
        elif _TEST_DEFINITION.search(self.file.read_bytes()):
            self.record(self.script, "not run", "pytest finds none of the tests that it defines")
        else:
            self.record(self.script, "passed")
        for item in session.items:  # this stands only for a test that never starts
            self.record(self.name(item.nodeid), "not run", "an earlier test ended the run")

    # Not `wrapper=True`: a package's own tests may bring a pluggy that lacks it.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        name = self.name(report.nodeid)
        error = call.excinfo.value if call.excinfo else None
        is_call = call.when == "call"
        if report.skipped and hasattr(report, "wasxfail"):
            self.record(name, "not run", _EXPECTED_FAILURE)
        elif report.skipped:
            self.record(name, "not run", str(error))
        elif report.failed and error is None:
            self.record(name, "failed", report.longreprtext)
        elif report.failed and not (is_call and _is_clean_exit(error)):
            self.record(name, "failed", _describe(error))
        elif is_call:
            self.record(name, "passed")


def _describe(error: BaseException | None) -> str:
    return f"{type(error).__name__}: {error}".strip(": ")


def _is_clean_exit(error: BaseException | None) -> bool:
    return isinstance(error, SystemExit) and not error.code


def _hide_dependencies(pytest_folder: Path) -> None:
    """Forget pytest's own dependencies, so that a wheel which does not declare one fails."""
    sys.path.remove(str(pytest_folder))
    for name, module in list(sys.modules.items()):
        file = Path(getattr(module, "__file__", None) or "")
        is_pytest = name.partition(".")[0] in ("pytest", "_pytest")
        if pytest_folder in file.parents and not is_pytest:
            del sys.modules[name]


def _lend_dlls() -> None:
    if sys.platform == "win32":
        for folder in os.environ["WINWHEELS_SMOKE_DLL_FOLDERS"].split(";"):
            if folder:
                os.add_dll_directory(folder)
                os.environ["PATH"] += f";{folder}"


class Suite(Recorder):
    """A package's own tests. `settings` is what suite.py wrote, and `root` is pytest's rootdir."""

    def __init__(self, settings: dict[str, Any], root: Path) -> None:
        super().__init__(Path(settings["results"]))
        self.settings, self.root = settings, root
        self._names: dict[str, str] = {}

    def file_name(self, in_node_id: str) -> str:
        if in_node_id not in self._names:  # each test asks several times
            self._names[in_node_id] = self._in_source(self.root / in_node_id)
        return self._names[in_node_id]

    def _in_source(self, path: Path) -> str:
        """A file's name in the source, also if it runs from the installed package."""
        for folder, name in self.settings["places"]:
            if path.is_relative_to(folder):
                return Path(name, path.relative_to(folder)).as_posix()
        return path.name

    def _is_deselected(self, name: str) -> bool:
        for entry in self.settings["deselect"]:
            if f"{name}/".startswith((f"{entry}/", f"{entry}::", f"{entry}[")):
                return True
            if fnmatchcase(name, entry.replace("[", "[[]")):  # a bracket opens a test's parameters
                return True
        return False

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Any:
        """A deselected file is not even imported, which may be just what fails."""
        if not isinstance(collector, pytest.File):
            return None
        name = self.name(collector.nodeid)
        if self._is_deselected(name):
            self.record(name, "not run", _DESELECTED)
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        self.record(name, "started")
        return None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.passed:
            self.record(self.name(report.nodeid), "loaded")
        else:
            self.record(self.name(report.nodeid), *_verdict(report))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """This stands only for a test that never starts, as when a conftest.py drops it."""
        self.record(self.name(item.nodeid), "not run", "pytest collected it, and did not run it")

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        for item in items:
            name = self.name(item.nodeid)
            self.record(name, "not run", _DESELECTED if self._is_deselected(name) else _FILTERED)

    def pytest_warning_recorded(self, warning_message: Any) -> None:
        text = str(warning_message.message)
        if passed_over := _NOT_COLLECTED.match(text):
            file = Path(warning_message.filename)
            if any(file.is_relative_to(folder) for folder, _ in self.settings["places"]):
                name = f"{self._in_source(file)}::{passed_over['name']}"
                self.record(name, "not run", text.partition(" (from")[0])

    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[Any]) -> None:
        kept, dropped = [], []
        for item in items:
            if self._is_deselected(self.name(item.nodeid)):
                dropped.append(item)
            else:
                kept.append(item)
        config.hook.pytest_deselected(items=dropped)
        items[:] = kept

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self.record(self.name(report.nodeid), *_verdict(report))

    def pytest_sessionfinish(self) -> None:
        for module in self.settings["modules"]:
            file = getattr(sys.modules.get(module), "__file__", None)
            if file and not Path(file).is_relative_to(self.settings["site-packages"]):
                detail = f"it came from {self._in_source(Path(file))}, and not from the wheel"
                self.record(f"import {module}", "failed", detail)


def _verdict(report: pytest.TestReport | pytest.CollectReport) -> tuple[str, str]:
    """A result and its detail."""
    if report.passed:
        return "passed", ""
    if hasattr(report, "wasxfail"):
        return "not run", _EXPECTED_FAILURE
    if isinstance(report.longrepr, tuple):  # a skip's file, line and reason
        return "not run", report.longrepr[2].removeprefix("Skipped: ")
    first_line = _failure_message(report).strip().partition("\n")[0]
    return "failed", first_line[:300]


def _failure_message(report: pytest.TestReport | pytest.CollectReport) -> str:
    if crash := getattr(report.longrepr, "reprcrash", None):
        return str(crash.message)
    lines = report.longreprtext.strip().splitlines() or [""]
    for line in reversed(lines):
        if line.startswith("E "):  # pytest's mark for the lines of an exception
            return line.removeprefix("E ")
    return lines[-1]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--winwheels", help="the file with the settings of this run")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests() -> None:
    sys.path.append(str(Path.cwd()))  # as `python -m pytest` does, but behind the wheel
    _lend_dlls()


def pytest_configure(config: pytest.Config) -> None:
    settings = json.loads(Path(config.getoption("winwheels")).read_bytes())
    config.pluginmanager.register(Suite(settings, config.rootpath))

"""Runs one smoke file with pytest, in the Python under test, and prints each result as it comes.

The file is run as a script, so one with no tests is itself a test. pytest comes from a folder of
its own, which the wheel never sees.
"""

import ast
import faulthandler
import json
import os
import re
import sys
import tempfile
import types
import unittest
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

MARK = "winwheels-smoke: "
_OPTIONS = "-q --capture=no --tb=short --color=no -p no:cacheprovider -p no:faulthandler"


def tell(name: str, result: str, detail: str = "") -> None:
    sys.stderr.flush()
    print("\n" + MARK + json.dumps({"name": name, "result": result, "detail": detail}), flush=True)


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip(": ")


def _is_clean_exit(error: BaseException) -> bool:
    return isinstance(error, SystemExit) and not error.code


def attempt(name: str, test: Callable[[], object]) -> bool:
    """Whether it ran to its end. If not, its result is told."""
    import traceback

    import pytest

    tell(name, "started")
    try:
        test()
    except (unittest.SkipTest, pytest.skip.Exception) as reason:
        tell(name, "not run", str(reason))
    except BaseException as error:
        if _is_clean_exit(error):
            return True
        traceback.print_exc()
        tell(name, "failed", _describe(error))
    else:
        return True
    return False


def _hide(folder: Path) -> None:
    """Forget pytest's own dependencies, so that a wheel which does not declare one fails."""
    sys.path.remove(str(folder))
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__file__", None) or ""
        if name.partition(".")[0] not in ("pytest", "_pytest") and folder in Path(file).parents:
            del sys.modules[name]


def _plugin(file: Path, folder: Path) -> object:
    import pytest
    from _pytest.assertion.rewrite import rewrite_asserts

    class Script(pytest.Module):
        def _getobj(self) -> types.ModuleType:
            module = sys.modules["__main__"] = types.ModuleType("__main__")
            module.__file__, sys.argv[:] = str(file), [str(file)]

            def run() -> None:
                tree = ast.parse(source := file.read_bytes(), file)
                rewrite_asserts(tree, source, str(file), self.config)
                exec(compile(tree, file, "exec", dont_inherit=True), vars(module))

            plugin.is_loaded = attempt(file.name, run)
            return module if plugin.is_loaded else types.ModuleType("nothing")

    class Plugin:
        is_loaded = False
        results: dict[str, tuple[str, str]] = {}

        def note(self, node: str, result: str, detail: str = "") -> None:
            """A test's first failure stands, also if it is a subtest's or comes in teardown."""
            name = "::".join([file.name, *node.split("::", 1)[1:]])
            if self.results.get(name, ("",))[0] != "failed":
                self.results[name] = result, detail
                tell(name, result, detail)

        @pytest.hookimpl(tryfirst=True)
        def pytest_load_initial_conftests(self) -> None:
            _hide(folder)

        def pytest_pycollect_makemodule(self, module_path: Path, parent: Any) -> Script:
            return Script.from_parent(parent, path=module_path)

        def pytest_collectreport(self, report: pytest.CollectReport) -> None:
            if report.failed:
                self.note(report.nodeid, "failed", report.longreprtext.strip()[-500:])

        def pytest_warning_recorded(self, warning_message: Any) -> None:
            text = str(warning_message.message)
            passed_over = re.match(r"cannot collect [^']*'(\w+)'", text)
            if passed_over and Path(warning_message.filename) == file:
                self.note(f"::{passed_over[1]}", "failed", text.partition(" (from")[0])

        def pytest_collection_finish(self, session: pytest.Session) -> None:
            if not self.is_loaded or file.name in self.results:
                return
            if session.items:
                tell(file.name, "loaded")
            elif re.search(rb"(?m)^\s*(async +)?def test", file.read_bytes()):
                tell(file.name, "not run", "pytest finds none of the tests that it defines")
            else:
                tell(file.name, "passed")
            for item in session.items:
                self.note(item.nodeid, "not run", "an earlier test ended the run")

        def pytest_runtest_logstart(self, nodeid: str) -> None:
            self.note(nodeid, "started")

        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_runtest_makereport(
            self, call: pytest.CallInfo[None]
        ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
            report = yield
            error = call.excinfo.value if call.excinfo else None
            if report.skipped:
                detail = "it is expected to fail" if hasattr(report, "wasxfail") else str(error)
                self.note(report.nodeid, "not run", detail)
            elif report.failed and not (error and _is_clean_exit(error) and call.when == "call"):
                self.note(
                    report.nodeid, "failed", _describe(error) if error else report.longreprtext
                )
            elif call.when == "call":
                self.note(report.nodeid, "passed")
            return report

    plugin = Plugin()
    return plugin


def main(file: Path, pytest_folder: Path) -> None:
    print(f"running {file.name}", flush=True)  # so that silence means that Python did not start
    faulthandler.enable()
    if sys.platform == "win32":
        import _winapi

        vars(_winapi).pop("CopyFile2", None)  # Wine 8 lacks it, and shutil can do without
        for folder in filter(None, os.environ["WINWHEELS_SMOKE_DLL_FOLDERS"].split(";")):
            os.add_dll_directory(folder)
            os.environ["PATH"] += f";{folder}"
    tempfile.tempdir = str(Path.cwd().with_name("tmp"))  # Wine's own would outlive the run
    sys.path.insert(0, str(pytest_folder))
    import pytest

    sys.path.insert(1, str(file.parent))
    top = Path.cwd() if Path.cwd() in file.parents else file.parent
    words = [*_OPTIONS.split(), "--disable-plugin-autoload", "-c", os.devnull]
    words += ["--rootdir", str(top), "--confcutdir", str(top), str(file)]
    code = pytest.main(words, [_plugin(file, pytest_folder)])
    # Failures have been told. What is left is a run that broke off.
    sys.exit(0 if code in (0, 1, pytest.ExitCode.NO_TESTS_COLLECTED) else code)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

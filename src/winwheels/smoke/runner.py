"""Runs one smoke script with pytest, in the Python under test.

usage: python -I runner.py SCRIPT PYTEST_FOLDER RESULTS

pytest comes from a folder of its own, which the wheel never sees. plugin.py lies beside this file,
and writes RESULTS.
"""

import faulthandler
import importlib.util
import os
import sys
import tempfile
from pathlib import Path
from types import ModuleType

_OPTIONS = (
    *("-q", "--capture=no", "--tb=short", "--color=no", "--disable-plugin-autoload"),
    *("-p", "no:cacheprovider", "-p", "no:faulthandler", "-c", os.devnull),
)


def _load_plugin() -> ModuleType:
    """By its path, so that the script can import nothing else from this folder."""
    path = Path(__file__).with_name("plugin.py")
    spec = importlib.util.spec_from_file_location("winwheels_plugin", path)
    assert spec and spec.loader
    plugin = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(plugin)
    return plugin


def main(script: Path, pytest_folder: Path, results: Path) -> None:
    print(f"running {script.name}", flush=True)  # so that silence means that Python did not start
    faulthandler.enable()
    tempfile.tempdir = str(Path.cwd().with_name("tmp"))  # Wine's own would outlive the run
    sys.path.insert(0, str(pytest_folder))
    import pytest  # only now can it be found

    root = Path.cwd() if Path.cwd() in script.parents else script.parent
    plugin = _load_plugin().Script(results, script, root, pytest_folder)
    sys.path[1:1] = dict.fromkeys([str(script.parent), str(root)])
    words = [*_OPTIONS, "--rootdir", str(root), "--confcutdir", str(root), str(script)]
    code = pytest.main(words, [plugin])
    # Failures are in the results. Only a run that broke off shows in the exit code.
    ends = pytest.ExitCode
    if code not in (ends.OK, ends.TESTS_FAILED, ends.NO_TESTS_COLLECTED):
        sys.exit(code)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

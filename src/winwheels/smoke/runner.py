"""Runs one smoke file in the Python under test. It needs nothing but the standard library.

Each `test_*` function is a test; a file with none is one test. `unittest.SkipTest` means "not run".
"""

import faulthandler
import json
import os
import runpy
import sys
import tempfile
import traceback
import unittest
from collections.abc import Callable
from pathlib import Path

MARK = "winwheels-smoke: "


def tell(name: str, result: str, detail: str = "") -> None:
    sys.stderr.flush()
    print("\n" + MARK + json.dumps({"name": name, "result": result, "detail": detail}), flush=True)


def attempt(name: str, test: Callable[[], object]) -> bool:
    tell(name, "started")
    try:
        test()
    except unittest.SkipTest as reason:
        tell(name, "not run", str(reason))
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:
            return True
        traceback.print_exc()
        tell(name, "failed", f"{type(error).__name__}: {error}".strip(": "))
    else:
        return True
    return False


def main(file: Path) -> None:
    faulthandler.enable()
    if sys.platform == "win32":
        import _winapi

        vars(_winapi).pop("CopyFile2", None)  # Wine 8 lacks it, and shutil can do without
        for folder in filter(None, os.environ["WINWHEELS_SMOKE_DLL_FOLDERS"].split(";")):
            os.add_dll_directory(folder)
            os.environ["PATH"] += f";{folder}"
    tempfile.tempdir = str(Path.cwd().with_name("tmp"))  # under Wine, TMPDIR is its server's
    sys.argv[:] = [str(file)]
    sys.path.insert(0, str(file.parent))
    found: dict[str, Callable[[], object]] = {}
    if not attempt(file.name, lambda: found.update(runpy.run_path(str(file), run_name="__main__"))):
        return
    tests = {
        name: test for name, test in found.items() if name.startswith("test") and callable(test)
    }
    tell(file.name, "loaded" if tests else "passed")
    for name, test in tests.items():
        if attempt(f"{file.name}::{name}", test):
            tell(f"{file.name}::{name}", "passed")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""The sitecustomize of a build: adapts the backend's process, and logs what any Python writes."""

import os
import sys
import time
from importlib import import_module, machinery, util
from typing import Any

_HERE = os.path.dirname(__file__)
_WRITE_LOG = "WINWHEELS_WRITE_LOG"  # set by the backend's process, for its children too


def _log_writes(log: str) -> None:
    """Name each file that Python writes, and each new folder. Any other may be the user's edit."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            path, ending = arguments[0], ""
        elif event == "os.rename":
            path, ending = arguments[1], ""
        elif event == "os.mkdir" and not os.path.exists(arguments[0]):
            path, ending = arguments[0], "/"
        else:
            return
        if not isinstance(path, int) and path != log:
            line = f"{time.time_ns()}\t{os.path.abspath(os.fsdecode(path))}{ending}\n"
            with open(log, "ab") as file:
                file.write(line.encode(errors="replace"))

    os.makedirs(os.path.dirname(log), exist_ok=True)
    sys.addaudithook(note)


def _run_the_one_that_this_hides() -> None:
    others = [one for one in sys.path if os.path.normcase(one) != os.path.normcase(_HERE)]
    if (spec := machinery.PathFinder.find_spec("sitecustomize", others)) and spec.loader:
        spec.loader.exec_module(util.module_from_spec(spec))


_run_the_one_that_this_hides()
if any(word.endswith("_in_process.py") for word in sys.orig_argv[1:2]):
    import_module("winwheels_rewrite_commands").start()
    import_module("winwheels_wrap_build_ext").start()
    os.environ[_WRITE_LOG] = os.path.abspath(os.path.join(_HERE, "../../logs/written.log"))
if _WRITE_LOG in os.environ:
    _log_writes(os.environ[_WRITE_LOG])

"""The sitecustomize of a build on Windows. It gives setuptools the toolchain's programs and flags.

setuptools takes cl.exe whatever CC says, and has no setting for flags. Its classes differ from one
release to the next, so each command is changed as its process starts. PyTorch's cpp_extension
writes the same call into a build.ninja, which is changed as Ninja starts.
"""

import os
import re
import sys
from importlib import machinery, util
from typing import Any

_HERE = os.path.dirname(__file__)


def _rewritten(command: list[str]) -> list[str]:
    import json

    with open(os.path.join(_HERE, os.pardir, "backend.json"), encoding="utf-8") as file:
        settings = json.load(file)
    name = os.path.basename(command[0]).lower()
    if name not in settings["programs"]:
        return command
    program, *flags = settings["programs"][name]
    if name == "cl.exe":
        os.makedirs(os.path.dirname(settings["record"]), exist_ok=True)
        with open(settings["record"], "w", encoding="utf-8") as file:
            file.write(program)
    return [program, *command[1:], *flags]


def _rewrite_rules(file: str) -> None:
    import subprocess

    def rule(found: re.Match[str]) -> str:
        words = (
            subprocess.list2cmdline([one]).replace("$", "$$") for one in _rewritten(["cl.exe"])
        )
        program, *flags = words
        return " ".join([found[1], program, found[2], *flags])

    # Ninja's files are bytes, in whichever encoding their writer chose.
    with open(file, "r+", encoding="utf-8", errors="surrogateescape") as rules:
        text, changes = re.subn(r"(?m)^( +command =) cl (.+)$", rule, rules.read())
        if changes:
            rules.seek(0)
            rules.write(text)
            rules.truncate()


def _rewrite_commands() -> None:
    import subprocess

    start = subprocess.Popen.__init__

    def rewriting(self: Any, args: Any, *more: Any, **options: Any) -> None:
        is_list = args and isinstance(args, list) and isinstance(args[0], str)
        if is_list and args[0] == "ninja":
            rules = os.path.join(options.get("cwd") or "", "build.ninja")
            if os.path.isfile(rules):
                _rewrite_rules(rules)
        start(self, _rewritten(args) if is_list else args, *more, **options)

    subprocess.Popen.__init__ = rewriting  # type: ignore[method-assign]


def _run_the_one_that_this_hides() -> None:
    others = [one for one in sys.path if os.path.normcase(one) != os.path.normcase(_HERE)]
    if (spec := machinery.PathFinder.find_spec("sitecustomize", others)) and spec.loader:
        spec.loader.exec_module(util.module_from_spec(spec))


_run_the_one_that_this_hides()
if any(word.endswith("_in_process.py") for word in sys.orig_argv[1:2]):
    _rewrite_commands()

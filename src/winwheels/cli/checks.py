"""The project's own checks, which dodo.py offers in a checkout."""

import subprocess
import sys

from winwheels.cli.verb import Arguments, Parser, simple


def _module(*words: str) -> None:
    if code := subprocess.call([sys.executable, "-m", *words]):
        sys.exit(code)


def _declare_test(parser: Parser) -> None:
    parser.add_argument("words", nargs="*", help="for pytest; put -- before any flag")


def _lint(arguments: Arguments) -> None:
    _module("ruff", "check", ".")
    _module("ruff", "format", "--check", ".")
    _module("mypy", "--platform", "linux")
    _module("mypy", "--platform", "win32")


test = simple(
    "test",
    "Run the tests.",
    _declare_test,
    lambda given: _module("pytest", "-n2", "--dist=worksteal", *given.words),
)
lint = simple("lint", "Run ruff and strict mypy.", lambda parser: None, _lint)

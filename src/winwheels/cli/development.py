"""The project's own checks, which dodo.py offers in a checkout."""

import subprocess
import sys
from pathlib import Path

from winwheels import console
from winwheels.cli.verb import Arguments, Parser, simple
from winwheels.formats.lock import read_lock
from winwheels.planning.plan import Kit
from winwheels.system import places


def _module(*words: str) -> None:
    if code := subprocess.call([sys.executable, "-m", *words]):
        sys.exit(code)


def _declare_test(parser: Parser) -> None:
    parser.add_argument(
        "--quick", action="store_true", help="only the tests that need no compiler and no Wine"
    )
    parser.add_argument("words", nargs="*", help="for pytest; put -- before any flag")


def _test(given: Arguments) -> None:
    subset = ("-m", "not builds") if given.quick else ()
    # Four workers suit two cores too: a test spends much of its time waiting for Wine.
    _module("pytest", "-n4", *subset, *given.words)


def lint_workflows(checkout: Path) -> int:
    """actionlint with shellcheck, and zizmor, as .ci/linters.lock pins them. Gives an exit code."""
    from winwheels.tools import kits

    packages = read_lock(checkout / ".ci" / "linters.lock").sets["linux-64"].sources()
    kit = Kit.named("linters", packages)
    kits.fetch([kit], offline=False)
    kits.install(kit)
    tools, workflows = kit.prefix / "bin", sorted(checkout.glob(".github/workflows/*.yml"))
    commands: list[list[str | Path]] = [
        [tools / "actionlint", "-shellcheck", tools / "shellcheck", *workflows],
        [tools / "zizmor", "--offline", "--strict-collection", "--quiet", *workflows],
    ]
    return max(abs(subprocess.call(command, cwd=checkout)) for command in commands)


def _check_layers() -> None:
    if code := subprocess.call(
        [Path(sys.executable).with_name("lint-imports"), "--no-cache", "--no-logo"]
    ):
        sys.exit(code)


def _lint(arguments: Arguments) -> None:
    _module("ruff", "check", ".")
    _module("ruff", "format", "--check", ".")
    _check_layers()
    _module("mypy", "--platform", "linux")
    _module("mypy", "--platform", "win32")
    if places.HOST != "linux":
        console.say("not run: actionlint and zizmor, which are locked for Linux", "lint")
    elif code := lint_workflows(Path.cwd()):
        sys.exit(code)


test = simple("test", "Run the tests.", _declare_test, _test)
lint = simple(
    "lint",
    "Run ruff, import-linter, strict mypy, actionlint and zizmor.",
    lambda parser: None,
    _lint,
)

"""Tests that skip themselves, which is how a package's tests say that the wheel lacks a feature."""

import re
from collections.abc import Sequence

from winwheels.planning.plan import Plan
from winwheels.smoke.results import Result, failed
from winwheels.wheel.acceptance import accepted, matches

SKIPPED_TEST = "skipped-test"  # for `accept`
# As plugin.py words them. These tests are not run whatever the wheel can do.
NO_SKIPS = (
    "it is in `smoke-deselect`",
    "`smoke-options` or a conftest.py deselects it",
    "it is expected to fail",
)
NEVER_STARTED = "pytest collected it, and did not run it"
_OF_THE_IMPORT_CHECK = re.compile(r"smoke/|imports|(import|load) .+")
_END_OF_SCOPE = re.compile(r"/|::|\[")


def scopes(name: str) -> list[str]:
    """A test's folders, its file, its class, its function, and then the test itself."""
    return [*(name[: end.start()] for end in _END_OF_SCOPE.finditer(name)), name]


def is_skipped(test: Result) -> bool:
    is_a_test = not _OF_THE_IMPORT_CHECK.fullmatch(test["name"])
    return is_a_test and test["result"] == "not run" and test["detail"] not in NO_SKIPS


def excuse(plan: Plan, test: Result) -> str:
    """The recipe's reason, if it accepts this skip by the test's name or by the skip's reason."""
    return accepted(plan, SKIPPED_TEST, *scopes(test["name"]), test["detail"])


def that_must_run(plan: Plan, tests: Sequence[Result]) -> list[Result]:
    """A failure for each test of `smoke-must-run` that was skipped, or that is not there."""
    failures = {}
    for entry in plan.smoke.must_run:
        pattern = entry.replace("\\", "/").rstrip("/")
        named = [test for test in tests if matches(pattern, scopes(test["name"]))]
        if not any(test["result"] != "not run" or is_skipped(test) for test in named):
            failures[entry] = "it is in `smoke-must-run`, and no such test ran"
        for test in named:
            if is_skipped(test) and not excuse(plan, test):
                detail = f"it is in `smoke-must-run`, and was skipped: {test['detail']}"
                failures[test["name"]] = detail
    return [failed(name, detail) for name, detail in failures.items()]

"""Fails a wheel that lacks a module of an earlier wheel, or skips a test which that one runs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from winwheels import console
from winwheels.errors import SmokeError, UsageError, WheelError
from winwheels.formats.manifest import Comparison
from winwheels.pipeline.earlier_wheel import manifest_of
from winwheels.planning.plan import Plan
from winwheels.smoke import modules, selection, session, skips
from winwheels.smoke.results import Result
from winwheels.wheel.acceptance import accepted, how_to_accept
from winwheels.wording import count, some

LOST_MODULE = "lost-module"  # for `accept`
_MOST_LINES = 20  # of modules, and of reasons for a skip
_UNFIT_FOR_A_GLOB = re.compile(r'["\\\[\n]')


def compare(
    plan: Plan, wheel: Path, tests: Sequence[Result], earlier: Path, needed: Sequence[Path]
) -> Comparison:
    """`tests` are the results of `wheel`, and `needed` the wheels that it was tested with."""
    excuses = {}
    gone: list[str] = []
    for module in _lost_modules(wheel, earlier):
        if reason := accepted(plan, LOST_MODULE, *_with_parents(module)):
            excuses[module] = reason
        elif set(_with_parents(module)).isdisjoint(gone):  # a package stands for its modules
            gone.append(module)
    skipped = []
    for test in filter(skips.is_skipped, tests):
        if reason := skips.excuse(plan, test):
            excuses[test["name"]] = reason
        else:
            skipped.append(test)
    if skipped:
        skipped = _newly_skipped(skipped, tests, _has_run(plan, earlier, needed))
    if gone or skipped:
        raise _failure(wheel, earlier, gone, skipped)
    besides = f", but for {some(list(excuses))}, which the recipe accepts" if excuses else ""
    console.say(f"nothing of {earlier} is lost{besides}", "compare")
    return Comparison("passed", earlier.name, excuses)


def _with_parents(module: str) -> list[str]:
    return list(accumulate(module.split("."), lambda parent, name: f"{parent}.{name}"))


def _lost_modules(wheel: Path, earlier: Path) -> list[str]:
    """An extension module is lost too if only a Python file of its name is left."""
    now, before = modules.installed_files(wheel), modules.installed_files(earlier)
    present = set(map(modules.module_of, now))
    compiled = {modules.module_of(file) for file in now if file.endswith(".pyd")}
    lost = set()
    for file in before:
        module = modules.module_of(file)
        is_kept = module in (compiled if file.endswith(".pyd") else present)
        if module and not is_kept and not selection.is_test_file(file, selection.TEST_FILES):
            lost.add(module)
    return sorted(lost)


def _newly_skipped(
    skipped: list[Result], tests: Sequence[Result], has_run: dict[str, bool]
) -> list[Result]:
    ran = {name for name in has_run if has_run[name]}
    with_files = {scope for name in ran for scope in skips.scopes(name)}  # a file can skip whole
    # A feature may be a test's parameter. Without it, that test gives way to one of another name.
    vanished = {name.partition("[")[0] for name in ran - {test["name"] for test in tests}}
    found = []
    for test in skipped:
        name = test["name"]
        if name in with_files or (name not in has_run and name.partition("[")[0] in vanished):
            found.append(test)
    return found


def _has_run(plan: Plan, earlier: Path, needed: Sequence[Path]) -> dict[str, bool]:
    """For each test, whether it runs with the earlier wheel."""
    manifest = manifest_of(earlier)
    if manifest and manifest.python == plan.python:
        return {test.name: test.result == "passed" for test in manifest.checks.smoke.tests}
    console.say(f"testing {earlier.name}, to learn whether it skips the same tests", "compare")
    try:
        results = session.results_of(plan, earlier, needed)
    except SmokeError as error:
        raise UsageError(
            f"The skipped tests cannot be compared with those of {earlier}.\n{error.cause}",
            f"Name another wheel with --compare. Whole log: {plan.folders.log('smoke')}",
        ) from None
    # A test that fails has found its feature. So may one that a crash has kept from starting.
    return {
        test["name"]: test["result"] != "not run" or test["detail"] == skips.NEVER_STARTED
        for test in results
    }


def _failure(wheel: Path, earlier: Path, gone: list[str], skipped: list[Result]) -> WheelError:
    by_reason = defaultdict(list)
    for test in skipped:
        by_reason[test["detail"]].append(test["name"])
    lines = [f"{wheel.name} has lost something that {earlier} has."]
    if gone:
        lines.append(f"  {count(len(gone), 'module')} gone: {some(gone, _MOST_LINES)}")
    for reason, names in list(by_reason.items())[:_MOST_LINES]:
        lines.append(f"  now skipped ({reason}): {some(names, 1)}")
    if gone:
        example = how_to_accept(LOST_MODULE, gone[0])
    else:
        subject = skipped[0]["detail"] or skipped[0]["name"]
        example = how_to_accept(skips.SKIPPED_TEST, _UNFIT_FOR_A_GLOB.sub("?", subject))
    return WheelError(
        "\n".join(lines),
        "Give the build what it lacks, such as a library or an option. If the loss is meant, say "
        f"so in the recipe: {example}.",
    )

"""Plans the builds of a release set, and keeps each one's result for the closing table."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from msgspec import Struct

from winwheels import console
from winwheels.errors import DeadlineReached, Failure, RecipeError, ReleaseError, as_failure
from winwheels.formats.toolchain import DEFAULTS, find_toolchain
from winwheels.pipeline.execution import plan_for
from winwheels.planning.plan import Plan
from winwheels.release.sets import Build
from winwheels.release.wheels import Parameters, Released, parameters, released
from winwheels.system import places
from winwheels.system.machine import Machine
from winwheels.wheel import failed_checks
from winwheels.wording import size_text, time_text


class Row(Struct):
    name: str
    result: Literal["done", "failed", "unfinished", "not run"] = "not run"
    seconds: float = 0
    wheel: Path | None = None
    sha256: str = ""
    cause: str = ""
    fix: str = ""


class Item(Struct):
    """A build on its way. It has no plan if it is for another host, or if planning failed."""

    build: Build
    row: Row
    plan: Plan | None = None


def host_of(build: Build) -> places.Host:
    return find_toolchain(build.request.toolchain or DEFAULTS[places.HOST]).host


def plan_all(builds: Sequence[Build], machine: Machine, also: Collection[str] = ()) -> list[Item]:
    """Plan before anything is built, so that a wrong recipe shows in seconds.

    Builds for another host are not planned, unless `also` names their toolchain.
    """
    items = [Item(build, Row(build.name)) for build in builds]
    makers: dict[str, tuple[str, Parameters]] = {}
    for item in items:
        host = host_of(item.build)
        if machine.host not in (None, host) and item.build.request.toolchain not in also:
            item.row.cause = f"{item.build.request.toolchain} runs on {host.capitalize()}."
            continue
        with _recorded(item.row):
            plan = plan_for(item.build.request, machine)
            asked = parameters(plan)
            other, asked_by_other = makers.setdefault(plan.wheel.name, (item.build.name, asked))
            if asked != asked_by_other:
                raise RecipeError(
                    f"Its wheel would replace that of {other}: both are {plan.wheel.name}.",
                    "Keep one in the release set, or give a toolchain a `label`.",
                )
            item.plan = plan
    return items


def prepare_each(items: Sequence[Item], duty: Callable[[Plan], None]) -> None:
    """An item for which the duty fails goes no further."""
    for item in items:
        if item.plan:
            with _recorded(item.row):
                duty(item.plan)
            if item.row.cause:
                item.plan = None


def run_each(items: Sequence[Item], duty: Callable[[Plan], Released]) -> None:
    for number, item in enumerate(items, 1):
        if item.plan:
            console.say(f"{item.build.name}, {number} of {len(items)}", "release")
            with _recorded(item.row):
                wheel = duty(item.plan)
                item.row.result = "done"
                item.row.wheel = wheel.path
                item.row.sha256 = wheel.sha256


@contextmanager
def _recorded(row: Row) -> Iterator[None]:
    started = time.monotonic()
    try:
        yield
    except (Failure, OSError) as error:
        failure = as_failure(error)
        row.result = "unfinished" if isinstance(failure, DeadlineReached) else "failed"
        row.cause, row.fix = failure.cause, failure.fix
        console.say(f"{row.name}, {row.result}: {failure}", "release")
    row.seconds = round(time.monotonic() - started, 1)


def note_failed_checks(items: Sequence[Item], folder: Path) -> None:
    """The release folder learns what the work folders know, also from earlier commands."""
    for item in items:
        if item.plan:
            for plan in item.plan.with_needs:
                failed_checks.carry(plan.folders.root, folder)


def withdraw_stale(items: Sequence[Item], folder: Path) -> None:
    """No wheel may stand in for a build that was lost: neither an earlier run's, nor the same one
    from a build for another Python.
    """
    lost = [item for item in items if item.row.result in ("failed", "unfinished")]
    if not lost:
        return
    made = {item.row.wheel for item in items}
    for wheel in released(folder):
        # What is known of a build without a plan may also fit other builds' wheels.
        suspects = [item for item in lost if item.plan or wheel.path not in made]
        fitting = [item for item in suspects if _known(item).items() <= wheel.parameters.items()]
        if not fitting:
            continue
        wheel.withdraw()
        why = f"it is also the wheel of {fitting[0].row.name}, which is not done"
        if wheel.path not in made:
            why = "it is from an earlier run"
        console.say(f"not listing {wheel.path.name}: {why}", "release")
        for item in items:
            if item.row.wheel == wheel.path:
                item.row.result, item.row.wheel, item.row.sha256 = fitting[0].row.result, None, ""
                item.row.cause, item.row.fix = (
                    f"{wheel.path.name} is not listed: {why}.",
                    fitting[0].row.fix,
                )


def reject_failed(items: Sequence[Item]) -> None:
    """A build is not done if its wheel has failed a check, though on another Python."""
    for item in items:
        row = item.row
        if row.wheel:
            try:
                Released(row.wheel, row.sha256, {}).check_no_failure()
            except ReleaseError as error:
                row.result, row.wheel, row.sha256 = "failed", None, ""
                row.cause, row.fix = error.cause, error.fix
                console.say(f"{row.name}, failed: {error}", "release")


def _known(item: Item) -> Parameters:
    """The parameters of an item's wheel. Without a plan, only those that the set gives."""
    if item.plan:
        return parameters(item.plan)
    known = {}
    for key in ("recipe", "version", "variant", "toolchain", "python", "cuda", "torch_version"):
        value = getattr(item.build.request, key)
        if value:
            known[key] = value
    return known


def table(rows: Sequence[Row]) -> str:
    lines = [("Build", "Result", "Time", "Size", "Wheel, or why there is none")]
    for row in rows:
        if row.wheel:
            size, last = size_text(row.wheel.stat().st_size), row.wheel.name
        else:
            size, last = "", row.cause.partition("\n")[0]
        lines.append((row.name, row.result, time_text(row.seconds), size, last))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

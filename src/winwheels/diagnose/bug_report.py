"""Remembers the last failed build, and writes a bug report about it in Markdown.

Every build runs inside `recording`, so what only a failure needs is imported when one happens.
"""

import platform
import re
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import msgspec

from winwheels import console
from winwheels.errors import DeadlineReached, Failure, UsageError, as_failure
from winwheels.planning.plan import Plan
from winwheels.system import files, places, process
from winwheels.version import version

_TITLE = "# winwheels bug report"
_RECORD = "last-failure.json"
_LINES_BEFORE, _LINES_AFTER = 15, 25
_LONGEST_LINE = 600
_NO_FAILURE = (0, None, DeadlineReached.exit_code, 130)

Describe = Callable[[Plan], Iterable[str]]


class FailedBuild(msgspec.Struct, frozen=True):
    """What the next build would overwrite, already without names and secrets."""

    time: float
    title: str
    stage: str
    sections: dict[str, str]


@contextmanager
def recording(plan: Plan | None, task: str, describe: Describe) -> Iterator[None]:
    """Remember a failure of the block, and raise it again. `describe` gives the plan's lines."""
    started, logs = time.time(), _logs(plan) if plan else {}
    try:
        yield
    except (Exception, SystemExit) as error:
        if _is_worth_recording(error, plan, started):
            with suppress(OSError, Failure):  # a full disk must not hide the error
                _record(plan, task, error, logs, describe)
        raise


def _is_worth_recording(error: BaseException, plan: Plan | None, started: float) -> bool:
    if isinstance(error, DeadlineReached | BrokenPipeError):
        return False
    if isinstance(error, SystemExit) and error.code in _NO_FAILURE:
        return False
    has_begun = plan is not None and plan.folders.root.exists()
    if isinstance(error, UsageError) and not has_begun:  # a typo must not erase a real failure
        return False
    # The build inside a release or a rehearsal has recorded more than we could.
    inner = last_failure()
    return not (inner and started <= inner.time <= time.time())


def _record(
    plan: Plan | None,
    task: str,
    error: BaseException,
    logs_before: dict[Path, tuple[int, int]],
    describe: Describe,
) -> None:
    from winwheels.diagnose.redact import redact

    sections = {
        "Command": process.show(["winwheels", *sys.argv[1:]]),
        "Output": "\n".join(console.settings.transcript),
        "Message": _message(error),
    }
    settings = {}
    if plan:
        written = [log for log, state in _logs(plan).items() if state != logs_before.get(log)]
        if written:
            sections["First error"] = _first_error(written[-1])
        sections["Plan"] = "\n".join(describe(plan))
        sections["Build tools"] = "\n".join(_build_tools(plan))
        settings = plan.toolchain.env | plan.env | plan.options
        settings |= {f"source {n}": source.address for n, source in enumerate(plan.sources)}
    sections["Built by"] = f"winwheels {version()}"
    sections = {heading: redact(text, settings) for heading, text in sections.items() if text}
    failed = FailedBuild(time.time(), plan.title if plan else "A command", task, sections)
    # A refusal must not make the work root, which may be on the wrong disk.
    record = (places.work() if places.work().is_dir() else places.cache()) / _RECORD
    with files.locked(record):
        files.write(record, files.to_json(failed))


def _logs(plan: Plan) -> dict[Path, tuple[int, int]]:
    """Each log with its time and size, the newest last."""
    found = {}
    for log in plan.folders.logs.glob("*.log"):
        with suppress(OSError):
            if not log.name.endswith(".previous.log"):
                found[log] = (log.stat().st_mtime_ns, log.stat().st_size)
    return dict(sorted(found.items(), key=lambda item: item[1]))


def _message(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"It ended with exit code {error.code}."
    if isinstance(error, Failure | OSError):
        return str(as_failure(error))
    return "".join(traceback.format_exception(error))


def _first_error(log: Path) -> str:
    """The error with the lines around it, or the end of a log that shows no error."""
    from winwheels.explain import explain

    found = explain(log)
    with log.open("rb") as file:
        if found:
            heading = f"{log.name}, line {found.line}: {found.text}"
            first = max(found.line - 1 - _LINES_BEFORE, 0)
            lines = list(islice(file, first, found.line + _LINES_AFTER))
        else:
            heading = f"{log.name} shows no error. It ends with:"
            lines = list(deque(file, _LINES_AFTER))
    return f"{heading}\n\n{b''.join(lines).decode(errors='replace')}"


def _build_tools(plan: Plan) -> Iterator[str]:
    if (compiler := plan.folders.build / "winwheels-compiler.txt").is_file():
        yield compiler.read_text(encoding="utf-8")
    yield from (package.name for package in plan.kits.build.packages)


def last_failure() -> FailedBuild | None:
    try:
        roots = (places.work(), places.rehearsal_work(), places.cache())
    except UsageError:  # WINWHEELS_WORK is wrong, which the report's doctor will say
        return None
    found = []
    for root in roots:
        with suppress(OSError):
            found.append(files.read_json(root / _RECORD, FailedBuild))
    return max(filter(None, found), key=lambda failed: failed.time, default=None)


def _versions() -> Iterator[str]:
    yield f"winwheels {version()}"
    yield f"Python {platform.python_version()} at {sys.base_prefix}"
    yield platform.platform()


def _doctor() -> Iterator[str]:
    from winwheels.diagnose import doctor

    try:
        yield from map(str, doctor.examine())
    except Failure as failure:
        yield f"doctor stopped: {failure}"


def _registry_settings() -> dict[str, str]:
    """Asking pip is slow, and no build sees these, so `recording` does without."""
    from winwheels.fetch import registries

    settings: dict[str, str] = {}
    with suppress(Failure):  # a report is most wanted when they cannot be read
        settings |= registries.pip_settings()
    with suppress(Failure):
        settings["conda channel"] = registries.conda_channel()
    return settings


def _code_block(text: str) -> str:
    """The fence is longer than any run of backticks inside, so that a log stays text."""
    lines = []
    for line in text.rstrip().splitlines():
        if len(line) > _LONGEST_LINE:
            line = f"{line[:_LONGEST_LINE]} [...]"
        lines.append(line)
    text = "\n".join(lines)
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}text\n{text}\n{fence}"


def markdown(failed: FailedBuild | None) -> str:
    from winwheels.diagnose.redact import redact

    sections = {"Build": "No failed build is recorded on this machine."}
    if failed:
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(failed.time))
        sections = {"Build": f"{failed.title} failed on {when}, in the task {failed.stage}."}
        sections |= failed.sections
    sections |= {"Versions": "\n".join(_versions()), "Doctor": "\n".join(_doctor())}
    settings, parts = _registry_settings(), []
    for name, text in sections.items():
        parts.append(f"## {name}\n\n{_code_block(redact(text, settings))}\n")
    return "\n".join([f"{_TITLE}\n", *parts])


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_TITLE)) == _TITLE.encode()

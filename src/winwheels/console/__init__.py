"""What the user sees: a bar with time left on a terminal, and plain lines anywhere else."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from winwheels.wording import time_text

Advance = Callable[[int, int], None]  # done, total
_SECONDS_BETWEEN_LINES = 30


@dataclass
class Settings:
    program: str = "doit"  # how the user started us
    verbose: bool = False
    label: str = ""  # with -n: the build that this process is working on
    transcript: deque[str] = field(default_factory=lambda: deque(maxlen=60))  # for `report`


settings = Settings()


def hint(text: str) -> str:
    """Messages write a command as "`doit ...`". This puts in the program that the user ran."""
    return text.replace("`doit ", f"`{settings.program} ")


def write(text: str) -> None:
    """Print lines on standard error, which gets all that is not a command's result."""
    settings.transcript.append(text)
    _print(hint(text))


def _print(text: str) -> None:
    if settings.label:
        text = "\n".join(line and f"[{settings.label}] {line}" for line in text.split("\n"))
    print(f"{text}\n", end="", file=sys.stderr, flush=True)  # in one write, as workers share it


def say(message: str, topic: str = "") -> None:
    """Tell of progress, with the topic in a column of its own."""
    first, *rest = message.split("\n")
    write("\n".join([f"{topic:<8}{first}", *(f"{'':<8}{line}" for line in rest)]))


def tool_output(text: str) -> None:
    """With --verbose, show what a tool printed. The bar keeps GitHub from obeying it."""
    for line in text.splitlines() if settings.verbose else ():
        with suppress(OSError):  # a closed pipe must not keep the line from the log
            _print(f"      | {line}")


@contextmanager
def folded(title: str) -> Iterator[None]:
    """On GitHub Actions, what the block prints is one folded group, unless builds interleave."""
    if not os.environ.get("GITHUB_ACTIONS") or settings.label:
        yield
        return
    _print(f"::group::{title}")
    try:
        yield
    finally:
        _print("::endgroup::")


@contextmanager
def progress(topic: str, amount: Callable[[int], str] = str) -> Iterator[Advance]:
    started = shown = time.monotonic()
    first = last = -1

    def describe(done: int, total: int) -> str:
        nonlocal started, first, last
        if first < 0 or done < last:  # the pace counts from the first step of each run
            started, first = time.monotonic(), done
        last = done
        if not first < done <= total:
            return f"{amount(done)} of {amount(total)}"
        left = (time.monotonic() - started) * (total - done) / (done - first)
        return f"{amount(done)} of {amount(total)}, about {time_text(left)} left"

    def print_line(done: int, total: int) -> None:
        nonlocal shown
        line = describe(done, total)
        if time.monotonic() - shown >= _SECONDS_BETWEEN_LINES:
            shown = time.monotonic()
            say(line)

    if not sys.stderr.isatty() or os.environ.get("CI") or settings.verbose or settings.label:
        yield print_line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress

    columns = (f"{topic:<7}", BarColumn(), "{task.description}")
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda done, total: bar.update(
            task, completed=done, total=total or None, description=describe(done, total)
        )

"""What the user sees: a bar with time left on a terminal, and plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from winwheels.text import time_text

Advance = Callable[[int, int], None]  # done, total
_SECONDS_BETWEEN_LINES = 30


def say(message: str, topic: str = "") -> None:
    """Tell of progress. This is never a command's result, so it stays off standard output."""
    first, *rest = message.split("\n")
    lines = [f"{topic:<8}{first}", *(f"{'':<8}{line}" for line in rest)]
    print("\n".join(lines), file=sys.stderr, flush=True)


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

    if not sys.stderr.isatty() or os.environ.get("CI"):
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

"""What the user sees: colour and bars on a terminal, and plain lines anywhere else.

`terminal` is imported only where there is one, because rich is slow to import.
"""

import json
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Protocol, TextIO

from winwheels.wording import time_text

Advance = Callable[[int, int], None]  # done, total
_Show = Callable[[int, int, str], None]  # done, total, and both in words

RELAYED = "WINWHEELS_RELAYED"  # set where another winwheels reads our standard error
_PROGRESS_MARK = "winwheels-progress: "
_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_MARKS = 30, 0.5


class Progress(Protocol):
    def __call__(self, done: int, total: int, /, left: float | None = None) -> None:
        """Without `left`, in seconds, every step counts the same."""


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
    _print(hint(text), sys.stderr)


def say(message: str, topic: str = "") -> None:
    """Tell of progress, with the topic in a column of its own."""
    first, *rest = message.split("\n")
    write("\n".join([f"{topic:<8}{first}", *(f"{'':<8}{line}" for line in rest)]))


def answer(text: str) -> None:
    """Print a result that is made of sentences, on standard output."""
    _print(hint(text), sys.stdout)


def print_path(path: os.PathLike[str]) -> None:
    """Print a result for scripts. Someone who has just been shown that path is spared a repeat."""
    was_shown = settings.transcript and settings.transcript[-1].endswith(f" {path}")
    if not (was_shown and _is_terminal(sys.stdout) and _is_terminal(sys.stderr)):
        print(path)


def tool_output(text: str) -> None:
    """With --verbose, show what a tool printed. The bar keeps GitHub from obeying it."""
    if not settings.verbose:
        return
    for line in text.splitlines():
        with suppress(OSError):  # a closed pipe must not keep the line from the log
            _print(f"      | {line}", sys.stderr)


def _is_terminal(stream: TextIO) -> bool:
    """Builds that run side by side cannot share one, and CI only pretends to have one."""
    return stream.isatty() and not settings.label and not os.environ.get("CI")


def _print(text: str, stream: TextIO) -> None:
    if _is_terminal(stream):
        from winwheels.console import terminal

        terminal.print_lines(text, stream)
        return
    if settings.label:
        text = "\n".join(line and f"[{settings.label}] {line}" for line in text.split("\n"))
    print(f"{text}\n", end="", file=stream, flush=True)  # in one write, as workers share it


@contextmanager
def folded(title: str) -> Iterator[None]:
    """On GitHub Actions, what the block prints is one folded group, unless builds interleave."""
    if not os.environ.get("GITHUB_ACTIONS") or settings.label:
        yield
        return
    _print(f"::group::{title}", sys.stderr)
    try:
        yield
    finally:
        _print("::endgroup::", sys.stderr)


@contextmanager
def progress(topic: str, amount: Callable[[int], str] = str) -> Iterator[Progress]:
    """`amount` puts a number into words."""
    started = time.monotonic()
    first = last = -1

    def advance(done: int, total: int, /, left: float | None = None) -> None:
        nonlocal started, first, last
        if first < 0 or done < last:  # the pace counts from the first step of each run
            started, first = time.monotonic(), done
        last = done
        description = f"{amount(done)} of {amount(total)}"
        if left is None and first < done <= total:
            left = (time.monotonic() - started) * (total - done) / (done - first)
        if left is not None:
            description += f", about {time_text(left)} left"
        show(done, total, description)

    with _display(topic) as show:
        yield advance


def _display(topic: str) -> AbstractContextManager[_Show]:
    if os.environ.get(RELAYED):
        return _marks(topic)
    if _is_terminal(sys.stderr) and not settings.verbose:
        from winwheels.console import terminal

        return terminal.bar(topic)
    return _now_and_then(_SECONDS_BETWEEN_LINES, lambda done, total, description: say(description))


@contextmanager
def _now_and_then(seconds: float, show: _Show) -> Iterator[_Show]:
    shown = time.monotonic()

    def show_if_due(done: int, total: int, description: str) -> None:
        nonlocal shown
        if time.monotonic() - shown >= seconds:
            shown = time.monotonic()
            show(done, total, description)

    yield show_if_due


@contextmanager
def _marks(topic: str) -> Iterator[_Show]:
    """Lines for `relaying`: the topic begins a bar, three values move it, and nothing ends it."""

    def mark(*values: object) -> None:
        _print(_PROGRESS_MARK + json.dumps(values), sys.stderr)

    mark(topic)
    try:
        with _now_and_then(_SECONDS_BETWEEN_MARKS, mark) as show:
            yield show
    finally:
        mark()


@contextmanager
def relaying() -> Iterator[Callable[[str], None]]:
    """Gives a function for each line that a winwheels with `RELAYED` prints on standard error."""
    bars: list[tuple[ExitStack, _Show]] = []

    def relay(line: str) -> None:
        if not line.startswith(_PROGRESS_MARK):
            write(line)
            return
        match json.loads(line.removeprefix(_PROGRESS_MARK)):
            case [topic]:
                stack = ExitStack()
                bars.append((stack, stack.enter_context(_display(topic))))
            case [done, total, description]:
                bars[-1][1](done, total, description)
            case []:
                bars.pop()[0].close()

    try:
        yield relay
    finally:
        for stack, _ in reversed(bars):  # the other one was killed
            stack.close()

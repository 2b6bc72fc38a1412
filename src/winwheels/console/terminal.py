"""Colour, wrapped sentences and progress bars. Only output to a terminal comes here."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

_BAR_WIDTH = 22  # with the longest description, a bar then fits into 80 columns
# What may stand at the start of a line, with its style. Wrapped text lines up behind it.
_HEADS = {
    re.compile(r"error: "): "bold red",
    re.compile(r"cause: |fix:   "): "cyan",
    re.compile(r"ok {7}.{13}"): "green",  # the three states of `doctor`, each with its subject
    re.compile(r"note {5}.{13}"): "yellow",
    re.compile(r"missing {2}.{13}"): "bold red",
    re.compile(r"(?=[a-z]+ )[a-z ]{7} (?=\S)"): "cyan",  # a topic
    re.compile(r" {8}(?=\S)| {22}(?=\S)"): "",  # a further line of either
}
# A word, or a whole command between backticks, which must stay in one piece to be copied.
_WORD = re.compile(r"(?:`[^`]*`|\S)+ *")
_IS_A_COMMAND = re.compile(r"\b(sudo|winget|icacls|setup\.exe)\b")

_drawing: list[Progress] = []


def _console(stream: TextIO) -> Console:
    if _drawing and stream is sys.stderr:  # it prints above its bar
        return _drawing[0].console
    color_system = None if os.environ.get("NO_COLOR") else "auto"
    return Console(file=stream, color_system=color_system, highlight=False)  # type: ignore[arg-type]


def print_lines(text: str, stream: TextIO) -> None:
    console = _console(stream)
    for line in text.split("\n"):
        console.print(_formatted(line, console.width), soft_wrap=True)


def _formatted(line: str, width: int) -> Text:
    head, style = "", ""
    for pattern, its_style in _HEADS.items():
        if found := pattern.match(line):
            head, style = found[0], its_style
            break
    body = line.removeprefix(head)
    # An indented line is a tool's own output, whose columns mean something.
    if not body.startswith(" ") and not _IS_A_COMMAND.search(body):
        body = ("\n" + " " * len(head)).join(_wrapped(body, width - len(head)))
    formatted = Text(head + body)
    formatted.stylize(style, 0, len(head.partition(" ")[0]))
    formatted.highlight_regex("`[^`]+`", "bold")
    return formatted


def _wrapped(sentence: str, width: int) -> list[str]:
    """Unlike `textwrap`, this never breaks a command. A long path is left to the terminal."""
    lines = [""]
    for word in _WORD.findall(sentence):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return [line.rstrip() for line in lines]


@contextmanager
def bar(topic: str) -> Iterator[Callable[[int, int, str], None]]:
    """Gives a function of what is done, the total and their description. Until then, it pulses."""
    if _drawing:  # the outer task's bar goes on
        yield lambda done, total, description: None
        return
    columns = (
        TextColumn(f"{topic:<7}", style="cyan"),
        BarColumn(_BAR_WIDTH),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    progress = Progress(
        *columns, console=_console(sys.stderr), transient=True, refresh_per_second=4
    )
    task = progress.add_task("", total=None)

    def show(done: int, total: int, description: str) -> None:
        progress.update(task, completed=done, total=total or None, description=description)

    _drawing.append(progress)
    try:
        with progress:
            yield show
    finally:
        _drawing.clear()

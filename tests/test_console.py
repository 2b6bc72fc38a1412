import io
import re
import sys
from pathlib import Path

import pytest

from winwheels import console


def run_steps(monkeypatch):
    """Ten minutes of configuring, then one step every 20 seconds."""
    clock = [0]
    monkeypatch.setattr(console, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    with console.progress("compile") as advance:
        for step in range(1, 6):
            clock[0] = 600 + 20 * step
            advance(step, 10)


def test_away_from_a_terminal_progress_is_a_plain_line_now_and_then(monkeypatch, capsys):
    run_steps(monkeypatch)
    assert capsys.readouterr().err.split() == [
        "1",
        "of",
        "10",
        "3",
        "of",
        "10,",
        "about",
        "2m20s",
        "left",
        "5",
        "of",
        "10,",
        "about",
        "1m40s",
        "left",
    ]


def test_a_terminal_gets_a_bar_with_the_time_left(monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("CI", raising=False)
    run_steps(monkeypatch)
    assert "5 of 10, about 1m40s left" in terminal.getvalue()
    assert "━" in terminal.getvalue() or "--" in terminal.getvalue()


@pytest.fixture
def screen(monkeypatch):
    """Gives a function that makes both streams one terminal of 40 columns."""

    def attach():
        terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
        monkeypatch.setattr(sys, "stderr", terminal)
        monkeypatch.setattr(sys, "stdout", terminal)
        return terminal

    monkeypatch.setattr(console, "settings", console.Settings("winwheels"))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "40")
    for name in ("CI", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return attach


MESSAGE = (
    "To keep them, run `doit refresh:hello --quick` or else add --discard-edits to [the] command."
)
no_legacy_console = pytest.mark.skipif(
    sys.platform == "win32", reason="not run: a string is no Windows console"
)


@no_legacy_console
def test_a_terminal_gets_colour_and_whole_words_and_commands(screen):
    terminal = screen()
    console.say(MESSAGE, "patch")
    console.write(
        "error: It failed.\n  a tool's own line stays as it is, however long\nRun: sudo apt-get install a b c d e f g h i j k"
    )
    assert "\x1b[1;31merror:\x1b[0m" in terminal.getvalue()
    assert re.sub(r"\x1b\[[\d;]*m", "", terminal.getvalue()).splitlines() == [
        "patch   To keep them, run",
        "        `winwheels refresh:hello --quick`",
        "        or else add --discard-edits to",
        "        [the] command.",
        "error: It failed.",
        "  a tool's own line stays as it is, however long",
        "Run: sudo apt-get install a b c d e f g h i j k",
    ]


@no_legacy_console
def test_no_color_and_a_pipe_get_plain_text(screen, monkeypatch, capsys):
    console.say(MESSAGE, "patch")
    assert capsys.readouterr().err == f"patch   {MESSAGE.replace('`doit', '`winwheels')}\n"
    monkeypatch.setenv("NO_COLOR", "1")
    terminal = screen()
    console.write(f"error: {MESSAGE}")
    assert terminal.getvalue().startswith("error: To keep") and "\x1b" not in terminal.getvalue()


def test_a_path_is_shown_once_on_a_terminal_and_always_to_a_script(screen, capsys):
    console.say("a.whl", "build")
    console.print_path(Path("a.whl"))
    assert capsys.readouterr().out == "a.whl\n"
    terminal = screen()
    console.say("a.whl", "build")
    console.print_path(Path("a.whl"))
    assert terminal.getvalue().count("a.whl") == 1


def test_the_progress_of_a_winwheels_under_wine_becomes_a_bar(screen, monkeypatch, capsys):
    with monkeypatch.context() as inner:
        inner.setenv(console.RELAYED, "1")
        console.say("a.c", "patch")
        run_steps(inner)
    lines = capsys.readouterr().err.splitlines()
    monkeypatch.setenv("COLUMNS", "80")
    terminal = screen()
    with console.relaying() as relay:
        for line in lines:
            relay(line)
    shown = terminal.getvalue()
    assert "a.c" in shown and "5 of 10, about 1m40s left" in shown and "progress" not in shown

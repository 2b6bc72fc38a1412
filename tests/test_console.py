import io
import sys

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

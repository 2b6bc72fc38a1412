import subprocess
import sys

import pytest
from support.project import CHECKOUT

from winwheels.cli.flags import duration
from winwheels.system import places


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("build:tvm-fi", "Did you mean 'tvm-ffi'?"),
        ("biuld:tvm-ffi", "Did you mean 'build'?"),
        ("build tvm-ffi", "Did you mean 'build:tvm-ffi'?"),
        ("tvm-ffi", "Did you mean 'build:tvm-ffi'?"),
        ("build:tvm-ffi --statc", "Did you mean '--static'?"),
        ("build:tvm-ffi --cuda_arch=8.6", "Did you mean '--cuda-arch'?"),
        ("build:tvm-ffi python=3.12", "Did you mean '--python'?"),
        ("build:tvm-ffi --toolchain mingw", "Did you mean 'mingw-cross'?"),
        ("build:tvm-ffi --version 0.1.61", "Did you mean '0.1.16'?"),
        ("build:tvm-ffi --static", "has no static variant"),
        ("build:tvm-ffi --python 3.7", "Choose from: 3.10, 3.11, 3.12, 3.13, 3.14, 3.14t"),
        ("build:tvm-ffi --jobs 0", "whole number above 0"),
        ("build:tvm-ffi --jobs", "expected one argument"),
        ("build:tvm-ffi --deadline 90", "Write 5h30m"),
        ("build:tvm-ffi -n 2", "goes before the command"),
        ("--quick build:tvm-ffi", "flags go after its recipe"),
        ("-n two build:tvm-ffi", "two"),
        ("list nope", "'nope' is not a task"),
        ("info", "must select *one* task"),
        ("info biuld:tvm-ffi", "Did you mean 'build'?"),
        ("clean build:tvm-fi", "Did you mean 'tvm-ffi'?"),
        ("forget build", "Did you mean 'build:RECIPE'?"),
        ("doctor:tvm-ffi", "Did you mean 'doctor'?"),
        ("inspect nothing.whl", "does not exist"),
        ("explain .", "is a folder"),
    ],
)
def test_a_slip_is_named_with_its_fix(project, words, said):
    result = project.run(*words.split())
    assert (result.code, result.out) == (2, "")
    assert said in result.err
    assert not project.work.exists()


def test_a_toolchain_of_the_other_host_is_refused_at_once(project):
    other, own = ("msvc", "mingw-cross") if places.HOST == "linux" else ("mingw-cross", "msvc")
    message = project.fails("build:tvm-ffi", "--toolchain", other)
    assert (
        f"Use --toolchain {own} here" in message and f"plan:tvm-ffi --toolchain {other}" in message
    )
    assert not project.work.exists()


@pytest.mark.parametrize(
    ("typed", "seconds"), [("5h30m", 19800), ("1.5H", 5400), ("90 min", 5400), ("1h 2m 3s", 3723)]
)
def test_durations(typed, seconds):
    assert duration(typed) == seconds


@pytest.mark.parametrize("words", ["", "--help", "-h", "help"])
def test_help_lists_our_commands_and_doits(project, words):
    said = project.ok(*words.split()).out
    assert all(word in said for word in ("build:R", "forget", "--continue"))
    assert "dumpdb" not in said


@pytest.mark.parametrize("words", ["build:tvm-ffi --help", "help build", "help build:tvm-ffi"])
def test_help_on_one_command_lists_its_flags(project, words):
    assert "--cuda-arch" in project.ok(*words.split()).out


def test_help_on_a_command_of_doit_lists_its_flags(project):
    assert "--dry-run" in project.ok("clean", "--help").out
    assert project.ok("help", "clean").out == project.ok("clean", "--help").out


def test_hints_name_the_program_that_was_run(project, monkeypatch):
    words = ("plan:tvm-ffi", "--version", "9")
    assert "`doit pin:tvm-ffi" in project.fails(*words)
    assert "`python -m winwheels pin:tvm-ffi" in project.start(*words).communicate()[1]
    monkeypatch.setenv("WINWHEELS_PROGRAM", r".\doitw.cmd")
    assert r"`.\doitw.cmd pin:tvm-ffi" in project.fails(*words)
    log = project.write(
        "log", "ImportError: DLL load failed: The specified module could not be found."
    )
    assert r"`.\doitw.cmd inspect" in project.ok("explain", log, "--json").json["fix"]
    assert "`ww pin:tvm-ffi" in project.fails("--program=ww", *words)


def test_doit_in_the_checkout_is_the_same_program(project):
    def doit(*words):
        return subprocess.run(
            [sys.executable, "-m", "doit", *words],
            cwd=CHECKOUT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    assert (
        doit("plan:tvm-ffi", "--python=3.13", "--json")
        == project.ok("plan:tvm-ffi", "--python=3.13", "--json").out
    )
    assert {"build:tvm-ffi", "doctor", "test", "lint"} <= set(doit("list", "--all").split())
    assert "build:R" in doit("--help")
    assert doit("forget", "patch:tvm-ffi") == "forgetting patch:tvm-ffi\n"
    assert not list(CHECKOUT.glob(".doit.db*"))


def test_a_crash_while_planning_is_not_blamed_on_the_user(project, monkeypatch):
    monkeypatch.setattr("winwheels.pipeline.execution.make_plan", lambda *_: 1 / 0)
    crashed = project.run("build:tvm-ffi", may_crash=True)
    assert crashed.code == 70 and "ZeroDivisionError" in crashed.err

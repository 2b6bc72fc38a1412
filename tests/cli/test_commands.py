import subprocess
import sys
from graphlib import TopologicalSorter

import pytest
from doit.cmd_run import Run
from support.project import CHECKOUT

from winwheels import places
from winwheels.cli.flags import duration
from winwheels.cli.loader import Loader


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
        ("build:tvm-ffi --python 3.7", "Choose from: 3.11, 3.12, 3.13"),
        ("build:tvm-ffi --jobs 0", "whole number above 0"),
        ("build:tvm-ffi --jobs", "expected one argument"),
        ("build:tvm-ffi --deadline 90", "Write 5h30m"),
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


def test_with_no_words_it_lists_its_commands(project):
    assert "build:R" in project.ok().out
    assert "--cuda-arch" in project.ok("build:tvm-ffi", "--help").out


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
    assert {"build:tvm-ffi", "doctor", "test", "lint"} <= set(doit("list").split())
    assert not list(CHECKOUT.glob(".doit.db*"))


def test_a_recipe_that_two_others_need_runs_once_and_first(project):
    for name, needs in (("a", []), ("b", ["a"]), ("hello", ["a", "b"])):
        listed = ", ".join(f'{{ recipe = "{need}" }}' for need in needs)
        project.recipe({"f": name}, name=name, top=f"needs = [{listed}]")
    tasks = Loader().load_tasks(
        Run(task_loader=Loader()), goals := ["build:hello", "--toolchain", "msvc"]
    )
    after = {task.name: task.task_dep for task in tasks}
    order = list(TopologicalSorter(after).static_order())
    assert [name.split("/")[1][0] for name in order if name.startswith("compile/")] == [
        "a",
        "b",
        "h",
    ]
    assert goals == order[-1:]

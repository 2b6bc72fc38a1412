"""`-n`: several builds at once, each in a worker process."""

import os
import re
import signal
import time

import psutil
import pytest
from support.sources import PLAIN

from winwheels.formats.request import Request
from winwheels.pipeline import execution
from winwheels.planning.planner import make_plan
from winwheels.system.machine import Machine

# Configuring announces itself, and waits until the file `until` exists.
WAITING = """\
cmake_minimum_required(VERSION 3.26)
project({name} NONE)
execute_process(COMMAND sh -c "echo $$ $MAX_JOBS > {root}/{name}.tmp; mv {root}/{name}.tmp {root}/{name}
  until test -e {root}/{until}; do sleep 0.1; done")
install(FILES LICENSE DESTINATION share)
"""


def waiting_recipe(project, name, until):
    lists = WAITING.format(name=name, root=project.root, until=until)
    project.recipe({"LICENSE": "Free.", "CMakeLists.txt": lists}, name=name, top='build = "cmake"')


def announced(project, name):
    pid, jobs = (project.root / name).read_text().split()
    return int(pid), int(jobs)


def wait_until(condition):
    give_up = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_two_recipes_are_patched_and_each_line_names_its_build(project):
    for name in ("one", "two"):
        project.recipe(PLAIN, name=name, top='build = "cmake"')
    build = project.start("-n", "2", "patch:one", "patch:two")
    said = build.communicate()[1]
    assert build.returncode == 0, said
    assert sorted(re.findall(r"^\[(\w+)-1.0-\S+\] patch +0 patches", said, re.M)) == ["one", "two"]


def test_a_workers_failure_keeps_its_message_and_exit_code(project):
    project.recipe(PLAIN, top='build = "cmake"')
    build = project.start("-n", "2", "patch:hello", "--deadline", "0s")
    said = build.communicate()[1]
    assert build.returncode == 75 and "error: The deadline came" in said


@pytest.mark.builds
def test_two_builds_compile_at_once_and_share_the_jobs(project):
    waiting_recipe(project, "one", until="two")
    waiting_recipe(project, "two", until="one")
    words = ["-n", "2", "compile:one", "compile:two", "--jobs", "6", "--deadline", "4m"]
    build = project.start(*words)
    said = build.communicate()[1]
    assert build.returncode == 0, said
    assert [announced(project, name)[1] for name in ("one", "two")] == [3, 3]

    waiting_recipe(project, "one", until="one")
    project.start(*words).communicate()
    assert announced(project, "one")[1] == 6  # the other build is up to date


def test_the_pools_that_guard_memory_are_shared_too(project):
    project.recipe(PLAIN)
    plan = make_plan(Request(recipe="hello"), Machine(cores=64, memory=41))
    half = make_plan(Request(recipe="hello"), Machine(cores=32, memory=21))
    shared = execution.share(plan, 2)
    assert (shared.jobs, shared.options) == (half.jobs, half.options) != (plan.jobs, plan.options)


@pytest.mark.builds
@pytest.mark.parametrize(
    ("stop", "code", "message"),
    [
        (lambda main, worker: os.killpg(main, signal.SIGINT), 130, "interrupted"),
        (lambda main, worker: os.kill(main, signal.SIGKILL), -9, ""),
        (
            lambda main, worker: os.kill(worker, signal.SIGKILL),
            1,
            "worker process of -n was killed",
        ),
    ],
    ids=["ctrl-c", "kill", "killed-worker"],
)
def test_a_stop_ends_every_process_and_the_next_run_carries_on(project, stop, code, message):
    for name in ("one", "two"):
        waiting_recipe(project, name, until="go")
    words = ["-n", "2", "compile:one", "compile:two", "--deadline", "4m"]
    with project.start(
        *words, process_group=0, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as build:
        wait_until(lambda: all((project.root / name).exists() for name in ("one", "two")))
        family = psutil.Process(build.pid).children(recursive=True)
        parents = psutil.Process(announced(project, "one")[0]).parents()
        stop(build.pid, next(one.pid for one in parents if one.ppid() == build.pid))
        said = build.communicate()[1]
    assert build.returncode == code and message in said and "Traceback" not in said, said
    wait_until(lambda: all(map(is_gone, family)))

    (project.root / "go").touch()
    assert project.ok("compile:one", "compile:two").err.count("patch   up to date") == 2

import queue
import threading
import time

import pytest
from support import sources

from winwheels.compile.distcc.client import WorkerPool
from winwheels.compile.run import Run
from winwheels.formats.request import Request
from winwheels.pipeline.execution import plan_for

QUICK = [f"lib/quick{number}.c.obj" for number in range(200)]
SLOW = [f"gen/slow{number}.cpp.obj" for number in range(10)]
COSTS = 'step-costs = { "*.obj" = 2, "gen/*.obj" = 100 }'


@pytest.fixture
def estimates(project, monkeypatch):
    """Plays Ninja's lines on a machine three times as slow as the table's. Gives each estimate."""
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "time", lambda: clock[0])
    monkeypatch.setattr(threading.Thread, "start", threading.Thread.run)
    monkeypatch.setattr(Run, "needed_files", lambda run: ["../src/a.c", *QUICK, *SLOW])

    def play(top, made=(), only=None, **flags):
        project.recipe(sources.PLAIN, top=top)
        plan = plan_for(Request(recipe="hello", **flags))
        for name in made:
            project.write(plan.folders.build / name, "")
        run, said = Run(plan, {}, WorkerPool(plan)), []
        run.advance = lambda done, total, left: said.append(left)
        steps = [name for name in QUICK + SLOW if name not in made][:only]
        for done, name in enumerate(steps, 1):
            clock[0] += 3 * (100 if name in SLOW else 2)
            project.write(plan.folders.build / name, "")
            run.hear(f"[{done}/{len(steps)}] Building C object {name}\n".replace("/s", "\\s"))
        return said

    return play


def test_slow_steps_that_come_late_are_counted_from_the_start(estimates):
    first, second, *_, last_but_one, last = estimates(COSTS)
    assert (first, second, last_but_one, last) == pytest.approx(
        (None, 3 * (198 * 2 + 10 * 100), 300, 0)
    )


def test_a_resumed_build_counts_only_what_is_missing(estimates):
    assert estimates(COSTS, made=SLOW[1:])[1] == pytest.approx(3 * (198 * 2 + 100))


def test_a_short_run_is_not_charged_with_the_whole_build(estimates):
    assert estimates(COSTS, only=3)[1] == pytest.approx(3 * (198 * 2 + 10 * 100) / 208)


def test_without_costs_every_step_counts_the_same(estimates):
    assert estimates("")[1] == 208 * 6


@pytest.mark.parametrize(("deadline", "warnings"), [(2000, 1), (5000, 0)])
def test_a_deadline_that_is_too_near_is_told_once(estimates, capsys, deadline, warnings):
    estimates(COSTS, deadline=deadline)
    said = capsys.readouterr().err
    assert said.count("more than --deadline allows") == warnings
    assert ("about 1h07m are left" in said) == bool(warnings)


def test_a_slow_listing_holds_no_line_of_the_build_back(project, monkeypatch):
    lines_were_heard, listed_in_time = threading.Event(), queue.Queue()
    monkeypatch.setattr(
        Run, "needed_files", lambda run: listed_in_time.put(lines_were_heard.wait(30)) or []
    )
    project.recipe(sources.PLAIN, top=COSTS)
    plan = plan_for(Request(recipe="hello"))
    run = Run(plan, {}, WorkerPool(plan))
    run.advance = lambda done, total, left: None
    run.hear("[1/2] Building C object a.obj")
    run.hear("[2/2] Building C object b.obj")
    lines_were_heard.set()
    assert listed_in_time.get(timeout=30)

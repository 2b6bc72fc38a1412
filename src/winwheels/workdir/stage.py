"""Runs a stage only when one of its inputs changed, and says which.

doit's own state files survive neither `kill -9` nor a second build, so each stage keeps a stamp:
its inputs, and what came of them. The stamp is removed before the stage runs, and written after.
"""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from winwheels import console
from winwheels.errors import DeadlineReached
from winwheels.planning.plan import Plan
from winwheels.system import alarm, files
from winwheels.wording import some
from winwheels.workdir import file_times, leases

Inputs = dict[str, str]
NOT_RUN = "it has not run to its end, or was forgotten"
_WRITING_STAGES = ("patch", "compile", "wheel")  # the stages that leave files for later ones
_GRACE = 4  # seconds after the deadline, for a stage that stops its own children in good order


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    summary: str = ""
    digest: str = ""  # changes when what the next stage reads has changed
    outputs: tuple[str, ...] = ()  # files that must stay as they are; the main one first
    report: dict[str, Any] = {}  # for the manifest, this stage's and the earlier ones'

    @property
    def wheel(self) -> Path:
        """The main output of each stage from `wheel` on."""
        return Path(self.outputs[0])


def _no_damage(plan: Plan) -> str:
    return ""


class Stage(NamedTuple):
    name: str
    inputs: Callable[[Plan, Outcome], Inputs]
    run: Callable[[Plan, Outcome], Outcome]
    damage: Callable[[Plan], str] = _no_damage  # another reason to run again, if any


class _Stamp(msgspec.Struct):
    inputs: Inputs
    outcome: Outcome
    states: list[tuple[int, ...] | None]


def _read(plan: Plan, name: str) -> _Stamp | None:
    return files.read_json(plan.folders.stamp(name), _Stamp)


def _write(plan: Plan, name: str, stamp: _Stamp) -> None:
    files.write(plan.folders.stamp(name), msgspec.json.encode(stamp))


def _state(output: str) -> tuple[int, ...] | None:
    try:
        return files.state(Path(output).stat())
    except (FileNotFoundError, NotADirectoryError):
        return None


def differences(old: Inputs, inputs: Inputs) -> str:
    changes = [f"{name} is gone" for name in old if name not in inputs]
    for name, value in inputs.items():
        if old.get(name) != value:
            changes.append(f"{name} {'changed' if name in old else 'is new'}")
    return some(changes)


def _changed_outputs(plan: Plan, name: str, stamp: _Stamp) -> str:
    """An output with its old size and time, but other signs of a change or a copy, is hashed."""
    states = [_state(output) for output in stamp.outcome.outputs]
    if states == stamp.states:
        return ""
    hashes, changes = file_times.recorded(plan.folders), []
    for output, was, now in zip(stamp.outcome.outputs, stamp.states, states, strict=True):
        if now is None:
            changes.append(f"{output} is gone")
        elif now != was:
            known = hashes.get(Path(output)) if was and was[:2] == now[:2] else None
            if not known or known.sha256 != files.sha256_of(Path(output)):
                changes.append(f"{output} was touched")
    if not changes:
        _write(plan, name, _Stamp(stamp.inputs, stamp.outcome, states))
    return some(changes)


def forget(plan: Plan, name: str) -> None:
    files.remove(plan.folders.stamp(name))


def finished(plan: Plan, name: str) -> Outcome:
    """What came of a stage that the task graph has already seen to."""
    stamp = _read(plan, name)
    if stamp is None:
        raise FileNotFoundError(2, "Removed while in use", str(plan.folders.stamp(name)))
    return stamp.outcome


def recorded(stage: Stage, plan: Plan, before: Outcome) -> Outcome | None:
    """What came of the stage's last run, if that had today's inputs. No output is looked at."""
    stamp = _read(plan, stage.name)
    return stamp.outcome if stamp and stamp.inputs == stage.inputs(plan, before) else None


def untouched(plan: Plan, name: str) -> list[Path]:
    """The outputs of a stage that are still as it left them."""
    stamp = _read(plan, name)
    pairs = zip(stamp.outcome.outputs, stamp.states, strict=True) if stamp else ()
    return [Path(output) for output, state in pairs if _state(output) == state]


def why_outdated(stage: Stage, plan: Plan, inputs: Inputs) -> str:
    """Empty if the stage is up to date. The caller holds the work folder's lock."""
    if (stamp := _read(plan, stage.name)) is None:
        return NOT_RUN
    reason = differences(stamp.inputs, inputs) or _changed_outputs(plan, stage.name, stamp)
    return reason or stage.damage(plan)


def seconds_left(plan: Plan) -> float | None:
    deadline = plan.request.deadline
    return None if deadline is None else deadline - time.time()


def out_of_time(doing: str) -> DeadlineReached:
    return DeadlineReached(
        f"The deadline came {doing}.", "Run the same command again: it carries on from here."
    )


def in_time(plan: Plan, doing: str) -> AbstractContextManager[None]:
    """Ends the block at the deadline, whatever it is waiting for."""
    left = seconds_left(plan)
    return alarm.after(None if left is None else max(left, 0) + _GRACE, out_of_time(doing))


def advance(
    stage: Stage, plan: Plan, before: Outcome, *, always: bool = False, quiet: bool = False
) -> Outcome:
    """Run the stage if it is outdated, or `always`. `quiet` leaves out the line "up to date"."""
    leases.take(plan.folders.root, [need.folders.root for need in plan.all_needs])
    file_times.restore(plan.folders)
    inputs = stage.inputs(plan, before)
    reason = why_outdated(stage, plan, inputs) or ("-a was given" if always else "")
    if not reason:
        if not quiet:
            console.say("up to date", stage.name)
        return finished(plan, stage.name)
    if reason != NOT_RUN:
        console.say(f"again, because {reason}", stage.name)
    if (left := seconds_left(plan)) is not None and left <= 0:
        raise out_of_time(f"before the {stage.name} stage")
    forget(plan, stage.name)
    try:
        with (
            in_time(plan, f"during the {stage.name} stage"),
            console.folded(f"{stage.name} {plan.title}"),
        ):
            outcome = stage.run(plan, before)
    finally:
        if stage.name in _WRITING_STAGES:
            with suppress(OSError):  # a full disk: only a copy of this folder would miss it
                file_times.record(plan.folders)
    states = [_state(output) for output in outcome.outputs]
    _write(plan, stage.name, _Stamp(inputs, outcome, states))
    console.say(outcome.summary, stage.name)
    return outcome

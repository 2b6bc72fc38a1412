"""Runs a stage only when one of its inputs changed, and says which.

doit's own state files survive neither `kill -9` nor a second build, so each stage keeps a stamp:
its inputs, and what came of them. The stamp is removed before the stage runs, and written after.
"""

import errno
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from winwheels import console
from winwheels.errors import DeadlineReached
from winwheels.planning.plan import Plan
from winwheels.system import alarm, file_state, files
from winwheels.system.file_state import FileState, Verdict
from winwheels.wording import some
from winwheels.workdir import file_times, leases, source_tree

Inputs = dict[str, str]
_Signature = tuple[int, ...]  # see `file_state.signature`; a stored one may lack the change time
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
    states: list[_Signature | None]  # of each output; None if it was missing


def _read(plan: Plan, name: str) -> _Stamp | None:
    return files.read_json(plan.folders.stamp(name), _Stamp)


def _write(plan: Plan, name: str, stamp: _Stamp) -> None:
    files.write(plan.folders.stamp(name), msgspec.json.encode(stamp))


def _signature(output: str) -> _Signature | None:
    try:
        return file_state.signature(Path(output), Path(output).stat())
    except (FileNotFoundError, NotADirectoryError):
        return None


def differences(old: Inputs, inputs: Inputs) -> str:
    """In words, for the user. Empty if there are none."""
    changes = [f"{name} is gone" for name in old if name not in inputs]
    for name, value in inputs.items():
        if name not in old:
            changes.append(f"{name} is new")
        elif old[name] != value:
            changes.append(f"{name} changed")
    return some(changes)


def _changed_outputs(plan: Plan, name: str, stamp: _Stamp) -> str:
    outputs = stamp.outcome.outputs
    signatures = [_signature(output) for output in outputs]
    if signatures == stamp.states:
        return ""
    known = file_times.recorded(plan.folders)
    changes = []
    for output, was, now in zip(outputs, stamp.states, signatures, strict=True):
        if now is None:
            changes.append(f"{output} is gone")
        elif now != was and not _is_true_copy(Path(output), was, known):
            changes.append(f"{output} was touched")
    if not changes:  # so that the copies are not read again
        _write(plan, name, _Stamp(stamp.inputs, stamp.outcome, signatures))
    return some(changes)


def _added_outputs(plan: Plan, stamp: _Stamp) -> str:
    """All of the install tree goes into the wheel, and `ninja install` in a shell adds to it."""
    outputs = set(stamp.outcome.outputs)
    if not outputs or not Path(min(outputs)).is_relative_to(plan.folders.install):
        return ""
    installed = (entry.path for _, entry in files.walk(plan.folders.install))
    return some([f"{path} is new" for path in installed if path not in outputs])


def _is_true_copy(output: Path, was: _Signature | None, known: dict[Path, FileState]) -> bool:
    """Whether an output has its old size, time and bytes. Only the file times have its hash."""
    if not was or output not in known:
        return False
    state = FileState(known[output].sha256, known[output].executable, *was)
    status = output.stat()
    return (
        state.has_size_and_time(status) and state.compare(output, status) is not Verdict.DIFFERENT
    )


def forget(plan: Plan, name: str) -> None:
    files.remove(plan.folders.stamp(name))


def finished(plan: Plan, name: str) -> Outcome:
    """What came of a stage that the task graph has already seen to."""
    stamp = _read(plan, name)
    if stamp is None:
        raise FileNotFoundError(errno.ENOENT, "Removed while in use", str(plan.folders.stamp(name)))
    return stamp.outcome


def recorded(stage: Stage, plan: Plan, before: Outcome) -> Outcome | None:
    """What came of the stage's last run, if that had today's inputs. No output is looked at."""
    stamp = _read(plan, stage.name)
    if stamp is None or stamp.inputs != stage.inputs(plan, before):
        return None
    return stamp.outcome


def untouched(plan: Plan, name: str) -> list[Path]:
    """The outputs of a stage that are still as it left them."""
    stamp = _read(plan, name)
    if stamp is None:
        return []
    pairs = zip(stamp.outcome.outputs, stamp.states, strict=True)
    return [Path(output) for output, was in pairs if _signature(output) == was]


def why_outdated(stage: Stage, plan: Plan, inputs: Inputs) -> str:
    """Empty if the stage is up to date. The caller holds the work folder's lock."""
    stamp = _read(plan, stage.name)
    if stamp is None:
        return NOT_RUN
    reason = differences(stamp.inputs, inputs) or _changed_outputs(plan, stage.name, stamp)
    return reason or _added_outputs(plan, stamp) or stage.damage(plan)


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
    if left is not None:
        left = max(left, 0) + _GRACE
    return alarm.after(left, out_of_time(doing))


def advance(
    stage: Stage, plan: Plan, before: Outcome, *, always: bool = False, quiet: bool = False
) -> Outcome:
    """Run the stage if it is outdated, or `always`. `quiet` leaves out the line "up to date"."""
    leases.take(plan.folders.root, [need.folders.root for need in plan.all_needs])
    file_times.restore(plan.folders)
    inputs = stage.inputs(plan, before)
    reason = why_outdated(stage, plan, inputs)
    if always and not reason:
        reason = "-a was given"
    if not reason:
        if not quiet:
            console.say("up to date", stage.name)
        return finished(plan, stage.name)
    if reason != NOT_RUN:
        console.say(f"again, because {reason}", stage.name)
    left = seconds_left(plan)
    if left is not None and left <= 0:
        raise out_of_time(f"before the {stage.name} stage")
    return _run(stage, plan, before, inputs)


def _run(stage: Stage, plan: Plan, before: Outcome, inputs: Inputs) -> Outcome:
    forget(plan, stage.name)
    try:
        with (
            in_time(plan, f"during the {stage.name} stage"),
            console.folded(f"{stage.name} {plan.title}"),
        ):
            outcome = stage.run(plan, before)
        # It is the last to take files from the source, such as licences.
        if stage.name == "wheel" and (edits := source_tree.survey(plan.folders).edited):
            raise source_tree.edits_error(plan, edits)
    finally:
        if stage.name in _WRITING_STAGES:
            with suppress(OSError):  # a full disk: only a copy of this folder would miss it
                file_times.record(plan.folders)
    signatures = [_signature(output) for output in outcome.outputs]
    _write(plan, stage.name, _Stamp(inputs, outcome, signatures))
    console.say(outcome.summary, stage.name)
    return outcome

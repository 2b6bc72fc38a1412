"""Keeps out of a wheel what the user saved in the work tree while its build ran.

No file system says who wrote a file. A change that the build's tools have not logged is therefore
taken back, and the build runs again. What it then changes in the same way is its own work.
"""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from winwheels import console, patch
from winwheels.errors import CommandError, EditsError
from winwheels.planning.folders import Folders
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wording import some
from winwheels.workdir import needs, source_tree, user_files
from winwheels.workdir.stage import Outcome

_MOST_RUNS = 3  # the last is for a user who saves during the second


def build_without_edits(plan: Plan, build: Callable[[], Outcome]) -> Outcome:
    folders = plan.folders
    outcomes, doubts = [], []
    for _ in range(_MOST_RUNS):
        outcomes.append(_run(plan, build))
        doubts.append(set(source_tree.read_ledger(folders).doubtful))
        if not (doubts[-1] or needs.damage(plan)):
            return _with_first_cost(outcomes[-1], outcomes[0])

    # A file that every run adds, with other bytes, holds a time or a temporary path.
    ledger = source_tree.read_ledger(folders)
    always_added = set(ledger.made).intersection(*doubts)
    if doubts[-1] - always_added or needs.damage(plan):
        raise EditsError(
            f"The work tree changed in another way during each of {_MOST_RUNS} builds, last in "
            f"{some(sorted(doubts[-1])) or folders.needs}.",
            "Save nothing there while it builds. If the build itself does this, patch it to write "
            "into its build tree.",
        )
    source_tree.write_ledger(folders, replace(ledger, doubtful={}))
    return _with_first_cost(outcomes[-1], outcomes[0])


def _run(plan: Plan, build: Callable[[], Outcome]) -> Outcome:
    folders = plan.folders
    _take_back_doubtful(plan)
    try:
        outcome = build()
    except CommandError:  # an edit may be the mend for this very error
        if edits := _give_back_edits(folders):
            console.say(f"put back your edits of {some(edits)}", "compile")
        raise
    edits = _give_back_edits(folders)
    user_files.release(folders)
    source_tree.write_ledger(folders, replace(source_tree.read_ledger(folders), on_trial={}))
    if edits:
        raise source_tree.edits_error(plan, edits)
    return outcome


def _take_back_doubtful(plan: Plan) -> None:
    """Also what changed during an earlier command's build, if that failed or was stopped."""
    folders = plan.folders
    edited = source_tree.survey(folders).edited
    ledger = source_tree.read_ledger(folders)
    if not ledger.doubtful:
        return
    console.say(
        f"{some(sorted(ledger.doubtful))} changed in the source during a build; building without "
        "that change, to see whether the build made it",
        "compile",
    )
    present = [name for name in ledger.doubtful if name in ledger.built and name not in edited]
    _shelve_held(folders, [name for name in present if name in ledger.on_trial])
    user_files.hold(folders, present)
    ledger.on_trial |= ledger.doubtful
    ledger.doubtful = {}
    ledger.undone += 1  # so that the project is configured anew
    source_tree.write_ledger(folders, ledger)
    patch.update(plan)


def _give_back_edits(folders: Folders) -> list[str]:
    """Of the source's own files on trial, those that the build has left alone are the user's."""
    found = source_tree.survey(folders)
    ledger = source_tree.read_ledger(folders)
    held = [name for name in ledger.on_trial if (folders.unclaimed / name).is_file()]
    changed_again = {*found.edited, *ledger.built}.intersection(held)
    _shelve_held(folders, changed_again)
    edits = [name for name in held if name in ledger.written and name not in changed_again]
    for name in edits:
        files.move(folders.unclaimed / name, folders.source / name)
        del ledger.on_trial[name]
    source_tree.write_ledger(folders, ledger)
    return edits


def _shelve_held(folders: Folders, names: Iterable[str]) -> None:
    paths = {name: folders.unclaimed / name for name in names}
    user_files.shelve(folders, {name: path for name, path in paths.items() if path.exists()})


def _with_first_cost(last: Outcome, first: Outcome) -> Outcome:
    """The first run did the compiling."""
    cost = dict(first.report["compile"])
    for key, value in last.report["compile"].items():
        if key.startswith("source_files"):
            cost[key] = value
    return replace(last, summary=first.summary, report=last.report | {"compile": cost})

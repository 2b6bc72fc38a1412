"""Looks up what a recipe's `accept` lets pass."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from winwheels.planning.plan import Plan


def matches(glob: str, subjects: Iterable[str]) -> bool:
    """In any letter case. A name with brackets, as of a test with parameters, matches itself."""
    glob = glob.lower()
    return any(one == glob or fnmatchcase(one, glob) for one in map(str.lower, subjects))


def accepted(plan: Plan, code: str, *subjects: str) -> str:
    """The recipe's reason, if it accepts this about any of the subjects."""
    for acceptance in plan.wheel.accept:
        if acceptance.code == code and matches(acceptance.about, subjects):
            return acceptance.reason
    return ""


def how_to_accept(code: str, subject: str) -> str:
    """The line for a recipe, as an error suggests it."""
    return f'accept = [{{ code = "{code}", about = "{subject}", reason = "..." }}]'

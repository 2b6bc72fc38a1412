"""Looks up what a recipe's `accept` lets pass."""

from fnmatch import fnmatchcase

from winwheels.planning.plan import Plan


def accepted(plan: Plan, code: str, *subjects: str) -> str:
    """The recipe's reason, if it accepts this about any of the subjects."""
    for acceptance in plan.wheel.accept:
        about = acceptance.about.lower()
        if acceptance.code == code and any(fnmatchcase(one.lower(), about) for one in subjects):
            return acceptance.reason
    return ""


def how_to_accept(code: str, subject: str) -> str:
    """The line for a recipe, as an error suggests it."""
    return f'accept = [{{ code = "{code}", about = "{subject}", reason = "..." }}]'

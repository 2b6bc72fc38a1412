"""Every failure that a user can meet. Each says what went wrong, and what to do next."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class Failure(Exception):
    exit_code = 1

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause}\n{fix}")
        self.cause = cause
        self.fix = fix


class UsageError(Failure):
    """The command line or a variable asks for something that does not exist or cannot work."""

    exit_code = 2


class RecipeError(UsageError):
    """A recipe, toolchain or lock file is wrong."""


class UnreadableError(UsageError):
    """A file is cut off, corrupt, past a limit, or not what its name says."""


class MachineError(Failure):
    """This machine lacks something that the build needs."""


class FetchError(Failure):
    """A source cannot be had, or is not what was pinned."""


class PatchError(Failure):
    """A patch cannot be read or does not apply."""


class EditsError(Failure):
    """The work tree holds edits that no patch has."""


class CommandError(Failure):
    """A child process failed."""


class WheelError(Failure):
    """What was built does not make a sound wheel."""


class SmokeError(Failure):
    """The installed wheel does not work."""


class DifferenceError(Failure):
    """Two builds of one plan gave different bytes."""


class ReleaseError(Failure):
    """A wheel of a release set is missing, or has not passed."""


class DeadlineReached(Failure):
    """Time ran out, and the same command carries on from here."""

    exit_code = 75  # EX_TEMPFAIL


class Bug(Failure):
    """winwheels itself has crashed, after printing a traceback."""

    exit_code = 70  # EX_SOFTWARE

    def __init__(self) -> None:
        super().__init__(
            "winwheels has a bug.", "Please send us the traceback, or what `doit report` writes."
        )


def as_failure(error: Failure | OSError) -> Failure:
    if isinstance(error, Failure):
        return error
    where = f"{error.filename2 or error.filename}: " if error.filename else ""
    fix = "Check that the path is right, and that you may use it."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        fix = "Free some space, or move WINWHEELS_WORK or WINWHEELS_CACHE, and run this again."
    return Failure(f"{where}{error.strerror or error}.", fix)


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that was probably meant, if any is alike."""
    known = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), known, n=1)
    return known[close[0]] if close else None


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """The fix for a word that is not among the choices. `otherwise` is for when none is alike."""
    listed = list(dict.fromkeys(choices))
    if meant := closest(word, listed):
        return f"Did you mean '{meant}'?"
    if otherwise:
        return otherwise
    return f"Choose from: {', '.join(listed)}." if listed else "There is none to choose."

"""Finds the first real error in a build log, and says what causes it."""

import re
from itertools import takewhile
from pathlib import Path
from typing import IO, NamedTuple

from winwheels.explain.lines import candidate_lines
from winwheels.explain.patterns import Cause, knowledge, required_text, search

_PROJECT = re.compile(r"\[([^\[\]]+\.vcxproj)\]$")  # MSBuild's last word on each line
_HANDLED = "During handling of the above exception"
_CMAKE_INDENT = 2  # CMake wraps a paragraph at this depth, and ends it with a blank line
_MOST_LINES = 12  # of a message; CMake's are whole, as they may quote a build


class Diagnosis(NamedTuple):
    line: int
    text: str
    excerpt: str  # the line, with what continues it
    known: Cause | None
    target: str = ""  # the object, project, extension or package that failed, if the log says

    @property
    def cause(self) -> str:
        if self.known:
            return self.known.cause
        return "winwheels does not know the cause of this error."

    @property
    def fix(self) -> str:
        if self.known:
            return self.known.fix
        return "Start from that line; later errors often follow from it."

    @property
    def retry(self) -> str:
        return self.known.retry if self.known else ""


def explain(log: Path | IO[bytes], start: int = 0) -> Diagnosis | None:
    """`start` is a byte offset: errors before it belong to an earlier attempt."""
    known = knowledge()
    patterns = known.telling_patterns()
    # What is reported if the log has no real error, the best first.
    handled = warning = aftermath = heading = None
    target = ""
    for number, line, following in candidate_lines(log, start, set(map(required_text, patterns))):
        if not search(patterns, line) or search(known.noise, line):
            continue
        if named := search(known.targets, line):
            target = named[1]
        later = following()
        excerpt = [line, *_continuation(line, later)]
        is_error = _is_error(line)
        if is_error:
            found = _innermost(number, excerpt, target)
        else:
            found = Diagnosis(number, line.strip(), "\n".join(excerpt), _cause_of(line))
        project = _PROJECT.search(line)
        found = found._replace(target=project[1] if project else target)

        if is_error and _was_handled(later[len(excerpt) - 1 :]):
            handled = found
        elif is_error or (found.known and not found.known.warning):
            return found
        elif found.known:
            warning = warning or found
        elif search(known.headings, line):
            heading = found
        elif search(known.aftermath, line):
            aftermath = aftermath or found
    return handled or warning or aftermath or heading


def _cause_of(line: str) -> Cause | None:
    for cause in knowledge().cause:
        if search(cause.match, line):
            return cause
    return None


def _was_handled(after_message: list[str]) -> bool:
    """Whether Python caught the error, and failed later."""
    for line in after_message:
        if line.strip():
            return _HANDLED in line
    return False


def _is_error(line: str) -> bool:
    """Whether it says what went wrong, and not only that something did."""
    known = knowledge()
    if not search(known.errors, line) or search(known.noise, line):
        return False
    is_frame = search((*known.headings, *known.aftermath), line)
    return not is_frame or any(search(cause.within, line) for cause in known.cause)


def _innermost(number: int, excerpt: list[str], target: str) -> Diagnosis:
    """CMake's message may quote another error, as from a build that it ran."""
    if "CMake Error" not in excerpt[0]:
        return _diagnose(number, excerpt, target)
    for offset, line in enumerate(excerpt[1:], 1):
        if not _is_error(line):
            continue
        below = excerpt[offset + 1 :]
        if _indent(line) == _indent(excerpt[0]) + _CMAKE_INDENT:
            rest = list(takewhile(str.strip, below))
        else:
            rest = _continuation(line, below)
        return _innermost(number + offset, [line, *rest], target)
    return _diagnose(number, excerpt, target)


def _diagnose(number: int, excerpt: list[str], target: str) -> Diagnosis:
    """An error's message may say the cause only in a later line, or across wrapped lines."""
    known = knowledge()
    message = "\n".join(excerpt)
    unwrapped = " ".join(message.split())
    for cause in known.cause:
        if cause.in_builds and not target:
            continue
        for offset, line in enumerate(excerpt):
            if search(cause.match, line) and (offset == 0 or not search(known.noise, line)):
                return Diagnosis(number + offset, line.strip(), message, cause)
        patterns = (*cause.match, *cause.within)
        if search(patterns, excerpt[0]) or search(patterns, unwrapped):
            return Diagnosis(number, excerpt[0].strip(), message, cause)
    return Diagnosis(number, excerpt[0].strip(), message, None)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _continuation(line: str, following: list[str]) -> list[str]:
    """The rest of an error's message: what is indented under it, and the compiler's notes."""
    known, is_cmake = knowledge(), "CMake Error" in line
    if not is_cmake:
        following = following[:_MOST_LINES]
    kept: list[str] = []
    for later in following:
        is_under = not later.strip() or _indent(later) > _indent(line)
        is_promised = not kept and line.endswith(":")
        if not (is_under or is_promised or search(known.continues, later)):
            break
        if not is_cmake and (search(known.ends, later) or _is_error(later)):
            break
        kept.append(later)
    return "\n".join(kept).rstrip().splitlines()

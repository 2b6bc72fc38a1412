"""Finds the first real error in a build log, and says what causes it."""

import re
from functools import cache
from pathlib import Path
from typing import IO, Literal, NamedTuple

from winwheels.explain.lines import candidate_lines
from winwheels.model import document
from winwheels.model.document import Table


class Cause(Table, frozen=True, kw_only=True):
    title: str
    match: tuple[str, ...]
    cause: str
    fix: str
    examples: tuple[str, ...]
    retry: Literal["", "again", "fewer-jobs"] = ""
    warning: bool = False  # the build goes on, so it counts only if no error follows


class Knowledge(Table, frozen=True):
    errors: tuple[str, ...]
    aftermath: tuple[str, ...]
    noise: tuple[str, ...]
    cause: tuple[Cause, ...]


class Diagnosis(NamedTuple):
    line: int
    text: str
    excerpt: str  # the line, with what continues it
    known: Cause | None

    @property
    def cause(self) -> str:
        return (
            self.known.cause if self.known else "winwheels does not know the cause of this error."
        )

    @property
    def fix(self) -> str:
        return (
            self.known.fix
            if self.known
            else "Start from that line; later errors often follow from it."
        )

    @property
    def retry(self) -> str:
        return self.known.retry if self.known else ""


@cache
def knowledge() -> Knowledge:
    return document.load(Path(__file__).with_name("causes.toml"), Knowledge)


@cache
def hint(pattern: str) -> str:
    """The longest plain text that every match holds. Plain text is quick to look for."""
    plain = re.sub(r"\\.|\[(\\.|[^\]])*\]|\.", "\0", pattern)
    while "(" in plain:
        plain = re.sub(r"\([^()]*\)", "\0", plain)
    return max(re.split(r".[?*]|.\{[\d,]+\}|[\0+^$]", plain), key=len).lower()


def _matches(patterns: tuple[str, ...], text: str) -> bool:
    lowered = text.lower()
    return any(hint(p) in lowered and re.search(p, text, re.IGNORECASE) for p in patterns)


def _cause_of(text: str) -> Cause | None:
    return next((cause for cause in knowledge().cause if _matches(cause.match, text)), None)


def explain(log: Path | IO[bytes], start: int = 0) -> Diagnosis | None:
    """`start` is a byte offset: errors before it belong to an earlier attempt."""
    known = knowledge()
    patterns = (*known.errors, *known.aftermath, *(p for c in known.cause for p in c.match))
    warning = aftermath = None
    for number, line, following in candidate_lines(log, start, set(map(hint, patterns))):
        if not _matches(patterns, line) or _matches(known.noise, line):
            continue
        excerpt = [line, *_continuation(line, following())]
        cause = _cause_of(line)
        found = Diagnosis(number, line.strip(), "\n".join(excerpt), cause)
        if cause and cause.warning and not _matches(known.errors, line):
            warning = warning or found
        elif cause:
            return found
        elif _matches(known.errors, line):
            for offset, later in enumerate(excerpt):
                if cause := _cause_of(later):
                    return Diagnosis(number + offset, later.strip(), found.excerpt, cause)
            return found._replace(
                known=_cause_of(" ".join(found.excerpt.split()))
            )  # as CMake wraps
        else:
            aftermath = aftermath or found
    return warning or aftermath


def _continuation(line: str, following: list[str]) -> list[str]:
    """The indented lines under an error: CMake's message, or the compiler's source line."""
    depth = len(line) - len(line.lstrip())
    kept: list[str] = []
    for later in following:
        if later.strip() and len(later) - len(later.lstrip()) <= depth and ">>>" not in later:
            break
        kept.append(later)
    return "\n".join(kept).rstrip().splitlines()

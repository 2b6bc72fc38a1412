"""What `explain` knows, from frames.toml and causes/. docs/troubleshooting.md is made from it."""

import re
from functools import cache
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from winwheels.formats import document
from winwheels.formats.document import Table


class Cause(Table, frozen=True, kw_only=True):
    title: str
    match: tuple[str, ...] = ()  # a line that matches is an error; each holds some plain text
    within: tuple[str, ...] = ()  # for a line that is an error anyway, or for its whole message
    undeclared: str = ""  # patterns for names that a compiler does not know, apart by spaces
    no_header: str = ""  # the same for headers that it cannot find
    cause: str
    fix: str
    examples: tuple[str, ...]  # each is a test
    general: bool = False  # tried after all the others
    in_builds: bool = False  # holds only if the log has named something that is being built
    retry: Literal["", "again", "fewer-jobs"] = ""
    warning: bool = False  # the build goes on, so it counts only if no error follows


class Knowledge(Table, frozen=True):
    errors: tuple[str, ...]
    aftermath: tuple[str, ...]
    noise: tuple[str, ...]
    cause: tuple[Cause, ...] = ()
    headings: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    continues: tuple[str, ...] = ()
    ends: tuple[str, ...] = ()
    undeclared: tuple[str, ...] = ()
    no_header: tuple[str, ...] = ()


class _Causes(Table, frozen=True):
    cause: tuple[Cause, ...]


@cache
def knowledge() -> Knowledge:
    here = Path(__file__).parent
    known = document.load(here / "frames.toml", Knowledge)

    def with_all_patterns(cause: Cause) -> Cause:
        forms = ((cause.undeclared, known.undeclared), (cause.no_header, known.no_header))
        more = [
            form.replace("NAME", "|".join(names.split()))
            for names, all_forms in forms
            for form in all_forms
            if names
        ]
        return replace(cause, within=(*cause.within, *more))

    files = sorted(here.glob("causes/*.toml"))
    causes = [
        with_all_patterns(cause) for file in files for cause in document.load(file, _Causes).cause
    ]
    return replace(known, cause=tuple(sorted(causes, key=lambda cause: cause.general)))


@cache
def required_text(pattern: str) -> str:
    """The longest plain text that every match holds. Plain text is quick to look for."""
    plain = re.sub(r"\\x..|\\.|\[(\\.|[^\]])*\]|\.", "\0", pattern)
    while "(" in plain:
        plain = re.sub(r"\([^()]*\)", "\0", plain)
    return max(re.split(r".[?*]\??|.\{[\d,]+\}\??|\+\??|[\0^$]", plain), key=len).lower()


def search(patterns: tuple[str, ...], text: str) -> re.Match[str] | None:
    lowered = text.lower()
    found = (re.search(p, text, re.IGNORECASE) for p in patterns if required_text(p) in lowered)
    return next(filter(None, found), None)

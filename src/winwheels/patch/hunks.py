"""Applies and writes the hunks of one file, whatever the line ends and encodings of either side."""

import codecs
import difflib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

_HUNK = re.compile(r"@@ -(?P<start>\d{1,9})(?:,(?P<old>\d{1,9}))? \+\d+(?:,(?P<new>\d{1,9}))? @@")
# An added or removed line, but not the next file's "--- " or the "-- " of a mail's signature.
_CHANGED_LINE = re.compile(r"\+|-(?!--? |--?$)")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # `splitlines` would also part at CR and form feed
_CODECS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_NO_NEWLINE = "\\ No newline at end of file"
_BOM = "\ufeff"


class BadPatch(Exception):
    """The patch cannot be read, or does not fit. The caller knows which patch it is."""


class AlreadyApplied(BadPatch):
    """A hunk does not fit, because the file has its result."""


@dataclass
class Hunk:
    header: str
    start: int  # the index of its first line in the old file
    lines: list[tuple[str, str]] = field(default_factory=list)  # sign and text, without its LF
    final_newline: bool | None = None  # None: the hunk does not say

    @property
    def old(self) -> list[str]:
        return self.before(exact=False)

    def before(self, *, exact: bool) -> list[str]:
        """The lines that it needs. Unless `exact`, they have no CR and no byte order mark."""
        return [_as_text(text, exact) for sign, text in self.lines if sign != "+"]

    def after(self, *, exact: bool) -> list[str]:
        return [_as_text(text, exact) for sign, text in self.lines if sign != "-"]


def read_hunk(lines: list[str], at: int) -> tuple[Hunk, int]:
    """The hunk whose header is at that line, and the line after it."""
    header = _HUNK.match(lines[at])
    if not header:
        raise BadPatch(f"line {at + 1} is not a hunk header: {lines[at][:80]}")
    old_left, new_left = int(header["old"] or 1), int(header["new"] or 1)
    hunk = Hunk(header[0], int(header["start"]))
    if old_left:  # an empty range is named by the line before it, and any other by its first
        hunk.start -= 1
    miscounted = BadPatch(
        f"the hunk at line {at + 1} does not have the number of lines that {header[0]} says; "
        "it is cut off, or was edited by hand"
    )
    at += 1
    while at < len(lines):
        line = lines[at]
        if line.startswith("\\") and hunk.lines:
            # The line before has no newline. If only the old side lacks it, the hunk adds one.
            last_sign, _ = hunk.lines[-1]
            hunk.final_newline = last_sign == "-" and hunk.final_newline is None
        elif old_left == new_left == 0:
            if _CHANGED_LINE.match(line):
                raise miscounted
            break
        else:
            sign = line[:1].strip("\r") or " "  # editors strip the space of an empty line
            if sign != "+":
                old_left -= 1
            if sign != "-":
                new_left -= 1
            if sign not in " +-" or old_left < 0 or new_left < 0:
                raise miscounted
            hunk.lines.append((sign, line[1:]))
        at += 1
    if old_left or new_left:
        raise miscounted
    return hunk, at


def _decode(data: bytes) -> tuple[bytes, str, list[str]]:
    """A file's mark, its codec, and its lines with their ends."""
    for mark, codec in _CODECS.items():
        if data.startswith(mark):
            with suppress(UnicodeDecodeError):  # it only began like UTF-16
                return mark, codec, _split(data.removeprefix(mark).decode(codec, "surrogateescape"))
    return b"", "utf-8", _split(data.decode("utf-8", "surrogateescape"))


def _split(text: str) -> list[str]:
    return _LINE.findall(text)


def _without_end(line: str, exact: bool) -> str:
    line = line.removesuffix("\n")
    return line if exact else line.removesuffix("\r")


def _as_text(text: str, exact: bool) -> str:
    """A hunk's line, as it is compared and written."""
    return text if exact else text.removeprefix(_BOM).removesuffix("\r")


def apply(data: bytes, hunks: list[Hunk]) -> bytes:
    """The patched file. A hunk may move, but not change.

    Hunks that fit byte for byte give what git would, and so can change line ends. Others are taken
    for text, and the file keeps its own encoding and line ends.
    """
    if not data or any(map(_shows_line_ends, hunks)):
        with suppress(BadPatch):
            lines = _split(data.decode(errors="surrogateescape"))
            return _patched(lines, hunks, exact=True).encode(errors="surrogateescape")
    mark, codec, lines = _decode(data)
    text = _patched(lines, hunks, exact=False)
    stray_bytes = "surrogateescape" if codec == "utf-8" else "replace"
    return mark + text.encode(codec, stray_bytes)


def _shows_line_ends(hunk: Hunk) -> bool:
    """Whether fitting byte for byte would prove that the hunk has the file's line ends."""
    if any(text != _as_text(text, exact=False) for _, text in hunk.lines):
        return True
    if hunk.final_newline is None:
        return len(hunk.old) > 0
    return len(hunk.old) > 1  # the last may have no end


def _usual_ending(lines: list[str]) -> str:
    with_crlf = sum(line.endswith("\r\n") for line in lines)
    return "\r\n" if with_crlf > len(lines) / 2 else "\n"


def _patched(lines: list[str], hunks: list[Hunk], *, exact: bool) -> str:
    bare = [_without_end(line, exact) for line in lines]
    ending = "\n" if exact else _usual_ending(lines)
    final_newline = not lines or lines[-1].endswith("\n")
    if not final_newline:  # lines may come after it; the end is taken off again below
        lines[-1] += ending
    result: list[str] = []
    done = 0  # how many of the file's lines are dealt with
    drift = 0  # how far the last hunk was from where it says
    for number, hunk in enumerate(hunks, 1):
        try:
            at = _locate(
                bare, hunk.before(exact=exact), hunk.start + drift, done, explain=not exact
            )
        except BadPatch as error:
            which = f"hunk {number} ({hunk.header})"
            # A hunk that fits in several places is in doubt, whatever else the file has.
            is_gone = not _contains(bare[done:], hunk.before(exact=exact))
            if is_gone and _contains(bare[done:], hunk.after(exact=exact)):
                why = "is already applied: the file has its result"
                raise AlreadyApplied(f"{which} {why}") from None
            raise BadPatch(f"{which} {error}") from None
        drift = at - hunk.start
        result += lines[done:at]
        for sign, text in hunk.lines:
            if sign == "+":
                result.append(_as_text(text, exact) + ending)
                continue
            if sign == " ":
                result.append(lines[at])  # the file's own, with its line end
            at += 1
        done = at
        if hunk.final_newline is not None and done == len(lines):
            final_newline = hunk.final_newline
    result += lines[done:]
    if result and not final_newline:
        result[-1] = _without_end(result[-1], exact)
    return "".join(result)


def _contains(lines: list[str], run: list[str]) -> bool:
    return bool(run) and any(lines[at : at + len(run)] == run for at in range(len(lines)))


def _locate(
    lines: list[str], old: list[str], expected: int, earliest: int, *, explain: bool
) -> int:
    """Where `old` is: at the expected line, or at one other place. Explaining a miss is slow."""

    def fits(at: int) -> bool:
        return earliest <= at <= len(lines) and lines[at : at + len(old)] == old

    if fits(expected):
        return expected
    places = [at for at, line in enumerate(lines) if old and line == old[0] and fits(at)]
    if len(places) == 1:
        return places[0]
    if places:
        found = ", ".join(str(at + 1) for at in places[:5])
        raise BadPatch(f"is not at line {expected + 1}, and fits at lines {found}; add context")
    if explain:
        _check_each_line(set(lines), old)
    raise BadPatch("does not match: its lines are not next to each other in the file")


def _check_each_line(present: set[str], needed: list[str]) -> None:
    """Name the first line that a hunk needs and the file lacks, if it is not an empty one."""
    lacking = [line for line in needed if line not in present]
    if not lacking or not lacking[0]:
        return
    first = lacking[0]
    if any(line.split() == first.split() for line in present):
        raise BadPatch(f"differs from the file only in white space, at {first!r}")
    message = f"needs a line that the file lacks: {first.strip()}"
    if close := difflib.get_close_matches(first, present, n=1, cutoff=0.7):
        message += f"\n  the nearest is: {close[0].strip()}"
    raise BadPatch(message)


def is_text(data: bytes) -> bool:
    return b"\0" not in data or json.detect_encoding(data) == "utf-16"


def plain_lines(data: bytes) -> list[str]:
    """The lines as a patch would hold them: no mark, and LF."""
    _, _, lines = _decode(data)
    plain = []
    for line in lines:
        text = _without_end(line, exact=False)
        if line.endswith("\n"):
            text += "\n"
        plain.append(text)
    return plain


def write(
    name: str, old: bytes | None, new: bytes | None, executable: tuple[bool, bool] = (False, False)
) -> Iterator[str]:
    """The lines of a diff between two versions of a file. A new file keeps its line ends."""
    if old is None and new is None:
        return
    before, after = plain_lines(old or b""), plain_lines(new or b"")
    old_name, new_name = f"a/{name}", f"b/{name}"
    old_mode, new_mode = map(_git_mode, executable)
    header = []
    if old is None:
        old_name = "/dev/null"
        header = [f"new file mode {new_mode}\n"]
        if new and b"\0" not in new:
            after = _split(new.decode(errors="surrogateescape"))
    elif new is None:
        new_name = "/dev/null"
        header = [f"deleted file mode {old_mode}\n"]
    elif old_mode != new_mode:
        header = [f"old mode {old_mode}\n", f"new mode {new_mode}\n"]
    elif before == after:
        return
    yield f"diff --git a/{name} b/{name}\n"
    yield from header
    for line in difflib.unified_diff(before, after, old_name, new_name):
        yield line if line.endswith("\n") else f"{line}\n{_NO_NEWLINE}\n"


def _git_mode(executable: bool) -> str:
    return "100755" if executable else "100644"

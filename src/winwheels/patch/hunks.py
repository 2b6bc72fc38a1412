"""Applies and writes the hunks of one file, whatever the line ends and encodings of either side."""

import difflib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_NO_NEWLINE = "\\ No newline at end of file"
_BOM = "\ufeff"


class BadPatch(Exception):
    """The patch cannot be read, or does not fit. The caller knows which patch it is."""


@dataclass
class Hunk:
    header: str
    start: int
    lines: list[tuple[str, str]] = field(default_factory=list)  # sign and text, without its LF
    final_newline: bool | None = None  # None: the hunk does not say

    @property
    def old(self) -> list[str]:
        return [_plain(text) for sign, text in self.lines if sign != "+"]


def read_hunk(lines: list[str], at: int) -> tuple[Hunk, int]:
    """The hunk whose header is at that line, and the line after it."""
    header = _HUNK.match(lines[at])
    if not header:
        raise BadPatch(f"line {at + 1} is not a hunk header: {lines[at][:80]}")
    old, new = int(header[2] or 1), int(header[3] or 1)
    hunk = Hunk(header[0], int(header[1]) - (1 if old else 0))
    miscounted = BadPatch(
        f"the hunk at line {at + 1} does not have the number of lines that {header[0]} says; "
        "it is cut off, or was edited by hand"
    )
    for at in range(at + 1, len(lines) + 1):  # noqa: B020
        line = lines[at] if at < len(lines) else None
        if line and line.startswith("\\") and hunk.lines:
            hunk.final_newline = hunk.lines[-1][0] == "-" and hunk.final_newline is None
        elif old == new == 0:
            break
        else:
            sign = "?" if line is None else line[:1].strip("\r") or " "  # editors strip spaces
            old, new = old - (sign in " -"), new - (sign in " +")
            if line is None or sign not in " +-" or old < 0 or new < 0:
                raise miscounted
            hunk.lines.append((sign, line[1:]))
    if at < len(lines) and re.match(r"\+|-(?!--? |--?$)", lines[at]):
        raise miscounted
    return hunk, at


def _decode(data: bytes) -> tuple[bytes, str, list[str]]:
    """A file's mark, its codec, and its lines with their ends."""
    mark = next((m for m in (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff") if data.startswith(m)), b"")
    codec = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(mark, "utf-8")
    try:
        text = data[len(mark) :].decode(codec, "surrogateescape")
    except UnicodeDecodeError:
        mark, codec, text = b"", "utf-8", data.decode("utf-8", "surrogateescape")
    return mark, codec, _split(text)


def _split(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _bare(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def _plain(text: str) -> str:
    return text.removeprefix(_BOM).removesuffix("\r")


def apply(data: bytes, hunks: list[Hunk]) -> bytes:
    """The patched file. A hunk may move, but not change.

    Hunks that fit byte for byte give what git would, and so can change line ends. Others are taken
    for text, and the file keeps its own encoding and line ends.
    """
    texts = [(sign, text) for hunk in hunks for sign, text in hunk.lines]
    shows_ends = any(len(hunk.old) > (hunk.final_newline is not None) for hunk in hunks)
    if not data or shows_ends or any(text != _plain(text) for _, text in texts):
        with suppress(BadPatch):
            lines = _split(data.decode(errors="surrogateescape"))
            return _patched(lines, hunks, exact=True).encode(errors="surrogateescape")
    mark, codec, lines = _decode(data)
    text = _patched(lines, hunks, exact=False)
    return mark + text.encode(codec, "surrogateescape" if codec == "utf-8" else "replace")


def _patched(lines: list[str], hunks: list[Hunk], *, exact: bool) -> str:
    bare = [line.removesuffix("\n") if exact else _bare(line) for line in lines]
    is_crlf = not exact and 2 * sum(line.endswith("\r\n") for line in lines) > len(lines)
    ending = "\r\n" if is_crlf else "\n"
    final_newline = not lines or lines[-1].endswith("\n")
    if not final_newline:
        lines[-1] += ending
    result: list[str] = []
    done = drift = 0
    for number, hunk in enumerate(hunks, 1):
        old = [text for sign, text in hunk.lines if sign != "+"] if exact else hunk.old
        try:
            at = _locate(bare, old, hunk.start + drift, done, explain=not exact)
        except BadPatch as error:
            new = [text if exact else _plain(text) for sign, text in hunk.lines if sign != "-"]
            is_applied = new and any(bare[n : n + len(new)] == new for n in range(done, len(bare)))
            why = "is already applied: the file has its result" if is_applied else error
            raise BadPatch(f"hunk {number} ({hunk.header}) {why}") from None
        drift = at - hunk.start
        result += lines[done:at]
        for sign, text in hunk.lines:
            if sign != "-":
                added = (text if exact else _plain(text)) + ending
                result.append(lines[at] if sign == " " else added)
            at += sign != "+"
        done = at
        if hunk.final_newline is not None and done == len(lines):
            final_newline = hunk.final_newline
    result += lines[done:]
    if result and not final_newline:
        result[-1] = result[-1].removesuffix("\n") if exact else _bare(result[-1])
    return "".join(result)


def _locate(
    lines: list[str], old: list[str], expected: int, earliest: int, *, explain: bool
) -> int:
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
    present = set(lines)
    if explain and (lost := next((line for line in old if line not in present), None)):
        close = difflib.get_close_matches(lost, present, n=1, cutoff=0.7)
        nearest = f"\n  the nearest is: {close[0].strip()}" if close else ""
        if any(line.split() == lost.split() for line in present):
            raise BadPatch(f"differs from the file only in white space, at {lost!r}")
        raise BadPatch(f"needs a line that the file lacks: {lost.strip()}{nearest}")
    raise BadPatch("does not match: its lines are not next to each other in the file")


def is_text(data: bytes) -> bool:
    return b"\0" not in data or json.detect_encoding(data) == "utf-16"


def plain_lines(data: bytes) -> list[str]:
    """The lines as a patch would hold them: no mark, and LF."""
    return [_bare(line) + "\n" * line.endswith("\n") for line in _decode(data)[2]]


def write(
    name: str, old: bytes | None, new: bytes | None, executable: tuple[bool, bool] = (False, False)
) -> Iterator[str]:
    """The lines of a diff between two versions of a file. A new file keeps its line ends."""
    before, after = plain_lines(old or b""), plain_lines(new or b"")
    if old is None and new and b"\0" not in new:
        after = _split(new.decode(errors="surrogateescape"))
    was, now = ("100755" if one else "100644" for one in executable)
    if old is None or new is None:
        header = [f"new file mode {now}\n" if old is None else f"deleted file mode {was}\n"]
    else:
        header = [f"old mode {was}\n", f"new mode {now}\n"] if was != now else []
    if (old is None and new is None) or (before == after and not header):
        return
    yield f"diff --git a/{name} b/{name}\n"
    yield from header
    sides = (
        "/dev/null" if old is None else f"a/{name}",
        "/dev/null" if new is None else f"b/{name}",
    )
    for line in difflib.unified_diff(before, after, *sides):
        yield line if line.endswith("\n") else f"{line}\n{_NO_NEWLINE}\n"

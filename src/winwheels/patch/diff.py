"""Reads, applies and writes unified diffs, whatever the line ends and encodings of either side."""

import codecs
import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from winwheels.text import encoding_of

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_NO_NEWLINE = "\\ No newline at end of file"
_BOM = "\ufeff"


class BadPatch(Exception):
    """The patch cannot be read, or does not fit. The caller knows which patch it is."""


@dataclass
class Hunk:
    header: str
    start: int
    lines: list[tuple[str, str]] = field(default_factory=list)  # sign and text, without line end
    final_newline: bool | None = None  # None: the hunk does not say

    @property
    def old(self) -> list[str]:
        return [text for sign, text in self.lines if sign != "+"]


@dataclass
class Change:
    """What a patch does to one file. A name is None where the file does not exist."""

    old: str | None
    new: str | None
    hunks: list[Hunk] = field(default_factory=list)
    executable: bool | None = None
    renamed: bool = False
    copied: bool = False


def parse(patch: str) -> list[Change]:
    lines = patch.removesuffix("\n").split("\n")
    changes: list[Change] = []
    in_git_header = False
    at = 0
    while at < len(lines):
        line, following = lines[at], lines[at + 1] if at + 1 < len(lines) else ""
        at += 1
        if pair := re.fullmatch(r'diff --git ("?a/.+) ("?b/.+)|diff --git (\S+) (\S+)', line):
            changes.append(Change(_name(pair[1] or pair[3]), _name(pair[2] or pair[4])))
            in_git_header = True
        elif line.startswith("--- ") and following.startswith("+++ "):
            if not in_git_header:
                changes.append(Change(None, None))
            changes[-1].old, changes[-1].new = _name(line[4:]), _name(following[4:])
            in_git_header = False
            at += 1
        elif line.startswith("@@ -"):
            if not changes or in_git_header:
                raise BadPatch(f"line {at} starts a hunk, but no --- and +++ lines name its file")
            hunk, at = _hunk(lines, at - 1)
            changes[-1].hunks.append(hunk)
        elif re.match(r"GIT binary patch|Binary files .* differ", line):
            raise BadPatch(f"line {at} changes a binary file; add that file as a source instead")
        elif in_git_header:
            _git_header(line, changes[-1])
    if not changes:
        raise BadPatch("it holds no unified diff (no --- and +++ lines)")
    return changes


def _name(text: str) -> str | None:
    name = text.split("\t")[0].strip()
    if name.startswith('"'):  # git writes unusual names as C strings
        raw = codecs.escape_decode(name.strip('"').encode(errors="surrogateescape"))[0]
        name = raw.decode(errors="replace") if isinstance(raw, bytes) else raw
    name = name.replace("\\", "/")
    return None if name.lower() in ("/dev/null", "nul") else name


def _git_header(line: str, change: Change) -> None:
    if line.startswith("new file mode"):
        change.old = None
    if line.startswith(("new file mode", "new mode")):
        if line.endswith(("120000", "160000")):
            raise BadPatch(f"it makes {change.new} a link, which Windows users cannot make")
        change.executable = line.endswith("755")
    if line.startswith("deleted file mode"):
        change.new = None
    change.renamed |= line.startswith("rename from")
    change.copied |= line.startswith("copy from")


def _hunk(lines: list[str], at: int) -> tuple[Hunk, int]:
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
            sign = "?" if line is None else line[:1] or " "  # editors strip a lone space
            old, new = old - (sign in " -"), new - (sign in " +")
            if line is None or sign not in " +-" or old < 0 or new < 0:
                raise miscounted
            hunk.lines.append((sign, line[1:].removeprefix(_BOM).removesuffix("\r")))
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
    return mark, codec, re.findall(r"[^\n]*\n|[^\n]+", text)


def _bare(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def apply(data: bytes, hunks: list[Hunk]) -> bytes:
    """The patched file, in its own encoding and line ends. A hunk may move, but not change."""
    mark, codec, lines = _decode(data)
    bare = [_bare(line) for line in lines]
    ending = "\r\n" if 2 * sum(line.endswith("\r\n") for line in lines) > len(lines) else "\n"
    final_newline = not lines or lines[-1].endswith("\n")
    if not final_newline:
        lines[-1] += ending
    result: list[str] = []
    done = drift = 0
    for number, hunk in enumerate(hunks, 1):
        try:
            at = _locate(bare, hunk.old, hunk.start + drift, done)
        except BadPatch as error:
            raise BadPatch(f"hunk {number} ({hunk.header}) {error}") from None
        drift = at - hunk.start
        result += lines[done:at]
        for sign, text in hunk.lines:
            if sign != "-":
                result.append(lines[at] if sign == " " else text + ending)
            at += sign != "+"
        done = at
        if hunk.final_newline is not None and done == len(lines):
            final_newline = hunk.final_newline
    result += lines[done:]
    if result and not final_newline:
        result[-1] = _bare(result[-1])
    return mark + "".join(result).encode(
        codec, "surrogateescape" if codec == "utf-8" else "replace"
    )


def _locate(lines: list[str], old: list[str], expected: int, earliest: int) -> int:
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
    if lost := next((line for line in old if line not in present), None):
        close = difflib.get_close_matches(lost, present, n=1, cutoff=0.7)
        nearest = f"\n  the nearest is: {close[0].strip()}" if close else ""
        if any(line.split() == lost.split() for line in present):
            raise BadPatch(f"differs from the file only in white space, at {lost!r}")
        raise BadPatch(f"needs a line that the file lacks: {lost.strip()}{nearest}")
    raise BadPatch("does not match: its lines are not next to each other in the file")


def is_text(data: bytes) -> bool:
    return b"\0" not in data or encoding_of(data) == "utf-16"


def plain_lines(data: bytes) -> list[str]:
    """The lines as a patch would hold them: no mark, and LF."""
    return [_bare(line) + "\n" * line.endswith("\n") for line in _decode(data)[2]]


def write(name: str, old: bytes | None, new: bytes | None) -> Iterator[str]:
    """The lines of a diff between two versions of a file."""
    before, after = plain_lines(old or b""), plain_lines(new or b"")
    if before == after and (old is None) == (new is None):
        return
    yield f"diff --git a/{name} b/{name}\n"
    if old is None or new is None:
        yield f"{'new' if old is None else 'deleted'} file mode 100644\n"
    sides = (
        "/dev/null" if old is None else f"a/{name}",
        "/dev/null" if new is None else f"b/{name}",
    )
    for line in difflib.unified_diff(before, after, *sides):
        yield line if line.endswith("\n") else f"{line}\n{_NO_NEWLINE}\n"

"""Reads a log of any size and encoding in blocks, and yields only the lines worth a closer look."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from winwheels.errors import UnreadableError

_BLOCK = 1 << 20
_LONGEST_LINE = 2000  # characters kept around a hint; a linker's command line can be megabytes
_LOOKAHEAD, _LINES_AHEAD = 1 << 14, 60
_COLOUR = re.compile(
    r"(?:\x1b|\u241b|\^\[)(?:\[[0-9;?]*[A-Za-z]|\]8;[^\x07\x1b\n]*(?:\x07|\x1b\\))"
)
# Time stamps of GitHub, Azure, GitLab, Jenkins and AppVeyor; MSBuild's "3>"; Docker's "#8 12.3".
_PREFIX = re.compile(
    r"\ufeff?(?:(?:[^\t]*\t[^\t]*\t)?\[?\d{4}-\d\d-\d\d[T ][\d:.,]+Z?\]?(?: \d\d[OE]\+?)? ?"
    r"|\[?\d\d:\d\d:\d\d(?:\.\d+)?\]? (?![A-Za-z]:\\)|#\d+ [\d.]+ )?(?:\s*\d+>)?(?:##\[\w+\])?"
)

Line = tuple[int, str, Callable[[], list[str]]]  # number, text, and a way to see the next few


def _blocks(log: Path | IO[bytes], start: int) -> Iterator[tuple[int, str, str]]:
    """Whole lines, with the number of the first and a glimpse of what follows."""
    with log.open("rb") if isinstance(log, Path) else log as file:
        data = file.read(_BLOCK if not start else 0)
        if data.startswith((b"PK\x03\x04", b"\x1f\x8b")):
            raise UnreadableError(f"{log} is compressed.", "Unpack it, and give the log inside.")
        number = 1
        while start and (left := start - file.tell()) and (skipped := file.read(min(left, _BLOCK))):
            number += skipped.count(b"\n")
        decoder = codecs.getincrementaldecoder(json.detect_encoding(data))("replace")
        data = data or file.read(_BLOCK)
        text = ""
        while data:
            text += decoder.decode(data).replace("\0", "")  # PowerShell's >> appends UTF-16
            text = text.replace("\xa0", " ")  # French messages, and text copied from a page
            if "\n" not in text:
                text = text.replace("\r", "\n") if text.count("\r") > 1 else text
            data = file.read(_BLOCK)
            end = len(text)
            if data:
                end = text.rfind("\n", 0, -_LOOKAHEAD) + 1 or max(0, end - _LOOKAHEAD)
            yield number, _COLOUR.sub("", text[:end]), _COLOUR.sub("", text[end:])
            number += text.count("\n", 0, end)
            text = text[end:]


def _clean(line: str) -> str:
    return _PREFIX.sub("", line.rstrip().rpartition("\r")[2], count=1)


def candidate_lines(log: Path | IO[bytes], start: int, hints: set[str]) -> Iterator[Line]:
    needed = (h.encode("ascii", "replace") for h in hints if not any(o in h for o in hints - {h}))
    longest_words = {hint: max(hint.split(), key=len) for hint in needed}
    for number, block, ahead in _blocks(log, start):
        lowered = block.encode("ascii", "replace").lower()  # one byte for each character
        hits: dict[int, int] = {}  # a line's start -> its first hint
        words = b" ".join(set(lowered.split()))  # a log repeats itself, so this is far shorter
        for hint in (hint for hint, word in longest_words.items() if word in words):
            at = lowered.find(hint)
            while at >= 0:
                line_start = lowered.rfind(b"\n", 0, at) + 1
                hits[line_start] = min(at, hits.get(line_start, at))
                at = lowered.find(b"\n", at)
                at = at if at < 0 else lowered.find(hint, at + 1)
        whole, counted = block + ahead, 0
        for line_start, at in sorted(hits.items()):
            number += block.count("\n", counted, line_start)
            counted = line_start
            end = whole.find("\n", at) % (len(whole) + 1)

            def following(text: str = whole, after: int = end + 1) -> list[str]:
                lines = text[after : after + _LOOKAHEAD].split("\n")[:_LINES_AHEAD]
                return [_clean(line)[:_LONGEST_LINE] for line in lines]

            shown = whole[max(line_start, at - _LONGEST_LINE // 2) : min(end, at + _LONGEST_LINE)]
            yield number, _clean(shown), following

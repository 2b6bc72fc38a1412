"""Reads unified diffs: plain ones, git's, and the mails of `git format-patch`."""

import codecs
import re
from dataclasses import dataclass, field
from itertools import pairwise

from winwheels.patch.hunks import BadPatch, Hunk, read_hunk

_MAIL = re.compile(r"^From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001$", re.MULTILINE)
_STATISTICS = re.compile(r"^ \d+ files? changed.*\n(?: .*\n)*\n(?=diff --git )", re.MULTILINE)
_MAIL_START = re.compile(r"From \w+ ")
_GIT_DIFF = re.compile(r"^diff --git ", re.MULTILINE)
_BINARY = re.compile(r"GIT binary patch|Binary files .* differ")
_MERGE = ("diff --cc ", "diff --combined ", "@@@ -")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_OLD_QUOTED = re.compile(rf"(?P<old>{_QUOTED}) (?P<new>.+)")
_NEW_QUOTED = re.compile(rf"(?P<old>.+) (?P<new>{_QUOTED})")
_MOVE = re.compile(r"(?P<verb>rename|copy) (?P<side>from|to) (?P<name>.+)")
_MODE = re.compile(r"(?P<kind>new file mode|deleted file mode|new mode|index \S+) (?P<mode>\d+)")
_SUBMODULE_MODE, _LINK_MODE = "160000", "120000"
# The start of 1970 in any time zone.
_EPOCH = re.compile(r"\t(1970-01-01|1969-12-31) \d\d:[03]0:00(\.0+)? [-+]\d{4}")


@dataclass
class Change:
    """What a patch does to one file. A name is None where the file does not exist."""

    old: str | None
    new: str | None
    hunks: list[Hunk] = field(default_factory=list)
    executable: bool | None = None
    renamed: bool = False
    copied: bool = False
    link: bool = False  # the lines are a symbolic link's target
    prefixed: bool | None = None  # whether the names begin with a/ or the like; None: not known
    commit: int = 0  # which of the file's mails it is in


def parse(patch: str) -> list[Change]:
    starts = sorted({0, *(mail.start() for mail in _MAIL.finditer(patch))})
    changes: list[Change] = []
    for number, (start, end) in enumerate(pairwise([*starts, len(patch)])):
        skipped = start + _message_length(patch[start:end])
        # Empty lines stand in for what is skipped, so that messages have the right line numbers.
        found = _changes("\n" * patch.count("\n", 0, skipped) + patch[skipped:end])
        for change in found:
            change.commit = number
        changes += found
    if not changes:
        raise BadPatch("it holds no unified diff (no --- and +++ lines)")
    return changes


def _message_length(text: str) -> int:
    """A commit's message may quote a diff. The real one follows the last table of statistics."""
    if not _MAIL_START.match(text):
        return 0
    if tables := list(_STATISTICS.finditer(text)):
        return tables[-1].end()
    first = _GIT_DIFF.search(text)
    return first.start() if first else 0


def _changes(text: str) -> list[Change]:
    lines = text.removesuffix("\n").split("\n")
    changes: list[Change] = []
    in_git_header = False
    at = 0
    while at < len(lines):
        line = lines[at].removesuffix("\r")
        at += 1  # which is also the number of `line`, as an editor counts
        following = lines[at] if at < len(lines) else ""
        if line.startswith("diff --git "):
            changes.append(_git_change(line.removeprefix("diff --git ")))
            in_git_header = True
        elif line.startswith("--- ") and following.startswith("+++ "):
            if not in_git_header:
                changes.append(Change(None, None))
            if not (changes[-1].renamed or changes[-1].copied):
                _take_names(changes[-1], line.removeprefix("--- "), following.removeprefix("+++ "))
            in_git_header = False
            at += 1
        elif line.startswith("@@ -"):
            if not changes or in_git_header:
                raise BadPatch(f"line {at} starts a hunk, but no --- and +++ lines name its file")
            hunk, at = read_hunk(lines, at - 1)
            changes[-1].hunks.append(hunk)
        elif line.startswith(_MERGE):
            raise BadPatch(f"line {at} starts the diff of a merge, which has two old sides")
        elif _BINARY.match(line):
            name = (changes[-1].new or changes[-1].old) if in_git_header else line
            raise BadPatch(
                f"line {at} changes a binary file ({name}); add that file as a source instead"
            )
        elif in_git_header:
            _git_header(line, changes[-1])
    return changes


def _name(text: str) -> str | None:
    name = text.split("\t")[0].strip()
    if name.startswith('"'):  # git writes unusual names as C strings
        try:
            raw = codecs.escape_decode(name[1:].removesuffix('"').encode(errors="replace"))[0]
        except ValueError:
            raise BadPatch(f"the name {name} is not quoted as git would") from None
        name = raw.decode(errors="replace") if isinstance(raw, bytes) else raw
    name = name.replace("\\", "/")
    return None if name.lower() in ("/dev/null", "nul") else name


def _has_prefix(old: str | None, new: str | None) -> bool | None:
    """Two names that differ only in their first folder have one. None: they do not show it."""
    if not old or not new or old == new:
        return None
    old_rest, new_rest = old.partition("/")[2], new.partition("/")[2]
    if old_rest and old_rest == new_rest:
        return True
    return None


def _git_change(names: str) -> Change:
    """Names may hold spaces, so the line parts where it gives the same name twice."""
    sides = [(_name(old), _name(new)) for old, new in _ways_to_part(names)]
    for old, new in sides:
        if old == new or _has_prefix(old, new):
            return Change(old, new, prefixed=old != new)
    if not sides:
        return Change(None, None)
    return Change(*sides[0])  # a rename or a copy, whose names follow on lines of their own


def _ways_to_part(names: str) -> list[tuple[str, str]]:
    quoted = _OLD_QUOTED.fullmatch(names) or _NEW_QUOTED.fullmatch(names)
    if quoted:
        return [(quoted["old"], quoted["new"])]
    spaces = [at for at, character in enumerate(names) if character == " "]
    return [(names[:at], names[at + 1 :]) for at in spaces]


def _take_names(change: Change, old: str, new: str) -> None:
    change.old, change.new = _name(old), _name(new)
    if change.prefixed is None:
        change.prefixed = _has_prefix(change.old, change.new)
    # `diff -N` dates a missing file to 1970. If both sides have that date, so have real files.
    if _EPOCH.search(new) and not _EPOCH.search(old):
        change.new = None


def _git_header(line: str, change: Change) -> None:
    """Take in one of the lines between `diff --git` and `---`."""
    if move := _MOVE.match(line):
        _take_move(change, move["verb"], move["side"], move["name"])
    elif mode := _MODE.fullmatch(line):
        _take_mode(change, mode["kind"], mode["mode"])


def _take_move(change: Change, verb: str, side: str, name: str) -> None:
    change.renamed = verb == "rename"
    change.copied = verb == "copy"
    # These lines never have a prefix. They are given one, to be like the diff's other names.
    change.prefixed = True
    if side == "from":
        change.old = f"a/{_name(name)}"
    else:
        change.new = f"b/{_name(name)}"


def _take_mode(change: Change, kind: str, mode: str) -> None:
    if mode == _SUBMODULE_MODE:
        raise BadPatch(
            f"it changes the submodule {change.new}; pin that commit as a source instead"
        )
    change.link = mode == _LINK_MODE
    if kind in ("new file mode", "new mode"):
        change.executable = mode.endswith("755")
    if kind == "new file mode":
        change.old = None
    elif kind == "deleted file mode":
        change.new = None

"""Reads unified diffs: plain ones, git's, and the mails of `git format-patch`."""

import codecs
import re
from dataclasses import dataclass, field

from winwheels.patch.hunks import BadPatch, Hunk, read_hunk

_MAIL = re.compile(r"^From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001$", re.MULTILINE)
_STATISTICS = re.compile(r"^ \d+ files? changed.*\n(?: .*\n)*\n(?=diff --git )", re.MULTILINE)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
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
    starts = [0, *(mail.start() for mail in _MAIL.finditer(patch) if mail.start())]
    changes: list[Change] = []
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(patch)], strict=True)):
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
    if not re.match(r"From \w+ ", text):
        return 0
    if tables := list(_STATISTICS.finditer(text)):
        return tables[-1].end()
    first = re.search(r"^diff --git ", text, re.MULTILINE)
    return first.start() if first else 0


def _changes(text: str) -> list[Change]:
    lines = text.removesuffix("\n").split("\n")
    changes: list[Change] = []
    in_git_header = False
    at = 0
    while at < len(lines):
        line, following = lines[at].removesuffix("\r"), "".join(lines[at + 1 : at + 2])
        at += 1
        if line.startswith("diff --git "):
            changes.append(_git_change(line.removeprefix("diff --git ")))
            in_git_header = True
        elif line.startswith("--- ") and following.startswith("+++ "):
            if not in_git_header:
                changes.append(Change(None, None))
            if not (changes[-1].renamed or changes[-1].copied):
                _take_names(changes[-1], line[4:], following[4:])
            in_git_header = False
            at += 1
        elif line.startswith("@@ -"):
            if not changes or in_git_header:
                raise BadPatch(f"line {at} starts a hunk, but no --- and +++ lines name its file")
            hunk, at = read_hunk(lines, at - 1)
            changes[-1].hunks.append(hunk)
        elif re.match(r"diff --(cc|combined) |@@@ -", line):
            raise BadPatch(f"line {at} starts the diff of a merge, which has two old sides")
        elif re.match(r"GIT binary patch|Binary files .* differ", line):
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
    """Two names that differ only in their first folder have one, and git's equal ones have none."""
    if old and new and old != new:
        rests = {name.partition("/")[2] for name in (old, new)}
        return True if len(rests) == 1 and "" not in rests else None
    return None


def _git_change(names: str) -> Change:
    """Names may hold spaces, so the line parts where it gives the same name twice."""
    if quoted := re.fullmatch(rf"({_QUOTED}) (.+)|(.+) ({_QUOTED})", names):
        pairs = [(quoted[1] or quoted[3], quoted[2] or quoted[4])]
    else:
        pairs = [(names[: gap.start()], names[gap.end() :]) for gap in re.finditer(" ", names)]
    sides = [(_name(old), _name(new)) for old, new in pairs]
    for old, new in sides:
        if old == new or _has_prefix(old, new):
            return Change(old, new, prefixed=old != new)
    return Change(*sides[0]) if sides else Change(None, None)


def _take_names(change: Change, old: str, new: str) -> None:
    change.old, change.new = _name(old), _name(new)
    if change.prefixed is None:
        change.prefixed = _has_prefix(change.old, change.new)
    # `diff -N` dates a missing file to 1970. If both sides have that date, so have real files.
    if _EPOCH.search(new) and not _EPOCH.search(old):
        change.new = None


def _git_header(line: str, change: Change) -> None:
    if moved := re.match(r"(rename|copy) (from|to) (.+)", line):
        change.renamed, change.copied = moved[1] == "rename", moved[1] == "copy"
        name, change.prefixed = f"{'a' if moved[2] == 'from' else 'b'}/{_name(moved[3])}", True
        change.old, change.new = (name, change.new) if moved[2] == "from" else (change.old, name)
    elif mode := re.fullmatch(r"(new file mode|deleted file mode|new mode|index \S+) (\d+)", line):
        if mode[2] == "160000":
            raise BadPatch(
                f"it changes the submodule {change.new}; pin that commit as a source instead"
            )
        change.link = mode[2] == "120000"
        if mode[1].startswith("new"):
            change.executable = mode[2].endswith("755")
        if mode[1] == "new file mode":
            change.old = None
        elif mode[1] == "deleted file mode":
            change.new = None

"""The names that a cross build's Windows programs have for the folders of this machine.

They are the same on every machine. No path of the builder reaches a wheel through them.
"""

import re
from collections.abc import Mapping

WORK, TOOLS = "X:", "Y:"  # letters that end no flag's name, as T does in /OUT:
COMPILERS = "C:/compilers"  # cl.exe, link.exe and the like, for builds without CMake
END_OF_NAME = r"(?![\w.+~-])"  # so that /work/a is not found in /work/a-quick


class Drives:
    """`table` has the Linux path of each Windows one. With none, text stays as it is."""

    def __init__(self, table: Mapping[str, str]) -> None:
        self.table = dict(table)

    def to_windows(self, text: str) -> str:
        # The longest path goes first, since one may lie inside another.
        for windows, linux in sorted(self.table.items(), key=lambda row: -len(row[1])):
            for slash in "/\\":
                old, new = (path.replace("/", slash) for path in (linux, windows))
                if old in text:
                    text = _replaced(text, old, new, slash)
        return text

    def to_linux(self, text: str) -> str:
        """The paths that it changes also get forward slashes."""
        if not self.table:
            return text
        by_name = {windows.lower(): linux for windows, linux in self.table.items()}
        longest_first = sorted(by_name, key=len, reverse=True)
        start = "|".join(name.replace("/", r"[/\\]") for name in longest_first)

        def path(found: re.Match[str]) -> str:
            name = found["start"].lower().replace("\\", "/")
            return by_name[name] + re.sub(r"\\+", "/", found["rest"] or "")

        rest = r"""(?P<rest>[/\\](?:\\(?!")|[^\s"';=,\\])*)"""
        return re.sub(rf"(?i)(?P<start>{start})(?:{rest}|(?<!:){END_OF_NAME})", path, text)


def _replaced(text: str, old: str, new: str, slash: str) -> str:
    def name(found: re.Match[str]) -> str:
        is_bare_drive = new.endswith(":") and not text.startswith(slash, found.end())
        return new + slash if is_bare_drive else new  # X: alone is a drive's current folder

    return re.sub(re.escape(old) + END_OF_NAME, name, text)

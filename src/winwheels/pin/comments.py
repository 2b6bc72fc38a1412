"""Writes new values into a lock file, and keeps its comments beside what they are about."""

import re
from typing import Any

import tomlkit
from tomlkit.items import Array

from winwheels.system.text import decode

_STRING = r""""(?:\\.|[^"\\])*"|'[^']*'"""
_TOKEN = re.compile(rf"(?P<comment>#.*)|(?P<string>{_STRING})|\n")
# What stays of a list's item when its version changes: in `HASH zlib-1.3...` or `zlib>=1`, zlib.
_PACKAGE = re.compile(r"(?:[0-9a-fA-F]{64} +)?(?P<name>.*?)(?:-\d|[<>=!~;\[ ]|$)")


def with_comments(new: tomlkit.TOMLDocument, earlier: bytes | None) -> str:
    """The text of `new`. A comment on something that is gone moves to the end."""
    text = decode(earlier or b"").replace("\r\n", "\n")
    if not text.strip():
        return tomlkit.dumps(new)
    document = tomlkit.parse(text.removesuffix("\n") + "\n")
    _update(document, new)
    updated = tomlkit.dumps(document)
    homeless = _comments(text)
    for comment in _comments(updated):
        homeless.remove(comment)
    return updated + "".join(f"{comment}\n" for comment in homeless)


def _comments(text: str) -> list[str]:
    return [token["comment"].strip() for token in _TOKEN.finditer(text) if token["comment"]]


def _update(table: Any, new: Any) -> None:
    for key in set(table) - set(new):
        del table[key]
    for key in new:
        if key not in table:
            table[key] = new[key]
        elif isinstance(new[key], dict):
            _update(table[key], new[key])
        elif table[key] != new[key]:
            has_comments = isinstance(table[key], Array) and _comments(table[key].as_string())
            table[key] = _commented(new[key], table[key]) if has_comments else new[key]


def _commented(items: list[str], old: Array) -> Array:
    """One item a line, with the comments that stood above and behind that package."""
    above: dict[str, list[str]] = {}
    behind: dict[str, str] = {}
    waiting: list[str] = []
    on_this_line = ""
    for token in _TOKEN.finditer(old.as_string()):
        if token["string"]:
            on_this_line = _package(token["string"][1:-1])
            above.setdefault(on_this_line, []).extend(waiting)
            waiting = []
        elif not token["comment"]:
            on_this_line = ""
        elif on_this_line:
            behind[on_this_line] = f"  {token['comment']}"
        else:
            waiting.append(token["comment"])
    lines = []
    for item in items:
        lines += above.pop(_package(item), [])
        lines.append(f"{tomlkit.string(item).as_string()},{behind.pop(_package(item), '')}")
    return tomlkit.array("[\n" + "".join(f"  {line}\n" for line in lines + waiting) + "]")


def _package(item: str) -> str:
    found = _PACKAGE.match(item)
    return found["name"] if found else item

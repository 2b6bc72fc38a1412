"""What a commit's own .gitattributes make of a file when git checks it out."""

import codecs
import re
from collections.abc import Mapping

NAMES = ("text", "eol", "ident", "working-tree-encoding", "filter")
# A .gitattributes with none of these leaves each file as it is stored.
CONVERTING = re.compile(rb"eol=crlf|\bident\b|working-tree-encoding=|filter=lfs")
_LFS_POINTER = re.compile(rb"version https://(git-lfs|hawser)\.github\.com/spec/")
_IDENT = re.compile(rb"\$Id(: ?[^$\s]* ?)?\$")
_LONE_LF = re.compile(rb"(?<!\r)\n")

Attributes = Mapping[str, str]  # with git's words: "set", "unset", "unspecified", or a value


def converts(attributes: Attributes) -> bool:
    return _wants_crlf(attributes) or attributes["ident"] == "set" or bool(_encoding(attributes))


def is_lfs_pointer(start: bytes) -> bool:
    return _LFS_POINTER.match(start) is not None


def _wants_crlf(attributes: Attributes) -> bool:
    return attributes["eol"] == "crlf" and attributes["text"] != "unset"


def _encoding(attributes: Attributes) -> str:
    name = attributes["working-tree-encoding"].lower()
    return "" if name in ("set", "unset", "unspecified", "utf-8", "utf8") else name


def checked_out(data: bytes, blob: str, attributes: Attributes) -> bytes:
    """Raises LookupError or UnicodeError for an encoding that cannot be given."""
    if attributes["ident"] == "set":
        data = _IDENT.sub(f"$Id: {blob} $".encode(), data)
    # With text=auto, git leaves alone a file that is binary or already has a CR.
    keeps_its_ends = attributes["text"] == "auto" and (b"\0" in data or b"\r" in data)
    if _wants_crlf(attributes) and not keeps_its_ends:
        data = _LONE_LF.sub(b"\r\n", data)
    encoding = _encoding(attributes)
    if data and encoding:
        mark = "\ufeff" if encoding.endswith("-bom") else ""
        data = codecs.encode(mark + data.decode(), encoding.removesuffix("-bom"))
    return data

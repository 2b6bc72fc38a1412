"""Text as editors, shells and compilers really save it."""

import codecs
from pathlib import Path

from winwheels.errors import UnreadableError
from winwheels.wording import size_text

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(start: bytes) -> str:
    """The codec for a file that begins so: by its mark, or by the zero bytes of bare UTF-16."""
    for mark, name in _MARKS:
        if start.startswith(mark):
            return name
    even, odd = start[0:512:2].count(0), start[1:512:2].count(0)
    if max(even, odd) * 4 > len(start[:512]) and min(even, odd) * 4 < max(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8-sig"


def read_text(path: Path, limit: int, *, stray_bytes: str = "strict") -> str:
    """A file's text with LF line ends. `stray_bytes` is the codec's error handler."""
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise UnreadableError(
            f"{path} is larger than {size_text(limit)}, the limit for such a file.",
            "Check that it is the right file, or split it.",
        )
    try:
        text = data.decode(encoding_of(data), stray_bytes)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableError(
            f"{path}, line {line}: byte {data[error.start]:#x} is neither UTF-8 nor UTF-16, "
            "and the file does not say which code page it uses.",
            "Save it as UTF-8.",
        ) from None
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
    return text if "\n" in text else text.replace("\r", "\n")

"""Text as editors, shells and compilers really save it."""

import json
from pathlib import Path

from winwheels.errors import UnreadableError
from winwheels.wording import size_text


def decode(data: bytes, stray_bytes: str = "replace") -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a mark. `stray_bytes` is the codec's handler."""
    return data.decode(json.detect_encoding(data), stray_bytes)


def read_text(path: Path, limit: int, *, stray_bytes: str = "strict") -> str:
    """A file's text with LF line ends."""
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise UnreadableError(
            f"{path} is larger than {size_text(limit)}, the limit for such a file.",
            "Check that it is the right file, or split it.",
        )
    try:
        text = decode(data, stray_bytes)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnreadableError(
            f"{path}, line {line}: byte {data[error.start]:#x} is neither UTF-8 nor UTF-16, "
            "and the file does not say which code page it uses.",
            "Save it as UTF-8.",
        ) from None
    # CR CR LF comes of converting a file twice. A lone CR ends lines only in a file without LF.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
    return text if "\n" in text else text.replace("\r", "\n")

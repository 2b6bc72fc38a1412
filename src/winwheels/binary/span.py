"""A stretch of a file, read on demand. Every parser's bounds check is the one in `_locate`."""

import io
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import IO, Any, NamedTuple

_PAGE = 1 << 14
_READ_LIMIT = 1 << 24
_NAME_LIMIT = 1 << 16


class Corrupt(Exception):
    """The bytes are not what their own headers say."""


class Span(NamedTuple):
    page: Callable[[int], bytes]
    start: int
    size: int

    @staticmethod
    def of(file: IO[bytes]) -> "Span":
        @lru_cache(maxsize=64)
        def page(number: int) -> bytes:
            file.seek(number * _PAGE)
            return file.read(_PAGE)

        return Span(page, 0, file.seek(0, io.SEEK_END))

    def _locate(self, offset: int, size: int) -> int:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise Corrupt(f"it is cut off: {offset + size:,} bytes are needed, {self.size:,} there")
        return self.start + offset

    def part(self, offset: int, size: int) -> "Span":
        return Span(self.page, self._locate(offset, size), size)

    def read(self, offset: int, size: int) -> bytes:
        first, skip = divmod(self._locate(offset, size), _PAGE)
        if skip + size <= _PAGE:
            return self.page(first)[skip : skip + size]
        if size > _READ_LIMIT:
            raise Corrupt(f"it has a table of {size:,} bytes")
        pages = range(first, first + (skip + size - 1) // _PAGE + 1)
        return b"".join(map(self.page, pages))[skip : skip + size]

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def string(self, offset: int) -> str:
        """A name that ends with a zero byte."""
        for most in (512, _NAME_LIMIT):  # nearly every name is short
            text, end, _ = self.read(offset, min(most, self.size - offset)).partition(b"\0")
            if end:
                return text.decode("latin-1")
        raise Corrupt("a name in it has no end")

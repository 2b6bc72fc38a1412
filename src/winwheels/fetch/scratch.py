"""Holds the contents of files, under numbers, until they have a place.

Small ones share one file. Most of a source tree is unpacked only to be compared with the work
tree, and making and deleting a file costs far more than writing its bytes.
"""

import hashlib
import itertools
import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, NamedTuple

from winwheels.system import files

_SMALL = 256 << 10


class Content(NamedTuple):
    number: int
    sha256: str
    size: int
    executable: bool


class Scratch:
    def __init__(self, folder: Path) -> None:
        self.folder = files.fresh_folder(folder)
        self._numbers = itertools.count()
        self._pack = (folder / "pack").open("w+b")
        self._offsets: dict[int, int] = {}

    def close(self) -> None:
        try:
            self._pack.close()
        finally:  # on a full disk too
            files.remove(self.folder)

    def store(self, stream: IO[bytes], size: int, executable: bool) -> Content:
        """Take the next `size` bytes of a stream."""
        number = next(self._numbers)
        sha256 = hashlib.sha256()
        left = size
        with self._opened(number, size) as file:
            while left:
                block = stream.read(min(left, files.CHUNK))
                if not block:
                    raise EOFError("it ends in the middle of a file")
                sha256.update(block)
                file.write(block)
                left -= len(block)
        return Content(number, sha256.hexdigest(), size, executable)

    def path(self, content: Content) -> Path:
        """A file with this content alone."""
        path = self._own(content.number)
        if content.number in self._offsets:
            self._pack.seek(self._offsets.pop(content.number))
            path.write_bytes(self._pack.read(content.size))
        return path

    def _opened(self, number: int, size: int) -> AbstractContextManager[IO[bytes]]:
        """Where a new content is written."""
        if size >= _SMALL:
            return self._own(number).open("wb")
        self._offsets[number] = self._pack.seek(0, os.SEEK_END)
        return nullcontext(self._pack)

    def _own(self, number: int) -> Path:
        return self.folder / str(number)

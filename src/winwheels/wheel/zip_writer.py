"""Writes a zip file on every core, with bytes that depend only on its members and on zlib-ng.

`zipfile` would compress with whichever zlib the host's Python has, and on one core.
"""

import struct
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import BinaryIO

from zlib_ng import zlib_ng

COMPRESSOR = zlib_ng.ZLIBNG_VERSION
# Each block is compressed on its own, so that the number of threads cannot change the output.
BLOCK_SIZE = 1 << 20
_LEVEL = 6
_BLOCKS_AHEAD = 64
_LAST_BLOCK = b"\x03\x00"  # an empty one, which ends a deflate stream

# The records of PKWARE's APPNOTE.TXT, section 4.3.
_LOCAL_HEADER = struct.Struct("<4s5H3L2H")
_CENTRAL_HEADER = struct.Struct("<4s6H3L5H2L")
_END = struct.Struct("<4s4H2LH")
_ZIP64_END = struct.Struct("<4sQ2H2L4Q")
_ZIP64_LOCATOR = struct.Struct("<4sLQL")
_ZIP64_FROM = 1 << 31  # well below 4 GiB, since compressing can make a member larger
_SEE_ZIP64, _MOST_MEMBERS = 0xFFFFFFFF, 0xFFFF
_VERSION, _ZIP64_VERSION, _MADE_ON_UNIX = 20, 45, 3 << 8
_UTF8_NAME, _DEFLATED = 1 << 11, 8
_MIDNIGHT, _FIRST_DAY_OF_1980 = 0, 1 << 5 | 1
_PLAIN_FILE = 0o100644 << 16


@dataclass
class _Member:
    name: bytes
    size: int
    crc: int = 0
    offset: int = 0
    packed_size: int = 0

    def local_header(self) -> bytes:
        """Its length depends on nothing that is learnt by compressing."""
        sizes, extra = (self.packed_size, self.size), b""
        if self.size >= _ZIP64_FROM:
            sizes, extra = (_SEE_ZIP64, _SEE_ZIP64), _zip64_field(self.size, self.packed_size)
        fields = (*self._common(extra), *sizes, len(self.name), len(extra))
        return _LOCAL_HEADER.pack(b"PK\3\4", *fields) + self.name + extra

    def central_header(self) -> bytes:
        sizes, offset, extra = (self.packed_size, self.size), self.offset, b""
        if max(self.size, self.offset) >= _ZIP64_FROM:
            extra = _zip64_field(self.size, self.packed_size, self.offset)
            sizes, offset = (_SEE_ZIP64, _SEE_ZIP64), _SEE_ZIP64
        common = self._common(extra)
        fields = (*common, *sizes, len(self.name), len(extra), 0, 0, 0, _PLAIN_FILE, offset)
        made_by = _MADE_ON_UNIX | common[0]
        return _CENTRAL_HEADER.pack(b"PK\1\2", made_by, *fields) + self.name + extra

    def _common(self, extra: bytes) -> tuple[int, ...]:
        version = _ZIP64_VERSION if extra else _VERSION
        return version, _UTF8_NAME, _DEFLATED, _MIDNIGHT, _FIRST_DAY_OF_1980, self.crc


def _zip64_field(*numbers: int) -> bytes:
    return struct.pack(f"<2H{len(numbers)}Q", 1, 8 * len(numbers), *numbers)


def _deflate(block: bytes) -> bytes:
    """The flush ends on a whole byte, so that the next block's output can follow."""
    compressor = zlib_ng.compressobj(_LEVEL, zlib_ng.DEFLATED, -zlib_ng.MAX_WBITS)
    return compressor.compress(block) + compressor.flush(zlib_ng.Z_SYNC_FLUSH)


def write_zip(
    file: BinaryIO, members: Iterable[tuple[str, int, Iterable[bytes]]], threads: int
) -> None:
    """Each member is a name, a size, and its content in blocks of `BLOCK_SIZE`."""
    written: list[_Member] = []
    with ThreadPoolExecutor(threads) as pool:
        for item in _read_ahead(_compressing(members, pool)):
            if isinstance(item, _Member):
                item.offset = file.tell()
                file.write(item.local_header())
                written.append(item)
            elif item is not None:
                written[-1].packed_size += file.write(item.result())
            else:
                written[-1].packed_size += file.write(_LAST_BLOCK)
    start = file.tell()
    for member in written:  # now that their checksums and packed sizes are known
        file.seek(member.offset)
        file.write(member.local_header())
    file.seek(start)
    _write_directory(file, written)


_Item = _Member | Future[bytes] | None  # a member, each of its blocks, and then None


def _compressing(
    members: Iterable[tuple[str, int, Iterable[bytes]]], pool: ThreadPoolExecutor
) -> Iterator[_Item]:
    for name, size, blocks in members:
        member = _Member(name.encode(), size)
        yield member
        for block in blocks:
            member.crc = zlib_ng.crc32(block, member.crc)
            yield pool.submit(_deflate, block)
        yield None


def _read_ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """Keeps the threads busy, with a bound on the memory that waiting blocks take."""
    waiting: deque[_Item] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > _BLOCKS_AHEAD:
            yield waiting.popleft()
    yield from waiting


def _write_directory(file: BinaryIO, members: list[_Member]) -> None:
    start, count = file.tell(), len(members)
    file.writelines(member.central_header() for member in members)
    end = file.tell()
    size = end - start
    if count >= _MOST_MEMBERS or end >= _ZIP64_FROM:
        rest = (_ZIP64_VERSION, _ZIP64_VERSION, 0, 0, count, count, size, start)
        file.write(_ZIP64_END.pack(b"PK\6\6", _ZIP64_END.size - 12, *rest))
        file.write(_ZIP64_LOCATOR.pack(b"PK\6\7", 0, end, 1))
        count, size, start = _MOST_MEMBERS, _SEE_ZIP64, _SEE_ZIP64
    file.write(_END.pack(b"PK\5\6", 0, 0, count, count, size, start, 0))

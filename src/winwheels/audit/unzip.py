"""Unpacks one member of a zip file. With 13,000 small files, `ZipFile.open` is the main cost."""

import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipInfo

from zlib_ng import zlib_ng  # inflates twice as fast as zlib

_PACKED, _UNPACKED = 1 << 19, 1 << 22  # the most that is read, and given, at a time
_LARGE = 1 << 25  # from this size on, a second thread pays
_HEADER = struct.Struct("<4s22xHH")  # a local header's magic, and the sizes of its name and extra
_ENCRYPTED, _UTF8 = 1, 1 << 11  # flag bits


def blocks(file: IO[bytes], info: ZipInfo) -> Iterator[bytes]:
    """Raises BadZipFile unless the member is what the directory says."""
    name = info.orig_filename
    if info.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or info.flag_bits & _ENCRYPTED:
        raise BadZipFile(f"{name} is compressed or encrypted by a method that wheels do not use")
    _seek_to_data(file, info)
    unpacked = _unpacked(file, info)
    if info.file_size > _LARGE:
        unpacked = _ahead(unpacked)
    size = crc = 0
    for block in unpacked:
        size += len(block)
        crc = zlib_ng.crc32(block, crc)
        if size > info.file_size:
            break
        yield block
    if (size, crc) != (info.file_size, info.CRC):
        raise BadZipFile(f"{name} has a wrong size or checksum")


def _seek_to_data(file: IO[bytes], info: ZipInfo) -> None:
    file.seek(info.header_offset)
    header = file.read(_HEADER.size).ljust(_HEADER.size)  # the file may end early
    magic, name_size, extra_size = _HEADER.unpack(header)
    local_name = file.read(name_size + extra_size)[:name_size]
    encoding = "utf-8" if info.flag_bits & _UTF8 else "cp437"
    if magic != b"PK\x03\x04" or local_name != info.orig_filename.encode(encoding):
        raise BadZipFile(f"{info.orig_filename} is not where its directory says")


def _unpacked(file: IO[bytes], info: ZipInfo) -> Iterator[bytes]:
    inflater = zlib_ng.decompressobj(-zlib_ng.MAX_WBITS)  # negative for a stream with no header
    left = info.compress_size
    while left and not inflater.eof:
        packed = file.read(min(left, _PACKED))
        if not packed:
            return
        left -= len(packed)
        if info.compress_type == ZIP_STORED:
            yield packed
            continue
        try:
            block = inflater.decompress(packed, _UNPACKED)
            while len(block) == _UNPACKED:  # a full block may have more behind it
                yield block
                block = inflater.decompress(inflater.unconsumed_tail, _UNPACKED)
        except zlib_ng.error as error:  # type: ignore[misc]  # its stub declares an instance
            raise BadZipFile(f"{info.orig_filename}: {error}") from None
        yield block


def _ahead(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Another core unpacks the next block while the caller hashes this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block

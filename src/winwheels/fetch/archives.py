"""Reads tar, zip and conda archives as a stream of members. It writes nothing."""

import bz2
import gzip
import io
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import zstandard

# What the readers below raise for a file that is cut off or is no archive.
CORRUPT = (
    tarfile.TarError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
    zstandard.ZstdError,
    EOFError,
    NotImplementedError,
)

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(file),
}
_ZIP_MAGIC = b"PK"
_ZIP_ENCRYPTED = 0x1  # a bit of a member's flags


class Member(NamedTuple):
    name: str
    kind: Literal["file", "folder", "symlink", "hardlink", "lfs"]
    size: int
    stream: IO[bytes]  # `size` bytes: a file's content, or a link's target
    executable: bool = False


def members(path: Path, name: str) -> Iterator[Member]:
    """A member's stream lasts only until the next member is asked for."""
    with path.open("rb") as file:
        if file.read(2) != _ZIP_MAGIC:
            yield from _tar(file)
            return
        with zipfile.ZipFile(file) as archive:
            if not name.endswith(".conda"):
                yield from _zip(archive)
                return
            for inner in archive.namelist():  # a .conda file is a zip of tar files
                if inner.endswith(".tar.zst"):
                    with archive.open(inner) as stream:
                        yield from _tar(stream)


def _decompressed(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    start = file.read(max(map(len, _DECOMPRESSORS)))
    file.seek(0)
    for magic, decompressor in _DECOMPRESSORS.items():
        if start.startswith(magic):
            stream: IO[bytes] = decompressor(file)
            return stream
    return file


def _tar(file: IO[bytes]) -> Iterator[Member]:
    with tarfile.open(fileobj=_decompressed(file), mode="r|", bufsize=1 << 16) as tar:
        while info := tar.next():
            if info.isdir():
                yield Member(info.name, "folder", 0, io.BytesIO())
            elif info.issym() or info.islnk():
                target = info.linkname.encode(errors="surrogateescape")
                kind: Literal["symlink", "hardlink"] = "symlink" if info.issym() else "hardlink"
                yield Member(info.name, kind, len(target), io.BytesIO(target))
            elif info.isfile():
                stream = tar.extractfile(info)
                assert stream
                yield Member(info.name, "file", info.size, stream, bool(info.mode & stat.S_IXUSR))


def _zip(archive: zipfile.ZipFile) -> Iterator[Member]:
    for info in archive.infolist():
        name = info.filename.replace("\\", "/")
        mode = info.external_attr >> 16  # the upper half has the Unix mode, if there is one
        if info.flag_bits & _ZIP_ENCRYPTED:
            raise zipfile.BadZipFile(f"{name} is encrypted")
        if name.endswith("/"):
            yield Member(name, "folder", 0, io.BytesIO())
            continue
        with archive.open(info) as stream:
            kind: Literal["file", "symlink"] = "symlink" if stat.S_ISLNK(mode) else "file"
            yield Member(name, kind, info.file_size, stream, bool(mode & stat.S_IXUSR))

"""Reads a wheel, or a binary on its own, in one pass: every member's hash, and every binary."""

import base64
import hashlib
import lzma
import posixpath
import tempfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from winwheels import binary
from winwheels.binary.model import Binary
from winwheels.binary.span import Corrupt
from winwheels.errors import UnreadableError
from winwheels.files import CHUNK
from winwheels.text import size_text

SIZE_LIMIT, MEMBER_LIMIT, RATIO_LIMIT = 32 << 30, 200_000, 200
_RATIO_FLOOR = 128 << 20  # below this, any ratio is harmless
_TEXT_LIMIT = 64 << 20
_CORRUPT_ZIP = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
)


@dataclass
class Package:
    name: str
    is_wheel: bool
    members: list[str] = field(default_factory=list)  # as they stand in the archive
    digests: dict[str, tuple[str, int]] = field(default_factory=dict)  # as RECORD writes them
    texts: dict[str, str] = field(default_factory=dict)  # metadata and CMake files
    binaries: dict[str, Binary] = field(default_factory=dict)
    corrupt: dict[str, str] = field(default_factory=dict)


def record_hash(digest: bytes, algorithm: str = "sha256") -> str:
    return f"{algorithm}={base64.urlsafe_b64encode(digest).decode().rstrip('=')}"


def read_package(path: Path) -> Package:
    if not path.is_file():
        state = "is a folder" if path.is_dir() else "does not exist"
        raise UnreadableError(f"{path} {state}.", "Give a wheel, DLL, program or static library.")
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK" or path.suffix.lower() == ".whl"
    try:
        if not is_zip:
            return Package(path.name, False, binaries={path.name: binary.read_path(path)})
        return _read_wheel(path)
    except (Corrupt, *_CORRUPT_ZIP) as error:
        kind = "wheel" if is_zip else "DLL, program or static library"
        raise UnreadableError(
            f"{path} is not a whole {kind}: {str(error) or 'it is cut off'}.",
            "Download or build it again.",
        ) from None


def _read_wheel(path: Path) -> Package:
    package = Package(path.name, True)
    with zipfile.ZipFile(path) as archive:
        members = [info for info in archive.infolist() if not info.orig_filename.endswith("/")]
        _check_size(path, members)
        package.members = [info.orig_filename for info in members]
        large = sorted((m for m in members if m.file_size > CHUNK), key=lambda m: -m.file_size)
        # zlib and hashlib let go of the interpreter, so large members unpack beside the small.
        with ThreadPoolExecutor(3) as pool:
            reading = [
                pool.submit(_read_large, path, package, large[n::3]) for n in range(3) if large[n:]
            ]
            for info in members:
                if info.file_size <= CHUNK:
                    _read_member(archive, info, package)
            for one in reading:
                one.result()
    package.binaries = dict(sorted(package.binaries.items()))
    return package


def _read_large(path: Path, package: Package, members: list[zipfile.ZipInfo]) -> None:
    with zipfile.ZipFile(path) as archive:
        for info in members:
            _read_member(archive, info, package)


def _check_size(path: Path, members: list[zipfile.ZipInfo]) -> None:
    size, packed = sum(info.file_size for info in members), path.stat().st_size
    if any(not 0 <= info.header_offset < packed for info in members):
        raise zipfile.BadZipFile("a member lies outside it")
    if len(members) > MEMBER_LIMIT or size > min(
        SIZE_LIMIT, max(_RATIO_FLOOR, packed * RATIO_LIMIT)
    ):
        raise UnreadableError(
            f"{path} would unpack from {size_text(packed)} to {size_text(size)} in "
            f"{len(members):,} files. The limits are {RATIO_LIMIT} times its size, "
            f"{size_text(SIZE_LIMIT)} and {MEMBER_LIMIT:,} files.",
            "It may be a zip bomb: do not install it.",
        )


def _read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, package: Package) -> None:
    name = info.orig_filename
    suffix = posixpath.splitext(name)[1].lower()
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # The other methods unpack without bound, whatever size is declared.
        raise zipfile.BadZipFile(f"{name} is compressed by a method that wheels do not use")
    is_text = suffix == ".cmake" or name.endswith(("RECORD", "METADATA", "WHEEL"))
    with archive.open(info) as stream, tempfile.SpooledTemporaryFile(4 * CHUNK) as copy:
        block = stream.read(CHUNK)
        is_binary = suffix in binary.SUFFIXES or block.startswith(binary.MAGICS)
        sha256, size = hashlib.sha256(), 0
        while block:
            sha256.update(block)
            size += len(block)
            if is_binary or is_text:
                copy.write(block)
            block = stream.read(CHUNK)
        package.digests[name] = record_hash(sha256.digest()), size
        if is_text:
            copy.seek(0)
            package.texts[name] = copy.read(_TEXT_LIMIT).decode("utf-8-sig", "replace")
        elif is_binary:
            try:
                package.binaries[name] = binary.read(copy)
            except Corrupt as error:
                copy.seek(0)
                if suffix in (".dll", ".pyd", ".exe") or copy.read(8) == b"!<arch>\n":
                    package.corrupt[name] = str(error)

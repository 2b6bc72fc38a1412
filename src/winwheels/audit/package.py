"""Reads a wheel, or a binary on its own, in one pass: every member's hash, and every binary."""

import hashlib
import io
import re
import tempfile
import zipfile
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from winwheels import binary
from winwheels.audit import unzip
from winwheels.binary import pe
from winwheels.binary.model import Binary
from winwheels.binary.span import Corrupt
from winwheels.errors import UnreadableError
from winwheels.wheel.pack import record_hash
from winwheels.wording import size_text

SIZE_LIMIT, MEMBER_LIMIT, RATIO_LIMIT = 32 << 30, 200_000, 200
_RATIO_FLOOR = 128 << 20  # below this, any ratio is harmless
_TEXT_LIMIT, _LICENCE_LIMIT, _IN_MEMORY = 64 << 20, 2 << 20, 4 << 20
_LICENCE = re.compile(r"licen[cs]e|copying|copyright|notice|eula|third.?party", re.IGNORECASE)
_CORRUPT_ZIP = (
    zipfile.BadZipFile,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
)


@dataclass
class Package:
    name: str
    is_wheel: bool
    tags: tuple[str, str, str] | None = field(default=None, kw_only=True)  # of an installed one
    members: list[str] = field(default_factory=list)  # as they stand in the archive
    digests: dict[str, tuple[str, int]] = field(default_factory=dict)  # as RECORD writes them
    texts: dict[str, str] = field(default_factory=dict)  # metadata and CMake files
    binaries: dict[str, Binary] = field(default_factory=dict)
    corrupt: dict[str, str] = field(default_factory=dict)
    licences: dict[str, bytes] = field(default_factory=dict)  # files that may hold one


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
    # zlib-ng and hashlib release the GIL. So one thread starts with the largest member, the other
    # with the smallest, and they meet in between.
    waiting = deque(sorted(members, key=lambda info: info.file_size))
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(_read_members, path, package, waiting.pop)
        try:
            _read_members(path, package, waiting.popleft)
        finally:
            waiting.clear()
        large.result()
    package.binaries = dict(sorted(package.binaries.items()))
    return package


def _read_members(path: Path, package: Package, take: Callable[[], zipfile.ZipInfo]) -> None:
    with path.open("rb") as file:
        while True:
            try:
                info = take()
            except IndexError:
                return
            _read_member(file, info, package)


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


def _read_member(file: IO[bytes], info: zipfile.ZipInfo, package: Package) -> None:
    name, size = info.orig_filename, info.file_size
    blocks = unzip.blocks(file, info)
    first = next(blocks, b"")
    sha256 = hashlib.sha256(first)
    is_text = name.lower().endswith(".cmake") or name.endswith(("RECORD", "METADATA", "WHEEL"))
    is_binary = name.lower().endswith(binary.SUFFIXES) or first.startswith(binary.MAGICS)
    is_licence = size <= _LICENCE_LIMIT and _may_be_licence(name)
    if not (is_text or is_binary or is_licence):
        for block in blocks:
            sha256.update(block)
    else:
        with io.BytesIO() if size <= _IN_MEMORY else tempfile.TemporaryFile() as copy:
            unread, at = pe.code_range(first, size), copy.write(first)
            for block in blocks:
                sha256.update(block)
                if at in unread and at + len(block) in unread:
                    at = copy.seek(at + len(block))
                else:
                    at += copy.write(block)
            if is_binary and not is_text:
                add_binary(package, name, copy)
            else:
                copy.seek(0)
                data = copy.read(_TEXT_LIMIT)
                if is_text:
                    package.texts[name] = data.decode("utf-8-sig", "replace")
                if is_licence:
                    package.licences[name] = data
    package.digests[name] = record_hash(sha256.digest()), size


def _may_be_licence(name: str) -> bool:
    return ".dist-info/" in name or bool(_LICENCE.search(name, name.rfind("/") + 1))


def add_binary(package: Package, name: str, file: IO[bytes]) -> None:
    try:
        package.binaries[name] = binary.read(file)
    except Corrupt as error:
        file.seek(0)
        if name.lower().endswith((".dll", ".pyd", ".exe")) or file.read(8) == b"!<arch>\n":
            package.corrupt[name] = str(error)

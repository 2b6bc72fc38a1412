"""Reads a wheel, or a binary on its own, in one pass: every member's hash, and every binary."""

import hashlib
import io
import re
import tempfile
import zipfile
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from winwheels import binary
from winwheels.audit import unzip
from winwheels.binary import coff, pe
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
    """A wheel, an installed distribution, or binaries that are in neither."""

    name: str
    is_wheel: bool
    tags: tuple[str, str, str] | None = field(default=None, kw_only=True)  # of an installed one
    path: Path | None = field(default=None, kw_only=True)  # the wheel, or its site-packages
    members: list[str] = field(default_factory=list)  # as they stand in the archive
    digests: dict[str, tuple[str, int]] = field(default_factory=dict)  # as RECORD writes them
    texts: dict[str, str] = field(default_factory=dict)  # metadata and CMake files
    binaries: dict[str, Binary] = field(default_factory=dict)
    corrupt: dict[str, str] = field(default_factory=dict)  # member -> what is wrong with it
    licences: dict[str, bytes] = field(default_factory=dict)  # files that may hold one
    gone: list[str] = field(default_factory=list)  # code that RECORD lists, and the disk lacks

    def imported_dlls(self) -> set[str]:
        """The DLLs that any of its binaries imports, in lower case."""
        dlls = set()
        for importer in self.binaries.values():
            for needed in importer.imports:
                dlls.add(needed.dll.lower())
        return dlls

    def python_sources(self) -> Iterator[bytes]:
        """The code of its .py and .pth files. Few checks need it, so it is read on demand."""
        members = [member for member in self.members if member.endswith((".py", ".pth"))]
        if self.path and self.path.is_dir():
            for member in members:
                with suppress(OSError):  # another check names a file that is gone
                    yield (self.path / member).read_bytes()
        elif self.path:
            with zipfile.ZipFile(self.path) as archive, self.path.open("rb") as file:
                wanted = set(members)
                for info in archive.infolist():
                    if info.orig_filename in wanted:
                        yield from unzip.blocks(file, info)


def read_package(path: Path) -> Package:
    if not path.is_file():
        state = "is a folder" if path.is_dir() else "does not exist"
        raise UnreadableError(f"{path} {state}.", "Give a wheel, DLL, program or static library.")
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK" or path.suffix.lower() == ".whl"
    try:
        if is_zip:
            return _read_wheel(path)
        return Package(path.name, is_wheel=False, binaries={path.name: binary.read_path(path)})
    except (Corrupt, *_CORRUPT_ZIP) as error:
        kind = "wheel" if is_zip else "DLL, program or static library"
        raise UnreadableError(
            f"{path} is not a whole {kind}: {str(error) or 'it is cut off'}.",
            "Download or build it again.",
        ) from None


def _read_wheel(path: Path) -> Package:
    package = Package(path.name, is_wheel=True, path=path)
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
    packed, size = path.stat().st_size, 0
    for info in members:
        if not 0 <= info.header_offset < packed:
            raise zipfile.BadZipFile("a member lies outside it")
        size += info.file_size
    plausible_size = max(_RATIO_FLOOR, packed * RATIO_LIMIT)
    if len(members) > MEMBER_LIMIT or size > min(SIZE_LIMIT, plausible_size):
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
    if is_text or is_binary or is_licence:
        with _scratch_file(size) as copy:
            _hash_and_copy(first, blocks, size, sha256.update, copy)
            if is_binary and not is_text:
                add_binary(package, name, copy)
            else:
                copy.seek(0)
                data = copy.read(_TEXT_LIMIT)
                if is_text:
                    package.texts[name] = data.decode("utf-8-sig", "replace")
                if is_licence:
                    package.licences[name] = data
    else:
        for block in blocks:
            sha256.update(block)
    package.digests[name] = record_hash(sha256.digest()), size


def _scratch_file(size: int) -> IO[bytes]:
    if size <= _IN_MEMORY:
        return io.BytesIO()
    return tempfile.TemporaryFile()


def _hash_and_copy(
    first: bytes,
    rest: Iterator[bytes],
    size: int,
    add_to_hash: Callable[[bytes], None],
    copy: IO[bytes],
) -> None:
    """Copies all the blocks, and hashes the `rest`. A DLL's machine code is left as a hole."""
    never_read = pe.code_range(first, size)
    at = copy.write(first)
    for block in rest:
        add_to_hash(block)
        end = at + len(block)
        if at in never_read and end in never_read:
            copy.seek(end)
        else:
            copy.write(block)
        at = end


def _may_be_licence(name: str) -> bool:
    file_name = name.rpartition("/")[2]
    if ".dist-info/sboms/" in name:  # it names licences, and holds none
        return False
    return ".dist-info/" in name or bool(_LICENCE.search(file_name))


def add_binary(package: Package, name: str, file: IO[bytes]) -> None:
    """An unreadable file counts as corrupt only if it is surely meant to be a binary."""
    try:
        package.binaries[name] = binary.read(file)
    except Corrupt as error:
        file.seek(0)
        if name.lower().endswith(binary.LOADABLE_SUFFIXES) or file.read(8) == coff.ARCHIVE_MAGIC:
            package.corrupt[name] = str(error)

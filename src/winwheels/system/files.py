"""File operations that survive a kill, a second build and a virus scanner."""

import hashlib
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from winwheels import console

if TYPE_CHECKING:
    from filelock import BaseFileLock

T = TypeVar("T")
CHUNK = 1 << 20
_SCANNER_WAITS = (0.1, 0.3, 1, 3, 6)
_DIR_NOT_EMPTY = 145  # Windows' error code


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_executable(status: os.stat_result, on_windows: bool) -> bool:
    """Windows has no such mode, so the caller says what to take it for."""
    if sys.platform == "win32":
        return on_windows
    return bool(status.st_mode & stat.S_IXUSR)


def to_json(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=Path.as_posix)


def read_json(path: Path, model: type[T]) -> T | None:
    """One of our own records, or None if it is missing or cannot be read as the model."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=model)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def digest(*values: object) -> str:
    return hashlib.sha256(to_json(values)).hexdigest()


def walk(folder: Path, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every file below a folder, in order, by its relative name with forward slashes."""
    if not folder.is_dir():
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not entry.is_dir(follow_symlinks=False):
            yield prefix + entry.name, entry
        elif entry.name != "__pycache__":
            yield from walk(Path(entry), f"{prefix}{entry.name}/")


def _is_held(error: OSError) -> bool:
    """On Windows, a folder is "not empty" while a deleted file in it is still open."""
    return isinstance(error, PermissionError) or getattr(error, "winerror", 0) == _DIR_NOT_EMPTY


def _patiently(action: Callable[[], object], path: Path) -> None:
    """A scanner holds each new file for a moment, and Windows then refuses to move it."""
    for wait in _SCANNER_WAITS:
        try:
            action()
            return
        except OSError as error:
            if not _is_held(error):
                raise
            console.say(f"{path} is in use; trying again in {wait:g} s")
            time.sleep(wait)
    action()


def move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    _patiently(lambda: source.replace(target), target)


def remove(path: Path) -> None:
    """Delete a file or folder, read-only parts too, if it is there."""

    def attempt() -> None:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    try:
        attempt()
    except OSError as error:
        if not _is_held(error):
            raise
        for inner in (path, *path.rglob("*")):
            with suppress(OSError):  # a file that is being deleted cannot be changed
                if not inner.is_symlink():
                    inner.chmod(stat.S_IRWXU)
        _patiently(attempt, path)


def set_time(path: Path, nanoseconds: int) -> None:
    _patiently(lambda: os.utime(path, ns=(nanoseconds, nanoseconds)), path)


def fresh_folder(path: Path) -> Path:
    remove(path)
    path.mkdir(parents=True)
    return path


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to fill, which becomes `target` by one rename if all goes well.

    The caller holds a lock that covers `target`, so what a killed run left here is ours to clear.
    """
    partial = target.with_name(f".{target.name}.partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    remove(partial)
    try:
        yield partial
        if target.is_dir():
            remove(target)
        move(partial, target)
    finally:
        remove(partial)


def write(path: Path, data: bytes | str) -> None:
    """Write whole or not at all. An unchanged file keeps its time, so Ninja rebuilds nothing."""
    data = data.encode() if isinstance(data, str) else data
    if not (path.is_file() and path.read_bytes() == data):
        with staged(path) as partial:
            partial.write_bytes(data)


def _lock_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


def _lock(path: Path) -> "BaseFileLock":
    # Every command loads this module, and filelock is slow to load for those that lock nothing.
    from filelock import FileLock

    # Windows would delete the file, and under Wine that works while another prefix has it locked.
    return FileLock(_lock_file(path), thread_local=False, preserve_lock_file=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Exclusive use of a file or folder among processes and threads. It ends with the process."""
    from filelock import Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = _lock(path)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        console.say(f"waiting for another build that is using {path}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def locked_if_free(path: Path) -> Iterator[bool]:
    """As `locked`, but it does not wait. Gives whether it got the lock."""
    from filelock import Timeout

    lock = _lock(path)
    with suppress(Timeout):
        lock.acquire(blocking=False)
    try:
        yield lock.is_locked
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    if not _lock_file(path).exists():
        return False
    try:
        with locked_if_free(path) as ours:
            return not ours
    except PermissionError:  # another user's, and so not ours to judge
        return True


def holds_locked(folder: Path) -> bool:
    """Whether anything directly in this folder is locked."""
    for lock in folder.glob(".?*.lock"):
        name = lock.name.removeprefix(".").removesuffix(".lock")
        if is_locked(folder / name):
            return True
    return False

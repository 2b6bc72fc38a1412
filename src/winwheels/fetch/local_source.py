"""`--source DIR`: a folder of this machine, read as if it were the recipe's first archive."""

import io
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from winwheels.errors import FetchError, UsageError
from winwheels.fetch.archives import Member
from winwheels.fetch.limits import check_size, is_excluded
from winwheels.formats.source import Source, local_path
from winwheels.system import files, git_command


def with_hash(source: Source) -> Source:
    """A folder's hash is that of its files as they are now, so a stage notices every edit."""
    if not source.is_folder:
        return source
    folder = local_path(source.url)
    states = [(name, _state(folder / name)) for name in _listed(source)]
    if not states:
        raise UsageError(f"The source is {folder}, which has no files.", "Give your checkout.")
    return replace(source, sha256=files.digest(states))


def members(source: Source) -> Iterator[Member]:
    folder, states = local_path(source.url), []
    for name in _listed(source):
        path = folder / name
        if path.is_symlink():
            target = path.readlink().as_posix().encode(errors="surrogateescape")
            yield Member(name, "symlink", len(target), io.BytesIO(target))
        else:
            with path.open("rb") as file:
                status = path.stat()
                yield Member(name, "file", status.st_size, file, files.is_executable(status, False))
        states.append((name, _state(path)))
    if files.digest(states) != source.sha256:
        raise FetchError(f"{folder} has changed since this command began.", "Run it again.")


def _state(path: Path) -> str:
    if path.is_symlink():
        return path.readlink().as_posix()
    return f"{files.sha256_of(path)} {files.is_executable(path.stat(), False)}"


def _listed(source: Source) -> list[str]:
    """Its files, once their sizes have shown that it is worth reading them."""
    folder = local_path(source.url)
    left_out = tuple(f"{name.rstrip('/')}/" for name in source.exclude)
    # With `member`, the globs start below that folder, and `Tree.add` applies them.
    globs = () if source.member else source.exclude
    names: set[str] = set()
    size = 0
    for name in not_ignored(folder):
        if name in names or f"{name}/".startswith(left_out) or is_excluded(name, globs):
            continue
        names.add(name)
        size += (folder / name).lstat().st_size
        check_size(source, size, len(names))
    return sorted(names)


def not_ignored(folder: Path) -> Iterator[str]:
    """The names of its files, without those that git ignores."""
    return _names(folder, is_in_checkout=is_in_repository(folder))


def is_in_repository(folder: Path) -> bool:
    """Whether a repository above it has it as a part. An unpacked sdist that it ignores is none."""
    if not any((parent / ".git").exists() for parent in folder.resolve().parents):
        return False
    return (folder / ".git").exists() or not git_command.ask(folder, "check-ignore", ".")


def _names(folder: Path, *, is_in_checkout: bool) -> Iterator[str]:
    """In a repository, what `git add --all` would take, and the same in each submodule."""
    is_in_checkout |= (folder / ".git").exists()
    if is_in_checkout:
        which = ("--cached", "--others", "--exclude-standard")
        listing = git_command.ask(folder, "ls-files", "-z", *which)
        names = [name.rstrip("/") for name in listing.split("\0") if name]
    else:
        names = [path.name for path in folder.iterdir() if path.name != "__pycache__"]
    for name in names:
        path = folder / name
        if path.is_symlink() or path.is_file():
            yield name
        elif (path / ".git").exists() or (path.is_dir() and not is_in_checkout):
            for inner in _names(path, is_in_checkout=False):
                yield f"{name}/{inner}"

"""`--source DIR`: a folder of this machine, read as if it were the recipe's first archive."""

import io
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from winwheels.errors import FetchError, UsageError
from winwheels.fetch.archives import Member
from winwheels.fetch.download import local_path
from winwheels.formats.source import Source
from winwheels.system import files, process


def with_hash(source: Source) -> Source:
    """Its hash is that of its files as they are now, so a stage notices every edit."""
    folder = local_path(source.url)
    states = [(name, _state(folder / name)) for name in _listed(folder, source.exclude)]
    if not states:
        raise UsageError(f"--source is {folder}, which has no files.", "Give your checkout.")
    return replace(source, sha256=files.digest(states))


def members(source: Source) -> Iterator[Member]:
    folder, states = local_path(source.url), []
    for name in _listed(folder, source.exclude):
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


def _listed(folder: Path, exclude: tuple[str, ...]) -> list[str]:
    left_out = tuple(f"{name.rstrip('/')}/" for name in exclude)
    return sorted({name for name in _names(folder) if not f"{name}/".startswith(left_out)})


def _names(folder: Path) -> Iterator[str]:
    """In a repository, what `git add --all` would take, and the same in each submodule."""
    if (folder / ".git").exists():
        names = _names_by_git(folder)
    else:
        names = [path.name for path in folder.iterdir() if path.name != "__pycache__"]
    for name in names:
        path = folder / name
        if path.is_symlink() or path.is_file():
            yield name
        elif path.is_dir():
            for inner in _names(path):
                yield f"{name}/{inner}"


def _names_by_git(folder: Path) -> list[str]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    code, output, errors = process.capture(command, cwd=folder, env=env, limit=600)
    if code != 0:
        raise UsageError(f"git cannot list {folder}: {errors.strip()}", "Correct what it names.")
    return [name.rstrip("/") for name in output.split("\0") if name]

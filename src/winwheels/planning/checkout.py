"""`--source DIR`: a folder of this machine in the place of a recipe's first source."""

import os
from collections.abc import Iterator
from pathlib import Path

from winwheels.errors import UsageError
from winwheels.formats.source import Source
from winwheels.system import files, places, process


def as_source(folder: Path, pinned: Source, out: Path) -> Source:
    """Its hash is that of its files as they are now, so a stage notices every edit."""
    if not folder.is_dir():
        raise UsageError(f"--source is {folder}, which is not a folder.", "Give your checkout.")
    if folder.is_relative_to(places.work()):
        raise UsageError(
            f"--source is {folder}, which is in the folder that builds write to.",
            "Give a checkout of your own. `doit refresh:R` keeps edits of the work tree.",
        )
    ours = (one for one in (out, places.work(), places.cache()) if folder in one.parents)
    exclude = (*pinned.exclude, *(one.relative_to(folder).as_posix() for one in ours))
    states = [(name, state(folder / name)) for name in listed(folder, exclude)]
    if not states:
        raise UsageError(f"--source is {folder}, which has no files.", "Give your checkout.")
    return Source(
        url=f"{folder.as_uri()}/",
        sha256=files.digest(states),
        into=pinned.into,
        member=pinned.member if pinned.git else "",
        exclude=exclude,
        size_limit=pinned.size_limit,
    )


def state(path: Path) -> str:
    if path.is_symlink():
        return path.readlink().as_posix()
    return f"{files.sha256_of(path)} {files.is_executable(path.stat(), False)}"


def listed(folder: Path, exclude: tuple[str, ...]) -> list[str]:
    left_out = tuple(f"{name.rstrip('/')}/" for name in exclude)
    return sorted({name for name in _names(folder) if not f"{name}/".startswith(left_out)})


def _names(folder: Path) -> Iterator[str]:
    """In a repository, what `git add --all` would take, and the same in each submodule."""
    if not (folder / ".git").exists():
        for entry in os.scandir(folder):
            yield from _at(folder, entry.name) if entry.name != "__pycache__" else ()
        return
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    code, output, errors = process.capture(command, cwd=folder, env=env, limit=600)
    if code != 0:
        raise UsageError(f"git cannot list {folder}: {errors.strip()}", "Correct what it names.")
    for name in filter(None, output.split("\0")):
        yield from _at(folder, name.rstrip("/"))


def _at(folder: Path, name: str) -> Iterator[str]:
    path = folder / name
    if path.is_symlink() or path.is_file():
        yield name
    elif path.is_dir():
        yield from (f"{name}/{inner}" for inner in _names(path))

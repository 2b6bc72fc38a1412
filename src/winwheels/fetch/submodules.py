"""What a source's `submodules` asks of each repository, and where those submodules are."""

import posixpath
from collections.abc import Collection
from pathlib import Path
from urllib.parse import urljoin

from winwheels.errors import RecipeError, suggest
from winwheels.fetch import repository
from winwheels.fetch.download import Unavailable
from winwheels.formats.source import local_path
from winwheels.system import git_command

Wanted = bool | tuple[str, ...]


def choose(present: Collection[str], wanted: Wanted, parent: str) -> dict[str, Wanted]:
    """The submodules to take, each with what is wanted inside it. `parent` is for messages."""
    if not wanted:
        return {}
    if wanted is True:
        return dict.fromkeys(present, True)
    inside: dict[str, list[str]] = {}
    for typed in wanted:
        path = typed.replace("\\", "/").rstrip("/").removeprefix("./")
        if path == ".":
            continue
        holder = _holder(present, path, parent)
        inner_paths = inside.setdefault(holder, [])
        if path != holder:
            inner_paths.append(path.removeprefix(f"{holder}/"))
    # A submodule with nothing named inside it is taken with all of its own.
    return {holder: tuple(paths) or True for holder, paths in inside.items()}


def _holder(present: Collection[str], path: str, parent: str) -> str:
    """The submodule that is at this path, or has the path inside it."""
    for name in present:
        if f"{path}/".startswith(f"{name}/"):
            return name
    typed = posixpath.join(parent, path)
    raise RecipeError(
        f"`submodules` names {typed}, and {parent or 'the repository'} has no such submodule.",
        suggest(typed, (posixpath.join(parent, name) for name in present)),
    )


def urls(url: str, commit: str) -> dict[str, str]:
    """Each submodule's URL by its path, from the .gitmodules of a cached commit of `url`."""
    cached = repository.path_of(commit)
    try:
        listing = repository.run(cached, "config", "-z", "--list", f"--blob={commit}:.gitmodules")
    except Unavailable:
        return {}
    settings = {}
    for item in listing.split("\0"):
        key, _, value = item.partition("\n")
        settings[key] = value
    found = {}
    for key, path in settings.items():
        if key.endswith(".path"):  # submodule.NAME.path
            address = settings.get(key.removesuffix(".path") + ".url", "")
            found[path.rstrip("/")] = _absolute(address, url)
    return found


def _absolute(address: str, parent_url: str) -> str:
    if not address.startswith(("./", "../")):
        return address
    if parent_url.startswith("file:"):
        parent = local_path(parent_url)
        beside = (parent / address).resolve()
        if beside.exists() or not parent.is_dir():
            return beside.as_uri()
        # The parent is a clone, and the address counts from where that came from.
        origin = git_command.ask(parent, "config", "remote.origin.url")
        if not origin:
            return beside.as_uri()
        return _absolute(address, Path(origin).as_uri() if Path(origin).is_absolute() else origin)
    if parent_url.startswith("http"):
        return urljoin(parent_url.rstrip("/") + "/", address)
    server, _, path = parent_url.rpartition(":")  # as in user@host:path
    return f"{server}:{posixpath.normpath(posixpath.join(path, address))}"

"""The cache of files, each named by its SHA-256. A file gets that name only once it is verified."""

from collections.abc import Iterator
from pathlib import Path

from winwheels.console import Advance
from winwheels.errors import FetchError
from winwheels.fetch import registries
from winwheels.fetch.download import Unavailable, download
from winwheels.formats.source import Source
from winwheels.system import files, places
from winwheels.system.credentials import public

_SUPPLY = (
    "Check the network and HTTPS_PROXY. Or put each file, named by its sha256, in a folder, and "
    "set WINWHEELS_MIRROR to that folder."
)
_ANOTHER_ARCHIVE = (
    "If a file has left Debian's archive, set WINWHEELS_DEBIAN to one that still has it, such as a "
    "dated snapshot."
)
_MISMATCH = (
    "Nothing was cached. Find out why the file differs before you change the pin: a forge may have "
    "regenerated its archive, which pinning a git commit avoids."
)


def path_of(sha256: str) -> Path:
    return places.cache() / "files" / sha256


def mirror_urls(name: str, *, offline: bool) -> Iterator[str]:
    for mirror in places.mirrors():
        if "://" not in mirror:
            yield (Path(mirror).expanduser() / name).resolve().as_uri()
        elif not offline or mirror.startswith("file:"):
            yield f"{mirror.rstrip('/')}/{name}"


def _urls(source: Source, offline: bool, problems: list[str]) -> Iterator[str]:
    yield from mirror_urls(source.sha256, offline=offline)
    if offline and not source.url.startswith("file:"):
        problems.append("it is not in the cache, and --offline is on")
        return
    try:
        yield from registries.locate(source)
    except Unavailable as error:
        problems.append(str(error))


def obtain(source: Source, *, offline: bool, moved: Advance = lambda done, total: None) -> Path:
    """A source's verified file in the cache, from a mirror or its own address if need be."""
    target = path_of(source.sha256)
    partial = places.cache() / "incoming" / source.sha256
    problems: list[str] = []
    fix = f"{_SUPPLY}\n{_ANOTHER_ARCHIVE}" if source.debian else _SUPPLY
    with files.locked(partial):
        if target.is_file() and files.sha256_of(target) == source.sha256:
            return target
        files.remove(target)
        for url in _urls(source, offline, problems):
            try:
                actual = _transfer(url, partial, source.sha256, moved)
            except Unavailable as error:
                problems.append(str(error))
                continue
            if actual == source.sha256:
                files.move(partial, target)
                return target
            problems.append(
                f"{public(url)} is not the pinned file\n"
                f"    expected sha256 {source.sha256}\n    got      sha256 {actual}"
            )
            fix = _MISMATCH
    raise FetchError("\n  ".join([f"{source.name} (sha256 {source.sha256}):", *problems]), fix)


def _transfer(url: str, partial: Path, expected: str, moved: Advance) -> str:
    """The hash of what the URL serves. Only the expected content stays in `partial`."""
    resumed = download(url, partial, moved)
    actual = files.sha256_of(partial)
    if actual != expected and resumed:  # the start may have come from another server
        partial.unlink()
        download(url, partial, moved)
        actual = files.sha256_of(partial)
    if actual != expected:
        partial.unlink()
    return actual


def download_unpinned(source: Source) -> str:
    """Download a file whose hash is not known yet, and give the hash to pin."""
    partial = places.cache() / "incoming" / files.digest(source.address)
    problems = []
    with files.locked(partial):
        try:
            for url in registries.locate(source):
                files.remove(partial)
                try:
                    download(url, partial, lambda done, total: None)
                except Unavailable as error:
                    problems.append(str(error))
                    continue
                sha256 = files.sha256_of(partial)
                files.move(partial, path_of(sha256))
                return sha256
        except Unavailable as error:
            problems.append(str(error))
    raise FetchError(
        "\n  ".join([f"{source.name} cannot be had:", *problems]),
        "Check that this version exists, and that this machine reaches it.",
    )

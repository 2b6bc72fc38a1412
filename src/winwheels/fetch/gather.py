"""Fetches many sources of any kind, with one progress bar."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from winwheels import console
from winwheels.errors import FetchError
from winwheels.fetch import git, registries, store
from winwheels.fetch.hashes import with_hash
from winwheels.fetch.parallel import fetch_all, joined
from winwheels.formats.source import Source
from winwheels.wording import size_text

_AT_ONCE = 8


class Gathered(NamedTuple):
    files: list[Path]
    submodules: dict[str, str]  # path -> commit
    downloaded: int


def gather(sources: Iterable[Source], *, offline: bool) -> Gathered:
    wanted = list({(s.pin, s.tag, s.submodules): s for s in sources}.values())
    if not offline and any(source.debian for source in wanted):
        registries.debian_archives()  # a wrong setting must show once, and before any download
    transfers: dict[str, tuple[int, int]] = {}
    submodules: dict[str, str] = {}

    def fetch(source: Source) -> list[Path]:
        def moved(done: int, total: int) -> None:
            transfers[source.pin] = done, total
            advance(*(sum(column) for column in zip(*list(transfers.values()), strict=True)))

        if source.is_folder:
            return []
        if not source.git:
            source = with_hash(source, wanted)
            return [store.obtain(source, offline=offline, moved=moved)]
        checkouts = git.obtain(source, offline=offline, moved=moved)
        submodules.update({f"{source.name}/{c.path}": c.commit for c in checkouts if c.path})
        return [file for checkout in checkouts for file in git.packs(checkout.commit)]

    found: list[Path] = []
    failures = []
    with console.progress("fetch", size_text) as advance:
        for later in (False, True):  # a hash that stands in a git source is known only after it
            batch = [source for source in wanted if bool(source.sha256_from) == later]
            try:
                found += (file for some in fetch_all(fetch, batch, _AT_ONCE) for file in some)
            except FetchError as failure:
                failures.append(failure)
    if failures:
        error = joined(failures)
        raise FetchError(f"Not every input can be had.\n{error.cause}", error.fix)
    return Gathered(found, dict(sorted(submodules.items())), sum(n for n, _ in transfers.values()))

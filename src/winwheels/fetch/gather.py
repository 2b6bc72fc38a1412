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
    """See that the cache has every source. One error names all that cannot be had."""
    distinct = {(source.pin, source.tag, source.submodules): source for source in sources}
    wanted = list(distinct.values())
    if not offline and any(source.debian for source in wanted):
        registries.debian_archives()  # a wrong setting must show once, and before any download
    transfers: dict[str, tuple[int, int]] = {}  # pin -> bytes done, and in all
    submodules: dict[str, str] = {}

    def fetch(source: Source) -> list[Path]:
        def moved(done: int, total: int) -> None:
            transfers[source.pin] = done, total
            snapshot = list(transfers.values())  # other threads add to it
            dones, totals = zip(*snapshot, strict=True)
            advance(sum(dones), sum(totals))

        if source.is_folder:
            return []
        if not source.git:
            source = with_hash(source, wanted)
            return [store.obtain(source, offline=offline, moved=moved)]
        packs = []
        for checkout in git.obtain(source, offline=offline, moved=moved):
            packs += git.packs(checkout.commit)
            if checkout.path:
                submodules[f"{source.name}/{checkout.path}"] = checkout.commit
        return packs

    # A hash that stands in a git source is known only after that is fetched.
    first = [source for source in wanted if not source.sha256_from]
    later = [source for source in wanted if source.sha256_from]
    found: list[Path] = []
    failures = []
    with console.progress("fetch", size_text) as advance:
        for batch in (first, later):
            try:
                for paths in fetch_all(fetch, batch, _AT_ONCE):
                    found += paths
            except FetchError as failure:
                failures.append(failure)
    if failures:
        error = joined(failures)
        raise FetchError(f"Not every input can be had.\n{error.cause}", error.fix)
    downloaded = sum(done for done, _ in transfers.values())
    return Gathered(found, dict(sorted(submodules.items())), downloaded)

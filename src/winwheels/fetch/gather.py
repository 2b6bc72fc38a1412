"""Fetches many sources at once, and names all that cannot be had, not just the first."""

import queue
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from winwheels import console
from winwheels.errors import FetchError
from winwheels.fetch import git, store
from winwheels.model.source import Source
from winwheels.text import count, size_text

_AT_ONCE = 8


class Haul(NamedTuple):
    files: list[Path]
    submodules: dict[str, str]  # path -> commit
    downloaded: int


def gather(sources: Iterable[Source], *, offline: bool) -> Haul:
    wanted = list({(s.pin, s.tag, s.submodules): s for s in sources}.values())
    waiting = queue.SimpleQueue[Source]()
    results = queue.SimpleQueue[tuple[Source, list[Path] | Exception]]()
    transfers: dict[str, tuple[int, int]] = {}
    submodules: dict[str, str] = {}

    def fetch(source: Source, advance: console.Advance) -> list[Path]:
        def moved(done: int, total: int) -> None:
            transfers[source.pin] = done, total
            advance(*(sum(column) for column in zip(*list(transfers.values()), strict=True)))

        if not source.git:
            return [store.obtain(source, offline=offline, moved=moved)]
        checkouts = git.obtain(source, offline=offline, moved=moved)
        submodules.update({f"{source.name}/{c.path}": c.commit for c in checkouts if c.path})
        return [file for checkout in checkouts for file in git.packs(checkout.commit)]

    def work(advance: console.Advance) -> None:
        while True:
            try:
                source = waiting.get_nowait()
            except queue.Empty:
                return
            try:
                results.put((source, fetch(source, advance)))
            except Exception as error:
                results.put((source, error))

    for source in wanted:
        waiting.put(source)
    with console.progress("fetch", size_text) as advance:
        # Daemon threads and not an executor, which would hold Ctrl-C until its downloads end.
        for _ in range(_AT_ONCE):
            threading.Thread(target=work, args=(advance,), daemon=True).start()
        outcomes = dict(results.get() for _ in wanted)

    found: list[Path] = []
    failures: list[FetchError] = []
    for outcome in map(outcomes.__getitem__, wanted):
        if isinstance(outcome, FetchError):
            failures.append(outcome)
        elif isinstance(outcome, Exception):
            raise outcome
        else:
            found += outcome
    if failures:
        causes = "\n".join(failure.cause for failure in failures)
        fixes = "\n".join(dict.fromkeys(failure.fix for failure in failures))
        raise FetchError(f"{count(len(failures), 'source')} cannot be had.\n{causes}", fixes)
    return Haul(found, dict(sorted(submodules.items())), sum(n for n, _ in transfers.values()))

"""Tells `doit cache` what is in use, also by builds in another work root that share the cache.

A lease names a folder, and counts for as long as that folder is locked. So it needs no ending.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from winwheels.system import files, places


def _folder() -> Path:
    return places.cache() / "leases"


def take(holder: Path, needed: Iterable[Path] = ()) -> None:
    """While `holder` stays locked, the cache and the `needed` work folders are not pruned."""
    with suppress(OSError):
        os.utime(holder)  # for pruning by last use
    lease = _folder() / f"{files.digest(holder)[:16]}.json"
    with files.locked(_folder()):
        files.write(lease, files.to_json([holder, *needed]))


@contextmanager
def held(needed: Iterable[Path] = ()) -> Iterator[Path]:
    """A lease for what is not a build. Gives a scratch folder that lasts as long."""
    with tempfile.TemporaryDirectory(prefix="winwheels-") as name, files.locked(Path(name, "own")):
        take(Path(name, "own"), needed)
        yield Path(name)


@contextmanager
def frozen() -> Iterator[set[Path]]:
    """Gives the folders of the running leases. No new one starts during the block."""
    leased: set[Path] = set()
    with files.locked(_folder()):
        for lease in _folder().glob("*.json"):
            names = files.read_json(lease, list[str]) or []
            folders = [Path(name) for name in names]  # the holder is the first
            if folders and files.is_locked(folders[0]):
                leased.update(folders)
            else:
                files.remove(lease)
        yield leased

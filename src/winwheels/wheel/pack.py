"""Zips a folder as a wheel: fixed order, times and modes, and RECORD last."""

import base64
import csv
import hashlib
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

from winwheels import console
from winwheels.system import files
from winwheels.wheel.zip_writer import BLOCK_SIZE, write_zip
from winwheels.wording import size_text


def record_hash(digest: bytes, algorithm: str = "sha256") -> str:
    return f"{algorithm}={base64.urlsafe_b64encode(digest).decode().rstrip('=')}"


def pack(folder: Path, wheel: Path, threads: int) -> None:
    record = f"{next(folder.glob('*.dist-info')).name}/RECORD"
    sizes = {name: entry.stat().st_size for name, entry in files.walk(folder) if name != record}
    rows: list[tuple[str, str, int | str]] = []
    done, total = 0, sum(sizes.values())

    def blocks_of(name: str) -> Iterator[bytes]:
        nonlocal done
        sha256 = hashlib.sha256()
        with (folder / name).open("rb") as source:
            while block := source.read(min(sizes[name], BLOCK_SIZE)):
                sha256.update(block)
                done += len(block)
                advance(done, total)
                yield block
        rows.append((name, record_hash(sha256.digest()), sizes[name]))

    def members() -> Iterator[tuple[str, int, Iterable[bytes]]]:
        for name in sorted(sizes, key=lambda name: (".dist-info/" in name, name)):
            yield name, sizes[name], blocks_of(name)
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([*rows, (record, "", "")])
        listing = text.getvalue().encode()
        yield record, len(listing), [listing]

    with (
        console.progress("wheel", size_text) as advance,
        files.staged(wheel) as partial,
        partial.open("wb") as file,
    ):
        write_zip(file, members(), threads)

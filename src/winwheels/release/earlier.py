"""The wheels of earlier releases, which stay in the index although their files are elsewhere."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from packaging.metadata import parse_email
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from winwheels.errors import UnreadableError, UsageError
from winwheels.release.wheels import CHECKSUMS, METADATA
from winwheels.system.text import read_text

_SIZE_LIMIT = 1 << 20
# sha256sum puts * before the name of a file that it read in binary mode.
_CHECKSUM_LINE = re.compile(r"(?P<sha256>[0-9a-fA-F]{64}) [ *](?P<name>[^/\\]+)")
_FIX = f"Download that release's {CHECKSUMS} and *{METADATA} files again."


class Link(NamedTuple):
    """What the index says about one wheel."""

    name: str
    folder_url: str
    sha256: str
    metadata_sha256: str
    requires_python: str


def requires_python(metadata: Path) -> str:
    fields, _ = parse_email(metadata.read_bytes())
    return fields.get("requires_python", "")


def earlier_links(folder: Path, base_url: str) -> list[Link]:
    """Each subfolder is named for a release, whose URL is `base_url` with that name at its end.

    The newest release comes first.
    """
    parent = base_url.rstrip("/").rpartition("/")[0]
    if "://" not in parent:
        raise UsageError(
            "--earlier needs a --base-url that ends in this release's name.",
            "Write one like https://example.org/wheels/v2. Release v1 is then at .../wheels/v1.",
        )
    if not folder.is_dir() or (folder / CHECKSUMS).exists():
        raise UsageError(
            f"'{folder}' is not a folder of releases.",
            f"Give --earlier one with a subfolder for each, such as v1/{CHECKSUMS}.",
        )
    releases = sorted(filter(Path.is_dir, folder.iterdir()), key=_age, reverse=True)
    links: list[Link] = []
    for release in releases:
        links += _links(release, f"{parent}/{quote(release.name)}")
    return links


def _age(release: Path) -> tuple[Version, str]:
    try:
        return Version(release.name), release.name
    except InvalidVersion:
        return Version("0"), release.name


def _links(release: Path, url: str) -> Iterator[Link]:
    sums = _read_checksums(release / CHECKSUMS)
    for name in sums:
        if not name.endswith(".whl"):
            continue
        try:
            parse_wheel_filename(name)
        except (InvalidWheelFilename, InvalidVersion):
            raise UnreadableError(
                f"{release / CHECKSUMS}: {name} is no wheel's name.", _FIX
            ) from None
        metadata = release / Path(name).with_suffix(METADATA).name
        python = requires_python(metadata) if metadata.is_file() else ""
        yield Link(name, url, sums[name], sums.get(metadata.name, ""), python)


def _read_checksums(path: Path) -> dict[str, str]:
    if not path.is_file():
        raise UnreadableError(f"{path} does not exist.", _FIX)
    sums = {}
    for number, line in enumerate(read_text(path, _SIZE_LIMIT).splitlines(), 1):
        if found := _CHECKSUM_LINE.fullmatch(line.strip()):
            sums[found["name"]] = found["sha256"].lower()
        elif line.strip():
            raise UnreadableError(f"{path}, line {number}, is not a hash and a file's name.", _FIX)
    return sums

"""Downloads that a commit of upstream chooses: their URL, and their hash, for a new commit."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from winwheels import console
from winwheels.errors import RecipeError
from winwheels.fetch import hashes, store
from winwheels.formats.recipe import located
from winwheels.formats.releases import read_releases
from winwheels.formats.source import Source

# {FILE} or {FILE#KEY.KEY}, and :N after either for the first N characters.
_PLACEHOLDER = re.compile(r"\{(?P<reference>[^{}:]+)(?::(?P<length>\d+))?\}")


def source_of(table: Any, folder: Path) -> Source:
    return located(msgspec.convert(table.unwrap(), Source), folder)


def record_hash(table: Any, folder: Path) -> None:
    """Download a source, and pin its table to what arrived."""
    source = source_of(table, folder)
    table.pop("sha256-from", None)
    table["sha256"] = store.download_unpinned(source)
    console.say(f"{source.name}: {table['sha256']}", "pin")


def follow_commit(table: Any, repository: Source, folder: Path) -> None:
    """Give a source's table the URL and the hash that the repository's cached commit asks for."""
    patterns = read_releases(folder).downloads.get(source_of(table, folder).into)
    if patterns:
        table["url"] = _first_filled(patterns, repository, folder)
    source = source_of(table, folder)
    if source.sha256_from:
        try:
            hashes.with_hash(source, [repository])
        except RecipeError as error:
            console.say(f"{error.cause} Recording the hash of the download instead.", "pin")
            record_hash(table, folder)
    elif patterns:
        record_hash(table, folder)


def _first_filled(patterns: tuple[str, ...], repository: Source, folder: Path) -> str:
    def value(placeholder: re.Match[str]) -> str:
        text = hashes.read_value(repository, placeholder["reference"])
        if placeholder["length"]:
            text = text[: int(placeholder["length"])]
        return quote(text, safe="")

    problems = []
    for pattern in patterns:
        try:
            return _PLACEHOLDER.sub(value, pattern)
        except RecipeError as error:
            problems.append(error.cause)
    raise RecipeError(
        "\n  ".join([f"No URL pattern fits {repository.name} {repository.tag}:", *problems]),
        f"Add one to `downloads` in recipes/{folder.name}/releases.toml.",
    )

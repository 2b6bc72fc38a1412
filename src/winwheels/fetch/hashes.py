"""`sha256-from`: a download's hash, read from a file of the pinned commit that asks for it."""

import json
import re
from collections.abc import Sequence

from msgspec.structs import replace

from winwheels.errors import FetchError, RecipeError, suggest
from winwheels.fetch import git
from winwheels.formats.document import SIZE_LIMIT
from winwheels.formats.source import Source, local_path
from winwheels.system.credentials import public
from winwheels.system.text import decode

_SHA256 = re.compile("[0-9a-f]{64}")


def with_hashes(sources: Sequence[Source]) -> tuple[Source, ...]:
    """The sources, each with its hash. The git source must be in the cache."""
    return tuple(with_hash(source, sources) for source in sources)


def with_hash(source: Source, among: Sequence[Source]) -> Source:
    if not source.sha256_from:
        return source
    # The planner has seen that there is one.
    holder = next(one for one in among if one.git or one.is_folder)
    name, _, keys = source.sha256_from.partition("#")
    if holder.git and not git.packs(holder.commit):
        raise FetchError(
            f"{public(source.address)}:\n  not asked for: its sha256 is {keys} in {name} of "
            f"{holder.name}, which is missing",
            f"To supply {source.name}, name it by that sha256 and put it in a mirror folder.",
        )
    sha256 = read_value(holder, source.sha256_from).lower().removeprefix("sha256:")
    if not _SHA256.fullmatch(sha256):
        raise RecipeError(
            f"{keys} in {name} of {holder.name} is not a sha256, so {source.name} is not pinned.",
            "Correct `sha256-from`, or give `sha256` in its place.",
        )
    return replace(source, sha256=sha256, sha256_from="")


def read_value(repository: Source, reference: str) -> str:
    """From the cached commit: the text of FILE, or the value at FILE#KEY.KEY in a JSON file."""
    name, _, keys = reference.partition("#")
    place = f"{name} of {repository.name}"
    if repository.is_folder:
        data = (local_path(repository.url) / name).read_bytes()
    else:
        data = git.read_file(repository.commit, name, SIZE_LIMIT)
    text = decode(data)
    if not keys:
        return text.strip()
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise RecipeError(f"{place} is not JSON: {error}.", "Correct `sha256-from`.") from None
    for key in keys.split("."):
        known = value if isinstance(value, dict) else {}
        if key not in known:
            raise RecipeError(f"{place} has no key '{key}'.", suggest(key, known))
        value = known[key]
    return str(value).strip()

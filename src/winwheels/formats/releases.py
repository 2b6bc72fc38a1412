"""recipes/NAME/releases.toml: facts about upstream's releases, whether or not they are pinned."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from winwheels.errors import UsageError
from winwheels.formats import document
from winwheels.formats.cuda import numbers
from winwheels.formats.document import Table
from winwheels.formats.recipe import Name, find_recipe, recipe_folders


class Releases(Table, frozen=True):
    # For another recipe, each of its series with the release of this recipe that works with it.
    pairs: dict[Name, dict[Name, Name]] = {}
    # More repositories in which `pin:R` looks for a release's tag.
    repositories: tuple[str, ...] = ()
    # For a source, named by its `into`, the URL patterns that `pin:R` fills from the new commit.
    downloads: dict[str, Annotated[tuple[str, ...], Meta(min_length=1)]] = {}

    def in_full(self, typed: str) -> str:
        """The one paired release that starts with `typed`, or else `typed` itself."""
        known = {release for table in self.pairs.values() for release in table.values()}
        longer = [release for release in known if release.startswith(f"{typed}.")]
        return longer[0] if len(longer) == 1 and typed not in known else typed


def read_releases(folder: Path) -> Releases:
    path = next((file for file in folder.iterdir() if file.name.lower() == "releases.toml"), None)
    return document.load(path, Releases) if path else Releases()


def _is_same_series(one: str, other: str) -> bool:
    return numbers(one)[:2] == numbers(other)[:2]


def _how_to_get(name: str, release: str) -> str:
    if release in find_recipe(name)[1].versions:
        return f"To build it, run `doit build:{name} --version {release}`."
    return f"To add it, run `doit pin:{name} --to {release}`."


def _partners(folder: Path, version: str) -> Iterator[str]:
    """What this version of the folder's recipe works with, by the recipe's own table."""
    for partner, table in read_releases(folder).pairs.items():
        if series := [one for one, release in table.items() if _is_same_series(release, version)]:
            yield f"{folder.name} {version} pairs with {partner} {' and '.join(series)}."


def _releases_for(folder: Path, partner: str, version: str) -> Iterator[str]:
    """The release of the folder's recipe that works with this version of a partner."""
    for series, release in read_releases(folder).pairs.get(partner, {}).items():
        if _is_same_series(series, version):
            how = _how_to_get(folder.name, release)
            yield f"{partner} {series} pairs with {folder.name} {release}. {how}"


def pairing_notes(folder: Path, version: str) -> Iterator[str]:
    """A pair is written down in one recipe, and shown in the plans of both."""
    yield from _partners(folder, version)
    for other in recipe_folders().values():
        with suppress(UsageError):  # a fault in another recipe is for its own plan to report
            yield from _releases_for(other, folder.name, version)


def advice_for_partner_version(folder: Path, typed: str) -> str:
    """For someone who typed a partner's version in place of the recipe's. Empty if it is none."""
    partners = read_releases(folder).pairs
    return " ".join(line for name in partners for line in _releases_for(folder, name, typed))


def advice_for_missing_version(folder: Path, typed: str) -> str:
    """Which release is meant by a version that the recipe lacks. Empty if no pair tells."""
    release = read_releases(folder).in_full(typed)
    if partners := " ".join(_partners(folder, release)):
        return f"{partners} {_how_to_get(folder.name, release)}"
    return advice_for_partner_version(folder, typed)

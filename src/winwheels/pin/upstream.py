"""Which releases upstream has of a recipe's source."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from packaging.version import InvalidVersion, Version

from winwheels.errors import Failure, FetchError, RecipeError
from winwheels.fetch import git, registries
from winwheels.fetch.download import Unavailable
from winwheels.fetch.parallel import fetch_all
from winwheels.formats.lock import project_of
from winwheels.formats.recipe import Recipe, find_recipe, located
from winwheels.formats.releases import read_releases
from winwheels.formats.source import Source, local_path
from winwheels.pin.origin import releases_on_the_index
from winwheels.pin.version import Renumbering
from winwheels.system.credentials import public

_NUMBER = re.compile(r"(\d+(?:\.\d+)*)(?:(?:-[a-z]+)??([.-]?(?:a|b|rc|post|dev)\d+))?")
# A forge's archive of a tag, or a file of that tag's release.
_ON_FORGE = re.compile(
    r"(?P<repository>.+?)(/-)?/(archive(/refs/tags)?|releases/download)/"
    r"(?P<tag>[^/]+?)(/.+|\.tar\.gz|\.zip)"
)
_AT_ONCE = 4


class Standing(NamedTuple):
    recipe: str
    version: str = ""  # its highest
    latest: str = ""  # upstream's, if that is higher
    problem: Failure | None = None  # why that is not known


def standings(names: list[str]) -> list[Standing]:
    return fetch_all(_standing, names, _AT_ONCE)


def _standing(name: str) -> Standing:
    version = ""
    try:
        folder, recipe = find_recipe(name)
        if any(source.is_checkout for one in recipe.versions for source in _sources(recipe, one)):
            return Standing(name)  # it is its own upstream
        version = highest(recipe)
        newest = latest(folder, recipe, version)
    except Failure as problem:
        return Standing(name, version, problem=problem)
    return Standing(name, version, "" if newest == version else newest)


def highest(recipe: Recipe) -> str:
    numbered = dict(_numbered(recipe.versions))
    if not numbered:
        raise RecipeError("No version of the recipe is a number.", "Give the version to add.")
    return numbered[max(numbered)]


def latest(folder: Path, recipe: Recipe, version: str) -> str:
    """Upstream's highest release, or `version` if none is higher. Only a preview finds previews."""
    ours = Version(version)
    for source in _sources(recipe, version):
        try:
            offered = _offered(located(source, folder), version, folder)
        except Unavailable as error:
            raise FetchError(f"{public(source.address)}: {error}", "Check the network.") from None
        if offered:
            newer = {
                number: name
                for number, name in _numbered(offered)
                if number > ours and (ours.is_prerelease or not number.is_prerelease)
            }
            return newer[max(newer)] if newer else version
    raise RecipeError(
        f"No source of {folder.name} {version} leads to a list of releases.",
        "Look the version up yourself, and give it to --to.",
    )


def _sources(recipe: Recipe, version: str) -> list[Source]:
    return [source for block in recipe.blocks(version) for source in block.sources]


def _numbered(names: Iterable[str]) -> Iterator[tuple[Version, str]]:
    for name in names:
        with suppress(InvalidVersion):
            yield Version(name), name


def _offered(source: Source, version: str, folder: Path) -> list[str]:
    """The versions that `pin --to` would find. A source with numbers of its own has none."""
    if source.git:
        if source.tag and not _has_version(source.tag, version):
            return []
        tags = git.tags(source.git)
        for address in read_releases(folder).repositories:
            tags += git.tags(located(Source(git=address, commit=source.commit), folder).git)
        ours = [source.tag] if source.tag else {f"v{version}", version}.intersection(tags)
        return [one for tag in ours for one in _named_alike(tag, version, tags)]
    if not _has_version(source.address, version):
        return []
    if source.pypi:
        return [
            str(number)
            for number, link in releases_on_the_index(project_of(source.pypi))
            if not link.is_yanked and link.file.endswith(".whl") == source.pypi.endswith(".whl")
        ]
    if source.url.startswith("file:"):
        beside = [path.name for path in local_path(source.url).parent.glob("*")]
        return _named_alike(source.name, version, beside)
    if on_forge := _ON_FORGE.fullmatch(source.url):
        return _named_alike(unquote(on_forge["tag"]), version, git.tags(on_forge["repository"]))
    return _listed_on_server(source.url, version) if source.url else []


def _listed_on_server(url: str, version: str) -> list[str]:
    """From the page of the folder above the first part of the path that has the version."""
    parts = url.partition("?")[0].split("/")
    for at, part in enumerate(parts[3:], 3):
        if _has_version(part, version):
            links = registries.project_files("/".join(parts[: at - 1]), parts[at - 1])
            names = [unquote(link.url.rstrip("/").rpartition("/")[2]) for link in links]
            return _named_alike(unquote(part), version, names)
    return []


def _has_version(text: str, version: str) -> bool:
    return Renumbering(version, "0").apply(text) != text


def _named_alike(ours: str, version: str, names: Iterable[str]) -> list[str]:
    """The versions of the names that differ from `ours` in their version alone."""
    found = []
    for name in names:
        for number in map("".join, _NUMBER.findall(name)):
            if Renumbering(version, number).apply(ours) == name:
                found.append(number)
    return found

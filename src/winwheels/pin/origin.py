"""What `new` was given, pinned: a release on PyPI, an archive, a git tag, or a checkout."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from winwheels.errors import FetchError, UsageError
from winwheels.fetch import git, local_source, registries, store
from winwheels.fetch.download import Unavailable
from winwheels.fetch.registries import Link
from winwheels.formats.lock import project_of
from winwheels.formats.recipe import located
from winwheels.formats.source import HEAD, Source
from winwheels.formats.stated import Stated
from winwheels.pin.project import is_exact
from winwheels.planning import checkout
from winwheels.system import credentials, git_command
from winwheels.system.credentials import public
from winwheels.wording import some

_FORMS = (
    "Give a requirement such as 'hello==1.0', an archive's URL or path, a git URL with a tag, "
    "such as 'git+https://example.org/hello.git@v1.0', or '.' for this checkout."
)
_ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz|zst))$", re.IGNORECASE)
_SERVER = re.compile(r"[\w+.-]{2,}://[^/]*|[\w.-]+@[\w.-]+:(?!//)")  # the second is scp's form
_NAME_AT_URL = re.compile(r"[\w.-]+\s*@\s*(?P<url>[\w+]+://.*)")  # pip's form
_GIT_ENDING = re.compile(r"\.git(@.*)?/?$")
# A forge names an archive for its tag alone, as in hello/archive/refs/tags/v1.0.tar.gz.
_ON_FORGE = re.compile(r"(?P<project>[^/]+)(?:/-)?/archive/")
_VERSION_ENDING = re.compile(r"[-_]v?\d.*")
_FROM_FIRST_NUMBER = re.compile(r"(?<![^\W_v])\d.*")  # one that is not part of a word, save "v"
_UNPINNED = "0" * 64


class Origin(NamedTuple):
    """The name and version are what the address suggests. The source itself may know better."""

    source: Source
    name: str
    version: str
    subdirectory: str = ""

    @property
    def content(self) -> Source:
        """What to read the project from: for a checkout, its files as they are."""
        if not self.source.is_checkout:
            return self.source
        return local_source.with_hash(Source(url=f"{self.source.git}/", sha256=_UNPINNED))


def find_origin(typed: str, tag: str = "") -> Origin:
    typed = typed.strip()
    if secret := credentials.kind_in(typed):
        raise UsageError(
            f"The address has {secret} in it, which the recipe would show to all.",
            "Leave it out, and put it in your .netrc file or git's credential helper. If the "
            "server takes it only in the address, download the archive, and give its path.",
        )
    if named := _NAME_AT_URL.fullmatch(typed):
        typed = named["url"]
    if is_checkout(typed, tag):
        return _from_checkout(Path(typed).resolve())
    if tag or typed.startswith(("git+", "git@", "git:")) or _GIT_ENDING.search(typed):
        return _from_git(typed.removeprefix("git+"), tag)
    if _SERVER.match(typed) or _ARCHIVE.search(typed) or typed.endswith(".whl"):
        return _from_archive(typed)
    try:
        requirement = Requirement(typed)
    except InvalidRequirement:
        raise UsageError(f"'{typed}' is not a requirement or an address.", _FORMS) from None
    return _from_index(requirement)


def is_checkout(typed: str, tag: str) -> bool:
    """As for pip, a bare name is a requirement even if a folder has it."""
    is_path = typed.startswith(".") or Path(typed).name != typed
    return is_path and not tag and os.path.isdir(typed)  # noqa: PTH112, which a long URL fails


def _from_checkout(folder: Path) -> Origin:
    top = git_command.top_of(folder)
    if not top or (top != folder and not local_source.is_in_repository(folder)):
        raise UsageError(
            f"{folder} is not in a git checkout, so nothing would say which source a wheel is of.",
            "Run `git init` there and commit it, or give an archive of it.",
        )
    name = Stated(folder).name or _VERSION_ENDING.sub("", folder.name)
    inner = "/".join(folder.relative_to(top).parts)
    return Origin(Source(git=top.as_uri(), commit=HEAD), name, checkout.VERSION, inner)


def _from_git(address: str, tag: str) -> Origin:
    # An @ in the server's part ends a user's name, and one after that begins the tag.
    found = _SERVER.match(address)
    server = found[0] if found else ""
    path, _, named = address.removeprefix(server).partition("@")
    if named and not tag:
        address, tag = server + path, named
    if not tag:
        raise UsageError(f"{address} names no tag.", f"Add one, as in '{address}@v1.0'.")
    source = located(Source(git=address, commit=_UNPINNED[:40], tag=tag), Path.cwd())
    try:
        commit = git.commit_of(source.git, tag)
    except Unavailable as error:
        raise FetchError(f"{public(address)}: {error}", "Check the URL and the network.") from None
    if not commit:
        raise FetchError(
            f"There is no tag {tag} in {public(address)}.",
            f"`git ls-remote --tags {public(address)}` lists the tags. A branch will not do.",
        )
    name = source.name.replace(":", "/").rpartition("/")[2].removesuffix(".git")
    return Origin(replace(source, commit=commit), name, _number_in(tag))


def _from_archive(address: str) -> Origin:
    source = located(Source(url=address, sha256=_UNPINNED), Path.cwd())
    if source.name.endswith(".whl"):
        raise UsageError(f"{source.name} is a wheel, and not a source.", _FORMS)
    stem = stem_of(source.name)
    name = _VERSION_ENDING.sub("", stem)
    if on_forge := _ON_FORGE.search(urlsplit(source.url).path):
        name = on_forge["project"]
    pinned = replace(source, sha256=store.download_unpinned(source))
    return Origin(pinned, name, _number_in(stem.removeprefix(name)))


def stem_of(archive: str) -> str:
    return _ARCHIVE.sub("", archive)


def _number_in(text: str) -> str:
    found = _FROM_FIRST_NUMBER.search(text)
    return found[0].replace("_", ".") if found else ""


def _from_index(requirement: Requirement) -> Origin:
    name = canonicalize_name(requirement.name)
    releases = list(releases_on_the_index(name))
    # As for pip, only a requirement that names a yanked release exactly can have it.
    takes_yanked = is_exact(requirement)
    offered = sorted({version for version, link in releases if takes_yanked or not link.is_yanked})
    version = max(requirement.specifier.filter(offered), default=None)
    if version is None:
        latest = some([str(version) for version in reversed(offered)], 5)
        raise UsageError(f"No release meets {requirement}.", f"There are {latest or 'none'}.")
    sdists = [link for one, link in releases if one == version and not link.file.endswith(".whl")]
    if not sdists:
        raise UsageError(
            f"{name} {version} has only wheels on the index, and no source archive.",
            "Give its repository and tag, as in 'git+https://example.org/hello.git@v1.0'.",
        )
    link = _preferred(sdists)
    source = Source(pypi=link.file, sha256=link.sha256 or _UNPINNED)
    if not link.sha256:
        source = replace(source, sha256=store.download_unpinned(source))
    return Origin(source, name, str(version))


def _preferred(sdists: list[Link]) -> Link:
    return min(sdists, key=lambda link: link.file.endswith(".zip"))


def as_on_the_index(file: str) -> str:
    """The name under which the index has this sdist or wheel, or else the name as it is.

    Projects change the case and the punctuation of their files' names, and the archive's format.
    """
    try:
        version, tags = _version_and_tags(file)
    except ValueError:
        return file
    releases = releases_on_the_index(project_of(file))
    same = [link for _, link in releases if _version_and_tags(link.file) == (version, tags)]
    if not same or any(link.file == file for link in same):
        return file
    return _preferred(same).file


def _version_and_tags(file: str) -> tuple[Version, frozenset[Tag]]:
    """An sdist has no tags."""
    if file.endswith(".whl"):
        _, version, _, tags = parse_wheel_filename(file)
        return version, tags
    # packaging knows only today's two formats.
    return parse_sdist_filename(_ARCHIVE.sub(".tar.gz", file))[1], frozenset()


def releases_on_the_index(name: str) -> Iterator[tuple[Version, Link]]:
    links, problems = [], []
    for index in registries.pypi_indexes():
        try:
            links += registries.project_files(index, name)
        except Unavailable as error:
            problems.append(str(error))
    if not links:
        raise FetchError(
            "\n  ".join([f"No index lists a file of the project '{name}'.", *problems]),
            "Check its name, and that this machine reaches the index.",
        )
    for link in links:
        with suppress(ValueError):  # eggs and installers
            yield _version_and_tags(link.file)[0], link

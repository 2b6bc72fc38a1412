"""Names a pinned input as a package URL, which gives its origin and no registry's host."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name

from winwheels.formats.source import Source
from winwheels.system.credentials import public

_FILE_NAMES = {
    "conda": r"(?P<name>.+)-(?P<version>[^-]+)-(?P<build>[^-]+)\.(conda|tar\.bz2)",
    "debian": r"(?P<name>[^_]+)_(?P<version>.+?)(\.orig(-[\w-]+)?|\.debian)?\.tar\.\w+",
    "pypi": r"(?P<name>.+?)-(?P<version>\d[^-]*?)(-.+\.whl|\.tar\.\w+|\.zip)",
    "url": r"(?P<name>.+?)[-_]v?(?P<version>\d[\w.+]*?)(\.tar\.\w+|\.tgz|\.zip)",
}
# A repository, one of its archives, or a file of one of its releases.
_ON_GITHUB = re.compile(
    r"\w+://(www\.)?github\.com/(?P<owner>[\w.-]+)/(?P<name>[\w.-]+?)(\.git)?"
    r"(/archive/(refs/tags/)?(?P<tag>.+?)\.(tar\.gz|zip)"
    r"|/releases/download/(?P<release>[^/]+)/.+|/.*)?",
    re.IGNORECASE,
)
_AS_FOR_SCP = re.compile(r"[\w.-]+@(?P<host>[\w.-]+):/?")


class Named(NamedTuple):
    name: str
    version: str
    purl: str

    @property
    def is_generic(self) -> bool:
        return self.purl.startswith("pkg:generic/")


def named(kind: str, name: str, version: str, **qualifiers: str) -> Named:
    purl = f"pkg:{kind}/{quote(name, safe='')}"
    if version:
        purl += f"@{quote(version, safe='')}"
    query = "&".join(f"{key}={quote(value, safe=':')}" for key, value in sorted(qualifiers.items()))
    if query:
        purl += f"?{query}"
    return Named(name, version, purl)


def remote(address: str) -> str:
    """The URL without a login or a token. Empty for a file's name, or a path of this machine."""
    if found := _AS_FOR_SCP.match(address):
        address = f"ssh://{found['host']}/{address[found.end() :]}"
    return public(address) if "://" in address and not address.startswith("file:") else ""


def location(address: str, commit: str, sha256: str) -> dict[str, str]:
    """The qualifiers that lead to a source, where the kind of its purl does not."""
    url = remote(address)
    if commit:
        return {"vcs_url": f"git+{url}@{commit}"} if url else {}
    checksum = {"checksum": f"sha256:{sha256}"}
    return checksum | {"download_url": url} if url else checksum


def on_github(address: str, commit: str) -> Named | None:
    hosted = _ON_GITHUB.fullmatch(remote(address))
    if not hosted:
        return None
    version = commit or unquote(hosted["tag"] or hosted["release"] or "")
    return named(f"github/{hosted['owner'].lower()}", hosted["name"].lower(), version)


def of_file(kind: str, address: str, sha256: str) -> Named:
    hosted = on_github(address, "")
    if hosted and hosted.version:
        return hosted
    file = unquote(PurePosixPath(remote(address) or address).name)
    form = re.fullmatch(_FILE_NAMES.get(kind, ""), file)
    if not form:
        return named("generic", file, "", **location(address, "", sha256))
    name, version = form["name"], form["version"]
    if kind == "conda":
        return named("conda", name, version, build=form["build"], channel="conda-forge")
    if kind == "debian":
        return named("deb/debian", name, version, arch="source")
    if kind == "pypi":
        return named("pypi", canonicalize_name(name), version, file_name=file)
    return named("generic", name, version, **location(address, "", sha256))


def of_commit(address: str, commit: str) -> Named:
    name = PurePosixPath(remote(address) or address).name.removesuffix(".git")
    where = location(address, commit, "")
    return on_github(address, commit) or named("generic", name, commit, **where)


def of_source(source: Source) -> Named:
    if source.git:
        return of_commit(source.git, source.commit)
    return of_file(source.kind, source.address, source.sha256)


def of_package(file: str, sha256: str) -> Named:
    """For a locked package or a wheel of ours."""
    kind = "conda" if file.endswith((".conda", ".tar.bz2")) else "pypi"
    return of_file(kind, file, sha256)

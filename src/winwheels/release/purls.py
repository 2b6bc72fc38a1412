"""Names a pinned input as a package URL, which gives its origin and no registry's host."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import quote

from packaging.utils import canonicalize_name

from winwheels.formats.manifest import Pin

_FILE_NAMES = {
    "conda": r"(?P<name>.+)-(?P<version>[^-]+)-(?P<build>[^-]+)\.(conda|tar\.bz2)",
    "debian": r"(?P<name>[^_]+)_(?P<version>.+?)(\.orig(-[\w-]+)?|\.debian)?\.tar\.\w+",
    "pypi": r"(?P<name>.+?)-(?P<version>\d[^-]*?)(-.+\.whl|\.tar\.\w+|\.zip)",
    "url": r"(?P<name>.+?)[-_]v?(?P<version>\d[\w.+]*?)(\.tar\.\w+|\.tgz|\.zip)",
}
_ON_GITHUB = re.compile(r"https://github\.com/(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)")


class Named(NamedTuple):
    name: str
    version: str
    purl: str


def of_file(kind: str, address: str, sha256: str) -> Named:
    file = PurePosixPath(address).name
    form = re.fullmatch(_FILE_NAMES.get(kind, ""), file)
    if not form:
        return _named("generic", file, "", checksum=f"sha256:{sha256}")
    name, version = form["name"], form["version"]
    if kind == "conda":
        return _named("conda", name, version, build=form["build"], channel="conda-forge")
    if kind == "debian":
        return _named("deb/debian", name, version, arch="source")
    if kind == "pypi":
        return _named("pypi", canonicalize_name(name), version, file_name=file)
    return _named("generic", name, version, checksum=f"sha256:{sha256}")


def of_commit(address: str, commit: str) -> Named:
    address = address.rstrip("/").removesuffix(".git")
    if hosted := _ON_GITHUB.fullmatch(address.lower()):
        return _named(f"github/{hosted['owner']}", hosted["name"], commit)
    return _named("generic", PurePosixPath(address).name, commit)


def of_source(pin: Pin) -> Named:
    """For one of a manifest's `sources`."""
    if pin.kind == "git":
        return of_commit(pin.name, pin.commit)
    return of_file(pin.kind, pin.name, pin.sha256)


def of_package(file: str, sha256: str) -> Named:
    """For a locked package or a wheel of ours."""
    kind = "conda" if file.endswith((".conda", ".tar.bz2")) else "pypi"
    return of_file(kind, file, sha256)


def _named(kind: str, name: str, version: str, **qualifiers: str) -> Named:
    purl = f"pkg:{kind}/{quote(name, safe='')}"
    if version:
        purl += f"@{quote(version, safe='')}"
    query = "&".join(f"{key}={quote(value, safe=':')}" for key, value in sorted(qualifiers.items()))
    if query:
        purl += f"?{query}"
    return Named(name, version, purl)

"""Finds a PyPI, Debian or conda-forge file by name, through this machine's own settings."""

import ast
import os
import re
import shutil
import sys
from collections.abc import Iterator
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote, urldefrag, urljoin, urlsplit

from packageurl.contrib import purl2url

from winwheels.errors import UsageError
from winwheels.fetch import torch_index
from winwheels.fetch.download import Unavailable, read_page
from winwheels.formats.lock import project_of
from winwheels.formats.source import Source
from winwheels.system import places, process
from winwheels.system.credentials import public
from winwheels.system.text import read_text

_PIP_SECTIONS = ("global", "install", "download", ":env:")  # a later one overrides an earlier
_PIP_SETTING = re.compile(r"^(?P<section>[\w:]+)\.(?P<key>[\w-]+)=(?P<value>.*?)\r?$", re.MULTILINE)
_APT_MIRROR_LIST = re.compile(r"^mirror\+file:/*(/\S+?)/?$", re.MULTILINE)
_APT_ARCHIVE = re.compile(r"^(https?://\S+/debian)/?(?:\s|$)", re.MULTILINE)
# In a .condarc: `channel_alias: URL`, `conda-forge: URL`, or a list's item that names conda-forge.
_CONDA_SETTING = re.compile(
    r"^\s*(?:(?:channel_alias|conda-forge):|-(?=.*/conda-forge\b))"
    r"""\s*['"]?(?P<url>\w+://[^\s'"]+)""",
    re.MULTILINE,
)


class Link(NamedTuple):
    file: str
    url: str
    sha256: str  # as the index gives it; it may give none
    is_yanked: bool = False


def locate(source: Source) -> Iterator[str]:
    """The URLs to try, in order."""
    if source.url:
        yield source.url
    elif source.conda:
        yield f"{conda_channel()}/{source.conda}"
    elif source.debian:
        package = source.debian.split("_")[0]
        # The pool sorts packages by their first letter, and libraries by the one after "lib".
        prefix = package[:4] if package.startswith("lib") else package[0]
        for archive in debian_archives():
            yield f"{archive}/pool/main/{prefix}/{package}/{quote(source.debian)}"
    else:
        yield from _on_indexes(source.pypi, source.index)


def _on_indexes(file: str, own_index: str) -> Iterator[str]:
    problems = []
    for index in indexes_with(own_index):
        try:
            links = [link for link in project_files(index, project_of(file)) if link.file == file]
        except Unavailable as error:
            problems.append(str(error))
            continue
        if not links:
            problems.append(f"{public(index)} does not list it")
        yield from (link.url for link in links)
    if problems:
        raise Unavailable("\n  ".join(problems))


@cache
def pip_settings() -> dict[str, str]:
    """What pip is configured with. Its certificate and proxy then hold for our downloads too."""
    listing = process.capture([sys.executable, "-m", "pip", "config", "list"]).output
    settings = {}
    for section in _PIP_SECTIONS:
        for row in _PIP_SETTING.finditer(listing):
            if row["section"] == section:
                settings[row["key"]] = ast.literal_eval(row["value"])  # pip prints its repr
    for key, variable in (("cert", "PIP_CERT"), ("proxy", "HTTPS_PROXY")):
        if key in settings:
            os.environ.setdefault(variable, settings[key])
    return settings


def pypi_indexes() -> list[str]:
    """The URLs of the indexes that pip would ask, the main one first."""
    settings = pip_settings()
    main = settings.get("index-url", _default_index())
    extras = settings.get("extra-index-url", "").split()
    return [_index_url(index) for index in (main, *extras)]


def indexes_with(own: str) -> list[str]:
    """pip's, and then that which a source or a lock's set names, if any."""
    return [*pypi_indexes(), *([torch_index.url_of(own)] if own else [])]


def _default_index() -> str:
    """PyPI's simple index is on the server of its projects' pages, which packageurl knows."""
    project_page: str = purl2url.build_pypi_repo_url("pkg:pypi/any")
    return urljoin(project_page, "/simple")


def _index_url(index: str) -> str:
    if "://" not in index:  # pip takes a folder too
        index = Path(index).resolve().as_uri()
    return index.rstrip("/")


class _Anchors(HTMLParser):
    """Collects the attributes of each <a> of a page."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found.append(dict(attrs))


@cache
def project_files(index: str, project: str) -> list[Link]:
    """The files that a simple index (PEP 503) lists for a project."""
    page, base = read_page(f"{index}/{project}/")
    anchors = _Anchors()
    anchors.feed(page)
    links = []
    for anchor in anchors.found:
        target = anchor.get("href")
        if not target:
            continue
        url, fragment = urldefrag(urljoin(base, target))
        file = unquote(urlsplit(url).path.rpartition("/")[2])
        sha256 = fragment.partition("sha256=")[2]
        links.append(Link(file, _with_login(url, index), sha256, "data-yanked" in anchor))
    return links


def _with_login(url: str, index: str) -> str:
    """As pip does, give a link the index's login if it leads to the same server."""
    link, home = urlsplit(url), urlsplit(index)
    login = home.netloc.rpartition("@")[0]
    if login and "@" not in link.netloc and _server(link) == _server(home):
        return link._replace(netloc=f"{login}@{link.netloc}").geturl()
    return url


def _server(address: SplitResult) -> tuple[str, str]:
    usual_port = {"http": ":80", "https": ":443"}.get(address.scheme, "")
    return address.scheme, address.netloc.rpartition("@")[2].lower().removesuffix(usual_port)


@cache
def debian_archives() -> list[str]:
    """WINWHEELS_DEBIAN alone if it is set. Otherwise apt's archives, and then Debian's own."""
    chosen = [name.strip() for name in places.variable("WINWHEELS_DEBIAN").split(";")]
    if any(chosen):
        return [_debian_address(name) for name in chosen if name]
    # packageurl knows where a package URL is downloaded from.
    main = purl2url.build_deb_download_url("pkg:deb/debian/any@1").partition("/pool/")[0]
    of_apt = _archives_of_apt()
    is_known = any(urlsplit(archive).netloc == urlsplit(main).netloc for archive in of_apt)
    return of_apt if is_known else [*of_apt, main]


def _debian_address(typed: str) -> str:
    if typed.lower().startswith(("http://", "https://", "file://")):
        return typed.rstrip("/")
    raise UsageError(
        "WINWHEELS_DEBIAN has something that is not a URL.",
        "Give the folder that holds pool/, such as https://mirror.example.org/debian, or unset it.",
    )


def _archives_of_apt() -> list[str]:
    apt = shutil.which("apt-get")
    if not apt:
        return []
    query = [apt, "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    listing = process.capture(query).output
    for name in _APT_MIRROR_LIST.findall(listing):
        listing += "\n" + Path(name).read_text(encoding="utf-8")
    archives = _APT_ARCHIVE.findall(listing)
    return list(dict.fromkeys(archives))


@cache
def conda_channel() -> str:
    """conda-forge, where conda or mamba on this machine would look for it."""
    for name in ("CONDA_CHANNEL_ALIAS", "MAMBA_CHANNEL_ALIAS"):
        if alias := os.environ.get(name):
            return f"{alias.rstrip('/')}/conda-forge"
    for path in _conda_settings_files():
        found = _CONDA_SETTING.search(read_text(path, 1 << 20, stray_bytes="replace"))
        if found:
            return found["url"].rstrip("/").removesuffix("/conda-forge") + "/conda-forge"
    from rattler import Channel  # slow to load, and most commands need no channel

    return str(Channel("conda-forge").base_url).rstrip("/")


def _conda_settings_files() -> list[Path]:
    """Those that exist, the one that counts most first."""
    paths = [Path(os.environ[name]) for name in ("CONDARC", "MAMBARC") if os.environ.get(name)]
    paths += [Path.home() / name for name in (".mambarc", ".condarc", ".conda/.condarc")]
    paths += [Path("/etc/conda/.condarc"), Path("C:/ProgramData/conda/.condarc")]
    return [path for path in paths if path.is_file()]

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

from winwheels.errors import UsageError
from winwheels.fetch.download import Unavailable, public, read_page
from winwheels.formats.lock import project_of
from winwheels.formats.source import Source
from winwheels.system import places, process
from winwheels.system.text import read_text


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
        shelf = package[:4] if package.startswith("lib") else package[0]
        for archive in debian_archives():
            yield f"{archive}/pool/main/{shelf}/{package}/{quote(source.debian)}"
    else:
        yield from _on_indexes(source.pypi)


def _on_indexes(file: str) -> Iterator[str]:
    problems = []
    for index in pypi_indexes():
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
    listing = process.capture([sys.executable, "-m", "pip", "config", "list"]).output
    rows = re.findall(
        r"^(global|install|download|:env:)\.([\w-]+)=(.*?)\r?$", listing, re.MULTILINE
    )
    rank = ("global", "install", "download", ":env:").index
    settings = {
        key: ast.literal_eval(text) for _, key, text in sorted(rows, key=lambda r: rank(r[0]))
    }
    for key, variable in (("cert", "PIP_CERT"), ("proxy", "HTTPS_PROXY")):
        if key in settings:
            os.environ.setdefault(variable, settings[key])
    return settings


def pypi_indexes() -> list[str]:
    from pip._internal.models.index import PyPI

    settings = pip_settings()
    indexes = [settings.get("index-url", PyPI.simple_url)]
    indexes += settings.get("extra-index-url", "").split()
    return [(i if "://" in i else Path(i).resolve().as_uri()).rstrip("/") for i in indexes]


@cache
def project_files(index: str, project: str) -> list[Link]:
    text, base = read_page(f"{index}/{project}/")
    links = []

    class Anchors(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            if tag == "a" and (target := dict(attrs).get("href")):
                url, fragment = urldefrag(urljoin(base, target))
                file = unquote(urlsplit(url).path.rpartition("/")[2])
                sha256 = fragment.partition("sha256=")[2]
                links.append(
                    Link(file, _with_login(url, index), sha256, "data-yanked" in dict(attrs))
                )

    Anchors().feed(text)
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
    # This library knows where a package URL is downloaded from.
    from packageurl.contrib.purl2url import build_deb_download_url

    main = build_deb_download_url("pkg:deb/debian/any@1").partition("/pool/")[0]
    of_apt = _archives_of_apt()
    is_known = any(urlsplit(archive).netloc == urlsplit(main).netloc for archive in of_apt)
    return of_apt if is_known else [*of_apt, main]


def _debian_address(typed: str) -> str:
    if re.match("(https?|file)://", typed, re.IGNORECASE):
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
    for name in re.findall(r"^mirror\+file:/*(/\S+?)/?$", listing, re.MULTILINE):
        listing += "\n" + Path(name).read_text(encoding="utf-8")
    archives = re.findall(r"^(https?://\S+/debian)/?(?:\s|$)", listing, re.MULTILINE)
    return list(dict.fromkeys(archives))


@cache
def conda_channel() -> str:
    """conda-forge, where conda or mamba on this machine would look for it."""
    for name in ("CONDA_CHANNEL_ALIAS", "MAMBA_CHANNEL_ALIAS"):
        if alias := os.environ.get(name):
            return f"{alias.rstrip('/')}/conda-forge"
    chosen = [Path(os.environ[name]) for name in ("CONDARC", "MAMBARC") if os.environ.get(name)]
    own = [Path.home() / name for name in (".mambarc", ".condarc", ".conda/.condarc")]
    for path in (*chosen, *own, Path("/etc/conda/.condarc"), Path("C:/ProgramData/conda/.condarc")):
        text = read_text(path, 1 << 20, stray_bytes="replace") if path.is_file() else ""
        setting = r"""^\s*(?:(?:channel_alias|conda-forge):|-(?=.*/conda-forge\b))\s*['"]?(\w+://[^\s'"]+)"""
        if found := re.search(setting, text, re.MULTILINE):
            return found[1].rstrip("/").removesuffix("/conda-forge") + "/conda-forge"
    from rattler import Channel

    return str(Channel("conda-forge").base_url).rstrip("/")

"""One HTTP or file transfer, with time-outs, retries and resuming."""

import os
import re
import shutil
import ssl
import time
from collections.abc import Callable
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import requests
import truststore
import urllib3

from winwheels import console
from winwheels.console import Advance
from winwheels.formats.source import local_path
from winwheels.system import files
from winwheels.system.credentials import public
from winwheels.system.files import CHUNK
from winwheels.version import RELEASE
from winwheels.wording import size_text

T = TypeVar("T")
TIMEOUTS = (8.0, 15.0)  # seconds to connect, and between two bytes
BACKOFF = (0.5, 2.0)
LONGEST_RETRY_AFTER = 120
SIZE_LIMIT = 16 << 30
_TRANSIENT_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_CONTENT_RANGE = re.compile(r"\s*bytes[ =]*(?P<first>\d+)-", re.IGNORECASE)


class Unavailable(Exception):
    """This address does not give the file. Another may."""


class _Transient(Exception):
    """Another try may work. `wait` is the server's wish; `progressed` renews the tries."""

    def __init__(self, reason: str, wait: float | None = None, *, progressed: bool = False) -> None:
        super().__init__(reason)
        self.wait, self.progressed = wait, progressed


def certificates() -> str | bool:
    """For requests' `verify`: the user's CA bundle, or True for the usual ones."""
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "PIP_CERT"):
        if bundle := os.environ.get(name):
            return bundle
    return True


class _SystemTrust(requests.adapters.HTTPAdapter):
    """Also trusts the system's certificate store, where a company puts its proxy's authority."""

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **kwargs)
        return host, {**pool, "ssl_context": truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}


def _request(url: str, headers: dict[str, str]) -> requests.Response:
    headers = {"User-Agent": f"winwheels/{RELEASE}", **headers}
    try:
        with requests.Session() as session:
            session.mount("https://", _SystemTrust())
            response = session.get(
                url, headers=headers, stream=True, timeout=TIMEOUTS, verify=certificates()
            )
    except requests.exceptions.SSLError:
        raise Unavailable(
            f"{public(url)}: its certificate is not trusted; set SSL_CERT_FILE to your CA bundle"
        ) from None
    except requests.exceptions.ProxyError:
        raise _Transient("the proxy does not let us through") from None
    except requests.Timeout:
        raise _Transient("no answer in time") from None
    except requests.ConnectionError:
        raise _Transient("no connection") from None
    except (OSError, ValueError) as error:
        raise Unavailable(public(f"{url} cannot be asked for: {error}")) from None
    if response.ok or response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        return response
    response.close()
    status = f"HTTP {response.status_code} {response.reason}"
    if response.status_code in _TRANSIENT_STATUSES:
        raise _Transient(status, _retry_after(response.headers.get("Retry-After", "")))
    raise Unavailable(f"{public(url)}: {status}")


def _retry_after(header: str) -> float | None:
    if header.strip().isdecimal():
        return float(header)
    try:
        when = parsedate_to_datetime(header)
    except ValueError:
        return None
    return max(0.0, when.replace(tzinfo=when.tzinfo or UTC).timestamp() - time.time())


def _retrying(url: str, attempt: Callable[[], T]) -> T:
    waits = iter(BACKOFF)
    while True:
        try:
            return attempt()
        except _Transient as trouble:
            if trouble.progressed:
                waits = iter(BACKOFF)
            wait = next(waits, None)
            if wait is None:
                raise Unavailable(f"{public(url)}: {trouble}") from None
            if trouble.wait is not None:
                wait = trouble.wait
                if wait > LONGEST_RETRY_AFTER:
                    reason = f"{public(url)}: {trouble}; it asks us back in {wait:.0f} s"
                    raise Unavailable(reason) from None
                console.say(f"{public(url)}: {trouble}; waiting {wait:.0f} s as asked")
            time.sleep(wait)


def read_page(url: str) -> tuple[str, str]:
    """A page's text, and its URL after redirects."""
    if url.startswith("file:"):
        page = local_path(url) / "index.html"
        if not page.is_file():
            raise Unavailable(f"{page}: no such file")
        return page.read_text(encoding="utf-8", errors="replace"), url

    def attempt() -> tuple[str, str]:
        with _request(url, {"Accept": "text/html"}) as response:
            try:
                return response.content.decode(errors="replace"), response.url
            except requests.RequestException:
                raise _Transient("the connection broke") from None

    return _retrying(url, attempt)


def _first_byte(response: requests.Response, asked: int) -> int:
    """Where a partial answer begins."""
    stated = _CONTENT_RANGE.match(response.headers.get("Content-Range", ""))
    return int(stated["first"]) if stated else asked


def _too_large(url: str) -> Unavailable:
    return Unavailable(f"{public(url)} is larger than {size_text(SIZE_LIMIT)}, the limit")


def download(url: str, partial: Path, moved: Advance) -> bool:
    """Complete `partial` from the URL. True if it carried on from bytes that were there."""
    if url.startswith("file:"):
        if not local_path(url).is_file():
            raise Unavailable(f"{local_path(url)}: no such file")
        if local_path(url).stat().st_size > SIZE_LIMIT:
            raise _too_large(url)
        shutil.copyfile(local_path(url), partial)
        moved(partial.stat().st_size, partial.stat().st_size)
        return False
    return _retrying(url, _Transfer(url, partial, moved).attempt)


class _Transfer:
    """One download over HTTP, with what its earlier attempts have shown."""

    def __init__(self, url: str, partial: Path, moved: Advance) -> None:
        self._url, self._partial, self._moved = url, partial, moved
        self._furthest = 0  # the most bytes that an attempt began with
        self._whole = 0  # the file's size as the server gave it; 0 if it has not

    def attempt(self) -> bool:
        have = self._partial.stat().st_size if self._partial.exists() else 0
        self._furthest = max(self._furthest, have)
        headers = {"Accept-Encoding": "identity"}
        if have:
            headers["Range"] = f"bytes={have}-"
        with _request(self._url, headers) as response:
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                self._partial.touch()  # we have it all, or more than all
                return True
            resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
            start = _first_byte(response, have) if resumed else 0
            length = response.headers.get("Content-Length", "")
            total = start + int(length) if length.isdecimal() else 0
            if resumed and (start > have or 0 < self._whole < total):
                files.remove(self._partial)
                raise _Transient("it sends another part of the file than was asked for")
            if not resumed or not self._whole:
                self._whole = total
            self._receive(response, start, total)
        return resumed

    def _receive(self, response: requests.Response, start: int, total: int) -> None:
        """Write the answer's body into the file from `start` on. `total` is 0 if not known."""
        done = start
        with self._partial.open("ab") as file:
            file.truncate(start)
            try:
                while max(done, total) <= SIZE_LIMIT:
                    block = response.raw.read1(CHUNK)
                    if not block:
                        break
                    file.write(block)
                    done += len(block)
                    self._moved(done, total or done)
                broke = done < total
            except urllib3.exceptions.HTTPError:
                broke = True
        if max(done, total) > SIZE_LIMIT:
            self._partial.unlink()
            raise _too_large(self._url)
        if broke:
            raise _Transient("the connection broke or stalled", progressed=done > self._furthest)

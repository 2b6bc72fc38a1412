import gzip
import os
import shutil
import ssl
import subprocess
import sys
import threading
import time
from email.utils import formatdate

import pytest
from support.project import sha256, tar
from support.server import Server

from winwheels.fetch import download, registries
from winwheels.system import files
from winwheels.workdir import stage

DATA = tar({"a.txt": os.urandom(50_000)})
PATH = "/hello-1.0.tar.gz"


@pytest.fixture
def hello(project, server):
    project.recipe(f'url = "{server.serve(PATH, DATA)}", sha256 = "{sha256(DATA)}"')
    return project


def cached(project):
    return [
        path.name
        for path in (project.root / "cache").rglob("*")
        if path.is_file() and path.stat().st_size and path.parent.name != "leases"
    ]


def test_a_file_is_cached_by_its_hash_and_fetched_once(hello, server):
    hello.ok("patch:hello")
    assert cached(hello) == [sha256(DATA)]
    assert "fetch   up to date" in hello.ok("patch:hello").err
    assert "nothing to download" in hello.ok("patch:hello", "--quick", "--offline").err
    assert len(server.requests) == 1


def test_a_regenerated_archive_shows_both_hashes_and_is_not_cached(project, server):
    plain = tar({"a.txt": "a\n" * 999}, mode="w")
    pinned, served = gzip.compress(plain, 1, mtime=0), gzip.compress(plain, 9, mtime=0)
    recipe = project.recipe(f'url = "{server.serve(PATH, served)}", sha256 = "{sha256(pinned)}"')
    before = recipe.read_bytes()
    message = project.fails("patch:hello")
    assert f"expected sha256 {sha256(pinned)}" in message
    assert f"got      sha256 {sha256(served)}" in message
    assert server.url + PATH in message
    assert cached(project) == [] and recipe.read_bytes() == before


def test_a_part_that_begins_earlier_than_asked_is_put_in_its_place(hello, server):
    server.faults[PATH] = [{"cut": 20_000}, {"start": 5_000}]
    hello.ok("patch:hello")
    assert cached(hello) == [sha256(DATA)] and len(server.requests) == 2


@pytest.mark.parametrize("fault", [{"start": 0}, {"start": 0, "unstated": True}, {"start": 30_000}])
def test_a_server_that_never_sends_the_part_asked_for_is_given_up(hello, server, fault):
    server.faults[PATH] = [{"cut": 20_000}] + [{"cut": 20_000} | fault] * 50
    assert server.url + PATH in hello.fails("patch:hello")
    assert len(server.requests) < 10


def test_the_deadline_ends_a_download_and_the_wait_for_a_work_folder(hello, server, monkeypatch):
    monkeypatch.setattr(stage, "_GRACE", 0)
    release = threading.Event()
    server.faults[PATH] = [{"cut": 1000, "then": release.wait}]
    result = hello.run("patch:hello", "--deadline", "2s")
    release.set()
    assert result.code == 75 and "during the fetch stage" in result.err
    hello.ok("patch:hello")
    # In a process of its own: the deadline may come while filelock has its file open.
    with files.locked(hello.tree.parents[1]), hello.start("patch:hello", "--deadline", "0s") as run:
        _, said = run.communicate()
    assert run.returncode == 75 and "another build had the work folder" in said


def test_a_wrong_mirror_gives_way_to_the_next(hello, server, monkeypatch):
    hello.write(f"bad/{sha256(DATA)}", "something else")
    server.serve(f"/mirror/{sha256(DATA)}", DATA)
    monkeypatch.setenv("WINWHEELS_MIRROR", f"{hello.folder / 'bad'};{server.url}/mirror/")
    hello.ok("patch:hello")
    assert [path for path, *_ in server.requests] == [f"/mirror/{sha256(DATA)}"]


def test_offline_uses_folder_mirrors_and_no_server(hello, server, monkeypatch):
    monkeypatch.setenv("WINWHEELS_MIRROR", f"{server.url}/mirror;{hello.folder / 'my mirror'}")
    assert "--offline is on" in hello.fails("patch:hello", "--offline")
    hello.write(f"my mirror/{sha256(DATA)}", DATA)
    hello.ok("patch:hello", "--offline")
    assert not server.requests


def test_a_broken_download_is_resumed_for_as_long_as_it_advances(hello, server):
    server.faults[PATH] = [{"cut": 10_000}] * 4
    hello.ok("patch:hello")
    assert [headers.get("Range") for _, headers, _ in server.requests] == [
        None,
        *(f"bytes={n}0000-" for n in (1, 2, 3, 4)),
    ]


def test_a_server_without_ranges_starts_over(hello, server):
    server.faults[PATH] = [{"cut": 10_000}, {"no_ranges": True}]
    hello.ok("patch:hello")
    assert cached(hello) == [sha256(DATA)]


def test_a_wrong_beginning_from_an_earlier_run_is_dropped(hello, server):
    hello.write(hello.root / "cache" / "incoming" / sha256(DATA), "junk")
    hello.ok("patch:hello")
    assert [headers.get("Range") for _, headers, _ in server.requests] == ["bytes=4-", None]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(hello, server, monkeypatch, as_date):
    waits = []
    monkeypatch.setattr(
        download, "time", type("Clock", (), {"sleep": waits.append, "time": lambda: 1000.0})
    )
    server.faults[PATH] = [
        {"status": 429, "headers": {"Retry-After": formatdate(1030) if as_date else 30}}
    ]
    hello.ok("patch:hello")
    assert waits == [30]


def test_a_wait_beyond_reason_is_reported(hello, server):
    server.faults[PATH] = [{"status": 503, "headers": {"Retry-After": 3600}}]
    assert "asks us back in 3600 s" in hello.fails("patch:hello")


def test_a_silent_server_times_out(hello, server, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUTS", (5, 0.05))
    server.faults[PATH] = [{"wait": lambda: time.sleep(2)}] * 3
    assert "no answer in time" in hello.fails("patch:hello")


def test_every_missing_source_is_named_and_no_password(project, server):
    url = server.url.replace("//", "//me:secret@")
    project.recipe(
        f'url = "{url}/a.zip?token=secret", sha256 = "{"a" * 64}" }}, {{ url = "{url}/b.zip", sha256 = "{"b" * 64}"'
    )
    message = project.fails("patch:hello")
    assert "a.zip: HTTP 404" in message and "b.zip: HTTP 404" in message
    assert "WINWHEELS_MIRROR" in message and "secret" not in message
    assert len(server.requests) == 2


def test_sources_download_at_the_same_time(project, server):
    both, other = threading.Barrier(2, timeout=20), tar({"b.txt": "b"})
    server.faults.update({"/a": [{"wait": both.wait}], "/b": [{"wait": both.wait}]})
    project.recipe(
        f'url = "{server.serve("/a", DATA)}", sha256 = "{sha256(DATA)}" }}, {{ url = "{server.serve("/b", other)}", sha256 = "{sha256(other)}"'
    )
    project.ok("patch:hello")
    assert not both.broken


def test_a_proxy_is_used(project, server, monkeypatch):
    url = f"{server.url}/behind-the-proxy.tar.gz"
    server.serve(url, DATA)  # a proxy is asked for the whole URL
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.delenv("NO_PROXY")
    project.recipe(f'url = "{url}", sha256 = "{sha256(DATA)}"')
    project.ok("patch:hello")
    assert server.requests[0][0] == url


def test_a_damaged_cache_is_mended(hello, server):
    hello.ok("patch:hello")
    (hello.root / "cache" / "files" / sha256(DATA)).write_bytes(b"rot")
    assert "was touched" in hello.ok("patch:hello").err
    assert (hello.root / "cache" / "files" / sha256(DATA)).read_bytes() == DATA


def test_pypi_is_found_through_pips_settings(project, server, monkeypatch):
    server.serve("/simple/my-hello/", b'<a href="../../f/my_hello-1.0.tar.gz#sha256=0">x</a>')
    server.serve("/f/my_hello-1.0.tar.gz", DATA)
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
    project.recipe(f'pypi = "my_hello-1.0.tar.gz", sha256 = "{sha256(DATA)}"')
    project.ok("patch:hello")
    assert list(project.files()) == ["a.txt"]


def test_without_settings_the_index_is_pips_default(monkeypatch):
    monkeypatch.setattr(registries, "pip_settings", dict)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    env |= {"PIP_CONFIG_FILE": os.devnull, "COLUMNS": "1000"}
    command = [sys.executable, "-m", "pip", "download", "--help"]
    usage = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
    (index,) = registries.pypi_indexes()
    assert f"(default {index})" in " ".join(usage.split())


@pytest.mark.parametrize("is_same_server", [True, False])
def test_an_index_login_follows_absolute_links_only_to_its_own_server(
    project, server, monkeypatch, is_same_server
):
    with Server() as other:
        holder = server if is_same_server else other
        link = holder.serve("/f/hello-1.0.tar.gz", DATA)
        server.serve("/simple/hello/", f'<a href="{link}">hello-1.0.tar.gz</a>'.encode())
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple".replace("//", "//me:p%40ss@"))
        project.recipe(f'pypi = "hello-1.0.tar.gz", sha256 = "{sha256(DATA)}"')
        project.ok("patch:hello")
    _, headers, _ = holder.requests[-1]
    assert headers.get("Authorization") == ("Basic bWU6cEBzcw==" if is_same_server else None)


def test_a_host_whose_apt_knows_no_debian_archive_has_debians_own(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project.folder))
    (archive,) = registries.debian_archives()
    assert archive.startswith("https://") and archive.endswith("/debian")


def test_a_wrong_debian_archive_stops_once_and_before_any_download(project, server, monkeypatch):
    monkeypatch.setenv("WINWHEELS_DEBIAN", "mirror.invalid/debian")
    debian = (f'debian = "{name}_1.orig.tar.gz", sha256 = "{name * 64}"' for name in "ab")
    first = f'url = "{server.serve("/a.tar.gz", DATA)}", sha256 = "{sha256(DATA)}"'
    project.recipe(" }, { ".join([first, *debian]))
    assert project.fails("fetch:hello").count("WINWHEELS_DEBIAN") == 1
    assert server.requests == []


def test_a_file_that_left_one_debian_archive_comes_from_the_next(project, server, monkeypatch):
    server.serve("/old/pool/main/h/hello/hello_1.orig.tar.gz", DATA)
    project.recipe(f'debian = "hello_1.orig.tar.gz", sha256 = "{sha256(DATA)}"')
    monkeypatch.setenv("WINWHEELS_DEBIAN", f"{server.url}/new")
    assert "set WINWHEELS_DEBIAN to one that still has it" in project.fails("patch:hello")
    registries.debian_archives.cache_clear()
    monkeypatch.setenv("WINWHEELS_DEBIAN", f"{server.url}/new; {server.url}/old/")
    project.ok("patch:hello")


def test_debian_is_found_in_the_pool(project, server, monkeypatch):
    server.serve("/debian/pool/main/libh/libhello/libhello_1.0%2Bds.orig.tar.gz", DATA)
    monkeypatch.setenv("WINWHEELS_DEBIAN", f"{server.url}/debian")
    project.recipe(f'debian = "libhello_1.0+ds.orig.tar.gz", sha256 = "{sha256(DATA)}"')
    project.ok("patch:hello")
    assert list(project.files()) == ["a.txt"]


@pytest.mark.parametrize(
    "settings",
    [
        "channel_alias: {}",
        "channels:\n  - {}/conda-forge/",
        "custom_channels:\r\n  conda-forge: '{}'",
    ],
)
def test_conda_is_found_through_condas_settings(project, server, monkeypatch, settings):
    data = tar({"Library/a.txt": "a"}, top="", mode="w:bz2")
    server.serve("/conda-forge/win-64/hello-1.0-0.tar.bz2", data)
    monkeypatch.setenv("CONDARC", str(project.write("condarc", settings.format(server.url))))
    assert registries.conda_channel() == f"{server.url}/conda-forge"
    project.recipe(f'conda = "win-64/hello-1.0-0.tar.bz2", sha256 = "{sha256(data)}"')
    project.ok("patch:hello")
    assert list(project.files()) == ["Library/a.txt"]


@pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("openssl"), reason="not run: needs Linux's openssl"
)
@pytest.mark.parametrize("where", ["named", "in the system's store"])
def test_a_private_certificate_authority_is_trusted_only_when(project, monkeypatch, where):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key -out ca -subj /CN=test"
    subprocess.run(
        ["openssl", *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("ca", "key")
    secure = Server()
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    with secure:
        url = secure.serve(PATH, DATA).replace("http:", "https:")
        project.recipe(f'url = "{url}", sha256 = "{sha256(DATA)}"')
        assert "set SSL_CERT_FILE" in project.fails("patch:hello")
        for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"):
            monkeypatch.delenv(name, raising=False)
        if where == "named":
            monkeypatch.setenv("SSL_CERT_FILE", str(project.folder / "ca"))
        else:  # OpenSSL's store, which requests alone would not read
            project.write("store/ca.pem", (project.folder / "ca").read_bytes())
            subprocess.run(["openssl", "rehash", "store"], check=True)
            monkeypatch.setenv("SSL_CERT_DIR", str(project.folder / "store"))
        project.ok("patch:hello")

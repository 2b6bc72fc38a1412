"""Whatever stops a build, the next run makes the right wheel, and artifacts/ never has a wrong one."""

import os
import signal
import subprocess
import threading
import time

import pytest
from support import sources
from support.project import sha256, tar

from winwheels.system import files

pytestmark = pytest.mark.builds


@pytest.fixture
def hello(project):
    project.recipe(sources.PLAIN, top='build = "cmake"')
    project.patch(sources.FIX)
    project.write("recipes/hello/smoke/test_add.py", sources.SMOKE)
    return project


def wait_for(condition, build):
    while not condition():
        assert build.poll() is None, build.communicate()[1]
        time.sleep(0.002)


def test_a_kill_in_each_stage_in_turn_then_two_builds_at_once(hello, server, monkeypatch):
    # Many files make unpacking last, and new bytes make sure that nothing is cached.
    data = tar(sources.PLAIN | {f"pad/{n}": os.urandom(50) for n in range(1500)})
    url, release = server.serve("/hello.tar.gz", data), threading.Event()
    server.faults["/hello.tar.gz"] = [{"cut": 1000, "then": release.wait}]
    hello.recipe(f'url = "{url}", sha256 = "{sha256(data)}"', top='build = "cmake"')
    work = hello.work / "hello-1.0-mingw-cross"
    moments = [
        (lambda: server.requests, signal.SIGINT),
        ((work / "unpack/pack").exists, signal.SIGKILL),
        ((work / "t/src/pad/100").exists, signal.SIGKILL),
        ((work / "t/b/CMakeFiles/CMakeScratch").exists, signal.SIGKILL),
        ((work / "t/b/build.ninja").exists, signal.SIGINT),
        ((work / "wheel/content").exists, signal.SIGKILL),
        ((work / "stamps/wheel.json").exists, signal.SIGKILL),
        ((work / "smoke/an env").exists, signal.SIGKILL),
    ]
    for reached, way in moments:
        with hello.start(
            "build:hello", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        ) as build:
            wait_for(reached, build)
            build.send_signal(way)
            said = build.communicate()[1]
        release.set()
        assert build.returncode == (130 if way == signal.SIGINT else -9) and "Traceback" not in said
        assert not hello.artifacts

    both = [hello.start("build:hello") for _ in range(2)]
    said = "".join(build.communicate()[1] for build in both)
    assert [build.returncode for build in both] == [0, 0], said
    assert "waiting for another build" in said and said.count("1 passed") == 1
    monkeypatch.setenv("WINWHEELS_WORK", str(hello.root / "undisturbed"))
    assert [path.suffix for path in hello.artifacts] == [".json", ".whl"]
    assert (
        files.sha256_of(hello.artifacts[1])
        == hello.ok("wheel:hello", "--json").json["wheel"]["sha256"]
    )


def test_a_disk_that_fills_at_any_point_costs_only_time(hello, monkeypatch):
    right = hello.ok("wheel:hello", "--json").json["wheel"]["sha256"]
    disk = hello.root / "small"
    disk.mkdir()

    def mount(*words):
        return subprocess.run(["mount", *words, disk], capture_output=True, check=False).returncode

    if mount("-t", "tmpfs", "-o", "size=300m", "tmpfs"):
        pytest.skip("not run: needs the right to mount a small disk")
    try:
        monkeypatch.setenv("WINWHEELS_WORK", str(disk))
        hello.recipe(sources.PLAIN, top='build = "cmake"\ndisk = 1e-9')
        failures = 0
        for kib in (12, 40, 80, 160, 240, 400, 600):
            assert not mount("-o", f"remount,size={kib}k")
            failures += bool(hello.run("wheel:hello").code)
        assert failures >= 4
        mount("-o", "remount,size=300m")
        assert hello.ok("wheel:hello", "--json").json["wheel"]["sha256"] == right
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)

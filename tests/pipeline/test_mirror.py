import json
import shutil
from pathlib import Path

import pytest
from support import sources
from support.project import sha256, tar

from winwheels.fetch import store
from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.system import files
from winwheels.system.machine import this_machine

pytestmark = [pytest.mark.builds, pytest.mark.git]


def test_a_filled_mirror_builds_the_same_wheel_with_no_network(project, server, monkeypatch):
    archive = tar(sources.PLAIN)
    pins = {"pins.json": json.dumps({"hello": sha256(archive)})}
    repository, commit = project.repository("pins", pins)
    url = f'url = "{server.serve("/hello.tar.gz", archive)}", sha256-from = "pins.json#hello"'
    project.recipe(f'git = "{repository}", commit = "{commit}" }}, {{ {url}', top='build = "cmake"')
    mirror = project.root / "a mirror"
    project.ok("fetch:hello", "--mirror", mirror)
    manifest = project.ok("build:hello", "--json").json
    assert manifest["inputs"]["sources"][1]["sha256"] == sha256(archive)

    # Unpacking the compiler again would take most of the test's time, so it alone is lent.
    plan = make_plan(Request(recipe="hello"), this_machine())
    compiler = plan.kits.toolchain
    for package in (*compiler.packages, *plan.kits.smoke_python.packages):
        assert files.sha256_of(mirror / package.sha256) == package.sha256
    (tools := project.root / "empty" / "tools").mkdir(parents=True)
    (tools / compiler.prefix.name).symlink_to(compiler.prefix)

    shutil.rmtree(repository)
    server.requests.clear()
    monkeypatch.setenv("WINWHEELS_CACHE", str(tools.parent))
    monkeypatch.setenv("WINWHEELS_WORK", str(project.root / "elsewhere"))
    assert "Not every input can be had" in project.fails("wheel:hello", "--offline")
    monkeypatch.setenv("WINWHEELS_MIRROR", str(mirror))
    assert project.ok("wheel:hello", "--offline", "--json").json["wheel"] == manifest["wheel"]
    assert server.requests == []


def test_a_release_fills_a_mirror_for_its_wheels_and_their_needs(project, server, monkeypatch):
    archives = {name: tar(sources.PLAIN | {name: ""}) for name in ("base", "hello", "other")}
    for name, archive in archives.items():
        source = f'url = "{server.serve(f"/{name}.tar.gz", archive)}", sha256 = "{sha256(archive)}"'
        needs = 'needs = [{ recipe = "base" }]' if name == "hello" else ""
        project.recipe(source, name=name, top=f'build = "cmake"\n{needs}')
    project.recipe(f'url = "{server.url}/gone.tar.gz", sha256 = "{"0" * 64}"', name="other")
    project.write("release.toml", 'wheels = [{ recipe = "other" }, { recipe = "hello" }]')
    mirror = project.root / "mirror"
    other, hello = project.run("release", "--mirror", mirror, "--json").json["builds"]
    assert (other["result"], hello["result"]) == ("failed", "done")

    for name in ("base", "hello"):
        files.remove(store.path_of(sha256(archives[name])))
    server.requests.clear()
    monkeypatch.setenv("WINWHEELS_WORK", str(project.root / "elsewhere"))
    monkeypatch.setenv("WINWHEELS_MIRROR", str(mirror))
    (again,) = project.ok("release", "hello", "--offline", "--out", "again", "--json").json[
        "builds"
    ]
    assert again["sha256"] == hello["sha256"] and server.requests == []
    manifest = json.loads(Path(again["wheel"]).with_suffix(".manifest.json").read_text())
    locked = {pin for some in manifest["inputs"]["packages"].values() for pin in some.values()}
    assert locked <= {path.name for path in mirror.iterdir()}

import json
import shutil

import pytest
from support import sources
from support.project import sha256, tar

from winwheels import files
from winwheels.model.planner import make_plan, this_machine
from winwheels.model.request import Request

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

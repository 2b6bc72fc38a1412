"""Windows tests and collects a wheel that Linux cross-compiled, as the release workflow does."""

import json

import pytest
from support import sources
from support.binaries import wheel
from support.project import SHARED_CACHE, sha256
from support.visual_studio import program

from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.release.wheels import parameters
from winwheels.system.machine import Machine

pytestmark = pytest.mark.windows
RUNS_PROGRAM = """\
import os, subprocess

def test_program():
    assert subprocess.call([os.environ["WINWHEELS_SMOKE_PROGRAMS"] + "/check.exe"]) == 7
"""


def test_a_mingw_wheel_is_tested_with_the_programs_that_came_with_it(project, monkeypatch):
    monkeypatch.setenv("WINWHEELS_CACHE", str(SHARED_CACHE))
    project.recipe(sources.PLAIN, top='build = "cmake"')
    project.write("recipes/hello/smoke/CMakeLists.txt", "")
    project.write("recipes/hello/smoke/test_it.py", RUNS_PROGRAM)
    project.write("recipes/hello/smoke/with-compiler/test_cl.py", "raise SystemExit(1)")
    entry = 'recipe = "hello", toolchains = ["mingw-cross"], pythons = ["3.11"]'
    project.write("release.toml", f"wheels = [{{ {entry} }}]")
    (out := project.folder / "artifacts").mkdir()
    assert "None of those builds runs on Windows" in project.fails("release", "--retest")

    plan = make_plan(Request(recipe="hello", toolchain="mingw-cross"), Machine(2, 8, None))
    path = wheel(out, {"hello.py": ""}, plan.wheel.name)
    stand_in_provenance = {
        "subject": [{"name": path.name, "digest": {"sha256": sha256(path.read_bytes())}}],
        "predicate": {"buildDefinition": {"externalParameters": parameters(plan)}},
    }
    path.with_suffix(".intoto.jsonl").write_text(json.dumps(stand_in_provenance))
    program(out / "smoke-programs" / path.stem / "check.exe", "raise SystemExit(7)")
    assert "1 passed, 1 not run" in project.ok("release", "--retest").err

    project.ok("release", "--collect", out, "--out", "site")
    assert path.name in (project.folder / "site/SHA256SUMS").read_text()
    assert not (project.folder / "site/smoke-programs").exists()

import json
from pathlib import Path

import pytest
from msgspec.structs import replace
from support.manifests import report

from winwheels.errors import WheelError
from winwheels.formats.request import Request
from winwheels.pipeline import publish
from winwheels.planning.planner import make_plan
from winwheels.system.machine import Machine
from winwheels.workdir.stage import Outcome


def test_a_manifest_has_no_secret_or_folder_of_a_define():
    defines = {"API_TOKEN": "s3", "FROM": "https://me:s3@example.org/a?k=s3", "DIR": "/home/s3/z"}
    flags = publish._dev_flags(Request(defines=defines | {"USE_TOKENIZER": "ON", "DB_PASS": "s3"}))
    assert "s3" not in " ".join(flags) and flags[2:4] == ["-D DIR=.../z", "-D USE_TOKENIZER=ON"]


def test_a_wheel_gives_way_to_its_own_rebuild_and_to_no_other_build(project):
    project.recipe({"a": ""})
    plan = make_plan(Request(recipe="hello", out=project.folder / "out"), Machine(1, 8))

    def deliver(plan, content):
        wheel = project.write(f"built/{plan.wheel.name}", content)
        return publish.STAGE.run(plan, Outcome(outputs=(str(wheel),), report=report(wheel))).outputs

    deliver(plan, "first")
    wheel, manifest = map(Path, deliver(plan, "second"))
    with pytest.raises(WheelError, match=r"another build \(recipe hello\)"):
        deliver(replace(plan, recipe="other"), "third")
    assert wheel.read_text() == "second" and json.loads(manifest.read_text())["recipe"] == "hello"

    wheel.write_text("signed")
    deliver(plan, "second")
    manifest.unlink()
    wheel.write_text("the user's own")
    deliver(plan, "second")
    kept = {path.read_text() for path in wheel.parent.glob("*.replaced")}
    assert wheel.read_text() == "second" and kept == {"signed", "the user's own"}

import json

import pytest
from support.project import git, sha256, tar

pytestmark = pytest.mark.git
TOOL = tar({"tool.h": "one\n"}, top="tool-1")
PINS = json.dumps({"tool": {"sha256": sha256(TOOL)}})


def recipe(project, server, pins=PINS, reference="pins.json#tool.sha256"):
    folder, commit = project.repository("top", {"pins.json": pins})
    tool = (
        f"url = '{server.serve('/tool.tar.gz', TOOL)}', sha256-from = '{reference}', into = 'tool'"
    )
    project.recipe(f"{tool} }}, {{ git = '{folder}', commit = '{commit}'")
    return folder


@pytest.mark.parametrize(
    ("pins", "reference"),
    [
        (PINS, "pins.json#tool.sha256"),
        (PINS.encode("utf-16"), r".\pins.json # tool.sha256"),
        (f"\ufeff{PINS}\r\n".replace(sha256(TOOL), sha256(TOOL).upper()), "pins.json#tool.sha256"),
    ],
    ids=["plain", "utf-16", "marked"],
)
def test_a_hash_comes_from_the_pinned_commit(project, server, pins, reference):
    recipe(project, server, pins, reference)
    assert "sha256 from pins.json#tool.sha256" in project.ok("plan:hello").out
    project.ok("patch:hello")
    assert project.files()["tool/tool.h"] == b"one\n"


def test_another_file_is_refused(project, server):
    recipe(project, server)
    server.files["/tool.tar.gz"] = tar({"tool.h": "other\n"})
    assert f"expected sha256 {sha256(TOOL)}" in project.fails("patch:hello")


def test_a_new_version_takes_the_hash_of_its_own_commit(project, server):
    folder = recipe(project, server)
    server.files["/tool.tar.gz"] = newer = tar({"tool.h": "two\n"})
    project.write(folder / "pins.json", PINS.replace(sha256(TOOL), sha256(newer)))
    git(folder, "commit", "-am", "two")
    git(folder, "tag", "v2.0")
    project.ok("pin:hello", "--to", "2.0")
    project.ok("patch:hello")
    assert project.files()["tool/tool.h"] == b"two\n"


@pytest.mark.parametrize(
    ("pins", "reference", "said"),
    [
        (PINS, "pin.json#tool.sha256", "Did you mean 'pins.json'?"),
        (PINS, "pins.json#tool.sha265", "Did you mean 'sha256'?"),
        (PINS, "pins.json#tool", "is not a sha256"),
        (PINS, "pins.json", "Name a file and a key"),
        (PINS, "../pins.json#tool", "leaves its folder"),
        ("tool = 1", "pins.json#tool", "is not JSON"),
        ("[" * 100_000, "pins.json#tool", "is not JSON"),
        (" " * (3 << 20), "pins.json#tool", "larger than 1 MiB"),
    ],
    ids=range(8),
)
def test_without_its_hash_a_file_is_not_asked_for(project, server, pins, reference, said):
    recipe(project, server, pins, reference)
    assert said in project.fails("fetch:hello")
    assert server.requests == []


def test_it_takes_a_git_source_and_no_second_hash(project):
    project.recipe("url = 'a.zip', sha256-from = 'a.json#b'")
    assert "there is no git source" in project.fails("plan:hello")
    project.recipe(f"url = 'a.zip', sha256-from = 'a.json#b', sha256 = '{'0' * 64}'")
    assert "Keep one" in project.fails("plan:hello")

"""What an earlier release stored opens whole."""

import json

import msgspec
import pytest
from support.project import CHECKOUT

from winwheels.formats import manifest


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_a_recipe_with_its_lock_and_a_toolchain_are_read(stored):
    before = contents(stored.folder)
    plan = stored.ok("plan:hello", "--static", "--toolchain", "vs2019", "--json").out
    (record,) = stored.folder.glob("released/*.manifest.json")
    ((six, sha256),) = json.loads(record.read_bytes())["inputs"]["packages"]["smoke"].items()
    for part in (six, sha256, "14.29", "BUILD_SHARED_LIBS", "0001-fix.patch"):
        assert part in plan
    assert contents(stored.folder) == before


def test_a_manifest_is_read_whole_into_the_model(stored):
    (wheel,) = stored.folder.glob("released/*.whl")
    written = json.loads(manifest.beside(wheel).read_text())
    newer = {"rehearsal": False, "debug_info": False, "dev": [], "torch_version": ""}
    assert msgspec.to_builtins(manifest.read_manifest(wheel)) == newer | written


@pytest.mark.builds  # jsonschema has a compiled part that Wine 8 cannot load
def test_a_manifest_fits_the_published_schema(stored):
    import jsonschema

    schema = json.loads((CHECKOUT / "docs/manifest.schema.json").read_text())
    (path,) = stored.folder.glob("released/*.manifest.json")
    jsonschema.validate(written := json.loads(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError, match="1 is not of type 'string'"):
        jsonschema.validate(written | {"wheel": written["wheel"] | {"sha256": 1}}, schema)


@pytest.mark.git
def test_the_cache_serves_an_archive_and_a_commit_offline(stored, monkeypatch):
    stored.work = stored.root / "fresh"
    monkeypatch.setenv("WINWHEELS_WORK", str(stored.work))
    stored.ok("patch:hello", "--offline")
    assert stored.files()["extra/notes.txt"] == b"From git.\n"
    assert b"a + b" in stored.files()["add.c"]


def test_a_release_folder_is_collected_unchanged(stored):
    stored.ok("release", "--collect", "released", "--out", "site")
    assert contents(stored.folder / "site") == contents(stored.folder / "released")


@pytest.mark.builds
def test_a_released_wheel_passes_its_tests_again(stored):
    before = contents(stored.folder / "released")
    assert "2 passed" in stored.ok("release", "--retest", "--out", "released").err
    after = contents(stored.folder / "released")
    changed = [name for name in before if before[name] != after[name]]
    assert all(name.endswith((".retest.json", "SHA256SUMS")) for name in changed)


@pytest.mark.builds
def test_a_hand_edit_in_a_work_tree_becomes_a_patch(stored, monkeypatch):
    monkeypatch.setenv("WINWHEELS_CACHE", str(stored.root / "cache"))
    assert "other.c" in stored.fails("patch:hello", "--offline")
    stored.ok("refresh:hello", "--offline", "--why", "two")
    (patch,) = stored.folder.glob("patches/hello/1.0/0002-*.patch")
    changes = [line for line in patch.read_text().splitlines() if line.startswith("+")]
    assert changes == ["+++ b/other.c", "+int other(void) { return 2; }"]
    stored.ok("patch:hello", "--offline")

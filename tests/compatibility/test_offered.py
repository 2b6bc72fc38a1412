"""A program written against an earlier release keeps working."""

import msgspec
import pytest
from compatibility import interface

from winwheels.compile import ccache
from winwheels.compile.distcc import client
from winwheels.fetch import registries
from winwheels.formats.recipe import Recipe
from winwheels.formats.toolchain import ToolchainFile
from winwheels.system import places


def test_commands_keep_their_flags(offered, stored):
    for command, flags in offered["flags"].items():
        today = interface.flags(stored.ok(command, "--help").out)
        assert flags == {flag: today.get(flag, "gone") for flag in flags}, command


def lost_json_keys(project, offered, commands):
    lost = {}
    for command in (command for command in commands if command in offered["json"]):
        result = project.run(*command.split(), "--json")
        assert result.out, result.err
        lost[command] = set(offered["json"][command]) - interface.json_keys(result.json)
    return {command: keys for command, keys in lost.items() if keys}


@pytest.mark.git
def test_json_keeps_its_keys(offered, stored, monkeypatch):
    monkeypatch.setenv("WINWHEELS_WORK", str(stored.root / "fresh"))
    assert lost_json_keys(stored, offered, interface.JSON_COMMANDS) == {}


@pytest.mark.builds
def test_the_json_of_a_build_keeps_its_keys(offered, stored, monkeypatch):
    monkeypatch.setenv("WINWHEELS_WORK", str(stored.root / "built"))
    monkeypatch.setenv("WINWHEELS_MIRROR", f"{stored.root}/cache/files;{stored.root}/cache/git")
    assert lost_json_keys(stored, offered, interface.JSON_BUILD_COMMANDS) == {}


@pytest.mark.parametrize(("kind", "model"), [("recipe", Recipe), ("toolchain", ToolchainFile)])
def test_files_keep_their_keys(offered, kind, model):
    today = interface.schema_keys(msgspec.json.schema(model))
    lost = {table: set(keys) - set(today[table]) for table, keys in offered[kind].items()}
    assert not any(lost.values()), lost


def test_variables_keep_their_meaning(project, monkeypatch):
    for name in ("CACHE", "WORK", "MIRROR"):
        monkeypatch.setenv(f"WINWHEELS_{name}", str(project.root / name))
    monkeypatch.setenv("WINWHEELS_DEBIAN", "https://example.invalid/debian")
    monkeypatch.setenv("WINWHEELS_REDIS", "redis://example.invalid:7000")
    monkeypatch.setenv("WINWHEELS_DISTCC", "example.invalid:7001/3")
    assert (places.cache(), places.work()) == (project.root / "CACHE", project.root / "WORK")
    assert places.mirrors() == [str(project.root / "MIRROR")]
    assert list(registries.debian_archives()) == ["https://example.invalid/debian"]
    assert "example.invalid:7000" in ccache.redis_url()
    assert client.workers() == [("example.invalid", 7001, 3)]

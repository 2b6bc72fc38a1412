import subprocess
from pathlib import Path

import pytest
from support import sources

from winwheels.system import process
from winwheels.tools import environment, wine, wine_server

pytestmark = pytest.mark.builds


def test_every_program_starts_wherever_linux_would_put_its_heap(project):
    if subprocess.call(["setarch", "-R", "true"]):
        pytest.skip("not run: this container does not allow fixed addresses")
    personality = Path("/proc/thread-self/personality")
    before = personality.read_text()
    with wine.windows(environment.bare(project.root, project.root)) as windows:
        # At a random address, a heap of this size stops about one program in 13.
        env = windows.env | {"MALLOC_TOP_PAD_": str(40 << 20)}
        command = [*windows.launcher, "cmd", "/c", "exit"]
        assert {process.capture(command, env=env).code for _ in range(60)} == {0}
    assert personality.read_text() == before


@pytest.fixture
def broken_wine(project, monkeypatch):
    """It aborts as Debian 13's does when it is given TMPDIR."""
    script = '#!/bin/sh\necho "free(): invalid pointer" >&2\nexit 134\n'
    (broken := project.write("wine", script)).chmod(0o755)
    monkeypatch.setattr(wine_server, "require", lambda: (str(broken), "/bin/true"))
    monkeypatch.setenv("WINWHEELS_CACHE", str(project.root / "cache"))


@pytest.mark.parametrize("is_set_up", [False, True])
def test_a_wine_that_does_not_start_is_heard_by_doctor_and_before_a_compile(
    project, broken_wine, is_set_up
):
    if is_set_up:
        project.write(project.root / "cache/tools/wine/winwheels-complete", "wine")
        (project.root / "cache/tools/wine/drive_c/windows/system32").mkdir(parents=True)
    checks = project.run("doctor", "--json").json["checks"]
    (check,) = (check for check in checks if check["subject"] == "wine")
    assert check["state"] == "missing" and "free(): invalid pointer" in check["found"]
    project.recipe(sources.PLAIN, top='build = "cmake"')
    message = project.fails("build:hello", "--offline")
    assert "exit code 134, and printed:\nfree(): invalid pointer" in message


@pytest.mark.parametrize("is_mounted", [False, True])
def test_a_host_without_sys_is_told_before_a_compile(project, broken_wine, monkeypatch, is_mounted):
    monkeypatch.setattr(wine, "PROCESSOR_LIST", project.root / "online")
    if is_mounted:
        project.write(wine.PROCESSOR_LIST, "0-1\n")
    project.recipe(sources.PLAIN, top='build = "cmake"')
    said = project.run("build:hello", "--offline").err
    assert ("mount -t sysfs sysfs /sys" in said) != is_mounted


def test_the_template_is_made_again_for_another_release_of_wine(project, broken_wine):
    project.write(project.root / "cache/tools/wine/winwheels-complete", "wine-7.0")
    assert "`wine wineboot -i` ended" in project.run("doctor").out


def test_stopping_one_wine_leaves_another_running(project):
    env = environment.bare(project.root, project.root)
    with wine.windows(env) as first:
        command = [*first.launcher, "cmd", "/c", "set /p word= & exit 7"]
        with process.started(command, env=first.env, stdin=subprocess.PIPE) as waiting:
            wine.check()
            waiting.communicate(b"go\r\n")
    assert waiting.returncode == 7


def test_wine_gets_no_tmpdir(project):
    with wine.windows(environment.bare(project.root, project.root)) as windows:
        listing = process.capture([*windows.launcher, "cmd", "/c", "set"], env=windows.env).output
    assert "WINDIR=" in listing.upper() and "TMPDIR" not in listing


@pytest.mark.parametrize(
    ("manager", "advice"),
    [
        ("apt-get", "apt-get install -y --no-install-recommends wine wine64'"),
        ("dnf", "Run: sudo dnf install wine"),
        ("pacman", "Run: sudo pacman -S wine"),
        ("other", "Install wine with this system's package manager."),
    ],
)
def test_the_advice_on_a_missing_wine_fits_the_package_manager(
    project, monkeypatch, manager, advice
):
    project.write(manager, "").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.folder))
    monkeypatch.setattr(wine_server, "find", lambda name: None)
    project.recipe(sources.PLAIN, top='build = "cmake"')
    assert project.fails("build:hello").rstrip().endswith(advice)

"""A project releases two of its tags, each from a shallow clone, as the workflow does."""

import json
import zipfile

import pytest
from support import sources
from support.project import git

from winwheels.planning.locked_tools import python_kit
from winwheels.system import files, process
from winwheels.tools import environment, kits, wine

pytestmark = [pytest.mark.builds, pytest.mark.git]


def test_pip_installs_the_newer_of_two_tags(project, monkeypatch):
    origin, _ = project.repository("hello", sources.PLAIN)
    monkeypatch.chdir(origin)
    project.ok("new", ".")
    project.write(origin / "recipes/hello/smoke/test_import.py", "import hello\n")
    out, commits = project.root / "out", {}
    for version in ("1.9", "1.10"):
        project.write(origin / "LICENSE", f"Free to use, in {version}.\n")
        git(origin, "add", "-A")
        git(origin, "commit", "-m", version)
        git(origin, "tag", "-a", "-m", version, f"v{version}")
        commits[version] = git(origin, "rev-parse", "HEAD")

    for version, commit in commits.items():
        clone = project.root / f"clone-{version}"
        git(project.root, "clone", "--depth=1", f"--branch=v{version}", origin.as_uri(), clone)
        monkeypatch.chdir(clone)
        project.ok("release", "--out", out)
        wheel = out / f"hello-{version}+mingw-py3-none-win_amd64.whl"
        manifest = json.loads(wheel.with_suffix(".manifest.json").read_text())
        (source,) = manifest["inputs"]["sources"]
        assert (manifest["version"], manifest["dev"]) == (version, [])
        assert (source["commit"], source["tag"]) == (commit, f"v{version}")
        assert f"hello-{version}+mingw.dist-info/METADATA" in zipfile.ZipFile(wheel).namelist()

    python = python_kit("3.12", "win-64")
    target, temp = project.root / "installed", files.fresh_folder(project.root / "temp")
    with wine.windows(environment.bare(temp, temp)) as windows:
        index = "file:///" + wine.windows_path(out / "simple").replace("\\", "/")
        command = [*windows.launcher, kits.interpreter(python), "-I"]
        command += [wine.windows_path(kits.bundled_pip(python)), "install", "hello"]
        command += ["--index-url", index, "--no-cache-dir", "--no-compile"]
        command += ["--disable-pip-version-check", "--target", wine.windows_path(target)]
        installed = process.capture(command, env=windows.env, limit=600)
    assert installed.code == 0, installed.errors
    assert [path.name for path in target.glob("*.dist-info")] == ["hello-1.10+mingw.dist-info"]

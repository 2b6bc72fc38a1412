import shutil
import subprocess
import sys
import zipfile

import pytest
from support.project import CHECKOUT, git

from winwheels.version import RELEASE

pytestmark = pytest.mark.git


@pytest.fixture
def clone(tmp_path):
    for name in (
        "src/winwheels/version.py",
        "pyproject.toml",
        ".gitattributes",
        "README.md",
        "LICENSE",
        "release.toml",
    ):
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, tmp_path / "clone" / name)
    for name in ("recipes/a", "patches/a", "toolchains/a", "src/winwheels/__init__.py"):
        (tmp_path / "clone" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "clone" / name).touch()
    for words in (["init"], ["add", "-A"], ["commit", "-m", "all"], ["tag", "-am", "a", "other"]):
        git(tmp_path / "clone", *words)
    return tmp_path / "clone"


def version_in(folder):
    code = "import sys; sys.path.insert(0, sys.argv[1]); import winwheels.version as v; print(v.version())"
    return subprocess.check_output([sys.executable, "-BIS", "-c", code, folder], text=True).strip()


def test_a_clone_names_its_commit_and_says_if_it_was_changed(clone):
    exact = f"{RELEASE}+g{git(clone, 'rev-parse', 'HEAD')[:12]}"
    assert version_in(clone / "src") == exact
    (clone / "README.md").write_text("changed")
    assert version_in(clone / "src") == f"{exact}.dirty"


def test_a_copy_inside_another_repository_does_not_take_its_commit(clone):
    shutil.copytree(clone / "src", clone / "vendor/src")
    assert version_in(clone / "vendor/src") == f"{RELEASE}+unknown"


def test_a_forges_archive_and_a_wheel_made_from_an_sdist_name_the_commit(clone, tmp_path):
    exact = version_in(clone / "src")
    git(clone, "archive", "-o", tmp_path / "a.zip", "HEAD")
    zipfile.ZipFile(tmp_path / "a.zip").extractall(tmp_path / "archive")
    assert version_in(tmp_path / "archive/src") == exact

    build = [sys.executable, "-m", "hatchling", "build", "-d", tmp_path, "-t"]
    subprocess.run([*build, "sdist"], cwd=clone, check=True, capture_output=True)
    shutil.unpack_archive(tmp_path / f"winwheels-{exact}.tar.gz", tmp_path)
    subprocess.run(
        [*build, "wheel"], cwd=tmp_path / f"winwheels-{exact}", check=True, capture_output=True
    )
    zipfile.ZipFile(tmp_path / f"winwheels-{exact}-py3-none-any.whl").extractall(tmp_path / "site")
    assert version_in(tmp_path / "site") == exact

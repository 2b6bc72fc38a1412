import sys
from pathlib import Path

import platformdirs
import pytest

from winwheels.errors import MachineError
from winwheels.system import owner, places


@pytest.mark.parametrize("host", ["linux", "windows"])
def test_a_work_root_that_anyone_could_have_made_must_be_ours(project, monkeypatch, host):
    monkeypatch.setattr(places, "HOST", host)
    usual = "usual_windows_work" if host == "windows" else "_fallback"
    monkeypatch.setattr(places, usual, lambda: project.work)
    assert places.claim_work() == project.work
    monkeypatch.setattr(owner, "is_ours", lambda folder: False)  # a stand-in for another user
    with pytest.raises(MachineError, match="belongs to another user"):
        places.claim_work()


def test_a_work_root_that_we_cannot_write_to_is_refused_with_the_cure(project, monkeypatch):
    def denied(path):  # a stand-in for an access list, which would not hold for root
        raise PermissionError(13, "Access is denied")

    assert list(places.claim_work().iterdir()) == []
    monkeypatch.setattr(places, "HOST", "windows")
    monkeypatch.setattr(Path, "touch", denied)
    with pytest.raises(MachineError, match=r"(?s)Cannot write to the work folder.*icacls"):
        places.claim_work()


def test_a_private_folder_is_ours_and_is_made_once(tmp_path):
    owner.make_private(folder := tmp_path / "private")
    (folder / "file").touch()
    assert owner.is_ours(folder)
    with pytest.raises(FileExistsError):
        owner.make_private(folder)


@pytest.mark.skipif(sys.platform == "win32", reason="not run: its stand-in is a symbolic link")
def test_with_python_from_the_store_the_cache_has_its_real_path(project, monkeypatch):
    """The Store's Python makes a new folder of %LOCALAPPDATA% somewhere else, as a link does here."""
    seen = project.root / "winwheels"
    real = project.root / "Packages/PythonSoftwareFoundation.Python.3.12_qbz5n2kfra8p0"
    real /= "LocalCache/Local/winwheels"
    real.mkdir(parents=True)
    monkeypatch.delenv("WINWHEELS_CACHE")
    monkeypatch.setattr(places, "HOST", "windows")
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *words, **options: seen)
    monkeypatch.setattr(Path, "mkdir", lambda path, **options: path.symlink_to(real))
    assert places.cache() == real
    assert places.tools("windows") == project.work / "tools"  # that path is too long for them

from pathlib import Path
from types import SimpleNamespace

from winwheels.planning.folders import Folders
from winwheels.smoke import session
from winwheels.system import files


def test_a_build_tree_that_cannot_be_hidden_is_reported_and_the_tests_go_on(tmp_path, monkeypatch):
    def held(path, target):  # a stand-in for a Windows prompt that is open in the tree
        raise PermissionError(13, "in use")

    plan, results = SimpleNamespace(folders=Folders(tmp_path)), []
    files.write(plan.folders.source / "a.c", "")
    monkeypatch.setattr(files, "_SCANNER_WAITS", ())
    monkeypatch.setattr(Path, "replace", held)
    with session._out_of_reach(plan, results):
        assert [one["result"] for one in results] == ["not run"]
    assert (plan.folders.source / "a.c").exists()

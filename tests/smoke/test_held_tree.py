from pathlib import Path
from types import SimpleNamespace

import pytest

from winwheels.errors import MachineError
from winwheels.planning.folders import Folders
from winwheels.smoke import session
from winwheels.system import files


def test_a_build_tree_that_cannot_be_hidden_stops_the_tests(tmp_path, monkeypatch):
    def held(path, target):  # a stand-in for a Windows prompt that is open in the tree
        raise PermissionError(13, "in use")

    plan = SimpleNamespace(folders=Folders(tmp_path))
    files.write(plan.folders.source / "a.c", "")
    monkeypatch.setattr(files, "_SCANNER_WAITS", ())
    monkeypatch.setattr(Path, "replace", held)
    with pytest.raises(MachineError, match="Close each prompt"), session._out_of_reach(plan):
        pytest.fail("the tests ran with the tree in reach")
    assert (plan.folders.source / "a.c").exists()

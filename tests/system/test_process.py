import sys

import psutil
import pytest

from winwheels.system import process


@pytest.mark.skipif(sys.platform == "win32", reason="not run: there, they end with winwheels")
def test_what_a_command_leaves_running_ends_with_it(tmp_path):
    said = []
    command = ["sh", "-c", "sleep 300 & echo $!"]
    code = process.logged(command, env={}, cwd=tmp_path, log=tmp_path / "log", on_line=said.append)
    assert code == 0
    states = {p.pid: p.info["status"] for p in psutil.process_iter(["status"])}
    assert states.get(int(said[0]), psutil.STATUS_ZOMBIE) == psutil.STATUS_ZOMBIE

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from winwheels.system import files, process


def test_a_rename_waits_for_the_scanner_and_says_so(tmp_path, monkeypatch, capsys):
    real, refusals = Path.replace, [PermissionError(13, "in use")] * 2

    def held(self, target):
        if refusals:
            raise refusals.pop()
        return real(self, target)

    monkeypatch.setattr(Path, "replace", held)
    files.write(tmp_path / "a", "new")
    assert (tmp_path / "a").read_text() == "new"
    assert capsys.readouterr().err.count("is in use; trying again") == 2


def test_a_folder_whose_deleted_file_is_still_open_is_removed_once_that_closes(
    tmp_path, monkeypatch
):
    error = OSError(errno.ENOTEMPTY, "The directory is not empty")
    error.winerror = 145
    real, refusals = shutil.rmtree, [error] * 2

    def held(path):
        if refusals:
            raise refusals.pop()
        real(path)

    files.write(tmp_path / "d" / "a", "a")
    monkeypatch.setattr(shutil, "rmtree", held)
    files.remove(tmp_path / "d")
    assert not (tmp_path / "d").exists()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    files.write(tmp_path / "a", "old")
    with pytest.raises(OSError, match="full"), files.staged(tmp_path / "a") as partial:
        partial.write_text("ha")
        raise OSError(errno.ENOSPC, "full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def test_read_only_files_are_removed(tmp_path):
    files.write(tmp_path / "d" / "a", "a")
    (tmp_path / "d" / "a").chmod(0o444)
    files.remove(tmp_path / "d")
    assert not (tmp_path / "d").exists()


# Each says its id and starts the next; the last one waits.
FAMILY = """
import os, subprocess, sys, time
print(os.getpid(), flush=True)
depth = int(sys.argv[1])
subprocess.call([sys.executable, __file__, str(depth - 1)]) if depth else time.sleep(300)
"""
OWNER = """
import os, sys
from pathlib import Path
from winwheels.system import process
process.logged([sys.executable, "family.py", "1"], env=os.environ, cwd=Path(), log=Path("log"),
               on_line=lambda line: print(line.strip(), flush=True))
"""


def all_end(family):
    _, alive = psutil.wait_procs(family, timeout=20)
    return all(one.status() == psutil.STATUS_ZOMBIE for one in alive)


def test_a_time_limit_ends_the_whole_tree(tmp_path):
    (tmp_path / "family.py").write_text(FAMILY)
    family = []
    with process.started(
        [sys.executable, "family.py", "1"], cwd=tmp_path, stdout=subprocess.PIPE
    ) as child:
        family = [psutil.Process(int(child.stdout.readline())) for _ in range(2)]
    assert all_end(family)
    assert (
        process.logged(
            [sys.executable, "family.py", "0"],
            env=os.environ,
            cwd=tmp_path,
            log=tmp_path / "log",
            limit=0.1,
        )
        is None
    )


def test_the_whole_tree_ends_when_we_are_killed(tmp_path):
    (tmp_path / "family.py").write_text(FAMILY)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-c", OWNER], cwd=tmp_path, **streams) as owner:
        family = [psutil.Process(int(owner.stdout.readline())) for _ in range(2)]
        owner.kill()
    assert all_end(family)

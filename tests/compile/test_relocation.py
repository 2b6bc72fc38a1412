import subprocess

import pytest
from ninja import BIN_DIR

from winwheels.compile.incremental import ninja, relocation


def test_a_path_is_rewritten_once_in_each_spelling_and_only_whole():
    rewrite = relocation.rewriter(["C:/ww/a", "C:/tools"], ["D:/x/C:/ww/a", "C:/tools"])
    before = rb'C:/ww/a/t C$:\ww\a\t "C:\\ww\\a" C:/ww/a-quick C:/tools/x'
    after = rb'D:/x/C:/ww/a/t D$:\x\C$:\ww\a\t "D:\\x\\C:\\ww\\a" C:/ww/a-quick C:/tools/x'
    assert rewrite(before) == after


@pytest.mark.builds
def test_commands_of_every_length_are_hashed_as_ninja_does(tmp_path):
    commands = {f"o{size}": ": é".encode().ljust(size, b"x") for size in range(17, 150)}
    steps = (b"build %b: run\n  it = %b\n" % (name.encode(), it) for name, it in commands.items())
    (tmp_path / "build.ninja").write_bytes(b"rule run\n  command = $it\n" + b"".join(steps))
    subprocess.run([f"{BIN_DIR}/ninja"], cwd=tmp_path, check=True, capture_output=True)
    rows = [line.split(b"\t") for line in (tmp_path / ".ninja_log").read_bytes().splitlines()[1:]]
    assert {row[3].decode(): row[4] for row in rows} == {
        name: ninja.command_hash(command) for name, command in commands.items()
    }

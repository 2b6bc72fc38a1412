import subprocess
from pathlib import Path

import pytest

from winwheels import process
from winwheels.tools import environment, wine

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

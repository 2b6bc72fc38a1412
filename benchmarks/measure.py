"""Times a command, and watches the memory of its own process."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

WINWHEELS = [sys.executable, "-m", "winwheels"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # with its children's
    megabytes: float  # the peak of its own process alone


def measure(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    allowed: Sequence[int] = (0,),
) -> Cost:
    with tempfile.TemporaryFile() as output:
        started, peak = time.perf_counter(), 0
        child = subprocess.Popen(command, cwd=cwd, env=env, stdout=output, stderr=output)
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            with contextlib.suppress(OSError, IndexError):  # VmHWM is the kernel's own peak
                peak = int(
                    Path(f"/proc/{child.pid}/status").read_text().split("VmHWM:")[1].split()[0]
                )
            time.sleep(min(0.05, max(0.002, (time.perf_counter() - started) / 200)))
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(ended[1])
        if child.returncode not in allowed:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()[-3000:].decode(errors='replace')}")
    return Cost(seconds, ended[2].ru_utime + ended[2].ru_stime, peak * 1024 / 1e6)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="ww", dir="/var/tmp") as folder:
        yield Path(folder)

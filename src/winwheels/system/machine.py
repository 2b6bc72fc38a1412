"""The cores and the memory that a build may use."""

import os
from pathlib import Path
from typing import NamedTuple

import psutil

from winwheels.system import places

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class Machine(NamedTuple):
    cores: int
    memory: float  # GiB
    host: places.Host | None = places.HOST  # None: the toolchain's, to show a plan from anywhere

    def jobs(self, gib_per_job: float) -> int:
        """How many compilers fit. One GiB stays with the system."""
        fitting = int((self.memory - 1) / gib_per_job)
        return max(1, min(self.cores, fitting))


def this_machine() -> Machine:
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    memory = psutil.virtual_memory().total
    if _CONTAINER_LIMIT.is_file():
        limit = _CONTAINER_LIMIT.read_text().strip()
        if limit.isdigit():  # or it is "max"
            memory = min(memory, int(limit))
    return Machine(cores, memory / 2**30)

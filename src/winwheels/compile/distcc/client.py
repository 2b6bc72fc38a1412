"""What a build sets to compile on other machines, through distcc."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from winwheels import console
from winwheels.compile import ccache
from winwheels.errors import MachineError, UsageError
from winwheels.planning.plan import Kit, Plan
from winwheels.system import files, places
from winwheels.tools.host_packages import how_to_install
from winwheels.wording import count

PORT = 3632
SCRIPT = Path(__file__).with_name("remote.py")
_WORKER = re.compile(
    r"(\w[\w.-]*|\[[0-9a-fA-F:.]+\])(?::([0-9]{1,5}))?(?:/([0-9]{1,3}))?", re.ASCII
)


class Worker(NamedTuple):
    host: str
    port: int
    slots: int


def workers() -> list[Worker]:
    listed = []
    for word in re.findall(r"[^\s,;]+", places.variable("WINWHEELS_DISTCC")):
        if word.lower() in ("lzo", "cpp"):  # distcc's own options, after a comma
            continue
        found = _WORKER.fullmatch(word)
        worker = found and Worker(found[1], int(found[2] or PORT), int(found[3] or 4))
        if not worker or not 0 < worker.port < 1 << 16 or not worker.slots:
            raise UsageError(
                f"'{word.rpartition('@')[2]}' in WINWHEELS_DISTCC is not a worker"
                + (": it takes no user or password." if "@" in word else "."),
                "Write HOST, HOST:PORT or HOST:PORT/JOBS for each, with spaces between them.",
            )
        if found and (found[2] or worker.host != "localhost"):  # this machine always takes part
            listed.append(worker)
    return listed


def can_serve(plan: Plan) -> bool:
    return "mingw-cross" in plan.toolchain.lineage


def find(name: str) -> str:
    if found := shutil.which(name, path=os.defpath) or shutil.which(name):
        return found
    raise MachineError(
        f"Compiling on several machines needs {name}, which is not installed.",
        how_to_install("distcc"),
    )


def command_name(toolchain: Kit) -> str:
    """A worker runs no other command. So it serves only builds with its compiler and its script."""
    script = SCRIPT.read_bytes().replace(b"\r\n", b"\n").decode()
    return f"winwheels-{files.digest(toolchain.prefix.name, script)[:10]}"


class Farm:
    """The workers of one build, which may be none."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._folder = plan, plan.folders.temp / "farm"
        self._workers = workers() if ccache.is_shared(plan) else []
        if self._workers and not can_serve(plan):
            console.say("WINWHEELS_DISTCC is for mingw-cross only; compiling here", "compile")
            self._workers = []
        self._distcc = find("distcc") if self._workers else ""
        self.slots = sum(worker.slots for worker in self._workers)

    def environment(self, jobs: int) -> dict[str, str]:
        """ccache hashes none of this, so what a worker compiled is a hit without it."""
        if not self._workers:
            return {}
        plan = self._plan
        files.write(script := self._folder / SCRIPT.name, SCRIPT.read_bytes())  # at a plain path
        # To distcc the name localhost means "do not send".
        hosts = (
            f"{'127.0.0.1' if host == 'localhost' else host}:{port}/{slots},lzo"
            for host, port, slots in self._workers
        )
        return {
            "CCACHE_PREFIX": f"{plan.kits.build.program('python')} -IS {script} send",
            "WINWHEELS_FARM": str(self._folder),
            "WINWHEELS_FARM_COMMAND": command_name(plan.kits.toolchain),
            "WINWHEELS_FARM_SLOTS": str(self.slots),
            "WINWHEELS_FARM_JOBS": str(jobs),
            "WINWHEELS_FARM_DISTCC": self._distcc,
            "DISTCC_HOSTS": " ".join(hosts),
            "DISTCC_DIR": str(self._folder),
            "DISTCC_LOG": str(plan.folders.log("distcc")),
            "DISTCC_FALLBACK": "0",
            "DISTCC_BACKOFF_PERIOD": "20",  # seconds until a worker that failed is tried again
            "DISTCC_IO_TIMEOUT": "900",  # also the longest that a worker may take over one file
        }

    def results(self) -> dict[str, int]:
        path = self._folder / "results"
        seen = Counter(path.read_text().split() if path.is_file() else ())
        if seen["returned"]:
            console.say(
                f"no worker could compile {count(seen['returned'], 'file')}, which only cost "
                f"time; {self._plan.folders.log('distcc')} says why",
                "compile",
            )
        return {"on_workers": seen["there"], "returned": seen["returned"]}

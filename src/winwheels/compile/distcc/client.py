"""What a build sets to compile on other machines, through distcc."""

import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from winwheels import console
from winwheels.compile import ccache
from winwheels.errors import MachineError, UsageError
from winwheels.planning.plan import Kit, Plan
from winwheels.system import files, places, process
from winwheels.tools.host_packages import how_to_install
from winwheels.wording import count

PORT = 3632
SCRIPT = Path(__file__).with_name("remote.py")
_DEFAULT_SLOTS = 4
_WORKER = re.compile(
    r"(?P<host>\w[\w.-]*|\[[0-9a-fA-F:.]+\])(?::(?P<port>[0-9]{1,5}))?(?:/(?P<slots>[0-9]{1,3}))?",
    re.ASCII,
)


class Worker(NamedTuple):
    host: str
    port: int
    slots: int


def workers() -> list[Worker]:
    """Those that WINWHEELS_DISTCC lists."""
    listed = []
    typed = places.variable("WINWHEELS_DISTCC")
    for word in typed.replace(",", " ").replace(";", " ").split():
        if word.lower() in ("lzo", "cpp"):  # distcc's own options, after a comma
            continue
        worker = _parse_worker(word)
        is_this_machine = word.partition("/")[0] == "localhost"  # which always takes part
        if not is_this_machine:
            listed.append(worker)
    return listed


def _parse_worker(word: str) -> Worker:
    if found := _WORKER.fullmatch(word):
        port, slots = int(found["port"] or PORT), int(found["slots"] or _DEFAULT_SLOTS)
        if 0 < port <= 65535 and slots > 0:
            return Worker(found["host"], port, slots)
    _, has_login, without_login = word.rpartition("@")
    ending = ": it takes no user or password." if has_login else "."
    raise UsageError(
        f"'{without_login}' in WINWHEELS_DISTCC is not a worker{ending}",
        "Write HOST, HOST:PORT or HOST:PORT/JOBS for each, with spaces between them.",
    )


def can_serve(plan: Plan) -> bool:
    return "mingw-cross" in plan.toolchain.lineage


def find(name: str) -> str:
    """The path of distcc or distccd. The system's own comes first."""
    found = shutil.which(name, path=os.defpath) or shutil.which(name)
    if found:
        return found
    raise MachineError(
        f"Compiling on several machines needs {name}, which is not installed.",
        how_to_install("distcc"),
    )


def command_name(toolchain: Kit) -> str:
    """A worker runs no other command. So it serves only builds with its compiler and its script."""
    script = SCRIPT.read_bytes().replace(b"\r\n", b"\n").decode()
    return f"winwheels-{files.digest(toolchain.prefix.name, script)[:10]}"


class WorkerPool:
    """The workers of one build, which may be none."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._folder = plan.folders.temp / "distcc"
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
        script = self._folder / SCRIPT.name
        files.write(script, SCRIPT.read_bytes())
        send = self._folder / "send"  # a plain path: ccache splits its prefix at spaces
        process.write_launcher(send, [sys.executable, "-IS", script, "send"])
        hosts = []
        for host, port, slots in self._workers:
            if host == "localhost":  # to distcc, that name means "do not send"
                host = "127.0.0.1"
            hosts.append(f"{host}:{port}/{slots},lzo")
        return {
            "CCACHE_PREFIX": str(send),
            "WINWHEELS_REMOTE_FOLDER": str(self._folder),
            "WINWHEELS_REMOTE_COMMAND": command_name(plan.kits.toolchain),
            "WINWHEELS_REMOTE_SLOTS": str(self.slots),
            "WINWHEELS_REMOTE_LOCAL_JOBS": str(jobs),
            "WINWHEELS_REMOTE_DISTCC": self._distcc,
            "DISTCC_HOSTS": " ".join(hosts),
            "DISTCC_DIR": str(self._folder),
            "DISTCC_LOG": str(plan.folders.log("distcc")),
            "DISTCC_FALLBACK": "0",
            "DISTCC_BACKOFF_PERIOD": "20",  # seconds until a worker that failed is tried again
            "DISTCC_IO_TIMEOUT": "900",  # also the longest that a worker may take over one file
        }

    def results(self) -> dict[str, int]:
        """For the manifest: how many files the workers compiled, and how many they could not."""
        path = self._folder / "results"
        seen: Counter[str] = Counter()
        if path.is_file():
            seen.update(path.read_text().split())
        if seen["returned"]:
            console.say(
                f"no worker could compile {count(seen['returned'], 'file')}, which only cost "
                f"time; {self._plan.folders.log('distcc')} says why",
                "compile",
            )
        return {"on_workers": seen["there"], "returned": seen["returned"]}

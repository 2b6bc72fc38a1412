"""Runs Windows programs on Linux, on a Wine that has no Visual C++ runtime to hide behind."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from winwheels import console, files, places, process
from winwheels.errors import MachineError
from winwheels.tools.forwarder import forwarding_dll

INSTALL = "sudo sh -c 'apt-get update && apt-get install -y --no-install-recommends wine wine64'"
_ADDR_NO_RANDOMIZE = 0x40000
_OVERRIDES = (
    # No .NET or browser to offer; WMI aborts on Wine 8; a crash should just exit.
    "mscoree,mshtml,wbemprox,winedbg.exe,winemenubuilder.exe=",
    # The desktop starts on demand, and then holds open the pipes of the process that caused it.
    "explorer.exe=",
    # Refuse Wine's own copies, so that a wheel which forgot to ship one fails here as on Windows.
    "msvcp140,msvcp140_1,msvcp140_2,msvcp140_atomic_wait,msvcp140_codecvt_ids=n",
    "vcomp140,concrt140,vcruntime140,vcruntime140_1=n",
    # Wine 8's C runtime lacks functions that NumPy calls: prefer the one beside python.exe.
    "ucrtbase=n,b",
)


class Windows(NamedTuple):
    """A place to run Windows programs: this machine, or Wine on it."""

    launcher: tuple[str, ...]
    env: dict[str, str]
    description: str


def find(name: str = "wine") -> str | None:
    return shutil.which(name, path=os.defpath) or shutil.which(name)


def require() -> tuple[str, str]:
    wine, server = find(), find("wineserver")
    if not wine or not server:
        raise MachineError("Smoke tests run under Wine, which is not installed.", f"Run: {INSTALL}")
    return wine, server


def windows_path(path: Path) -> str:
    return str(path) if places.HOST == "windows" else "Z:" + str(path).replace("/", "\\")


def _this_windows() -> str:
    """Wine reports a version of Windows too, which a manifest must not pass on."""
    import ctypes
    import platform

    if ask := getattr(ctypes.CDLL("ntdll"), "wine_get_version", None):
        ask.restype = ctypes.c_char_p
        return f"wine-{ask().decode()}"
    return f"Windows {platform.version()}"


def _fill_gaps(system: Path) -> None:
    """Whatever Rust builds imports ProcessPrng, which Wine 8.0 lacks."""
    if not (dll := system / "bcryptprimitives.dll").exists():
        files.write(dll, forwarding_dll(dll.name, "ProcessPrng", "advapi32.SystemFunction036"))


@contextmanager
def _fixed_addresses() -> Iterator[None]:
    """For the programs that this thread starts. A container may refuse, and then nothing changes.

    Debian's Wine has no preloader to reserve the page of Windows' shared user data. When Linux
    happens to put a new process's heap there, the process exits at once.
    """
    import ctypes

    personality = ctypes.CDLL(None).personality
    before = personality(-1)
    personality(before | _ADDR_NO_RANDOMIZE)
    try:
        yield
    finally:
        personality(before)


@contextmanager
def windows(
    env: dict[str, str], prefix: Path | None = None, overrides: Sequence[str] = ()
) -> Iterator[Windows]:
    if places.HOST == "windows":
        yield Windows((), env, _this_windows())
        return
    wine, server = require()
    prefix = prefix or places.tools() / "wine"
    # Debian 13's Wine aborts if TMPDIR is set and there is no /run/user/UID, as in a container.
    env = {name: value for name, value in env.items() if name != "TMPDIR"} | {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": ";".join([*_OVERRIDES, *overrides]),
        "KMP_AFFINITY": "disabled",  # Intel's OpenMP asks for NUMA calls that Wine 8 lacks
    }

    def quietly(*command: str) -> int:
        # No pipes: the services that these start would hold them open.
        output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with process.started(command, env=env, **output) as child:
            return child.wait()

    # One user at a time, so that stopping Wine stops only what is ours.
    with files.locked(prefix), _fixed_addresses():
        complete = prefix / "winwheels-complete"
        if prefix.exists():
            quietly(server, "-k")
        try:
            if not complete.exists():
                console.say("setting up Wine", "tools")
                files.fresh_folder(prefix)
                if quietly(wine, "wineboot", "-i") or quietly(wine, "winecfg", "-v", "win10"):
                    raise MachineError(
                        f"Wine cannot set itself up in {prefix}.",
                        f"Check the free disk space, and that its 64-bit part is there: {INSTALL}",
                    )
                quietly(server, "-k")  # writes the registry
                complete.touch()
            _fill_gaps(prefix / "drive_c" / "windows" / "system32")
            quietly(server, "-p60")
            quietly(wine, "cmd", "/c", "exit")
            version = process.capture([wine, "--version"], env=env).output.split() or ["wine"]
            yield Windows((wine,), env, version[0])
        finally:
            quietly(server, "-k")

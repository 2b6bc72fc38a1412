"""Runs Windows programs on Linux, on a Wine that has no Visual C++ runtime to hide behind."""

import ctypes
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from winwheels import console
from winwheels.errors import MachineError
from winwheels.system import files, places, process
from winwheels.tools import environment
from winwheels.tools.forwarder import forwarding_dll
from winwheels.tools.host_packages import how_to_install

GAPS_SCRIPT = Path(__file__).with_name("wine_gaps.py")
_MOST_OUTPUT = 4000  # characters of what Wine printed
_ADDR_NO_RANDOMIZE = 0x40000
PROCESSOR_LIST = Path("/sys/devices/system/cpu/online")
_COMPLETE = "winwheels-complete"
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
    is_wine: bool  # also if winwheels itself runs under Wine, and so needs no launcher


def find(name: str = "wine") -> str | None:
    return shutil.which(name, path=os.defpath) or shutil.which(name)


def require() -> tuple[str, str]:
    """Gives the paths of wine and wineserver."""
    wine, server = find(), find("wineserver")
    if not wine or not server:
        raise MachineError(
            "Smoke tests run under Wine, which is not installed.", how_to_install("wine")
        )
    return wine, server


def windows_path(path: Path) -> str:
    """A path of this machine, as a Windows program knows it. Wine's drive Z: is /."""
    if places.HOST == "windows":
        return str(path)
    return "Z:" + str(path).replace("/", "\\")


def _this_windows(env: dict[str, str]) -> Windows:
    """Wine reports a version of Windows too, which a manifest must not pass on."""
    wine_get_version = getattr(ctypes.CDLL("ntdll"), "wine_get_version", None)
    if wine_get_version is None:
        return Windows((), env, f"Windows {platform.version()}", is_wine=False)
    wine_get_version.restype = ctypes.c_char_p
    return Windows((), env, f"wine-{wine_get_version().decode()}", is_wine=True)


def _fill_gaps(system: Path) -> None:
    """Whatever Rust builds imports ProcessPrng, which Wine 8.0 lacks."""
    dll = system / "bcryptprimitives.dll"
    if not dll.exists():
        files.write(dll, forwarding_dll(dll.name, "ProcessPrng", "advapi32.SystemFunction036"))


@contextmanager
def _fixed_addresses() -> Iterator[None]:
    """For the programs that this thread starts. A container may refuse, and then nothing changes.

    Debian's Wine has no preloader to reserve the page of Windows' shared user data. When Linux
    happens to put a new process's heap there, the process exits at once.
    """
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
    """On Linux, Wine runs during the block. `overrides` are more entries of WINEDLLOVERRIDES."""
    if places.HOST == "windows":
        yield _this_windows(env)
        return
    wine, server = require()
    prefix = prefix or _usual_prefix()
    # Debian 13's Wine aborts if TMPDIR is set and there is no /run/user/UID, as in a container.
    env = {name: value for name, value in env.items() if name != "TMPDIR"}
    env |= {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": ";".join([*_OVERRIDES, *overrides]),
        "KMP_AFFINITY": "disabled",  # Intel's OpenMP asks for NUMA calls that Wine 8 lacks
    }

    # One user at a time, so that stopping Wine stops only what is ours.
    with files.locked(prefix), _fixed_addresses():
        if prefix.exists():
            _run([server, "-k"], env)
        try:
            if not (prefix / _COMPLETE).exists():
                console.say("setting up Wine", "tools")
                with console.progress("tools"):
                    _set_up(prefix, wine, server, env)
            _fill_gaps(prefix / "drive_c" / "windows" / "system32")
            _run([server, "-p60"], env)  # it stays for 60 s after its last program
            _insist([wine, "cmd", "/c", "exit"], env)
            yield Windows((wine,), env, _version(wine, env), is_wine=True)
        finally:
            _run([server, "-k"], env)


def _set_up(prefix: Path, wine: str, server: str, env: dict[str, str]) -> None:
    files.fresh_folder(prefix)
    _insist([wine, "wineboot", "-i"], env)
    _insist([wine, "winecfg", "-v", "win10"], env)
    _run([server, "-k"], env)  # writes the registry
    (prefix / _COMPLETE).touch()


def check() -> str:
    """Starts Wine and stops it again, unless a build is using it. Gives its version."""
    if not PROCESSOR_LIST.exists():
        console.say(
            "Wine can list no processors, because /sys is not mounted. Smoke tests that need them "
            "fail or are not run. Run: sudo mount -t sysfs sysfs /sys",
            "tools",
        )
    prefix = _usual_prefix()
    with tempfile.TemporaryDirectory(prefix="winwheels-") as scratch:
        env = environment.bare(Path(scratch), Path(scratch))
        if (prefix / _COMPLETE).exists() and files.is_locked(prefix):
            return _version(require()[0], env)
        with windows(env) as started:
            return started.description


def _usual_prefix() -> Path:
    return places.tools() / "wine"


def _version(wine: str, env: dict[str, str]) -> str:
    words = process.capture([wine, "--version"], env=env).output.split()
    return words[0] if words else "wine"


def _run(command: list[str], env: dict[str, str]) -> process.Finished:
    # A file and no pipe: the services that these commands start would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        with process.started(command, env=env, stdout=output, stderr=subprocess.STDOUT) as child:
            code = child.wait()
        output.seek(0)
        return process.Finished(code, output.read().decode(errors="replace").strip())


def _insist(command: list[str], env: dict[str, str]) -> None:
    """The second try also has Wine's errors on. One start can fail by chance, in a container."""
    if _run(command, env).code == 0:
        return
    code, output, _ = _run(command, env | {"WINEDEBUG": "-all,err+all"})
    if code != 0:
        prefix = Path(env["WINEPREFIX"])
        raise MachineError(
            f"Wine does not start in {prefix}: `{process.show(command)}` ended with exit code "
            f"{code}, and printed:\n{output[-_MOST_OUTPUT:] or '(nothing)'}",
            "Correct what it names, and check the free disk space and that Wine has its 64-bit "
            f"part. To have Wine set up anew, delete {prefix}.",
        )

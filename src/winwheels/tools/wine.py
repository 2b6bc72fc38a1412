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
# A base Python is shared and has no `sitecustomize`, so it runs its first argument instead.
VENV_AFTER_SCRIPT = "import runpy, sys, venv; runpy.run_path(sys.argv.pop(1)); venv.main()"
_MOST_OUTPUT = 4000  # characters of what Wine printed
_ADDR_NO_RANDOMIZE = 0x40000
PROCESSOR_LIST = Path("/sys/devices/system/cpu/online")
_COMPLETE = "winwheels-complete"
# Waits for end of input, which comes when we exit for any reason. Ninja's children leave our group.
_WATCHDOG = 'trap "" TERM; read _; "$0" -k'
_OVERRIDES = (
    # No .NET or browser to offer; WMI aborts on Wine 8; a crash should just exit.
    "mscoree,mshtml,wbemprox,winedbg.exe,winemenubuilder.exe=",
    # The desktop starts on demand, and then holds open the pipes of the process that caused it.
    "explorer.exe=",
    # Python's stat() would ask it each time, which takes three times as long.
    "mountmgr.sys=",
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


def use_microsofts_runtime(prefix: Path, python: Path) -> None:
    """For a prefix in which tools run, which have no copy of the runtime beside them."""
    system = prefix / "drive_c" / "windows" / "system32"
    # As on Windows, every program gets Microsoft's C library. Wine's lacks functions.
    files.write(system / "ucrtbase.dll", (python / "ucrtbase.dll").read_bytes())
    # Wine's own Visual C++ runtime is refused, and would end the search before PATH.
    for name in ("vcruntime", "msvcp", "vcomp", "concrt"):
        for dll in system.glob(f"{name}140*.dll"):
            files.remove(dll)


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
    prefix = prefix or _usual_prefix()
    # One user at a time, so that stopping Wine stops only what is ours.
    with files.locked(prefix):
        if not (prefix / _COMPLETE).exists():
            console.say("setting up Wine", "tools")
            with console.progress("tools"), _server(prefix, env, overrides) as for_wine:
                _set_up(prefix, *require(), for_wine)
        with running(prefix, env, overrides) as started:
            yield started


@contextmanager
def running(prefix: Path, env: dict[str, str], overrides: Sequence[str]) -> Iterator[Windows]:
    """For a prefix that is set up, and that the caller has locked."""
    wine, server = require()
    with _server(prefix, env, overrides) as for_wine:
        _fill_gaps(prefix / "drive_c" / "windows" / "system32")
        _run([server, "-p60"], for_wine)  # it stays for 60 s after its last program
        _insist([wine, "cmd", "/c", "exit"], for_wine)
        yield Windows((wine,), for_wine, _version(wine, for_wine), is_wine=True)


@contextmanager
def _server(
    prefix: Path, env: dict[str, str], overrides: Sequence[str]
) -> Iterator[dict[str, str]]:
    """Gives Wine's environment. No program runs in the prefix before the block, or after it."""
    _, server = require()
    # Debian 13's Wine aborts if TMPDIR is set and there is no /run/user/UID, as in a container.
    env = {name: value for name, value in env.items() if name != "TMPDIR"}
    env |= {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": ";".join([*_OVERRIDES, *overrides]),
        "KMP_AFFINITY": "disabled",  # Intel's OpenMP asks for NUMA calls that Wine 8 lacks
    }
    if prefix.exists():
        _run([server, "-k"], env)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    watchdog = ["/bin/sh", "-c", _WATCHDOG, server]
    with (
        _fixed_addresses(),
        process.started(watchdog, env=env, stdin=subprocess.PIPE, **quiet) as child,
    ):
        try:
            yield env
        finally:
            child.communicate(b"")


def _set_up(prefix: Path, wine: str, server: str, env: dict[str, str]) -> None:
    files.fresh_folder(prefix)
    _insist([wine, "wineboot", "-i"], env)
    _insist([wine, "winecfg", "-v", "win10"], env)
    _run([server, "-k"], env)  # writes the registry
    (prefix / _COMPLETE).touch()


def warn_without_processors() -> None:
    if not PROCESSOR_LIST.exists():
        console.say(
            "Wine can list no processors, because /sys is not mounted. Smoke tests that need them "
            "fail or are not run. Run: sudo mount -t sysfs sysfs /sys",
            "tools",
        )


def check() -> str:
    """Starts Wine and stops it again, unless a build is using it. Gives its version."""
    prefix = _usual_prefix()
    with tempfile.TemporaryDirectory(prefix="winwheels-") as scratch:
        env = environment.bare(Path(scratch), Path(scratch))
        if (prefix / _COMPLETE).exists() and files.is_locked(prefix):
            return _version(require()[0], env)
        with windows(env) as started:
            return started.description


def usual_prefix_made() -> Path:
    if not (_usual_prefix() / _COMPLETE).exists():
        check()
    return _usual_prefix()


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

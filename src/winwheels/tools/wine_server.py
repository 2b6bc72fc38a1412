"""Starts and stops the Wine of one prefix, with no Visual C++ runtime to hide behind."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from winwheels.errors import MachineError
from winwheels.system import process
from winwheels.tools.host_packages import how_to_install

# Wine starts with its prefix open, and every program that it starts inherits that. So they all know
# their own prefix by this one path, which may be written where several runs read it.
OWN_PREFIX = Path("/proc/self/fd/9")
_OPENING_PREFIX = ("/bin/sh", "-c", 'exec "$0" "$@" 9<"$WINEPREFIX"')
_MOST_OUTPUT = 4000  # characters of what Wine printed
_ADDR_NO_RANDOMIZE = 0x40000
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


def find(name: str) -> str | None:
    return shutil.which(name, path=os.defpath) or shutil.which(name)


def require() -> tuple[str, str]:
    """Gives the paths of wine and wineserver."""
    wine, server = find("wine"), find("wineserver")
    if not wine or not server:
        raise MachineError(
            "Smoke tests run under Wine, which is not installed.", how_to_install("wine")
        )
    return wine, server


def launcher() -> tuple[str, ...]:
    """The words to put in front of a Windows program."""
    return (*_OPENING_PREFIX, require()[0])


def version() -> str:
    words = process.capture([require()[0], "--version"], env={"PATH": os.defpath}).output.split()
    return words[0] if words else "wine"


def boot(prefix: Path, env: dict[str, str]) -> None:
    """Has Wine fill an empty prefix. It writes the registry as it stops."""
    with _sole_use(prefix, env, ()) as for_wine:
        _insist(["wineboot", "-i"], for_wine)
        _insist(["winecfg", "-v", "win10"], for_wine)


@contextmanager
def running(
    prefix: Path, env: dict[str, str], overrides: Sequence[str]
) -> Iterator[dict[str, str]]:
    """Gives Wine's environment. `overrides` are more entries of WINEDLLOVERRIDES."""
    with _sole_use(prefix, env, overrides) as for_wine:
        # It stays for 60 s after its last program.
        _run([*_OPENING_PREFIX, require()[1], "-p60"], for_wine)
        _insist(["cmd", "/c", "exit"], for_wine)
        yield for_wine


@contextmanager
def _sole_use(
    prefix: Path, env: dict[str, str], overrides: Sequence[str]
) -> Iterator[dict[str, str]]:
    """No program runs in the prefix before the block, or after it. The caller has locked it."""
    _, server = require()
    # Debian 13's Wine aborts if TMPDIR is set and there is no /run/user/UID, as in a container.
    env = {name: value for name, value in env.items() if name != "TMPDIR"}
    env |= {
        "USER": "winwheels",  # the same on every machine
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": ";".join([*_OVERRIDES, *overrides]),
        "KMP_AFFINITY": "disabled",  # Intel's OpenMP asks for NUMA calls that Wine 8 lacks
    }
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


def _run(command: list[str], env: dict[str, str]) -> process.Finished:
    # A file and no pipe: the services that these commands start would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        with process.started(command, env=env, stdout=output, stderr=subprocess.STDOUT) as child:
            code = child.wait()
        output.seek(0)
        return process.Finished(code, output.read().decode(errors="replace").strip())


def _insist(words: list[str], env: dict[str, str]) -> None:
    """The second try also has Wine's errors on. One start can fail by chance, in a container."""
    command = [*launcher(), *words]
    if _run(command, env).code == 0:
        return
    code, output, _ = _run(command, env | {"WINEDEBUG": "-all,err+all"})
    if code != 0:
        raise MachineError(
            f"Wine does not start in {env['WINEPREFIX']}: `wine {' '.join(words)}` ended with exit "
            f"code {code}, and printed:\n{output[-_MOST_OUTPUT:] or '(nothing)'}",
            "Correct what it names, and check the free disk space and that Wine has its 64-bit "
            "part. To have Wine set up anew, run `doit cache --prune wine`.",
        )

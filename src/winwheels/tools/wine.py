"""Runs Windows programs on this machine: on Linux, under Wine."""

import ctypes
import platform
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from winwheels import console
from winwheels.system import places
from winwheels.tools import environment, wine_prefix, wine_server

GAPS_SCRIPT = Path(__file__).with_name("wine_gaps.py")
# A base Python is shared and has no `sitecustomize`, so it runs its first argument instead.
VENV_AFTER_SCRIPT = "import runpy, sys, venv; runpy.run_path(sys.argv.pop(1)); venv.main()"
PROCESSOR_LIST = Path("/sys/devices/system/cpu/online")


class Windows(NamedTuple):
    """A place to run Windows programs: this machine, or Wine on it."""

    launcher: tuple[str, ...]
    env: dict[str, str]
    description: str
    is_wine: bool  # also if winwheels itself runs under Wine, and so needs no launcher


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


@contextmanager
def windows(env: dict[str, str]) -> Iterator[Windows]:
    """On Linux, Wine runs during the block."""
    if places.HOST == "windows":
        yield _this_windows(env)
        return
    with wine_prefix.fresh(env, {"Z:": Path("/")}) as prefix, started(prefix, env) as wine:
        yield wine


@contextmanager
def started(prefix: Path, env: dict[str, str], overrides: Sequence[str] = ()) -> Iterator[Windows]:
    """In a fresh prefix that the caller has adapted."""
    with wine_server.running(prefix, env, overrides) as for_wine:
        yield Windows(wine_server.launcher(), for_wine, wine_server.version(), is_wine=True)


def warn_without_processors() -> None:
    if not PROCESSOR_LIST.exists():
        console.say(
            "Wine can list no processors, because /sys is not mounted. Smoke tests that need them "
            "fail or are not run. Run: sudo mount -t sysfs sysfs /sys",
            "tools",
        )


def check() -> str:
    """Starts Wine and stops it again. Gives its version."""
    with (
        tempfile.TemporaryDirectory(prefix="winwheels-") as scratch,
        windows(environment.bare(Path(scratch), Path(scratch))) as wine,
    ):
        return wine.description

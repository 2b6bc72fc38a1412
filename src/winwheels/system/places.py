"""Where recipes are found, and where downloads, tools and work trees go."""

import os
import re
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Literal

import platformdirs

from winwheels.errors import MachineError, UsageError
from winwheels.system import owner

Host = Literal["linux", "windows"]
HOST: Host = "windows" if sys.platform == "win32" else "linux"

_LONGEST_TOOLS_PARENT = 90  # the tools' own paths need the rest of Windows' 260 characters
_PLAIN_PATH = re.compile(r"([A-Za-z]:)?[\w/.+~-]+", re.ASCII)
_LINUX_SEPARATOR = re.compile(r";|:(?!//|\d)")  # but not the colon of a URL's scheme or port
_PACKAGE = Path(__file__).resolve().parents[1]
# An installed package has the recipes inside it, and a checkout has them at its top.
BUILTIN = _PACKAGE / "builtin" if (_PACKAGE / "builtin").is_dir() else _PACKAGE.parents[1]


def roots() -> list[Path]:
    """Folders that hold recipes/, patches/ and toolchains/. A later one overrides an earlier."""
    return list(dict.fromkeys([BUILTIN, Path.cwd().resolve()]))


def is_plain(path: Path) -> bool:
    """Whether every build tool takes this path unquoted, in any code page."""
    return _PLAIN_PATH.fullmatch(path.as_posix()) is not None


def variable(name: str) -> str:
    return os.environ.get(name, "").strip().strip('"')  # cmd.exe keeps the quotes of `set X="y"`


def _folder(name: str) -> Path | None:
    value = variable(name)
    return Path(value).expanduser().resolve() if value else None


def cache() -> Path:
    if chosen := _folder("WINWHEELS_CACHE"):
        return chosen
    default = platformdirs.user_cache_path("winwheels", appauthor=False, opinion=False)
    if HOST == "windows":
        # Python from the Microsoft Store gets a private copy of a new folder there. Other programs
        # need the copy's real path, which `resolve` finds only once the folder exists.
        with suppress(OSError):
            default.mkdir(exist_ok=True)
    return default.resolve()


def work(host: Host = HOST) -> Path:
    """The root of source and build trees: plain, and on Windows short."""
    if chosen := _folder("WINWHEELS_WORK"):
        if not is_plain(chosen):
            example = r"C:\ww" if host == "windows" else "/var/tmp/ww"
            raise UsageError(
                f"WINWHEELS_WORK is {chosen}. Build tools break on spaces, shell characters and "
                "letters outside ASCII in that path.",
                f"Set it to a plain folder such as {example}, or unset it.",
            )
        return chosen
    if host == "windows":
        return usual_windows_work()
    return cache() / "work" if is_plain(cache()) else _fallback()


def rehearsal_work() -> Path:
    """The folder that a rehearsal knows as C:\\ww."""
    return work() if HOST == "windows" else work() / "rehearsal" / "ww"


def usual_windows_work() -> Path:
    return Path(os.environ.get("SYSTEMDRIVE", "C:") + "/ww")


def _fallback() -> Path:
    user = 0
    if sys.platform != "win32":
        user = os.getuid()
    return Path(f"/var/tmp/winwheels-{user}")


def tools(host: Host = HOST) -> Path:
    """Installed compilers and interpreters, whose paths end up in command lines."""
    folder = cache()
    is_short = host != "windows" or len(str(folder)) <= _LONGEST_TOOLS_PARENT
    if host == HOST and is_plain(folder) and is_short:
        return folder / "tools"
    return work(host) / "tools"


def claim_work() -> Path:
    """Make the work root, or say why not."""
    root = work()
    fix = "Set WINWHEELS_WORK to a short ASCII folder, without spaces, that you can write to."
    try:
        if not root.is_dir():
            root.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                owner.make_private(root)
    except OSError as error:
        raise MachineError(f"Cannot make the work folder {root}: {error.strerror}.", fix) from None
    # Anyone can make a folder in /var/tmp or C:\, and we run the programs that we find in this one.
    open_to_all = usual_windows_work() if HOST == "windows" else _fallback()
    if root == open_to_all and not owner.is_ours(root):
        raise MachineError(f"The work folder {root} belongs to another user.", fix)
    _check_writable(root, fix)
    return root


def _check_writable(root: Path, fix: str) -> None:
    trial = root / f".{uuid.uuid4().hex}"  # `os.access` does not read Windows' access lists
    try:
        trial.touch()
        trial.unlink()
    except OSError as error:
        if HOST == "windows" and isinstance(error, PermissionError):
            fix += (
                " If an administrator's prompt made the folder, run this in one: "
                f'icacls {root} /grant "%USERNAME%:(OI)(CI)F"'
            )
        raise MachineError(
            f"Cannot write to the work folder {root}: {error.strerror}.", fix
        ) from None


def mirrors() -> list[str]:
    """Folders and URLs, separated by ';' (on Linux also by ':')."""
    value = os.environ.get("WINWHEELS_MIRROR", "")
    parts = value.split(";") if HOST == "windows" else _LINUX_SEPARATOR.split(value)
    names = [part.strip().strip('"') for part in parts]
    return [name for name in names if name]

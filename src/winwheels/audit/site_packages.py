"""Reads an installed Windows Python as packages. Nothing in it is run."""

import csv
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from winwheels import binary, console
from winwheels.audit import layout
from winwheels.audit.binaries import PLATFORMS
from winwheels.audit.package import Package, add_binary
from winwheels.binary.span import Corrupt
from winwheels.binary.system_dlls import on_every_windows
from winwheels.errors import UnreadableError
from winwheels.system.text import read_text

_TEXT_LIMIT = 64 << 20
_HOW = "Give the python.exe of a Windows Python or virtual environment, or its folder."


class Environment(NamedTuple):
    installed: list[Package]
    python: Package  # what is beside the base python.exe, and below it in conda's Library/bin
    system: Package  # what has been added to System32, such as the Visual C++ redistributable


def _find(folder: Path | None, *parts: str) -> Path | None:
    """Names match in any case, for a Windows disk that is read from another system."""
    for part in parts:
        if folder and not os.path.exists(folder / part):  # noqa: PTH110  # False for a bad name
            inside = folder.iterdir() if folder.is_dir() else ()
            folder = next((path for path in inside if path.name.lower() == part.lower()), None)
        elif folder:
            folder /= part
    return folder


def read(given: Path) -> Environment:
    given = given.absolute()  # not resolved: a virtual environment's python may be a link
    exe = (
        given
        if given.is_file()
        else _find(given, "python.exe") or _find(given, "Scripts", "python.exe")
    )
    if not exe:
        state = "has no python.exe" if given.exists() else "does not exist"
        raise UnreadableError(f"{given} {state}.", _HOW)
    try:
        machine = binary.read_path(exe).machine
    except Corrupt:
        machine = ""
    platform = next((tag for tag, name in PLATFORMS.items() if name == machine), "")
    if not platform:
        raise UnreadableError(f"{exe} is not a program for Windows.", _HOW)

    drive = next((p for p in exe.parents if _find(p, "Windows", "System32")), None)
    config = _find(exe.parent, "pyvenv.cfg") or _find(exe.parent.parent, "pyvenv.cfg")
    text = read_text(config, _TEXT_LIMIT, stray_bytes="replace") if config else ""
    settings = {k.lower(): v for k, v in re.findall(r"(?m)^\s*([\w-]+)\s*=\s*(.*?)\s*$", text)}
    base = _home(settings.get("home", ""), config, drive) if config else exe.parent

    python = Package("Python", False)
    for folder, prefix in ((base, ""), (_find(base, "Library", "bin"), "Library/bin/")):
        _add(python, ((prefix + path.name, path) for path in _dlls(folder)))
    version = _version(python, settings)
    tags = (f"cp{version}", f"cp{version}", platform) if version else ("", "", platform)

    sites = [_find(config.parent, "Lib", "site-packages")] if config else []
    if not config or settings.get("include-system-site-packages", "").lower() == "true":
        sites += [_user_site(exe, drive, version, machine), _find(base, "Lib", "site-packages")]
    if not any(sites):
        raise UnreadableError(f"{(config or exe).parent} has no Lib/site-packages.", _HOW)
    folders = (one for site in sites if site for one in (site, *_pth_folders(site, drive)))
    infos = (info for folder in folders for info in sorted(folder.glob("*.dist-info")))
    installed: dict[str, Package] = {}
    for package in (_distribution(info, tags) for info in infos):
        installed.setdefault(layout.project(package), package)
    packages = list(installed.values())
    return Environment(packages, python, _system(drive, machine, [*packages, python]))


def _folder(written: str, start: Path, drive: Path | None) -> Path | None:
    """The folder that a file in `start` names, by a relative or an absolute Windows path."""
    path = PureWindowsPath(written)
    if os.path.isdir(start / written):  # noqa: PTH112  # False for a bad name
        return start / written
    found = _find(drive, *path.parts[1:]) if path.anchor else _find(start, *path.parts)
    return found if found and found.is_dir() else None


def _home(written: str, config: Path, drive: Path | None) -> Path | None:
    if not (home := _folder(written, config.parent, drive) if written else None):
        console.say(f"the base Python '{written}' is not here, so its DLLs are not checked", "note")
    return home


def _user_site(exe: Path, drive: Path | None, version: str, machine: str) -> Path | None:
    """Where `pip install --user` goes. On another system, the user is the one who has `exe`."""
    if sys.platform == "win32":
        roaming = Path(os.environ["APPDATA"]) if "APPDATA" in os.environ else None
    else:
        users = _find(drive, "Users")
        roaming = _find(
            next((p for p in exe.parents if p.parent == users), None), "AppData", "Roaming"
        )
    suffix = {"x86": "-32", "ARM64": "-arm64"}.get(machine, "")
    return _find(roaming, "Python", f"Python{version}{suffix}", "site-packages")


def _pth_folders(site: Path, drive: Path | None) -> Iterator[Path]:
    """The folders that .pth files add to sys.path. Their lines of code are not run."""
    for file in sorted(filter(Path.is_file, site.glob("*.pth"))):
        lines = map(str.strip, read_text(file, _TEXT_LIMIT, stray_bytes="replace").splitlines())
        paths = (
            line for line in lines if line and not line.startswith(("#", "import ", "import\t"))
        )
        yield from filter(None, (_folder(path, site, drive) for path in paths))


def _dlls(folder: Path | None) -> Iterator[Path]:
    for path in sorted(folder.iterdir()) if folder else ():
        if path.suffix.lower() == ".dll" and not on_every_windows(path.name):
            yield path


def _add(package: Package, files: Iterable[tuple[str, Path | None]]) -> None:
    for member, path in files:
        if path and path.is_file():
            with path.open("rb") as file:
                add_binary(package, member, file)


def _version(python: Package, settings: dict[str, str]) -> str:
    """As in a tag: 312. A free-threaded Python may share its folder with a usual one."""
    names = (re.fullmatch(r"python(3\d+t?)\.dll", name.lower()) for name in python.binaries)
    if versions := [name[1] for name in names if name]:
        return versions[0] if len(versions) == 1 else ""
    return "".join((settings.get("version") or settings.get("version_info", "")).split(".")[:2])


def _distribution(info: Path, tags: tuple[str, str, str]) -> Package:
    package = Package(info.stem, True, tags=tags, members=[f"{info.name}/METADATA"])
    for name in ("METADATA", "RECORD"):
        if (info / name).is_file():
            text = read_text(info / name, _TEXT_LIMIT, stray_bytes="replace")
            package.texts[f"{info.name}/{name}"] = text
    try:
        rows = list(csv.reader(package.texts.get(f"{info.name}/RECORD", "").splitlines()))
    except csv.Error as error:
        raise UnreadableError(
            f"{info / 'RECORD'} is not CSV: {error}.", "Install that package again."
        ) from None
    listed = [row[0].replace("\\", "/") for row in rows if row]
    package.members = sorted({*package.members, *listed})
    loadable = (name for name in package.members if name.lower().endswith((".pyd", ".dll")))
    _add(package, ((name, _find(info.parent, *name.split("/"))) for name in loadable))
    return package


def _system(drive: Path | None, machine: str, packages: list[Package]) -> Package:
    root = Path(os.environ["SYSTEMROOT"]) if sys.platform == "win32" else _find(drive, "Windows")
    folder = (machine == "x86" and _find(root, "SysWOW64")) or _find(root, "System32")
    system = Package("System32", False)
    if not folder:
        console.say("no System32 is above this Python, so a clean Windows is assumed", "note")
    binaries = (one for package in packages for one in package.binaries.values())
    wanted = {needed.dll.lower() for one in binaries for needed in one.imports}
    _add(system, ((path.name, path) for path in _dlls(folder) if path.name.lower() in wanted))
    return system

"""Reads an installed Windows Python as packages. Nothing in it is run."""

import csv
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from winwheels import binary, console
from winwheels.audit import metadata
from winwheels.audit.binaries import PLATFORMS, PYTHON_DLL
from winwheels.audit.package import Package, add_binary
from winwheels.binary.span import Corrupt
from winwheels.binary.system_dlls import on_every_windows
from winwheels.errors import UnreadableError, UsageError
from winwheels.formats import target
from winwheels.formats.lock import project_of
from winwheels.system.text import read_text

_TEXT_LIMIT = 64 << 20
_SETTING = re.compile(r"^\s*(?P<key>[\w-]+)\s*=\s*(?P<value>.*?)\s*$", re.MULTILINE)
_HOW = "Give the python.exe of a Windows Python or virtual environment, or its folder."


class Environment(NamedTuple):
    installed: list[Package]
    python: Package  # what is beside the base python.exe, and below it in conda's Library/bin
    system: Package  # what has been added to System32, such as the Visual C++ redistributable


def _find(folder: Path | None, *parts: str) -> Path | None:
    """Names match in any case, for a Windows disk that is read from another system."""
    for part in parts:
        if folder is None:
            return None
        folder = _child(folder, part)
    return folder


def _child(folder: Path, name: str) -> Path | None:
    if os.path.exists(folder / name):  # noqa: PTH110  # False for a bad name
        return folder / name
    if folder.is_dir():
        for path in folder.iterdir():
            if path.name.lower() == name.lower():
                return path
    return None


class Layout(NamedTuple):
    """An environment's Python, and where it keeps its packages."""

    exe: Path
    platform: str
    machine: str
    drive: Path | None
    python: Package
    version: str  # as in a tag: 312. Empty if it cannot be told.
    folders: list[Path]  # in the order of sys.path

    def python_version(self) -> str:
        """X.Y, with a t for a free-threaded one."""
        if self.platform != target.WHEEL_TAG:
            raise UsageError(
                f"{self.exe} is for {self.machine}, and wheels are built only for x64.",
                "Give an x64 Python.",
            )
        if not self.version:
            raise UsageError(f"The version of {self.exe} cannot be told.", "Add --python X.Y.")
        return f"{self.version[0]}.{self.version[1:]}"

    def dist_info(self, project: str) -> Path | None:
        for folder in self.folders:
            for info in sorted(folder.glob("*.dist-info")):
                if project_of(info.stem) == project:
                    return info
        return None


def locate(given: Path) -> Layout:
    """`given` is a python.exe, or the folder of a Python or of a virtual environment."""
    exe = _python_exe(given.absolute())  # not resolved: a virtual environment's may be a link
    platform, machine = _platform_and_machine(exe)
    drive = _drive(exe)
    config = _find(exe.parent, "pyvenv.cfg") or _find(exe.parent.parent, "pyvenv.cfg")
    settings: dict[str, str] = {}
    base: Path | None = exe.parent
    sites: list[Path | None] = []
    if config:
        settings = _venv_settings(config)
        base = _home(settings.get("home", ""), config, drive)
        sites.append(_find(config.parent, "Lib", "site-packages"))

    python = _base_python(base)
    version = _version(python, settings)
    if embedded := list(_listed_folders(exe.parent, "*._pth", drive)):
        sites += [*embedded, _find(base, "Lib", "site-packages")]
    elif not config or settings.get("include-system-site-packages", "").lower() == "true":
        sites += [_user_site(exe, drive, version, machine), _find(base, "Lib", "site-packages")]
    if not any(sites):
        raise UnreadableError(f"{(config or exe).parent} has no Lib/site-packages.", _HOW)
    folders = []
    for site in filter(None, sites):
        folders += [site, *_listed_folders(site, "*.pth", drive)]
    return Layout(exe, platform, machine, drive, python, version, list(dict.fromkeys(folders)))


def read(given: Path) -> Environment:
    layout = locate(given)
    tag = f"cp{layout.version}" if layout.version else ""
    packages = _installed(layout.folders, (tag, tag, layout.platform))
    system = _system(layout.drive, layout.machine, [*packages, layout.python])
    return Environment(packages, layout.python, system)


def _python_exe(given: Path) -> Path:
    if given.is_file():
        return given
    exe = _find(given, "python.exe") or _find(given, "Scripts", "python.exe")
    if not exe:
        state = "has no python.exe" if given.exists() else "does not exist"
        raise UnreadableError(f"{given} {state}.", _HOW)
    return exe


def _platform_and_machine(exe: Path) -> tuple[str, str]:
    try:
        machine = binary.read_path(exe).machine
    except Corrupt:
        machine = ""
    for platform, name in PLATFORMS.items():
        if name == machine:
            return platform, machine
    raise UnreadableError(f"{exe} is not a program for Windows.", _HOW)


def _drive(exe: Path) -> Path | None:
    """The folder that stands for C:, which may be a mounted disk or Wine's drive_c."""
    for folder in exe.parents:
        if _find(folder, "Windows", "System32"):
            return folder
    return None


def _venv_settings(config: Path) -> dict[str, str]:
    text = read_text(config, _TEXT_LIMIT, stray_bytes="replace")
    return {line["key"].lower(): line["value"] for line in _SETTING.finditer(text)}


def _base_python(base: Path | None) -> Package:
    python = Package("Python", is_wheel=False)
    for path in _dlls(base):
        _add(python, path.name, path)
    for path in _dlls(_find(base, "Library", "bin")):
        _add(python, f"Library/bin/{path.name}", path)
    return python


def _installed(folders: Iterable[Path], tags: tuple[str, str, str]) -> list[Package]:
    """Of a project that is installed twice, the first on sys.path counts."""
    by_project: dict[str, Package] = {}
    for folder in folders:
        for info in sorted(folder.glob("*.dist-info")):
            package = _distribution(info, tags)
            by_project.setdefault(metadata.project(package), package)
    return list(by_project.values())


def _folder(written: str, start: Path, drive: Path | None) -> Path | None:
    """The folder that a file in `start` names, by a relative or an absolute Windows path."""
    if not written:
        return None
    if os.path.isdir(start / written):  # noqa: PTH112  # False for a bad name
        return start / written
    path = PureWindowsPath(written)
    found = _find(drive, *path.parts[1:]) if path.anchor else _find(start, *path.parts)
    if found and found.is_dir():
        return found
    return None


def _home(written: str, config: Path, drive: Path | None) -> Path | None:
    home = _folder(written, config.parent, drive)
    if not home:
        console.say(f"the base Python '{written}' is not here, so its DLLs are not checked", "note")
    return home


def _user_site(exe: Path, drive: Path | None, version: str, machine: str) -> Path | None:
    """Where `pip install --user` goes."""
    suffix = {"x86": "-32", "ARM64": "-arm64"}.get(machine, "")
    return _find(_app_data(exe, drive), "Python", f"Python{version}{suffix}", "site-packages")


def _app_data(exe: Path, drive: Path | None) -> Path | None:
    """The user's %APPDATA%. On another system, the user is the one who has `exe`."""
    if sys.platform == "win32":
        if "APPDATA" in os.environ:
            return Path(os.environ["APPDATA"])
    else:
        users = _find(drive, "Users")
        for folder in exe.parents:
            if folder.parent == users:
                return _find(folder, "AppData", "Roaming")
    return None


def _listed_folders(site: Path, files: str, drive: Path | None) -> Iterator[Path]:
    """What .pth files, or an embedded Python's ._pth, add to sys.path. Their code is not run."""
    for file in sorted(filter(Path.is_file, site.glob(files))):
        for line in read_text(file, _TEXT_LIMIT, stray_bytes="replace").splitlines():
            written = line.strip()
            if written.startswith(("#", "import ", "import\t")):
                continue
            if folder := _folder(written, site, drive):
                yield folder


def _dlls(folder: Path | None) -> Iterator[Path]:
    if folder is None:
        return
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() == ".dll" and not on_every_windows(path.name):
            yield path


def _add(package: Package, member: str, path: Path | None) -> None:
    if path and path.is_file():
        with path.open("rb") as file:
            add_binary(package, member, file)


def _version(python: Package, settings: dict[str, str]) -> str:
    """As in a tag: 312. A free-threaded Python may share its folder with a usual one."""
    versions = []
    for member in python.binaries:
        if dll := PYTHON_DLL.fullmatch(member.lower()):
            versions.append(dll["digits"])
    if len(versions) > 1:
        return ""
    if versions:
        return versions[0]
    dotted = settings.get("version") or settings.get("version_info", "")
    return "".join(dotted.split(".")[:2])


def _distribution(info: Path, tags: tuple[str, str, str]) -> Package:
    package = Package(info.stem, is_wheel=True, tags=tags, path=info.parent)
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
    package.members = sorted({f"{info.name}/METADATA", *listed})
    for member in package.members:
        if member.lower().endswith((".pyd", ".dll")):
            path = _find(info.parent, *member.split("/"))
            _add(package, member, path)
            if not path:
                package.gone.append(member)
        elif member.endswith(".py") and _is_source_gone(info.parent, member):
            package.gone.append(member)
    return package


def _is_source_gone(site: Path, member: str) -> bool:
    """Some installs keep only the compiled NAME.pyc, in the place of NAME.py."""
    if os.path.exists(site / member):  # noqa: PTH110  # the quick answer, for thousands of files
        return False
    return not any(_find(site, *name.split("/")) for name in (member, f"{member}c"))


def _system(drive: Path | None, machine: str, packages: list[Package]) -> Package:
    """The DLLs in System32 that the packages import, and that are not part of Windows."""
    root = Path(os.environ["SYSTEMROOT"]) if sys.platform == "win32" else _find(drive, "Windows")
    folder = _find(root, "System32")
    if machine == "x86":  # 64-bit Windows keeps its 32-bit DLLs apart
        folder = _find(root, "SysWOW64") or folder
    if not folder:
        console.say("no System32 is above this Python, so a clean Windows is assumed", "note")
    imported: set[str] = set()
    for package in packages:
        imported |= package.imported_dlls()
    system = Package("System32", is_wheel=False)
    for path in _dlls(folder):
        if path.name.lower() in imported:
            _add(system, path.name, path)
    return system

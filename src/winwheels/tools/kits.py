"""Installs locked packages. A kit is complete or absent, and one that changes is installed anew."""

import os
import posixpath
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

from winwheels import console
from winwheels.fetch import store
from winwheels.fetch.gather import gather
from winwheels.fetch.unpack import Tree
from winwheels.formats.source import Source
from winwheels.planning.libraries import conda_name
from winwheels.planning.plan import Kit
from winwheels.system import files, places
from winwheels.tools import conda_files, integrity
from winwheels.wording import size_text, some

# Beside python.exe, these would stand in for the copies that a wheel forgot to ship.
_REDISTRIBUTABLE = re.compile(r"(msvcp|vcomp|concrt|vcamp|vccorlib)140.*\.dll|.*140_threads\.dll")
_COMPLETE = "winwheels-complete"
# Every installed file has this time, in 2000. Ninja then sees no new header or CMake module after
# a kit was installed anew, and a kit with other content has another path.
_TIME = 946_684_800 * 10**9


def _is_usable(kit: Kit) -> bool:
    """A copy may not be: zip forgets what may be run, and a virtual environment cannot move."""
    if not (kit.prefix / _COMPLETE).exists() or _is_moved_venv(kit.prefix):
        return False
    programs = [path for path in kit.prefix.glob("bin/*") if not path.is_symlink()]
    return not programs or any(os.access(path, os.X_OK) for path in programs)


def _is_moved_venv(prefix: Path) -> bool:
    """pyvenv.cfg records the command that made the environment, which ends with its folder."""
    settings = prefix / "pyvenv.cfg"
    is_for_wine = places.HOST == "linux" and (prefix / "Scripts").exists()  # its drive stays
    if is_for_wine or not settings.exists():
        return False
    for line in settings.read_text("utf-8", "replace").split("\n"):
        _, is_command, made_in = line.partition("--without-pip ")
        if is_command:
            return Path(made_in).resolve() != prefix.resolve()
    return False


def _put_to_use(kit: Kit) -> None:
    marker = kit.prefix / _COMPLETE
    if marker.stat().st_mtime_ns != _TIME:
        for _, entry in files.walk(kit.prefix):
            if entry.is_file(follow_symlinks=False) and entry.name != _COMPLETE:
                files.set_time(Path(entry), _TIME)
        files.set_time(marker, _TIME)
    integrity.record(kit.prefix)
    with suppress(PermissionError):  # another user installed it
        os.utime(kit.prefix)  # for `doit cache`, which prunes by last use


def _is_intact(kit: Kit) -> bool:
    """A damaged kit stops counting as installed."""
    if not (kit.packages and _is_usable(kit)):
        return False
    with files.locked(kit.prefix):
        if wrong := integrity.damaged(kit.prefix):
            console.say(f"{kit.prefix.name} is damaged, in {some(wrong)}", "tools")
            files.remove(kit.prefix / _COMPLETE)
    return not wrong


def fetch(kits: Iterable[Kit], more: Iterable[Source] = (), *, offline: bool) -> None:
    """Download, all at once, what is not installed yet or has to be installed again."""
    absent = [kit for kit in dict.fromkeys(kits) if not _is_intact(kit)]
    packages: list[Source] = []
    for kit in absent:
        packages += kit.packages
    gathered = gather([*packages, *more], offline=offline)
    if gathered.downloaded:
        console.say(f"{size_text(gathered.downloaded)} downloaded and verified", "tools")


def install(kit: Kit) -> None:
    """Unpack a kit that `fetch` has downloaded, unless it is installed."""
    if kit.packages:
        with files.locked(kit.prefix):
            if not _is_usable(kit):
                _unpack(kit)
            _put_to_use(kit)


def _unpack(kit: Kit) -> None:
    """No script of a package runs, and no file gets the kit's path: they work from any folder."""
    console.say(f"installing {kit.prefix.name}", "tools")
    with (
        console.progress("tools") as advance,
        files.staged(kit.prefix) as partial,
        closing(Tree(partial / "unpack")) as tree,
    ):
        for done, package in enumerate(kit.packages):
            advance(done, len(kit.packages))
            _add_package(tree, package)
            conda_files.relocate(tree, package)
        if places.HOST == "windows":
            tree.copy_links(8)
        is_windows_python = "python.exe" in tree.files
        for done, name in enumerate(tree.files):
            advance(done, len(tree.files))
            file = posixpath.basename(name)
            if is_windows_python and _REDISTRIBUTABLE.fullmatch(file):
                tree.place(name, partial / "redist" / file)
            else:
                tree.place(name, partial / name)
        if places.HOST == "linux":
            _link(partial, tree.links)
        (partial / _COMPLETE).touch()


def _add_package(tree: Tree, package: Source) -> None:
    """Every conda package has an info/ folder, so each one's goes to info/NAME/."""
    project = conda_name(package)
    before = set(tree.files)
    tree.add(package)
    for name in set(tree.files) - before:
        if name.startswith("info/"):
            tree.files[f"info/{project}/{name.removeprefix('info/')}"] = tree.files.pop(name)


def _link(prefix: Path, links: dict[str, str]) -> None:
    """Links come after all files, and none goes through another: nothing lands outside."""
    for name, destination in links.items():
        path = prefix / name
        is_below_a_link = any(parent.as_posix() in links for parent in Path(name).parents)
        if not is_below_a_link and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(posixpath.normpath(destination))


def amend(kit: Kit, file: Path, data: bytes) -> None:
    """Writes a file of our own into an installed kit, without that counting as damage."""
    with files.locked(kit.prefix):
        if not (file.is_file() and file.read_bytes() == data):
            integrity.forget(kit.prefix)
            files.write(file, data)
            integrity.record(kit.prefix)


def interpreter(python: Kit) -> Path:
    windows = python.prefix / "python.exe"
    return windows if windows.exists() else python.prefix / "bin" / "python"


def bundled_pip(python: Kit) -> Path:
    """The pip that comes inside CPython, as a path that Python runs.

    It is unpacked: from its wheel, Python would compile all of it at every start.
    """
    library = "Lib" if interpreter(python).suffix else "lib/python3.*"
    wheel = next(python.prefix.glob(f"{library}/ensurepip/_bundled/pip-*.whl"))
    folder = places.tools() / f"pip-{files.sha256_of(wheel)[:10]}"
    with files.locked(folder):
        if not folder.exists() or integrity.damaged(folder):
            with files.staged(folder) as partial:
                shutil.unpack_archive(wheel, partial, "zip")
        integrity.record(folder)
        with suppress(PermissionError):  # another user unpacked it
            os.utime(folder)  # for `doit cache`, which prunes by last use
    return folder / "pip"


def wheelhouse(packages: tuple[Source, ...], folder: Path) -> list[Path]:
    """Cached wheels under their own names, which pip insists on."""
    files.fresh_folder(folder)
    for package in packages:
        try:
            os.link(store.path_of(package.sha256), folder / package.name)
        except OSError:
            shutil.copyfile(store.path_of(package.sha256), folder / package.name)
    return [folder / package.name for package in packages]


def install_in_place(venv: Kit, make: Callable[[Path, list[Path]], None]) -> None:
    """For a kit that cannot be moved. `make` gets a scratch folder, and the kit's wheels."""
    with files.locked(venv.prefix):
        if not _is_usable(venv):
            console.say(f"installing {venv.prefix.name}", "tools")
            scratch = files.fresh_folder(venv.prefix) / "scratch"
            with console.progress("tools"):
                make(scratch, wheelhouse(venv.packages, scratch))
            files.remove(scratch)
            (venv.prefix / _COMPLETE).touch()
        _put_to_use(venv)

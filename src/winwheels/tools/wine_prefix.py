"""Gives each use of Wine a prefix of its own, so that none waits for another or stops another.

Wine sets up one template. Before each use, a prefix is reset to links to the template's files.
"""

import itertools
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from winwheels import console
from winwheels.system import files, places
from winwheels.tools import wine_server
from winwheels.tools.forwarder import forwarding_dll

_TEMP = "C:/temp"
_FOLDERS = ("Program Files", "Program Files (x86)", "ProgramData", "temp", "users")


@contextmanager
def fresh(env: dict[str, str], drives: Mapping[str, Path], temp: str = _TEMP) -> Iterator[Path]:
    """`drives` has the folder of each letter; C: is the prefix's own unless it is among them."""
    template = _template(env)
    for number in itertools.count(1):
        prefix = places.tools() / f"wine-{number}"
        with files.locked_if_free(prefix) as is_ours:
            if is_ours:
                # The prefix's own folder stays, or Wine would leave a folder for each one in /tmp.
                _lay_out_drive_c(prefix, template)
                letters = files.fresh_folder(prefix / "dosdevices")
                for letter, folder in {"C:": prefix / "drive_c", **drives}.items():
                    (letters / letter.lower()).symlink_to(folder)
                _copy_registry(prefix, template, temp)
                # An update of the prefix would write through the links.
                files.write(prefix / ".update-timestamp", "disable\n")
                yield prefix
                return


def _template(env: dict[str, str]) -> Path:
    """It holds copies of Wine's programs, and so is made again for another release of Wine."""
    template, version = places.tools() / "wine", wine_server.version()
    made_by = template / "winwheels-complete"
    with files.locked(template):
        if not made_by.is_file() or made_by.read_text() != version:
            console.say("setting up Wine", "tools")
            with console.progress("tools"):
                wine_server.boot(files.fresh_folder(template), env)
            files.write(made_by, version)
        template.touch()  # for `doit cache`, which prunes by last use
    return template


def _lay_out_drive_c(prefix: Path, template: Path) -> None:
    drive_c = prefix / "drive_c"
    system = drive_c / "windows" / "system32"
    _reset(drive_c, {}, but="windows")
    for folder in (system.parent, system):
        entries = (template / folder.relative_to(prefix)).iterdir()
        _reset(folder, {entry.name: str(entry) for entry in entries}, but=system.name)
    for name in _FOLDERS:
        (drive_c / name).mkdir()
    dll = system / "bcryptprimitives.dll"
    if not dll.exists():  # whatever Rust builds imports ProcessPrng, which Wine 8.0 lacks
        files.write(dll, forwarding_dll(dll.name, "ProcessPrng", "advapi32.SystemFunction036"))


def _reset(folder: Path, links: dict[str, str], but: str) -> None:
    """Leaves only these links in it. Those that are right stay: 750 can take seconds to delete."""
    folder.mkdir(parents=True, exist_ok=True)
    missing = {name: target for name, target in links.items() if name != but}
    for entry in list(os.scandir(folder)):
        if entry.is_symlink() and os.readlink(entry) == missing.get(entry.name):  # noqa: PTH115
            del missing[entry.name]
        elif entry.name != but:
            files.remove(Path(entry))
    for name, target in missing.items():
        (folder / name).symlink_to(target)


def _copy_registry(prefix: Path, template: Path, temp: str) -> None:
    for registry in template.glob("*.reg"):
        shutil.copyfile(registry, prefix / registry.name)
    escaped = temp.replace("/", "\\\\")
    with (prefix / "user.reg").open("a", encoding="utf-8") as registry_file:
        registry_file.write(f'\n[Environment] 0\n"TEMP"="{escaped}"\n"TMP"="{escaped}"\n')


def use_microsofts_runtime(prefix: Path, python: Path) -> None:
    """For a prefix in which tools run, which have no copy of the runtime beside them."""
    system = prefix / "drive_c" / "windows" / "system32"
    # As on Windows, every program gets Microsoft's C library. Wine's lacks functions.
    files.write(system / "ucrtbase.dll", (python / "ucrtbase.dll").read_bytes())
    # Wine's own Visual C++ runtime is refused, and would end the search before PATH.
    for name in ("vcruntime", "msvcp", "vcomp", "concrt"):
        for dll in system.glob(f"{name}140*.dll"):
            files.remove(dll)

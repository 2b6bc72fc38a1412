"""Gives each cross build a Wine of its own, so that a long one keeps nothing else waiting.

A prefix of the pool is made anew for each build, from links to the files of the usual prefix.
"""

import itertools
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from winwheels.handover import program
from winwheels.system import files, places
from winwheels.tools import wine

_OVERRIDES = (
    "services.exe=",  # no build needs them, and they take a second to start
    program.CMD_OVERRIDE,
)


@contextmanager
def fresh_prefix(drives: Mapping[str, Path], temp: str) -> Iterator[Path]:
    """`drives` has the folder of each letter besides C:. `temp` becomes TEMP."""
    usual = wine.usual_prefix_made()
    for number in itertools.count(1):
        prefix = places.tools() / f"wine-{number}"
        with files.locked_if_free(prefix) as is_ours:
            if is_ours:
                _lay_out(prefix, usual, drives, temp)
                yield prefix
                return


def _lay_out(prefix: Path, usual: Path, drives: Mapping[str, Path], temp: str) -> None:
    # The prefix's own folder stays, or Wine would leave a folder for each one in /tmp.
    system = files.fresh_folder(prefix / "drive_c") / "windows" / "system32"
    system.mkdir(parents=True)
    for folder in (system, system.parent):
        for entry in (usual / folder.relative_to(prefix)).iterdir():
            if entry.name != system.name:
                (folder / entry.name).symlink_to(entry)
    for name in ("Program Files", "Program Files (x86)", "ProgramData"):  # a setup.py may list them
        (prefix / "drive_c" / name).mkdir()
    # With a drive Z: for the whole machine, Wine would find /usr/include and the like.
    letters = files.fresh_folder(prefix / "dosdevices")
    for letter, folder in {"C:": prefix / "drive_c", **drives}.items():
        (letters / letter.lower()).symlink_to(folder)
    for registry in usual.glob("*.reg"):
        shutil.copyfile(registry, prefix / registry.name)
    escaped = temp.replace("/", "\\\\")
    with (prefix / "user.reg").open("a", encoding="utf-8") as registry_file:
        registry_file.write(f'\n[Environment] 0\n"TEMP"="{escaped}"\n"TMP"="{escaped}"\n')
    # An update of the prefix would write through the links.
    files.write(prefix / ".update-timestamp", "disable\n")
    prefix.touch()  # for `doit cache`, which prunes by last use


def started(prefix: Path, env: dict[str, str]) -> AbstractContextManager[wine.Windows]:
    """Windows then has the same user on every machine."""
    return wine.running(prefix, env | {"USER": "winwheels"}, _OVERRIDES)

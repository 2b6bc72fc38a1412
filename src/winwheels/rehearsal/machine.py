"""The Windows machine of a rehearsal: a Wine prefix with the stand-in, Python and winwheels.

Its drive C: is a folder of the work root, and its downloads and cached objects are those of the
Linux cache. Its tools are its own, because their Pythons are adapted to Wine.
"""

import re
import subprocess
import sys
import threading
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, TextIO

from msgspec.structs import replace

import winwheels
from winwheels import console
from winwheels.fetch import store
from winwheels.fetch.gather import gather
from winwheels.formats.tool_locks import DEFAULT_PYTHON
from winwheels.handover import program
from winwheels.planning.locked_tools import allocator_kit, llvm_kit, python_kit
from winwheels.planning.plan import Kit, Toolkit
from winwheels.rehearsal import handover, studio
from winwheels.rehearsal.for_nvcc import cl, headers
from winwheels.system import files, places, process
from winwheels.tools import allocator, environment, kits, wine
from winwheels.tools.wine import Windows, windows_path
from winwheels.workdir import leases

MARK = "WINWHEELS_REHEARSING"  # set for the winwheels that runs inside
# Not by PYTHONPATH, which would reach the user's Python in `shell`.
_MAIN = (
    "import sys; sys.path[:0] = sys.argv.pop(1).split(';'); "
    "from winwheels.cli.doit import main; main()"
)
_WINDOWS_PATH = re.compile(r"\b(?P<root>[YZ]:|C:\\ww)(?P<rest>\\(?!\\)[^'\"`\n]*)")


def _prefix() -> Path:
    return places.tools() / "rehearsal"


def _link(path: Path, target: Path | str) -> None:
    files.remove(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


class Machine:
    """A running Wine, as `started` gives it."""

    def __init__(self, windows: Windows) -> None:
        self._windows, self._prefix = windows, Path(windows.env["WINEPREFIX"])
        self._c, self._cache = self._prefix / "drive_c", self._prefix / "cache"
        self._python = self._own(python_kit(DEFAULT_PYTHON, "win-64"))

    def _own(self, kit: Kit) -> Kit:
        return replace(kit, prefix=self._cache / "tools" / kit.prefix.name)

    def set_up(self, stand_in: Path, work: Path, pythons: Iterable[Kit]) -> None:
        """`work` is the work folder of the build that is to run."""
        for name in ("files", "git", "ccache"):
            (places.cache() / name).mkdir(parents=True, exist_ok=True)
            _link(self._cache / name, places.cache() / name)
        for python in (self._python, *map(self._own, pythons)):
            kits.install(python)
            gaps = python.prefix / "Lib" / "sitecustomize.py"
            kits.amend(python, gaps, wine.GAPS_SCRIPT.read_bytes())
        wine.use_microsofts_runtime(self._prefix, self._python.prefix)
        program.mend_cmd(self._c, llvm_kit().prefix)
        self._add_studio(stand_in, work)
        self._add_drives()

    def _add_drives(self) -> None:
        # Wine follows links when it is asked for a real path, so the work folders are really on C:.
        drive = places.rehearsal_work().parent
        for entry in self._c.iterdir():
            link = drive / entry.name
            if link.is_symlink() or not link.exists():
                _link(link, entry)
        # The tools get a drive too: CMake wants a short name for one, and gets none below .cache.
        for letter, folder in {"C:": drive, "Y:": self._prefix, "Z:": Path("/")}.items():
            _link(self._prefix / "drives" / letter, folder)
            if letter != "Z:":
                _link(self._prefix / "dosdevices" / letter.lower(), folder)

    def _add_studio(self, stand_in: Path, work: Path) -> None:
        for folder in stand_in.glob("Program Files*/*"):
            _link(self._c / folder.relative_to(stand_in), folder)
        drives = self._prefix / "drives"
        _link(drives / "work", f"C:/ww/{work.name}")
        launcher = " ".join(allocator.launcher(allocator_kit("linux")))
        program.direct_calls(self._c, handover, llvm_kit().prefix, drives, launcher)

    def serve_nvcc(self, stand_in: Path) -> None:
        made = headers.install(studio.cxx_headers(stand_in), llvm_kit().prefix)
        _link(self._c / cl.HEADERS.removeprefix("C:/"), made)

    def _libraries(self) -> Path:
        """What winwheels imports, for Windows."""
        wheels = studio.winwheels_libraries()
        folder = self._c / "stand-in" / f"libraries-{files.digest(wheels)[:10]}"
        if not folder.exists():
            with files.staged(folder) as unpacked:
                for wheel in wheels:
                    with zipfile.ZipFile(store.path_of(wheel.sha256)) as archive:
                        archive.extractall(unpacked)
        return folder

    def winwheels(self, words: Sequence[str]) -> int:
        """Runs a command in the current folder. What it prints gets the paths that Linux knows."""
        imports = map(windows_path, (self._libraries(), Path(winwheels.__file__).parents[1]))
        python = rf"Y:\cache\tools\{self._python.prefix.name}"
        env = self._windows.env | {
            MARK: "1",
            console.RELAYED: "1",
            "WINWHEELS_CACHE": r"Y:\cache",
            "WINEPATH": rf"C:\Program Files\Git\cmd;{python}",
        }
        start = [rf"{python}\python.exe", "-sPuXutf8", "-Xpycache_prefix=C:/stand-in/bytecode"]
        command = [*self._windows.launcher, *start, "-c", _MAIN, ";".join(imports), *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        print_output = partial(_print, sys.stdout)  # taken now, since a bar redirects sys.stdout
        with console.relaying() as relay, process.started(command, env=env, **pipes) as child:
            readers = [
                threading.Thread(target=_pass_on, args=(child.stdout, print_output), daemon=True),
                threading.Thread(target=_pass_on, args=(child.stderr, relay), daemon=True),
            ]
            for reader in readers:
                reader.start()
            code = child.wait()
            for reader in readers:
                reader.join(3)  # one of Wine's services may hold the pipe open
        return code


def _pass_on(pipe: IO[bytes], show: Callable[[str], None]) -> None:
    with pipe, suppress(BrokenPipeError):  # closing the pipe passes that on
        for line in pipe:
            show(linux_paths(line.decode(errors="replace").rstrip("\r\n")))


def _print(stream: TextIO, line: str) -> None:
    console.settings.transcript.append(line)
    print(line, file=stream, flush=True)


def linux_paths(line: str) -> str:
    """For paths with single backslashes, as winwheels prints them. Those in JSON stay."""

    def path(found: re.Match[str]) -> str:
        roots = {"Z:": "", "Y:": _prefix(), r"C:\ww": places.rehearsal_work()}
        return str(roots[found["root"]]) + found["rest"].replace("\\", "/")

    return _WINDOWS_PATH.sub(path, line)


@contextmanager
def started(
    work: Sequence[Path], pythons: Sequence[Kit], toolkit: Toolkit | None, *, offline: bool
) -> Iterator[Machine]:
    """`work` has a build's work folder, and then its needs'. One rehearsal runs at a time."""
    wine.require()
    kits.fetch([*pythons, allocator_kit("linux")], studio.winwheels_libraries(), offline=offline)
    if toolkit and toolkit.kit:
        gather(toolkit.kit.packages, offline=offline)
    kits.install(allocator_kit("linux"))
    stand_in, scratch = studio.install(offline=offline), places.claim_work()
    env, prefix = environment.bare(scratch, scratch), _prefix()
    with wine.windows(env, prefix, [program.CMD_OVERRIDE]) as windows:
        leases.take(prefix, work)
        work[0].mkdir(parents=True, exist_ok=True)
        machine = Machine(windows)
        try:
            machine.set_up(stand_in, work[0], pythons)
            if toolkit:
                machine.serve_nvcc(stand_in)
            yield machine
        finally:  # Wine writes to C: as it starts, and the next rehearsal may have another root
            _link(prefix / "dosdevices" / "c:", "../drive_c")

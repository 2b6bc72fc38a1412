"""The Windows machine of a rehearsal: a Wine prefix with the stand-in, Python and winwheels.

Its drive C: is a folder of the work root, and its downloads and cached objects are those of the
Linux cache. Its tools are on Y:, apart from Linux's, because their Pythons are adapted to Wine.

Rehearsals run side by side, each in its own prefix. They share C: and the paths in the compiler's
commands, so whatever differs between them lies behind a link through `OWN_PREFIX`.
"""

import re
import shutil
import subprocess
import sys
import threading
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
from winwheels.handover.call import link_by_rename
from winwheels.planning.locked_tools import allocator_kit, llvm_kit, python_kit
from winwheels.planning.plan import Kit, Toolkit
from winwheels.rehearsal import handover, studio
from winwheels.rehearsal.for_nvcc import cl, headers
from winwheels.system import files, places, process
from winwheels.tools import allocator, environment, kits, wine, wine_prefix, wine_server
from winwheels.tools.wine import Windows, windows_path
from winwheels.tools.wine_server import OWN_PREFIX
from winwheels.workdir import leases

MARK = "WINWHEELS_REHEARSING"  # set for the winwheels that runs inside
# Not by PYTHONPATH, which would reach the user's Python in `shell`.
_MAIN = (
    "import sys; sys.path[:0] = sys.argv.pop(1).split(';'); "
    "from winwheels.cli.doit import main; main()"
)
_WINDOWS_PATH = re.compile(r"\b(?P<root>[YZ]:|C:\\ww)(?P<rest>\\(?!\\)[^'\"`\n]*)")


def _drives() -> dict[str, Path]:
    return {
        # Wine follows links when it is asked for a real path, so the work folders are really on C:.
        "C:": places.rehearsal_work().parent,
        # The tools get a drive too: CMake wants a short name for one, and gets none below .cache.
        "Y:": places.tools() / "rehearsal",
        "Z:": Path("/"),
    }


def _link(path: Path, target: Path) -> None:
    """A link that is right stays, since another rehearsal may be using it."""
    if not path.is_symlink() or path.readlink() != target:
        files.remove(path)
        link_by_rename(path, target)


def _on_y(python: Kit) -> Kit:
    return replace(python, prefix=_drives()["Y:"] / "cache" / "tools" / python.prefix.name)


def _own_python() -> Kit:
    return _on_y(python_kit(DEFAULT_PYTHON, "win-64"))


def _own_libraries() -> Path:
    """What winwheels imports, for Windows."""
    return _drives()["Y:"] / f"libraries-{files.digest(studio.winwheels_libraries())[:10]}"


def _fill_y(pythons: Iterable[Kit]) -> None:
    y = _drives()["Y:"]
    for name in ("files", "git", "ccache"):
        (places.cache() / name).mkdir(parents=True, exist_ok=True)
        _link(y / "cache" / name, places.cache() / name)
    _link(y / "drives", OWN_PREFIX / "drives")
    for python in (_own_python(), *map(_on_y, pythons)):
        kits.install(python)
        gaps = python.prefix / "Lib" / "sitecustomize.py"
        kits.amend(python, gaps, wine.GAPS_SCRIPT.read_bytes())
    if not _own_libraries().exists():
        with files.staged(_own_libraries()) as unpacked:
            for wheel in studio.winwheels_libraries():
                shutil.unpack_archive(store.path_of(wheel.sha256), unpacked, "zip")
    y.touch()  # for `doit cache`, which prunes by last use


def _fill_c(prefix: Path, stand_in: Path, *, with_nvcc: bool) -> None:
    own, llvm = prefix / "drive_c", llvm_kit().prefix
    wine_prefix.use_microsofts_runtime(prefix, _own_python().prefix)
    program.mend_cmd(own, llvm)
    for folder in stand_in.glob("Program Files*/*"):
        _link(own / folder.relative_to(stand_in), folder)
    launcher = " ".join(allocator.launcher(allocator_kit("linux")))
    program.direct_calls(own, handover, llvm, _drives()["Y:"] / "drives", launcher)
    if with_nvcc:
        made = headers.install(studio.cxx_headers(stand_in), llvm)
        _link(own / cl.HEADERS.removeprefix("C:/"), made)
    for entry in own.iterdir():
        link = _drives()["C:"] / entry.name
        if link.is_symlink() or not link.exists():
            _link(link, OWN_PREFIX / entry.relative_to(prefix))


def _show_drives_to_linux(prefix: Path, work: Path) -> None:
    """As `handover.Paths` wants them. `work` is the work folder of the build that is to run."""
    links = files.fresh_folder(prefix / "drives")
    for name, folder in {**_drives(), "work": Path("C:/ww", work.name)}.items():
        (links / name).symlink_to(folder)


class Machine:
    """A running Wine, as `started` gives it."""

    def __init__(self, windows: Windows) -> None:
        self._windows = windows

    def winwheels(self, words: Sequence[str]) -> int:
        """Runs a command in the current folder. What it prints gets the paths that Linux knows."""
        imports = map(windows_path, (_own_libraries(), Path(winwheels.__file__).parents[1]))
        python = rf"Y:\cache\tools\{_own_python().prefix.name}"
        env = self._windows.env | {
            MARK: "1",
            console.RELAYED: "1",
            "WINWHEELS_CACHE": r"Y:\cache",
            "WINEPATH": rf"C:\Program Files\Git\cmd;{python}",
        }
        start = [rf"{python}\python.exe", "-sPuXutf8", "-Xpycache_prefix=Y:/bytecode"]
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
        roots = {"Z:": "", "Y:": _drives()["Y:"], r"C:\ww": places.rehearsal_work()}
        return str(roots[found["root"]]) + found["rest"].replace("\\", "/")

    return _WINDOWS_PATH.sub(path, line)


@contextmanager
def started(
    work: Sequence[Path], pythons: Sequence[Kit], toolkit: Toolkit | None, *, offline: bool
) -> Iterator[Machine]:
    """`work` has a build's work folder, and then its needs'."""
    wine_server.require()
    kits.fetch([*pythons, allocator_kit("linux")], studio.winwheels_libraries(), offline=offline)
    if toolkit and toolkit.kit:
        gather(toolkit.kit.packages, offline=offline)
    kits.install(allocator_kit("linux"))
    stand_in, scratch = studio.install(offline=offline), places.claim_work()
    env = environment.bare(scratch, scratch)
    with wine_prefix.fresh(env, _drives()) as prefix:
        leases.take(prefix, work)
        work[0].mkdir(parents=True, exist_ok=True)
        with files.locked(_drives()["Y:"]):
            _fill_y(pythons)
            _fill_c(prefix, stand_in, with_nvcc=bool(toolkit))
        _show_drives_to_linux(prefix, work[0])
        with wine.started(prefix, env, [program.CMD_OVERRIDE]) as windows:
            yield Machine(windows)

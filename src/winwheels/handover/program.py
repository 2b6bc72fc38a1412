"""Makes our two Windows programs, and sets a Wine prefix up for them."""

import sys
from pathlib import Path
from types import ModuleType

from winwheels.errors import MachineError
from winwheels.system import files, places, process

HANDOVER, _CMD = Path(__file__).with_name("program.c"), Path(__file__).with_name("cmd.c")
CMD_OVERRIDE = "cmd.exe=n,b"  # for WINEDLLOVERRIDES, or Wine takes its own in place of ours
_MINGW = "x86_64-w64-mingw32"
_MAIN = "import sys; sys.path.append(sys.argv.pop(1)); from {} import main; main(*sys.argv[1:])"


def compiled(toolchain: Path, source: Path = HANDOVER) -> Path:
    """`toolchain` is the folder of mingw-cross."""
    digest = files.digest(files.sha256_of(source), toolchain.name)
    folder = places.tools() / f"{source.stem}-{digest[:10]}"
    with files.locked(folder):
        if not (folder / "a.exe").exists():
            with files.staged(folder) as partial:
                _compile(toolchain, source, files.fresh_folder(partial) / "a.exe")
        folder.touch()  # for `doit cache`, which prunes by last use
    return folder / "a.exe"


def _compile(toolchain: Path, source: Path, program: Path) -> None:
    command: list[str | Path] = [
        *(
            toolchain / "bin/clang",
            f"--target={_MINGW}",
            f"--sysroot={toolchain / _MINGW}/sysroot/usr",
        ),
        *("-O1", "-DWIN32_LEAN_AND_MEAN", "-nostdlib", "-fuse-ld=lld", "-s"),
        *("-Wl,--entry=start,--no-insert-timestamp", source, "-lkernel32", "-o", program),
    ]
    done = process.capture(command)
    if done.code != 0:
        raise MachineError(
            f"clang cannot compile {source}:\n{done.errors.strip()}",
            f"Check the free disk space. To have the compiler installed anew, delete {toolchain}.",
        )


def mend_cmd(drive_c: Path, toolchain: Path) -> None:
    usual, real = drive_c / "windows/system32/cmd.exe", drive_c / "windows/command/cmd.exe"
    if b"Wine builtin DLL" in usual.read_bytes():  # also after Wine has updated the prefix
        files.write(real, usual.read_bytes())
    files.write(usual, compiled(toolchain, _CMD).read_bytes())


def direct_calls(drive_c: Path, taker: ModuleType, *arguments: str | Path) -> None:
    """Each call then runs `taker.main`, with the call's file as its last argument."""
    files.fresh_folder(drive_c / "handover" / "calls")
    packages = Path(__file__).parents[2]
    start = [sys.executable, "-IS", "-c", _MAIN.format(taker.__name__)]
    process.write_launcher(drive_c / "handover" / "run", [*start, packages, *arguments])

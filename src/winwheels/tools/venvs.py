"""Installs a build's virtual environment: one of this host, or one of Windows for Wine."""

import shlex
from pathlib import Path

from winwheels.errors import CommandError
from winwheels.formats import target
from winwheels.handover.drives import Drives
from winwheels.planning.plan import Kit
from winwheels.system import files, places, process
from winwheels.tools import kits, windows_wheels
from winwheels.tools.environment import bare
from winwheels.tools.wine import GAPS_SCRIPT, VENV_AFTER_SCRIPT, Windows

WINE_VARIABLE = "WINE"
# Python does not start under Wine when its output is a file, so that goes through pipes.
_THROUGH_WINE = """\
#!/bin/sh
[ -f /dev/stdout ] || [ -f /dev/stderr ] || exec "${variable}" {program} "$@"
start() {{ "${variable}" {program} "$@"; }}
exec 5>&1
exit $({{ {{ {{ start "$@" 2>&1 >&4 3>&-; echo $? >&3; }} | cat >&2; }} 4>&1 | cat >&5; }} 3>&1)
"""


def install(venv: Kit, python: Kit) -> None:
    def make(scratch: Path, wheels: list[Path]) -> None:
        foreign = []
        if places.HOST == "linux":
            foreign = [wheel for wheel in wheels if target.WHEEL_TAG in wheel.name]
        native = [wheel for wheel in wheels if wheel not in foreign]
        env = bare(scratch, scratch)
        pip = (venv.program("python"), kits.bundled_pip(python), "--isolated", "install")
        _run([kits.interpreter(python), "-m", "venv", "--without-pip", venv.prefix], env)
        _run([*pip, "--no-index", "--no-deps", "--no-compile", *native], env)
        windows_wheels.lay_over(venv, foreign, native)

    kits.install(python)
    kits.install_in_place(venv, make)


def install_for_wine(venv: Kit, python: Kit, wine: Windows, drives: Drives) -> None:
    """Its bin/ gets a script for each program, with which Linux starts that while Wine runs."""
    gaps = venv.prefix / "Lib/site-packages/sitecustomize.py"

    def make(scratch: Path, wheels: list[Path]) -> None:
        files.write(gaps, GAPS_SCRIPT.read_bytes())
        words = [
            kits.interpreter(python),
            "-Ic",
            VENV_AFTER_SCRIPT,
            gaps,
            "--without-pip",
            venv.prefix,
        ]
        _run([*wine.launcher, *(drives.to_windows(str(word)) for word in words)], wine.env)
        _unpack_for_windows(venv, wheels, drives)
        for program in venv.prefix.glob("Scripts/*.exe"):
            script = venv.program(program.stem, "linux")
            name = shlex.quote(drives.to_windows(str(program)))
            files.write(script, _THROUGH_WINE.format(variable=WINE_VARIABLE, program=name))
            script.chmod(0o755)

    kits.install(python)
    kits.install_in_place(venv, make)
    kits.amend(venv, gaps, GAPS_SCRIPT.read_bytes())  # another release may have installed it


def _unpack_for_windows(venv: Kit, wheels: list[Path], drives: Drives) -> None:
    """From Linux, which is several times as fast as pip under Wine."""
    # A rehearsal loads this module, and has no such library.
    import installer
    from installer.destinations import SchemeDictionaryDestination
    from installer.sources import WheelFile

    packages = "Lib/site-packages"
    scheme = {"purelib": packages, "platlib": packages, "scripts": "Scripts", "data": ""}
    python = drives.to_windows(str(venv.program("python", "windows"))).replace("/", "\\")
    for path in wheels:
        with WheelFile.open(path) as wheel:
            folders = scheme | {"headers": f"Include/site/{wheel.distribution}"}
            destination = SchemeDictionaryDestination(
                {name: str(venv.prefix / folder) for name, folder in folders.items()},
                interpreter=python,
                script_kind="win-amd64",
                overwrite_existing=True,  # as pip does
            )
            installer.install(wheel, destination, additional_metadata={})


def _run(command: list[str | Path], env: dict[str, str]) -> None:
    code, output, errors = process.capture(command, env=env, limit=1800)
    if code != 0:
        raise CommandError(
            f"Installing the build requirements failed:\n{(errors or output).strip()}",
            "Correct what it names, and run the same command again.",
        )

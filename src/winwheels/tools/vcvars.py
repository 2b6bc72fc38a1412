"""Runs vcvarsall.bat once, from a small environment of ours, and checks what came back."""

import json
import re
import sys
import tempfile
from functools import cache
from pathlib import Path

from winwheels.errors import MachineError
from winwheels.formats import target
from winwheels.formats.toolchain import Toolchain
from winwheels.system import places, process
from winwheels.tools import environment, visual_studio

_LIMIT = 300
_COMPLAINT = re.compile(r"\[ERROR|configuration type is missing")  # it exits with 0 after these
# Python writes the result, because `set` would put it through the console's code page.
_DUMP = "import json,os;json.dump(dict(os.environ),open('environment.json','w'))"


def _arguments(sdk: str, toolset: str) -> str:
    return f"{target.MACHINE} {sdk} -vcvars_ver={toolset}"


def planned_calls(toolchain: Toolchain) -> list[str]:
    if not toolchain.toolset:
        return []
    root = toolchain.visual_studio or f"<Visual Studio with toolset {toolchain.toolset}>"
    arguments = _arguments(toolchain.sdk, toolchain.toolset)
    first = rf'call "{root}\VC\Auxiliary\Build\vcvarsall.bat" {arguments}'
    return [first, *(f'call "{script}"' for script in toolchain.scripts)]


def variables(toolchain: Toolchain, start: dict[str, str]) -> dict[str, str]:
    """`start`, with what vcvars and the toolchain's other scripts make of it."""
    instance, toolset = visual_studio.find(toolchain)
    scripts = [instance.path / "VC" / "Auxiliary" / "Build" / "vcvarsall.bat"]
    scripts += [Path(environment.expand(script, start)) for script in toolchain.scripts]
    repair = visual_studio.install_command(toolchain, instance)
    for script in scripts:
        if not script.is_file():
            fix = repair if script is scripts[0] else toolchain.install or "what it belongs to"
            raise MachineError(
                f"The {toolchain.name} toolchain needs {script}.", f"Install it: {fix}"
            )
    env = start | changes(tuple(scripts), _arguments(toolchain.sdk, toolset))
    wanted = {
        "VCTOOLSVERSION": toolset,
        "WINDOWSSDKVERSION": toolchain.sdk,
        "VSCMD_ARG_HOST_ARCH": target.MACHINE,
        "VSCMD_ARG_TGT_ARCH": target.MACHINE,
    }
    for name, value in wanted.items():
        if (actual := env.get(name, "").strip().rstrip("\\")) != value:
            raise MachineError(
                f"vcvarsall.bat was asked for {name}={value}, and set {actual or 'nothing'}. "
                f"{instance.path} has the toolsets {', '.join(instance.toolsets)}.",
                f"Choose another with --toolset or --sdk, or repair it: {repair}",
            )
    if runtime := visual_studio.redistributable(instance, toolset):
        env["VCTOOLSREDISTDIR"] = f"{runtime}\\"
    return env


@cache
def changes(scripts: tuple[Path, ...], arguments: str) -> dict[str, str]:
    """The variables that the scripts set.

    Paths reach the batch file as variables, so it is ASCII and no character in them is special.
    """
    paths: dict[str, str] = {}
    lines = ["@echo off"]
    for number, script in enumerate(scripts):
        place, file = f"WINWHEELS_FOLDER_{number}", f"WINWHEELS_FILE_{number}"
        paths |= {place: str(script.parent), file: script.name}
        if number:  # Intel's script looks for Visual Studio by this name
            lines.append('set "VS2022INSTALLDIR=%VSINSTALLDIR%"')
        # `call` would expand a whole path a second time.
        lines += [f'cd /d "%{place}%"', f'call ".\\%{file}%" {"" if number else arguments}']
        lines.append("if errorlevel 1 exit /b 1")
    lines += ['cd /d "%TEMP%"', f'"%WINWHEELS_PYTHON%" -I -S -c "{_DUMP}"']

    with tempfile.TemporaryDirectory(dir=places.claim_work(), ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "capture.bat").write_bytes("".join(f"{line}\r\n" for line in lines).encode())
        python = getattr(sys, "_base_executable", sys.executable)
        start = environment.bare(folder, folder) | paths | {"WINWHEELS_PYTHON": python}
        start["VSCMD_SKIP_SENDTELEMETRY"] = "1"
        command = [start["COMSPEC"], "/d", "/v:off", "/c", folder / "capture.bat"]
        code, output, errors = process.capture(command, env=start, cwd=folder, limit=_LIMIT)
        result = folder / "environment.json"
        if not result.exists() or _COMPLAINT.search(output + errors):
            said = "\n".join(
                f"  {line}" for line in (output + errors).splitlines() if line.strip("* ")
            )
            raise MachineError(
                f"{scripts[0]} {arguments} failed:\n{said or f'  exit code {code}'}",
                "`doit doctor` lists the installed toolsets; choose one with --toolset.",
            )
        after: dict[str, str] = json.loads(result.read_bytes())
    return {n: value for n, value in after.items() if start.get(n) != value and n[0] != "="}

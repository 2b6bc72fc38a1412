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
from winwheels.tools.visual_studio import Instance

_LIMIT = 300
_COMPLAINT = re.compile(r"\[ERROR|configuration type is missing")  # it exits with 0 after these
# Python writes the result, because `set` would put it through the console's code page.
_DUMP = "import json,os;json.dump(dict(os.environ),open('environment.json','w'))"


def _arguments(sdk: str, toolset: str) -> str:
    return f"{target.MACHINE} {sdk} -vcvars_ver={toolset}"


def planned_calls(toolchain: Toolchain) -> list[str]:
    """The batch commands that a plan shows. They need no Visual Studio on this machine."""
    if not toolchain.toolset:
        return []
    root = toolchain.visual_studio or f"<Visual Studio with toolset {toolchain.toolset}>"
    arguments = _arguments(toolchain.sdk, toolchain.toolset)
    first = rf'call "{root}\VC\Auxiliary\Build\vcvarsall.bat" {arguments}'
    return [first, *(f'call "{script}"' for script in toolchain.scripts)]


def variables(toolchain: Toolchain, start: dict[str, str]) -> dict[str, str]:
    """`start`, with what vcvars and the toolchain's other scripts make of it."""
    instance, toolset = visual_studio.find(toolchain)
    scripts = _scripts(toolchain, instance, start)
    env = start | changes(scripts, _arguments(toolchain.sdk, toolset))
    _check(env, toolchain, instance, toolset)
    if runtime := visual_studio.redistributable(instance, toolset):
        env["VCTOOLSREDISTDIR"] = f"{runtime}\\"
    return env


def _scripts(toolchain: Toolchain, instance: Instance, env: dict[str, str]) -> tuple[Path, ...]:
    """vcvarsall.bat, and then the toolchain's own scripts. All of them exist."""
    vcvarsall = instance.path / "VC" / "Auxiliary" / "Build" / "vcvarsall.bat"
    others = [Path(environment.expand(script, env)) for script in toolchain.scripts]

    def require(script: Path, fix: str) -> None:
        if not script.is_file():
            raise MachineError(
                f"The {toolchain.name} toolchain needs {script}.", f"Install it: {fix}"
            )

    require(vcvarsall, visual_studio.install_command(toolchain, instance))
    for script in others:
        require(script, toolchain.install or "what it belongs to")
    return (vcvarsall, *others)


def _check(env: dict[str, str], toolchain: Toolchain, instance: Instance, toolset: str) -> None:
    wanted = {
        "VCTOOLSVERSION": toolset,
        "WINDOWSSDKVERSION": toolchain.sdk,
        "VSCMD_ARG_HOST_ARCH": target.MACHINE,
        "VSCMD_ARG_TGT_ARCH": target.MACHINE,
    }
    for name, value in wanted.items():
        actual = env.get(name, "").strip().rstrip("\\")
        if actual != value:
            repair = visual_studio.install_command(toolchain, instance)
            raise MachineError(
                f"vcvarsall.bat was asked for {name}={value}, and set {actual or 'nothing'}. "
                f"{instance.path} has the toolsets {', '.join(instance.toolsets)}.",
                f"Choose another with --toolset or --sdk, or repair it: {repair}",
            )


def _batch_file(scripts: tuple[Path, ...], arguments: str) -> tuple[str, dict[str, str]]:
    """Gives its text and the variables that it reads. `arguments` are for the first script.

    Paths reach the batch file as variables, so it is ASCII and no character in them is special.
    """
    paths = {"WINWHEELS_PYTHON": getattr(sys, "_base_executable", sys.executable)}
    lines = ["@echo off"]
    for number, script in enumerate(scripts):
        folder, file = f"WINWHEELS_FOLDER_{number}", f"WINWHEELS_FILE_{number}"
        paths |= {folder: str(script.parent), file: script.name}
        if number > 0:
            arguments = ""
            # Intel's script looks for Visual Studio by this name.
            lines.append('set "VS2022INSTALLDIR=%VSINSTALLDIR%"')
        # `call` would expand a whole path a second time.
        lines += [f'cd /d "%{folder}%"', f'call ".\\%{file}%" {arguments}']
        lines.append("if errorlevel 1 exit /b 1")
    lines += ['cd /d "%TEMP%"', f'"%WINWHEELS_PYTHON%" -I -S -c "{_DUMP}"']
    return "\r\n".join(lines) + "\r\n", paths


@cache
def changes(scripts: tuple[Path, ...], arguments: str) -> dict[str, str]:
    """The variables that the scripts set."""
    batch, paths = _batch_file(scripts, arguments)
    with tempfile.TemporaryDirectory(dir=places.claim_work(), ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "capture.bat").write_bytes(batch.encode())
        start = environment.bare(folder, folder) | paths
        start["VSCMD_SKIP_SENDTELEMETRY"] = "1"
        command = [start["COMSPEC"], "/d", "/v:off", "/c", str(folder / "capture.bat")]
        code, output, errors = process.capture(command, env=start, cwd=folder, limit=_LIMIT)
        result = folder / "environment.json"
        if not result.exists() or _COMPLAINT.search(output + errors):
            # Lines of asterisks frame the banner of vcvars.
            said = [f"  {line}" for line in (output + errors).splitlines() if line.strip("* ")]
            reason = "\n".join(said) or f"  exit code {code}"
            raise MachineError(
                f"{scripts[0]} {arguments} failed:\n{reason}",
                "`doit doctor` lists the installed toolsets; choose one with --toolset.",
            )
        after: dict[str, str] = json.loads(result.read_bytes())
    changed = {}
    for variable, value in after.items():
        is_of_cmd = variable.startswith("=")  # such as =C:, the current folder of a drive
        if start.get(variable) != value and not is_of_cmd:
            changed[variable] = value
    return changed

"""Lays out what a build reads besides its source: CMake files, options and the wheels it needs."""

import zipfile
from pathlib import Path

from winwheels.compile import emulator
from winwheels.planning import backends
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.tools.environment import expand
from winwheels.workdir import needs, stage


def cache_script(options: dict[str, str]) -> str:
    """A file for `cmake -C`. Bracket quotes keep every value as it is, whatever it holds."""
    lines = []
    for name, value in options.items():
        fence = "="
        while f"]{fence}]" in f"{value}]":
            fence += "="
        kind = "BOOL" if value in ("ON", "OFF") else "STRING"
        lines.append(f'set({name} [{fence}[{value}]{fence}] CACHE {kind} "" FORCE)\n')
    return "".join(lines)


def copy_files(plan: Plan) -> None:
    """Copy the plan's setup files, and remove those that only an earlier plan had."""
    folder = plan.folders.setup
    wanted = {plan.folders.options.name, *(file.name for file in plan.setup_files)}
    wanted.update(backends.of(plan).setup_files(plan))
    for name, entry in files.walk(folder):
        if name not in wanted and not name.startswith(("python/__pycache__/", "bin/")):
            files.remove(Path(entry))
    for file in plan.setup_files:
        files.write(folder / file.name, file.path.read_bytes())


def lay_out(plan: Plan, env: dict[str, str]) -> None:
    copy_files(plan)
    options = {name: expand(value, env) for name, value in plan.options.items()}
    for state, wanted in (("ON", True), ("OFF", False)):
        names = (name for name, on in plan.required.items() if on == wanted)
        options[f"WINWHEELS_REQUIRED_{state}"] = ";".join(names)
    files.write(plan.folders.options, cache_script(options))
    for name, text in backends.of(plan).setup_files(plan).items():
        files.write(plan.folders.setup / name, expand(text, env))
    if plan.toolchain.host == "linux" and not plan.is_under_wine:
        files.write(plan.folders.emulator, emulator.script(plan, env))
        plan.folders.emulator.chmod(0o755)


def unpack_needs(plan: Plan) -> None:
    """Unpack the wheel of each need, unless a marker with its digest shows that it is there."""
    needs.clear_changed(plan)
    for folder in list(plan.folders.needs.glob("*")):
        if all(need.recipe != folder.name for need in plan.needs):
            files.remove(folder)
    for need in plan.needs:
        built = stage.finished(need, "wheel")
        marker = plan.folders.needs / need.recipe / built.digest
        if not marker.exists():
            with (
                files.staged(marker.parent) as partial,
                zipfile.ZipFile(built.wheel) as archive,
            ):
                archive.extractall(partial)
                (partial / marker.name).touch()

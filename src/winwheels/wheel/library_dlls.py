"""Names the DLLs of a recipe's `libraries` so that no other wheel's copy can take their place.

Windows loads one DLL of each name into a process, whichever folder the next importer is in.
"""

import sys
from contextlib import suppress
from pathlib import Path

from winwheels import binary
from winwheels.binary.span import Corrupt
from winwheels.errors import WheelError
from winwheels.formats.source import Source
from winwheels.planning.plan import Plan
from winwheels.system import files, process
from winwheels.tools import conda_files, kits
from winwheels.wheel.runtime_dlls import loadable_files, runtime

# With -I, neither the user's variables nor the current folder can bring another delvewheel.
_MAIN = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); from delvewheel.__main__ import main; main()"
)
_LIMIT = 1800  # seconds; it works out a DLL's checksum in Python


def offered(plan: Plan) -> dict[Path, Source]:
    """Each DLL of the installed libraries, with the locked package that has it."""
    kit, found = plan.kits.libraries, {}
    for package in kit.packages:
        for path in conda_files.files_of(kit, package):
            if path.suffix.lower() == ".dll":
                found[path] = package
    return found


def unique_name(plan: Plan, dll: Path) -> str:
    """Also another project's copy of the same bytes gets another name, and so its own state."""
    digest = files.digest(plan.wheel.distribution, plan.kits.libraries.prefix.name)
    return f"{dll.stem}-{digest[:10]}.dll"


def packages_by_name(plan: Plan) -> dict[str, Source]:
    """The locked package of each library DLL, by any name that the wheel can have for it."""
    packages = {}
    for dll, package in offered(plan).items():
        packages[dll.name] = packages[unique_name(plan, dll)] = package
    return packages


def rename(plan: Plan, content: Path, env: dict[str, str], copied: set[Path]) -> dict[str, str]:
    """Of the `copied` DLLs, renames all but the runtime's. Gives each one's hash, by its name."""
    kept = copied.intersection(runtime(plan, env).values())
    names = {dll.name.lower(): unique_name(plan, dll) for dll in copied - kept}
    if names:
        _rename_everywhere(plan, content, names)
    copies = {path.name: path for path in loadable_files(content)}
    final = sorted([*(dll.name for dll in kept), *names.values()])
    return {name: files.sha256_of(copies[name]) for name in final}


def _rename_everywhere(plan: Plan, content: Path, names: dict[str, str]) -> None:
    kits.install(plan.kits.delvewheel)
    for path in loadable_files(content):
        with suppress(Corrupt):  # the audit says so
            imported = {needed.dll.lower() for needed in binary.read_path(path).imports}
            if changes := {old: names[old] for old in sorted(imported & names.keys())}:
                _replace_imports(plan, path, changes)
        if new := names.get(path.name.lower()):
            files.move(path, path.with_name(new))


def _replace_imports(plan: Plan, path: Path, changes: dict[str, str]) -> None:
    command: list[str | Path] = [sys.executable, "-I", "-c", _MAIN, plan.kits.delvewheel.prefix]
    command += ["replace-needed", path]
    for old, new in changes.items():
        command += ["-change", old, new]
    done = process.capture(command, limit=_LIMIT)
    if done.code != 0:
        reason = done.errors.rpartition("Error: ")[2].partition("Here are your options")[0]
        stems = (new.rpartition("-")[0] for new in changes.values())  # in their own letter case
        patterns = ", ".join(f'"{{libraries}}/bin/{stem}.dll"' for stem in stems)
        raise WheelError(
            f"delvewheel cannot change the imports of {path.name}: {' '.join(reason.split())}",
            f"To ship those DLLs under their own names, add `runtime = [{patterns}]`.",
        )

"""Gives a wheel the DLLs that its binaries import, of the toolchain and of the libraries."""

import glob
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from winwheels import binary
from winwheels.binary.span import Corrupt
from winwheels.binary.system_dlls import on_every_windows
from winwheels.errors import WheelError
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.tools.environment import expand


def toolchain_files(pattern: str, env: dict[str, str]) -> list[Path]:
    """What an absolute glob of a toolchain matches, once its variables are filled in."""
    return sorted(map(Path, glob.glob(expand(pattern, env), recursive=True)))  # noqa: PTH207


def loadable_files(content: Path) -> list[Path]:
    suffixes = binary.LOADABLE_SUFFIXES
    return [Path(entry) for name, entry in files.walk(content) if name.lower().endswith(suffixes)]


def vendor(
    plan: Plan,
    content: Path,
    env: dict[str, str],
    besides: Iterable[str] = (),
    libraries: Iterable[Path] = (),
) -> set[Path]:
    """Put each DLL beside the binaries that import it, where Windows looks first.

    Gives the files that were copied.
    """
    offered = {dll.name.lower(): dll for dll in libraries} | runtime(plan, env)
    waiting = loadable_files(content)
    shipped = {name.lower() for name in besides} | {path.name.lower() for path in waiting}
    vendored = set()
    for path in waiting:  # it grows, because one DLL may import another
        with suppress(Corrupt):  # the audit says so
            importer = binary.read_path(path)
            for needed in importer.imports:
                dll = needed.dll.lower()
                source = offered.get(dll)
                if not source or dll in shipped or on_every_windows(dll):
                    continue
                copy = path.with_name(source.name)
                if not copy.exists() and binary.read_path(source).machine == importer.machine:
                    shutil.copyfile(source, copy)
                    waiting.append(copy)
                    vendored.add(source)
                    _check_licensed(plan, source)
    return vendored


def runtime(plan: Plan, env: dict[str, str]) -> dict[str, Path]:
    """The runtime DLLs by their names in lower case. The toolchain's first pattern wins.

    They keep their names: a C++ program that links the wheel must share the same runtime.
    """
    offered = {}
    for pattern in reversed(plan.toolchain.runtime):
        for path in toolchain_files(pattern, env):
            offered[path.name.lower()] = path
    if plan.kits.libraries.packages:
        # They need a Visual C++ runtime as new as the MSVC that built them. `pin` has seen to it
        # that the one which comes with Python is.
        for path in (plan.kits.target_python.prefix / "redist").glob("*.dll"):
            own = offered.get(path.name.lower())
            if not own or binary.read_path(own).version < binary.read_path(path).version:
                offered[path.name.lower()] = path
    return offered


def _check_licensed(plan: Plan, dll: Path) -> None:
    is_the_recipes = plan.folders.tree in dll.parents or plan.kits.tools.prefix in dll.parents
    brings_its_own = plan.folders.needs in dll.parents
    if is_the_recipes and not brings_its_own and not plan.wheel.licenses:
        raise WheelError(
            f"The wheel would ship {dll.name} with no licence of its own.",
            "Name its licence file in the recipe's `licenses`.",
        )

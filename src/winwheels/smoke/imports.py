"""The first check of every wheel: installed alone, its modules import and its .pyd files load."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from packaging.metadata import parse_email

from winwheels import binary
from winwheels.audit import binaries
from winwheels.audit.graph import Graph, places_of
from winwheels.audit.package import Package
from winwheels.audit.preinstalled import is_driver
from winwheels.binary.model import Binary
from winwheels.binary.span import Corrupt
from winwheels.formats import cpython, target
from winwheels.formats.lock import project_named, project_of
from winwheels.planning.plan import Plan
from winwheels.smoke import loader, modules
from winwheels.smoke.installation import SET_UP_LIMIT, Installation
from winwheels.smoke.results import Result, TimeLimit, blame_the_end, not_run, read_results
from winwheels.smoke.selection import is_in_test_folder
from winwheels.system import files
from winwheels.tools.wine import windows_path
from winwheels.wheel.acceptance import accepted

IMPORT_FAILS = "import-fails"  # for `accept`
_EXTRA = re.compile(r"""extra\s*==\s*["'](?P<name>[^"']+)""")
_FOR_DEVELOPERS = re.compile(r"test|dev|doc|lint|bench|typing")  # such an extra is not for users
_PYTHON_DLL = re.compile(r"python3\d*t?\.dll", re.IGNORECASE)


class Item(Struct, kw_only=True):
    """A file for loader.py to import or load."""

    name: str  # as a result has it
    file: str  # below site-packages
    is_importable: bool  # its path makes a module's name
    is_module: bool  # or it is a library for ctypes or the like, whatever its suffix says
    is_for_tests: bool  # it may then need any module
    optional: list[str]  # the modules without which it need not work
    outside_dlls: list[str]  # the same for DLLs


def check(python: Installation, wheel: Path) -> list[Result]:
    """The results, up to the first failure."""
    waiting, results = items_of(python.plan, wheel, python.site_packages)
    shutil.copyfile(loader.__file__, python.folder / "loader.py")
    while waiting:
        *earlier, last = _run(python, waiting)
        results += earlier
        waiting = waiting[len(earlier) :]
        # Two builds of one module, for different processors, may not fit into one process. So a
        # failure counts only in a fresh one.
        if last["result"] != "failed" or not earlier or not waiting:
            return [*results, last]
    return results


def _run(python: Installation, items: list[Item]) -> list[Result]:
    job_file, results_file = python.folder / "imports.json", python.folder / "imports.results"
    job = {
        "site_packages": windows_path(python.site_packages),
        "dll_folders": list(map(windows_path, python.lent_dll_folders)),
        "items": items,
    }
    files.write(job_file, files.to_json(job))
    files.remove(results_file)
    seconds = python.plan.smoke.limit
    limit = TimeLimit(results_file, SET_UP_LIMIT, seconds, for_each_test=True)
    code = python.python(
        python.exe, python.folder / "loader.py", job_file, results_file, limit=limit
    )
    results = read_results(results_file)
    has_failed = any(result["result"] == "failed" for result in results.values())
    is_orderly = has_failed or (code == 0 and len(results) == len(items))
    blame_the_end(results, "imports", code, seconds, is_orderly=is_orderly)
    return list(results.values())


def items_of(plan: Plan, wheel: Path, site_packages: Path) -> tuple[list[Item], list[Result]]:
    """What to check, in order, and what is left out. The wheel must be installed."""
    installed, project = modules.installed_files(wheel), project_of(wheel.name)
    package = _read_binaries(plan, installed, site_packages)
    graph, foreign = Graph([package]), binaries.unloadable(binaries.check(package))
    top = modules.top_level(installed, project)
    main = _main_modules(top, project)
    optional = _optional_modules(wheel, site_packages)
    pyds = [file for file in installed if file.endswith(".pyd")]

    items: dict[str, Item] = {}
    left_out = []
    # What users import comes first, alone, and it may tell Windows where the DLLs are.
    for file in dict.fromkeys([*main, *sorted(top, key=lambda file: file in pyds), *pyds]):
        module = modules.module_of(file)
        is_module = bool(module) and _is_module(module, package.binaries.get(file), project)
        name = f"import {module}" if is_module else f"load {file}"
        if reason := accepted(plan, IMPORT_FAILS, module, file):
            left_out.append(not_run(name, f"the recipe accepts that it fails: {reason}"))
        elif file in foreign and file not in main:
            left_out.append(not_run(f"load {file}", "it is for another Python or machine"))
        else:
            # Python code may load any of the binaries.
            starts = [file] if file in pyds else list(package.binaries)
            item = Item(
                name=name,
                file=file,
                is_importable=bool(module),
                is_module=is_module,
                is_for_tests=is_in_test_folder(file),
                optional=[] if file in main else optional,
                outside_dlls=sorted(set(_outside_dlls(plan, package, graph, starts))),
            )
            if name in items:  # such as NAME.py, and the NAME.pyd that was compiled from it
                item.name = f"load {file}"
            items[item.name] = item
    return list(items.values()), left_out


def _read_binaries(plan: Plan, installed: list[str], site_packages: Path) -> Package:
    tag = cpython.abi_tag(plan.python)
    package = Package("wheel", is_wheel=True, tags=(tag, tag, target.WHEEL_TAG))
    for file in installed:
        if file.lower().endswith((".pyd", ".dll")):
            with suppress(Corrupt):  # loading it says so
                package.binaries[file] = binary.read_path(site_packages / file)
    return package


def _main_modules(top: list[str], project: str) -> list[str]:
    """Those named after the project, or else all. They must work without any extra."""
    usual = modules.usual_modules(project)
    named = [file for file in top if modules.module_of(file).rpartition(".")[2].lower() in usual]
    return sorted(named or top, key=lambda file: file.endswith(".pyd"))


def _is_module(module: str, pyd: Binary | None, project: str) -> bool:
    """setuptools names every DLL .pyd, and wants a PyInit_ function, which may be a mere stub."""
    if module.endswith(".__main__"):  # importing it would run the program
        return False
    if pyd is None or module.lower() in modules.usual_modules(project):
        return True
    calls_python = any(_PYTHON_DLL.fullmatch(needed.dll) for needed in pyd.imports)
    # With no export at all, or one in C++'s spelling, it is a module that cannot be imported.
    return calls_python and (not pyd.exports or any("PyInit" in name for name in pyd.exports))


def _optional_modules(wheel: Path, site_packages: Path) -> list[str]:
    """Those of the wheel's extras. And pytest, which a plugin for it imports."""
    optional = {"pytest", "_pytest"}
    for info in site_packages.glob("*.dist-info"):
        if project_of(info.stem) == project_of(wheel.name):
            fields, _ = parse_email((info / "METADATA").read_bytes())
            for line in fields.get("requires_dist", []):
                extra = _EXTRA.search(line)
                if extra and not _FOR_DEVELOPERS.search(extra["name"]):
                    optional |= modules.usual_modules(project_named(line))
    return sorted(optional)


def _outside_dlls(plan: Plan, package: Package, graph: Graph, starts: list[str]) -> Iterator[str]:
    """What these binaries load from a GPU's driver, or is missing with the recipe's consent."""
    for place in graph.loaded_with(places_of(package, starts)):
        for needed in graph.binaries[place].imports:
            dll = needed.dll.lower()
            if not needed.delayed and (is_driver(dll) or accepted(plan, "missing-dll", dll)):
                yield dll

"""A wheel has no DLL of a pinned CUDA toolkit. It depends on NVIDIA's wheels, and finds theirs."""

import ast
import codecs
import posixpath
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from packaging.utils import parse_wheel_filename

from winwheels import binary
from winwheels.binary.span import Corrupt
from winwheels.fetch import store
from winwheels.formats.source import Source
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wheel.runtime_dlls import loadable_files

_FINDER = '''\
"""Lets Windows find the DLLs of NVIDIA's wheels."""

import os
import sys

for root in sys.path:
    for folder in {folders!r}:
        folder = os.path.abspath(os.path.join(root, folder))
        if os.path.isdir(folder):
            os.add_dll_directory(folder)
            # These DLLs load one another by name, and only PATH serves that.
            os.environ["PATH"] = folder + os.pathsep + os.environ.get("PATH", "")
'''


def depend_on(plan: Plan, content: Path) -> list[str]:
    """Has the wheel look for those DLLs as it is imported. Gives the requirements."""
    nvidias = plan.toolkit.to_run if plan.toolkit else ()
    if not nvidias:
        return []
    offered = _dlls_in(nvidias)
    # The official PyTorch, for one, brings its own.
    brought = _dlls_in(wheel for wheel in plan.smoke.packages if wheel not in nvidias)
    importers, wheels = set(), set()
    for path in loadable_files(content):
        for dll in (_imports(path) & offered.keys()) - brought.keys():
            importers.add(path.relative_to(content).as_posix())
            wheels.add(offered[dll][0])
    if importers:
        module = f"_{plan.wheel.module}_nvidia_dlls"
        folders = sorted({folder for _, folder in offered.values()})
        files.write(content / f"{module}.py", _FINDER.format(folders=folders))
        for first in {_imported_first(content, name) for name in importers}:
            _add_import(first or content / f"{module}.pth", module)
    return sorted(map(_requirement, wheels))


def _dlls_in(wheels: Iterable[Source]) -> dict[str, tuple[Source, str]]:
    """Each DLL's name in lower case, with its wheel and its folder there."""
    found = {}
    for wheel in wheels:
        with zipfile.ZipFile(store.path_of(wheel.sha256)) as archive:
            for folder, name in map(posixpath.split, archive.namelist()):
                if name.lower().endswith(".dll"):
                    found[name.lower()] = (wheel, folder)
    return found


def _imports(path: Path) -> set[str]:
    with suppress(Corrupt):  # the audit says so
        return {needed.dll.lower() for needed in binary.read_path(path).imports}
    return set()


def _imported_first(content: Path, member: str) -> Path | None:
    """The __init__.py of the outermost package around a file, if it is in one."""
    candidates = (
        content / folder / "__init__.py" for folder in reversed(Path(member).parents[:-1])
    )
    return next(filter(Path.is_file, candidates), None)


def _add_import(file: Path, module: str) -> None:
    """After the docstring and the imports from __future__, which must stay first."""
    text = file.read_bytes().removeprefix(codecs.BOM_UTF8) if file.exists() else b""
    lines = text.splitlines(keepends=True)
    before = len(lines)
    for statement in ast.parse(text).body:
        is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if not (is_docstring or getattr(statement, "module", "") == "__future__"):
            decorators = getattr(statement, "decorator_list", [])
            before = min(one.lineno for one in (statement, *decorators)) - 1
            break
    head, rest = b"".join(lines[:before]), b"".join(lines[before:])
    if head and not head.endswith(b"\n"):
        head += b"\n"
    files.write(file, head + f"import {module}\n".encode() + rest)


def _requirement(wheel: Source) -> str:
    """A DLL's name holds its major version."""
    project, version, *_ = parse_wheel_filename(wheel.name)
    return f"{project}>={version},<{version.major + 1}"

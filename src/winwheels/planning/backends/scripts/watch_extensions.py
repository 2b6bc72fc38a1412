"""Leaves a marker for each module that fails to build. Many a setup.py carries on without it."""

import json
import sys
from importlib import machinery
from pathlib import Path
from typing import Any

_SETTINGS = json.loads((Path(__file__).parents[1] / "site.json").read_bytes())


class _BuildExtFinder:
    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> machinery.ModuleSpec | None:
        if not name.endswith("distutils.command.build_ext"):
            return None
        spec = machinery.PathFinder.find_spec(name, path)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_watch(module: Any) -> None:
                execute(module)
                module.build_ext.build_extension = _watched(module.build_ext.build_extension)

            spec.loader.exec_module = execute_and_watch  # type: ignore[method-assign]
        return spec


def _watched(build_extension: Any) -> Any:
    def building(command: Any, extension: Any) -> Any:
        # A project's probe of the compiler is not among its modules, and may fail.
        if extension not in (command.distribution.ext_modules or ()):
            return build_extension(command, extension)
        marker = Path(_SETTINGS["failed"], extension.name)
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
        result = build_extension(command, extension)
        marker.unlink()
        return result

    return building


def start() -> None:
    sys.meta_path.insert(0, _BuildExtFinder)

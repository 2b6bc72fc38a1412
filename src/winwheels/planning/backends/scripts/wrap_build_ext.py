"""Stands around the building of each of setuptools' extension modules.

A marker is left for one that fails, because many a setup.py carries on without it.
"""

import json
import sys
from contextvars import ContextVar
from importlib import machinery
from pathlib import Path
from typing import Any

_SETTINGS = json.loads((Path(__file__).parents[1] / "site.json").read_bytes())
_is_in_spawn = ContextVar("is_in_spawn", default=False)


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
        _honour_replaced_spawn(command.compiler)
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


def _honour_replaced_spawn(compiler: Any) -> None:
    """Without Ninja, PyTorch's cpp_extension adds its flags and nvcc by replacing `spawn`.

    Newer releases of setuptools run their commands with `call`, and would lose both.
    """
    if not hasattr(compiler, "call") or "call" in vars(compiler):
        return
    call, usual_spawn = compiler.call, compiler.spawn

    def through_spawn(words: list[str], **options: Any) -> Any:
        if compiler.spawn == usual_spawn or _is_in_spawn.get():  # a replacement ends by calling us
            return call(words, **options)
        _is_in_spawn.set(True)
        try:
            return compiler.spawn(words)
        finally:
            _is_in_spawn.set(False)

    compiler.call = through_spawn


def start() -> None:
    sys.meta_path.insert(0, _BuildExtFinder)

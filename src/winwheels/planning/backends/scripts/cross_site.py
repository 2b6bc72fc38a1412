"""The sitecustomize of a cross build. It lets Linux Python do the work of Windows Python.

A setup.py chooses its sources, libraries and dependencies by asking which system it is on. It is
told Windows, while the standard library and setuptools, which must run here, are told the truth.
"""

import os
import sys
import types
from collections.abc import Sequence
from importlib import machinery
from typing import Any

_SETUP = os.path.dirname(os.path.dirname(__file__))
_IS_BACKEND = any(word.endswith("_in_process.py") for word in sys.orig_argv[1:2])


def _settings() -> Any:
    import json

    with open(os.path.join(_SETUP, "backend.json"), encoding="utf-8") as file:
        return json.load(file)


def _disguise(module: types.ModuleType, source: str, **answers: object) -> None:
    """Give the project's own code and meson-python other values for a module's attributes."""

    def attribute(name: str) -> property:
        def get(_: object) -> object:
            asking = sys._getframe(1).f_globals
            file = os.path.abspath(asking.get("__file__") or os.sep)
            if file.startswith(source) or asking.get("__package__") == "mesonpy":
                return answers[name]
            if name not in vars(module):
                raise AttributeError(name)
            return vars(module)[name]

        return property(get, lambda _, value: vars(module).update({name: value}))

    members: dict[str, object] = {name: attribute(name) for name in answers}
    members["__new__"] = lambda _, *given: types.ModuleType(*given)  # importlib calls type(sys)
    module.__class__ = type("module", (types.ModuleType,), members)


def _answer_as_windows(source: str) -> None:
    import platform
    from collections import namedtuple

    Version = namedtuple("Version", "major minor build platform service_pack")
    version = Version(10, 0, 19041, 2, "")
    uname = platform.uname_result("Windows", "winwheels", "10", "10.0.19041", "AMD64")  # type: ignore[call-arg,unused-ignore]
    compiler = "MSC v.1944 64 bit (AMD64)"  # of Python itself, as on Windows
    banner = f"{sys.version.partition('[')[0]}[{compiler}]"
    _disguise(sys, source, platform="win32", version=banner, getwindowsversion=lambda: version)
    _disguise(os, source, name="nt")
    _disguise(
        platform,
        source,
        uname=lambda: uname,
        python_compiler=lambda: compiler,
        system=lambda: uname.system,
        machine=lambda: uname.machine,
        platform=lambda *_, **__: f"Windows-10-{uname.version}",
    )


class _WindowsModules:
    """The last finder. If a script imports a .pyd, the script starts again under Wine."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> None:
        stem = name.rpartition(".")[2]
        for folder in filter(os.path.isdir, path or [one or "." for one in sys.path]):
            if any(f.startswith(f"{stem}.") and f.endswith(".pyd") for f in os.listdir(folder)):
                _start_again_in_windows_python()


def _start_again_in_windows_python() -> None:
    import site

    settings = _settings()
    folders = [*os.environ["PYTHONPATH"].split(":"), settings["wheels"], *site.getsitepackages()]
    env = {name: value for name, value in os.environ.items() if not name.startswith("_PYTHON_")}
    command = [settings["emulator"], f"{settings['python']}/python.exe", *sys.orig_argv[1:]]
    os.execve(command[0], command, env | {"PYTHONPATH": ";".join(folders)})


def _main() -> None:
    if sys.platform == "win32":  # started again: Python does not look on PATH for a module's DLLs
        for folder in filter(os.path.isdir, os.environ["WINEPATH"].split(";")):
            os.add_dll_directory(folder)
        return
    is_asked_by_meson = sys.orig_argv[-1].endswith("/mesonbuild/scripts/python_info.py")
    if not (_IS_BACKEND or is_asked_by_meson):
        sys.meta_path.append(_WindowsModules)
        return
    import sysconfig

    vars(machinery)["EXTENSION_SUFFIXES"] = [sysconfig.get_config_var("EXT_SUFFIX"), ".pyd"]
    if is_asked_by_meson:
        sys.base_prefix = _settings()["python"]  # where Meson looks for the import libraries
        sysconfig.get_config_vars().update(LIBPYTHON="yes", LIBPC=None)
    else:
        _answer_as_windows(_settings()["source"] + os.sep)


_main()

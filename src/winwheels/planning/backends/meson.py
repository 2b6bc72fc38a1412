"""What meson-python needs beyond other PEP 517 backends: a machine file and a build folder."""

from collections.abc import Mapping

from winwheels.formats.lock import project_of
from winwheels.formats.toolchain import Toolchain
from winwheels.planning.folders import Folders
from winwheels.planning.plan import Kit, Plan

FILE = "meson.ini"
FOLDER = "meson"  # in the build tree
# A cross build takes only the programs that its machine file lists.
_PROGRAMS = {"cython": "cython", "numpy": "numpy-config", "pybind11": "pybind11-config"}
_PROGRAMS |= {"pythran": "pythran-config"}


def is_used(build: Kit) -> bool:
    return any(project_of(package.pypi) == "meson-python" for package in build.packages)


def config_settings(toolchain: Toolchain, folders: Folders) -> dict[str, tuple[str, ...]]:
    kind = "native" if toolchain.host == "windows" else "cross"
    return {
        "build-dir": ((folders.build / FOLDER).as_posix(),),
        "setup-args": (f"--{kind}-file={(folders.setup / FILE).as_posix()}",),
        "compile-args": ("-j{env:MAX_JOBS}",),
    }


def machine_file(plan: Plan) -> str:
    sections = _native(plan) if plan.toolchain.host == "windows" else _cross(plan)
    text = ""
    for title, entries in sections.items():
        text += f"[{title}]\n"
        for key, value in entries.items():
            text += f"{key} = {_value(value)}\n"
    return text


def _value(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    # Meson reads a backslash here as itself, and only triple quotes can hold a quote.
    return str(value).lower() if isinstance(value, bool) else f"'''{value}'''"


def _native(plan: Plan) -> dict[str, Mapping[str, object]]:
    binaries: dict[str, object] = {"c": "{env:CC}", "cpp": "{env:CXX}", "ar": ["lib", "/Brepro"]}
    compiling, linking = list(plan.compile_flags), list(plan.link_flags)
    options = {"c_args": compiling, "cpp_args": compiling}
    options |= {"c_link_args": linking, "cpp_link_args": linking}
    return {"binaries": binaries, "built-in options": options}


def _cross(plan: Plan) -> dict[str, Mapping[str, object]]:
    names = {"CC": "c", "CXX": "cpp", "AR": "ar", "STRIP": "strip", "WINDRES": "windres"}
    env, venv = plan.toolchain.env | plan.env, plan.kits.build
    binaries = {name: env[variable] for variable, name in names.items() if variable in env}
    locked = {project_of(package.pypi) for package in venv.packages}
    for name in ("python", *(name for project, name in _PROGRAMS.items() if project in locked)):
        binaries[name] = (venv.prefix / "bin" / name).as_posix()
    return {
        "binaries": binaries | {"exe_wrapper": plan.folders.emulator.as_posix()},
        "host_machine": {
            "system": "windows",
            "cpu_family": "x86_64",
            "cpu": "x86_64",
            "endian": "little",
        },
        # That check would start Wine, which most builds do not need.
        "properties": {"skip_sanity_check": True},
    }

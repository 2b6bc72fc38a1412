"""Finds the CUDA toolkit that --cuda names, and a cuDNN for it."""

import os
import re
from pathlib import Path

from winwheels.errors import MachineError
from winwheels.formats.cuda import numbers
from winwheels.tools.environment import with_path

_CUDA_VERSION = re.compile(rb"#define CUDA_VERSION +(?P<number>\d+)")  # 12080 for 12.8
_CUDNN_FILES = {"include": "cudnn.h", "lib": "cudnn.lib", "bin": "cudnn64_*.dll"}


def _programs() -> Path:
    return Path(os.environ.get("PROGRAMFILES", "C:/Program Files"))


def installed() -> dict[str, Path]:
    """Each toolkit by the version in its own header: a variable's name can lie."""
    roots = []
    for name, value in os.environ.items():
        if name.startswith(("CUDA_PATH", "CUDA_HOME")):
            roots.append(Path(value))
    roots += sorted(_programs().glob("NVIDIA GPU Computing Toolkit/CUDA/*"))
    toolkits: dict[str, Path] = {}
    for root in roots:
        if version := _version_of(root):
            toolkits.setdefault(version, root)
    return toolkits


def _version_of(root: Path) -> str | None:
    """None unless the folder holds a whole toolkit."""
    header = root / "include" / "cuda.h"
    if not (header.is_file() and (root / "bin" / "nvcc.exe").is_file()):
        return None
    defined = _CUDA_VERSION.search(header.read_bytes())
    if not defined:
        return None
    major, rest = divmod(int(defined["number"]), 1000)
    return f"{major}.{rest // 10}"


def require(version: str) -> Path:
    """Gives the toolkit's folder."""
    toolkits = installed()
    if version not in toolkits:
        raise MachineError(
            f"CUDA {version} is not installed. This machine has {', '.join(toolkits) or 'none'}.",
            f"Install it: winget install Nvidia.CUDA --version {version}. If it is in an unusual "
            "folder, set CUDA_PATH to that.",
        )
    return toolkits[version]


def find_cudnn(version: str) -> dict[str, Path] | None:
    """The folders of cuDNN's header, import library and DLL.

    It is unzipped anywhere, copied into the toolkit, or installed with a folder for each CUDA.
    """
    roots = []
    for variable in ("CUDNN_ROOT", "CUDNN_PATH"):
        if os.environ.get(variable):
            roots.append(Path(os.environ[variable]))
    roots.append(require(version))
    releases = _programs().glob("NVIDIA/CUDNN/*")
    roots += sorted(releases, key=lambda folder: numbers(folder.name), reverse=True)
    for root in roots:
        folders = _cudnn_folders(root, cuda_major=version.split(".")[0])
        if folders.keys() == _CUDNN_FILES.keys():
            return folders
    return None


def _cudnn_folders(root: Path, cuda_major: str) -> dict[str, Path]:
    """The last match counts: the most specific layout, and in it the last CUDA by name."""
    folders = {}
    for part, name in _CUDNN_FILES.items():
        for layout in ("", "x64/", f"{cuda_major}.*/", f"{cuda_major}.*/x64/"):
            for file in sorted(root.glob(f"{part}/{layout}{name}")):
                folders[part] = file.parent
    return folders


def require_cudnn(version: str) -> None:
    if not find_cudnn(version):
        raise MachineError(
            f"There is no cuDNN for CUDA {version} here.",
            "Install it from NVIDIA, or unzip it and set CUDNN_ROOT to that folder.",
        )


def dll_folders(version: str) -> list[Path]:
    root = require(version)
    folders = [root / "bin", root / "bin" / "x64"]
    if cudnn := find_cudnn(version):
        folders.append(cudnn["bin"])
    return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]


def add_to(env: dict[str, str], version: str) -> dict[str, str]:
    root = require(version)
    env = with_path(env, dll_folders(version)) | {
        "CUDA_PATH": str(root),
        f"CUDA_PATH_V{version.replace('.', '_')}": str(root),
        "CUDACXX": (root / "bin" / "nvcc.exe").as_posix(),  # CMake refuses backslashes here
    }
    if cudnn := find_cudnn(version):
        env |= {"CUDNN_INCLUDE_DIR": str(cudnn["include"]), "CUDNN_LIB_DIR": str(cudnn["lib"])}
    return env

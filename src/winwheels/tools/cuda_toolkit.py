"""Finds the CUDA toolkit that --cuda names, and a cuDNN for it."""

import os
import re
from pathlib import Path

from winwheels.errors import MachineError
from winwheels.formats.cuda import numbers
from winwheels.tools.environment import with_path


def _programs() -> Path:
    return Path(os.environ.get("PROGRAMFILES", "C:/Program Files"))


def installed() -> dict[str, Path]:
    """Each toolkit by the version in its own header: a variable's name can lie."""
    named = [
        Path(value)
        for name, value in os.environ.items()
        if name.startswith(("CUDA_PATH", "CUDA_HOME"))
    ]
    found: dict[str, Path] = {}
    for root in (*named, *sorted(_programs().glob("NVIDIA GPU Computing Toolkit/CUDA/*"))):
        header = root / "include" / "cuda.h"
        is_whole = header.is_file() and (root / "bin" / "nvcc.exe").is_file()
        if is_whole and (number := re.search(rb"#define CUDA_VERSION +(\d+)", header.read_bytes())):
            major, rest = divmod(int(number[1]), 1000)
            found.setdefault(f"{major}.{rest // 10}", root)
    return found


def require(version: str) -> Path:
    if version not in (toolkits := installed()):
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
    named = [
        Path(os.environ[name]) for name in ("CUDNN_ROOT", "CUDNN_PATH") if os.environ.get(name)
    ]
    standard = sorted(
        _programs().glob("NVIDIA/CUDNN/*"), key=lambda p: numbers(p.name), reverse=True
    )
    major = version.split(".")[0]
    parts = {"include": "cudnn.h", "lib": "cudnn.lib", "bin": "cudnn64_*.dll"}
    for root in (*named, require(version), *standard):
        found = {
            part: file.parent
            for part, name in parts.items()
            for inner in ("", "x64/", f"{major}.*/", f"{major}.*/x64/")
            for file in sorted(root.glob(f"{part}/{inner}{name}"))
        }
        if len(found) == len(parts):
            return found
    return None


def require_cudnn(version: str) -> None:
    if not find_cudnn(version):
        raise MachineError(
            f"There is no cuDNN for CUDA {version} here.",
            "Install it from NVIDIA, or unzip it and set CUDNN_ROOT to that folder.",
        )


def dll_folders(version: str) -> list[Path]:
    root, cudnn = require(version), find_cudnn(version)
    folders = [root / "bin", root / "bin" / "x64", *([cudnn["bin"]] if cudnn else [])]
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

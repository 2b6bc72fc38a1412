"""Gives a build its CUDA toolkit: puts a pinned one together, or finds that of the machine."""

import os
import re
import shutil
import zipfile
from pathlib import Path

from winwheels import binary
from winwheels.errors import MachineError
from winwheels.formats.cuda import numbers, version_in
from winwheels.planning.plan import Kit, Toolkit
from winwheels.system import files, places, process
from winwheels.tools import kits
from winwheels.tools.environment import with_path

# nvcc reads these in every build, whoever calls it.
_NVCC = {
    "NVCC_PREPEND_FLAGS": "--use-local-env",  # or nvcc runs vcvars again, without our SDK
    "NVCC_APPEND_FLAGS": "-D_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR -Xcompiler=/Brepro",
}
_IN_A_WHEEL = re.compile(r"nvidia/\w+/(?P<name>(bin|include|lib|nvvm)/.*[^/])")
_LINKED_DLL = re.compile(r"(?!nvrtc-builtins)(?P<library>[\w-]+)64_[\d_]+")
_DLL_FOLDERS = ("bin", "bin/x64", "bin/x86_64")  # of CUDA 12, of 13, and of pip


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
        if version := version_in(root):
            toolkits.setdefault(version, root)
    return toolkits


def folder_of(toolkit: Toolkit) -> Path:
    if toolkit.kit:
        return toolkit.kit.prefix
    if toolkit.folder:
        return toolkit.folder
    toolkits = installed()
    if toolkit.version not in toolkits:
        raise MachineError(
            f"CUDA {toolkit.version} is not installed. This machine has "
            f"{', '.join(toolkits) or 'none'}.",
            f"Install it: winget install Nvidia.CUDA --version {toolkit.version}. If it is in an "
            "unusual folder, give that to --cuda. --cuda 13.0 needs no installation.",
        )
    return toolkits[toolkit.version]


def find_cudnn(toolkit: Toolkit) -> dict[str, Path] | None:
    """The folders of cuDNN's header and DLL, and of its import library if it has one.

    It is unzipped anywhere, copied into the toolkit, put beside it by pip, or installed with a
    folder for each CUDA.
    """
    folder = folder_of(toolkit)
    roots = [folder]
    if not toolkit.kit:
        named = filter(None, map(os.environ.get, ("CUDNN_ROOT", "CUDNN_PATH")))
        releases = sorted(_programs().glob("NVIDIA/CUDNN/*"), key=lambda one: numbers(one.name))
        roots = [*map(Path, named), folder, folder.parent / "cudnn", *reversed(releases)]
    for root in roots:
        folders = _cudnn_folders(root, cuda_major=toolkit.version.split(".")[0])
        if {"include", "bin"} <= folders.keys():
            return folders
    return None


def _cudnn_folders(root: Path, cuda_major: str) -> dict[str, Path]:
    """The last match counts: the most specific layout, and in it the last CUDA by name."""
    folders = {}
    for part, name in {"include": "cudnn.h", "lib": "cudnn.lib", "bin": "cudnn64_*.dll"}.items():
        for layout in ("", "x64/", f"{cuda_major}.*/", f"{cuda_major}.*/x64/"):
            for file in sorted(root.glob(f"{part}/{layout}{name}")):
                folders[part] = file.parent
    return folders


def require_cudnn(toolkit: Toolkit) -> None:
    if not find_cudnn(toolkit):
        raise MachineError(
            f"There is no cuDNN for CUDA {toolkit.version} here.",
            "Install it from NVIDIA, or unzip it and set CUDNN_ROOT to that folder.",
        )


def dll_folders(toolkit: Toolkit) -> list[Path]:
    folders = [folder_of(toolkit) / name for name in _DLL_FOLDERS]
    if cudnn := find_cudnn(toolkit):
        folders.append(cudnn["bin"])
    return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]


def add_to(env: dict[str, str], toolkit: Toolkit) -> dict[str, str]:
    """`env` is that of vcvars. A pinned toolkit's wheels have been fetched."""
    if toolkit.kit:
        _assemble(toolkit.kit, env)
    root, cudnn = folder_of(toolkit), find_cudnn(toolkit)
    libraries = [root / "lib" / "x64"]
    if cudnn and "lib" in cudnn:
        libraries.append(cudnn["lib"])
    if lacking := _without_import_library(dll_folders(toolkit), libraries):
        libraries.append(_import_libraries_aside(lacking, env))
    env = with_path(env, dll_folders(toolkit)) | _NVCC
    env["LIB"] = ";".join([env["LIB"], *map(str, libraries)])
    env["CUDA_PATH"] = env[f"CUDA_PATH_V{toolkit.version.replace('.', '_')}"] = str(root)
    env["CUDACXX"] = (root / "bin" / "nvcc.exe").as_posix()  # CMake refuses backslashes here
    if cudnn:
        env["CUDNN_INCLUDE_DIR"] = str(cudnn["include"])
        env["CUDNN_LIB_DIR"] = str(cudnn.get("lib", libraries[-1]))
    return env


def _assemble(kit: Kit, env: dict[str, str]) -> None:
    """Lays NVIDIA's wheels out as its installer does, which is what CMake and others look for."""

    def make(scratch: Path, wheels: list[Path]) -> None:
        for wheel in wheels:
            _unpack(wheel, kit.prefix)
        libraries = kit.prefix / "lib" / "x64"
        lacking = _without_import_library([kit.prefix / "bin" / "x64"], [libraries])
        _make_import_libraries(lacking, libraries, env)

    kits.install_in_place(kit, make)


def _unpack(wheel: Path, root: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.namelist():
            if found := _IN_A_WHEEL.fullmatch(member):
                name = re.sub(r"^bin/(x86_64/|(?=[^/]+\.dll$))", "bin/x64/", found["name"])
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, (root / name).open("wb") as file:
                    shutil.copyfileobj(packed, file, 2**20)


def _without_import_library(folders: list[Path], libraries: list[Path]) -> dict[str, Path]:
    """Each such DLL by the name of its import library. NVIDIA's wheels have almost none."""
    lacking = {}
    for dll in sorted(dll for folder in folders for dll in folder.glob("*.dll")):
        if found := _LINKED_DLL.fullmatch(dll.stem):
            name = f"{found['library']}.lib"
            if not any((folder / name).exists() for folder in libraries):
                lacking[name] = dll
    return lacking


def _import_libraries_aside(dlls: dict[str, Path], env: dict[str, str]) -> Path:
    """For a toolkit that is not ours to write into."""
    digest = files.digest([(str(dll), dll.stat().st_mtime_ns) for dll in dlls.values()])
    folder = places.tools() / f"cuda-imports-{digest[:10]}"
    with files.locked(folder):
        if not folder.exists():
            with files.staged(folder) as partial:
                _make_import_libraries(dlls, partial, env)
    return folder


def _make_import_libraries(dlls: dict[str, Path], folder: Path, env: dict[str, str]) -> None:
    librarian = shutil.which("lib", path=env["PATH"]) or "lib"
    for name, dll in dlls.items():
        listing = (folder / name).with_suffix(".def")
        exports = sorted(binary.read_path(dll).exports)
        files.write(listing, "\n".join([f"LIBRARY {dll.name}", "EXPORTS", *exports]))
        command = [librarian, "/nologo", "/machine:x64", f"/def:{listing}", f"/out:{folder / name}"]
        done = process.capture(command, env=env)
        if done.code != 0:
            raise MachineError(
                f"lib.exe cannot make {name} from {dll}:\n{(done.output + done.errors).strip()}",
                "Check the free disk space, and run the same command again.",
            )
        files.remove(listing)

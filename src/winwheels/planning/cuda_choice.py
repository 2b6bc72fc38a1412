"""The CUDA toolkit that a request means: a pinned one, the machine's, or one in a folder.

toolchains/cuda.lock has a set "X.Y" for each pinned toolkit's compiler and runtime, and a set
"X.Y LIBRARY" for each of its libraries.
"""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from winwheels.errors import RecipeError, UsageError, suggest
from winwheels.formats import cuda
from winwheels.formats.lock import project_of
from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.formats.tool_locks import tool_lock
from winwheels.formats.toolchain import Toolchain
from winwheels.planning.plan import Kit, Toolkit

_WITHOUT_FILES = "cuda-toolkit"  # it only names the releases that belong together


def with_cuda_version(request: Request) -> Request:
    """`--cuda` takes a version as people type it, or a toolkit's folder."""
    typed = request.cuda
    if "/" not in typed and "\\" not in typed:
        return replace(request, cuda=typed and cuda.toolkit_version(typed))
    folder = Path(typed).expanduser().resolve()
    version = cuda.version_in(folder)
    if not version:
        raise UsageError(
            f"--cuda is {folder}, which has no bin/nvcc.exe or no include/cuda.h.",
            "Name a toolkit's folder, such as %CUDA_PATH% or site-packages/nvidia/cu13, or X.Y.",
        )
    return replace(request, cuda=cuda.toolkit_version(version), cuda_folder=folder)


def choose_toolkit(
    request: Request, toolchain: Toolchain, libraries: Sequence[str] = ()
) -> Toolkit | None:
    """`request` comes from `with_cuda_version`."""
    version = request.cuda
    if not version:
        return None
    cuda.check_toolset(version, toolchain)
    _check_names(libraries)
    pinned = [name for name in tool_lock("cuda").sets if " " not in name]
    if request.cuda_folder or version not in pinned:
        if request.rehearsal and not request.cuda_folder:
            raise UsageError(
                f"CUDA {version} must be installed on Windows, so a rehearsal cannot have it.",
                f"Choose a pinned toolkit: {', '.join(pinned)}.",
            )
        return Toolkit(version, folder=request.cuda_folder)
    if request.cudnn:
        libraries = (*libraries, "cudnn")
    to_run = _wheels([f"{version} {library}" for library in libraries])
    packages = tuple(dict.fromkeys((*_wheels([version]), *to_run)))
    return Toolkit(version, Kit.named(f"cuda{version}", packages, toolchain.host), to_run)


def _check_names(libraries: Sequence[str]) -> None:
    known = sorted({name.split()[1] for name in tool_lock("cuda").sets if " " in name})
    for library in libraries:
        if library not in known:
            raise RecipeError(
                f"`cuda-libraries` names '{library}', which is not pinned.",
                suggest(library, known),
            )


def _wheels(set_names: Sequence[str]) -> tuple[Source, ...]:
    sets = tool_lock("cuda").sets
    wheels = {wheel.name: wheel for name in set_names for wheel in sets[name].sources()}
    return tuple(wheels[name] for name in sorted(wheels) if project_of(name) != _WITHOUT_FILES)

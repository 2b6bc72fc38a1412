"""What every backend puts in front of nvcc."""

from pathlib import Path

from winwheels.formats import cuda
from winwheels.formats.request import Request
from winwheels.planning.backends.protocol import BuildContext, Call
from winwheels.planning.folders import Folders
from winwheels.planning.plan import Kits

_SCRIPT = Path(__file__).with_name("scripts") / "nvcc.py"


def is_launched(request: Request) -> bool:
    """The launcher gives nvcc flags that not every CUDA 12 has."""
    return cuda.numbers(request.cuda) >= (13,)


def launcher(kits: Kits, folders: Folders) -> list[str]:
    python = kits.build.program("python", "windows")
    return [python.as_posix(), "-I", (folders.setup / "nvcc.py").as_posix()]


def added_to(call: Call, context: BuildContext) -> Call:
    request = context.request
    if not request.cuda:
        return call
    env = {"CUDAARCHS": context.fill("{cuda_architectures}")}  # CMake's default targets
    if not is_launched(request):
        return call._replace(env=call.env | env)
    env["WINWHEELS_NVCC_WORK"] = context.folders.root.as_posix()
    if request.quick:
        env["WINWHEELS_NVCC_FLAGS"] = "--Ofast-compile=max -Xcompiler=/Od"
    if request.rehearsal:
        env["WINWHEELS_NVCC_REHEARSES"] = "1"
    words = launcher(context.kits, context.folders)
    return call._replace(
        env=call.env | env,
        options=call.options | {"CMAKE_CUDA_COMPILER_LAUNCHER": ";".join(words)},
        scripts=call.scripts | {"nvcc.py": _SCRIPT},
    )

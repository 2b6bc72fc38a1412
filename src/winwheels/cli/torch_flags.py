"""--torch, and --for-env, which stands for the flags that fit an installed Python."""

import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path

from msgspec.structs import replace

from winwheels import console
from winwheels.cli.verb import Arguments, Parser
from winwheels.errors import SmokeError, UsageError
from winwheels.formats import torch_build
from winwheels.formats.recipe import find_recipe
from winwheels.formats.request import Request
from winwheels.planning import locked_tools, official_torch
from winwheels.planning.choice import choose
from winwheels.planning.plan import Plan
from winwheels.system import process

_FLAGS = {
    "python": "--python",
    "torch_version": "--torch",
    "cuda": "--cuda",
    "cuda_arch": "--cuda-arch",
}


def declare_version(parser: Parser) -> None:
    text = "the official torch that an extension is for, such as 2.14.1+cu130"
    parser.flag("--torch", "VERSION", text, dest="torch_version")


def declare_for_env(parser: Parser) -> None:
    parser.flag("--for-env", "PATH", "for the Python, torch and GPU of this Windows environment")


def replace_for_env(arguments: Arguments) -> None:
    """With the flags that it stands for, also in the words that a rehearsal is given."""
    if not getattr(arguments, "for_env", ""):
        return
    found = _for_env(Path(arguments.for_env).expanduser(), arguments)
    vars(arguments).update(found, for_env="")
    flags = [word for name, value in found.items() for word in (_FLAGS[name], value)]
    console.say(f"--for-env stands for {process.show(flags) or 'no further flag'}", "plan")
    arguments.words = [*getattr(arguments, "words", ()), *flags, "--for-env="]


def _for_env(path: Path, typed: Arguments) -> dict[str, str]:
    """The value for each flag that was not typed, and that the recipe takes."""
    from winwheels.audit import site_packages

    environment = site_packages.locate(path)
    found = {} if typed.python else {"python": environment.python_version()}
    blocks = []
    if "origin" not in typed:  # or this is `new`, and there is no recipe yet
        _, recipe = find_recipe(typed.recipe)
        blocks = [block for version in recipe.versions for block in recipe.blocks(version)]
        if not any(block.torch_version for block in blocks):
            return found
    version = typed.torch_version
    if not version:
        version = _installed_torch(path, environment.dist_info(torch_build.PROJECT))
        if "+" not in version and vars(typed).get("cuda"):  # or --cuda would choose another
            version += "+cpu"
        found["torch_version"] = version
    toolkit = torch_build.parse(version).cuda
    if toolkit and official_torch.takes_cuda(blocks):
        if not typed.cuda:
            found["cuda"] = toolkit
        if typed.cuda_arch is None and (gpus := _gpus()):
            found["cuda_arch"] = ";".join(gpus)
    return found


def _installed_torch(path: Path, info: Path | None) -> str:
    """`info` is its .dist-info folder."""
    if not info:
        raise UsageError(f"{path} has no torch.", "Install one there, or name one with --torch.")
    installer = info / "INSTALLER"
    if installer.is_file() and installer.read_bytes().strip() == b"conda":
        raise UsageError(
            f"The torch of {path} is conda's build, and not an official wheel.",
            "Install torch there with pip, or name an official one with --torch.",
        )
    return str(torch_build.parse(info.stem.partition("-")[2]))


def _gpus() -> list[str]:
    """The compute capabilities of this machine's cards. nvidia-smi comes with their driver."""
    program = shutil.which("nvidia-smi")
    if not program:
        return []
    answer = process.capture([program, "--query-gpu=compute_cap", "--format=csv,noheader"])
    return sorted(set(answer.output.split())) if answer.code == 0 else []


def lock_if_new(request: Request) -> None:
    """A build for a torch that the lock lacks adds it first. Every other pin stays."""
    choice = choose(request)
    if request.offline or locked_tools.has_sets(choice):
        return
    official_torch.check_toolchain(choice.request, choice.settings, choice.toolchain)
    from winwheels.pin import pin

    with redirect_stdout(sys.stderr):  # standard output is for the build's result
        pin(replace(request, source=None, defines={}), "")


def refuse_compile_alone(plan: Plan) -> None:
    build = torch_build.parse(plan.request.torch_version)
    raise SmokeError(
        f"{plan.recipe} was compiled against the headers of torch {build}, and its GPU code was "
        "audited. It could not be linked in full or run, so this is no pass.",
        f"Build it on Windows. A rehearsal with --torch {build.release} and no --cuda runs its "
        "code for the CPU against our own torch.",
    )

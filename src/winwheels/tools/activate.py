"""A toolchain's environment, ready to run its compilers in."""

import os
import shutil
from pathlib import Path

from msgspec.structs import astuple, replace

from winwheels.errors import MachineError
from winwheels.formats.target import COMPILER_FOLDER
from winwheels.formats.toolchain import Toolchain
from winwheels.planning.locked_tools import toolchain_kit
from winwheels.planning.placeholders import fill_toolchain
from winwheels.planning.plan import Kit, Plan, Toolkit
from winwheels.system import files, places
from winwheels.tools import allocator, cuda_toolkit, environment, kits, vcvars, venvs, visual_studio


def activate(
    toolchain: Toolchain, kit: Kit, home: Path, temp: Path, toolkit: Toolkit | None = None
) -> dict[str, str]:
    """The environment of a developer's prompt.

    Tools such as Inductor split `CXX` at spaces, so a compiler on `PATH` goes by its bare name.
    """
    env = _with_whole_paths(toolchain, kit, home, temp, toolkit)
    for name in ("CC", "CXX"):
        compiler = Path(env.get(name, ""))
        if " " not in str(compiler) or not compiler.exists():
            continue
        on_path = shutil.which(compiler.stem, path=env["PATH"])
        if on_path and compiler.samefile(on_path):
            env[name] = compiler.stem
    return env


def _with_whole_paths(
    toolchain: Toolchain, kit: Kit, home: Path, temp: Path, toolkit: Toolkit | None
) -> dict[str, str]:
    kits.install(kit)
    home.mkdir(parents=True, exist_ok=True)
    temp.mkdir(parents=True, exist_ok=True)
    env = environment.bare(home, temp)
    if toolchain.toolset:
        env = vcvars.variables(toolchain, env)
        # All of a user's compilers share one mspdbsrv.exe by default. Ours ends with our command,
        # which would fail another build's compiler.
        env["_MSPDBSRV_ENDPOINT_"] = f"winwheels-{files.digest(os.getpid(), temp)[:16]}"
    if toolkit:
        env = cuda_toolkit.add_to(env, toolkit)
    env = environment.with_path(env, (environment.expand(p, env) for p in toolchain.path))
    env |= {name.upper(): environment.expand(value, env) for name, value in toolchain.env.items()}
    if toolchain.toolset:
        _require_compiler(toolchain, env)
    return env


def _require_compiler(toolchain: Toolchain, env: dict[str, str]) -> None:
    compiler = env.get("CXX", "cl")
    if not shutil.which(compiler, path=env["PATH"]):
        instance = visual_studio.find(toolchain).instance
        command = toolchain.install or visual_studio.install_command(toolchain, instance)
        raise MachineError(
            f"The {toolchain.name} toolchain needs {compiler}.", f"Install it: {command}"
        )


def _pinned(toolkit: Toolkit | None) -> list[Kit]:
    return [toolkit.kit] if toolkit and toolkit.kit else []


def tool_environment(plan: Plan) -> dict[str, str]:
    """Install all that a plan runs, and give an environment with none of the recipe's settings."""
    wanted = [*astuple(plan.kits), *_pinned(plan.toolkit)]
    kits.fetch(wanted, plan.smoke.packages, offline=plan.request.offline)
    folders = plan.folders
    env = _with_whole_paths(
        plan.toolchain,
        plan.kits.toolchain,
        folders.home,
        files.fresh_folder(folders.temp),
        plan.toolkit,
    )
    kits.install(plan.kits.tools)
    kits.install(plan.kits.libraries)
    kits.install(plan.kits.openmp)
    kits.install(plan.kits.allocator)
    kits.install(plan.kits.target_python)
    if not plan.is_under_wine:  # there it is made once Wine runs
        venvs.install(plan.kits.build, plan.kits.host_python)
    env = environment.with_path(env, plan.path)
    return env | allocator.environment(plan.kits.allocator, for_cmake=not plan.is_under_wine)


def build_environment(plan: Plan) -> dict[str, str]:
    """The tools' environment with the plan's own variables."""
    env = tool_environment(plan)
    if plan.toolkit:
        env |= _for_nvccs_launcher(plan, env)
    return env | {name: environment.expand(value, env) for name, value in plan.env.items()}


def _for_nvccs_launcher(plan: Plan, env: dict[str, str]) -> dict[str, str]:
    """What only this machine knows: the programs behind its cache's entries, and its memory."""
    compilers = (Path(env["CUDACXX"]), Path(env["VCTOOLSINSTALLDIR"], COMPILER_FOLDER, "cl.exe"))
    return {
        "WINWHEELS_NVCC_TOOLS": files.digest([files.sha256_of(one) for one in compilers]),
        "WINWHEELS_NVCC_JOBS": str(plan.pools.cuda),
    }


def activate_alone(
    toolchain: Toolchain, toolkit: Toolkit | None = None, *, offline: bool
) -> dict[str, str]:
    """A toolchain's environment outside any build."""
    kit, scratch = toolchain_kit(toolchain), places.claim_work() / "tmp"
    kits.fetch([kit, *_pinned(toolkit)], offline=offline)
    # These may hold placeholders that only a build can fill.
    toolchain = replace(toolchain, runtime=(), licenses=(), runtime_licenses={})
    toolchain = fill_toolchain(toolchain, {"toolchain": kit.prefix})
    return activate(toolchain, kit, scratch, scratch, toolkit)

"""The commands, variables and CMake options of a build."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from winwheels.formats import cuda
from winwheels.formats.recipe import Options
from winwheels.formats.toolchain import Toolchain
from winwheels.handover.drives import Drives
from winwheels.planning import backends, libraries, official_torch
from winwheels.planning.backends import library_settings, nvcc
from winwheels.planning.backends.protocol import BuildContext, Call
from winwheels.planning.choice import Choice, python_host
from winwheels.planning.folders import Folders
from winwheels.planning.locked_tools import build_requirements
from winwheels.planning.placeholders import Values, fill, fill_each, fill_toolchain, values_of
from winwheels.planning.plan import JobPools, Kits

EPOCH = 315532800  # 1980, the first time that a zip file can hold


class Invocation(NamedTuple):
    toolchain: Toolchain  # with its placeholders filled in
    path: tuple[str, ...]
    env: dict[str, str]
    options: dict[str, str]
    compile_flags: tuple[str, ...]
    commands: tuple[tuple[str, ...], ...]
    scripts: dict[str, Path]


def describe(
    choice: Choice,
    folders: Folders,
    kits: Kits,
    archs: tuple[cuda.Arch, ...],
    pools: JobPools,
    label: str,
    imported: Sequence[str],
) -> Invocation:
    """`imported` are the recipes among the needs that the build imports."""
    request, settings = choice.request, choice.settings
    values = values_of(choice, folders, kits, archs, label)
    runtime = settings.runtime + choice.toolchain.runtime
    toolchain = fill_toolchain(replace(choice.toolchain, runtime=runtime), values)
    context = BuildContext(
        request=request,
        toolchain=toolchain,
        settings=settings,
        folders=folders,
        kits=kits,
        fill=partial(fill, values=values),
        requirements=build_requirements(choice),
        is_under_wine=choice.is_under_wine,
    )
    call = nvcc.added_to(backends.of(settings).call(context), context)
    if backends.of(settings).MAKES_WHEEL or request.torch_version:
        call = call._replace(env=call.env | official_torch.arch_variables(request, archs))

    flags = _compile_flags(context, call)
    options = _our_options(context, flags, pools) | call.options
    options |= _merged(toolchain.options, settings.options)
    invocation = Invocation(
        toolchain=toolchain,
        path=_path(context),
        env=_environment(context, call, fill_each(settings.env, values), imported),
        options={name: _option_text(value, values) for name, value in options.items()},
        compile_flags=tuple(fill(flags, values).split()),
        commands=call.commands,
        scripts=call.scripts,
    )
    return _for_wine(invocation, kits.drives(folders)) if choice.is_under_wine else invocation


def _for_wine(linux: Invocation, drives: Drives) -> Invocation:
    """With Windows' paths in all that its programs read. Linux starts each command's first word."""
    env = {}
    for name, value in (linux.toolchain.env | linux.env).items():
        if name.endswith("PATH"):
            value = value.replace(":/", ";/")
        env[name] = drives.to_windows(value)
    return linux._replace(
        env=env,
        options={name: drives.to_windows(value) for name, value in linux.options.items()},
        commands=tuple((first, *map(drives.to_windows, rest)) for first, *rest in linux.commands),
    )


def _compile_flags(context: BuildContext, call: Call) -> str:
    toolchain = context.toolchain
    flags = library_settings.flags(context, toolchain.flags)
    if context.request.quick:
        flags += toolchain.quick_flags
    flags += call.flags
    if context.request.debug_info:
        flags += toolchain.debug_flags
    return " ".join(flags)


def _our_options(context: BuildContext, flags: str, pools: JobPools) -> Options:
    """hooks.cmake and rules.cmake read the WINWHEELS_ ones."""
    toolchain, folders = context.toolchain, context.folders
    includes = [f"{{recipe}}/cmake/{name}" for name in context.settings.cmake_include]
    ninja = context.kits.build.program("ninja", python_host(toolchain.host, context.settings))
    options: Options = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_MAKE_PROGRAM": ninja.as_posix(),
        "CMAKE_USER_MAKE_RULES_OVERRIDE": (folders.setup / "rules.cmake").as_posix(),
        "CMAKE_PROJECT_TOP_LEVEL_INCLUDES": (folders.setup / "hooks.cmake").as_posix(),
        JobPools.OPTION: str(pools),
        "CMAKE_JOB_POOL_LINK": "winwheels_link",
        "CMAKE_FIND_USE_PACKAGE_REGISTRY": False,
        "WINWHEELS_COMPILER_ID": toolchain.compiler_id,
        "WINWHEELS_LAST_FLAGS": flags,
        "WINWHEELS_INCLUDES": ";".join(includes),
    }
    if context.request.debug_info:
        options["WINWHEELS_LINK_FLAGS"] = ";".join(toolchain.debug_link_flags)
    if toolchain.compiler_cache:
        options["CMAKE_C_COMPILER_LAUNCHER"] = toolchain.compiler_cache
        options["CMAKE_CXX_COMPILER_LAUNCHER"] = toolchain.compiler_cache
    if toolchain.host == "linux" and not context.is_under_wine:
        options["CMAKE_CROSSCOMPILING_EMULATOR"] = folders.emulator.as_posix()
        if context.kits.libraries.packages:
            options["CMAKE_FIND_ROOT_PATH"] = "{libraries}"
    return options


def _merged(of_toolchain: Options, of_recipe: Options) -> Options:
    """A recipe's options win, but its compiler and linker flags follow those of the toolchain."""
    merged = of_toolchain | of_recipe
    for name, value in of_recipe.items():
        needed = of_toolchain.get(name) or of_toolchain.get(f"{name}_INIT")
        if needed and re.fullmatch(r"CMAKE_\w+_FLAGS(_INIT)?", name):
            merged[name] = f"{needed} {value}"
    return merged


def _option_text(value: str | bool | int, values: Values) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return fill(str(value), values)


def _path(context: BuildContext) -> tuple[str, ...]:
    folders = [Path(context.tool("python")).parent]
    if context.kits.tools.packages:
        inside = "Library/bin" if context.toolchain.host == "windows" else "bin"
        folders.append(context.kits.tools.prefix / inside)
    if context.kits.libraries.packages:
        folders.append(context.kits.libraries.prefix / libraries.FOLDER / "bin")
    return tuple(folder.as_posix() for folder in folders)


def _environment(
    context: BuildContext, call: Call, of_recipe: dict[str, str], imported: Sequence[str]
) -> dict[str, str]:
    toolchain, folders = context.toolchain, context.folders
    env = {
        "CMAKE_GENERATOR": "Ninja",
        "SOURCE_DATE_EPOCH": str(EPOCH),
        "PYTHONHASHSEED": "0",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
        "PIP_NO_INDEX": "1",
        "TZ": "UTC",
        "GIT_CEILING_DIRECTORIES": folders.root.as_posix(),
    }
    if toolchain.cmake_file:
        env["CMAKE_TOOLCHAIN_FILE"] = (folders.setup / toolchain.cmake_file.name).as_posix()
    if toolchain.host == "linux":  # a folder that is not there, in place of the host's
        env["PKG_CONFIG_LIBDIR"] = (folders.setup / "pkgconfig").as_posix()
    env |= call.env | of_recipe | library_settings.environment(context, of_recipe)

    # The backend's hooks must stay first.
    module_path = [call.env.get("PYTHONPATH"), of_recipe.get("PYTHONPATH")]
    module_path += [(folders.needs / recipe).as_posix() for recipe in imported]
    if any(module_path):
        separator = ";" if toolchain.host == "windows" else ":"
        env["PYTHONPATH"] = separator.join(filter(None, module_path))
    return env

"""Works out a build's environment, CMake options and commands, and fills in `{placeholders}`."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from winwheels.errors import RecipeError, suggest
from winwheels.formats import cuda
from winwheels.formats.recipe import Options, Settings
from winwheels.formats.request import Request
from winwheels.formats.toolchain import Toolchain
from winwheels.planning import backends
from winwheels.planning.backends.protocol import Site
from winwheels.planning.plan import Folders, Kit, Kits
from winwheels.system import places
from winwheels.system.places import Host

EPOCH = 315532800  # 1980, the first time that a zip file can hold
_GIB_PER_LINK, _GIB_PER_CUDA_JOB = 4, 5

Values = Mapping[str, str | Path | Callable[[], str]]


class Invocation(NamedTuple):
    toolchain: Toolchain
    path: tuple[str, ...]
    env: dict[str, str]
    options: dict[str, str]
    commands: tuple[tuple[str, ...], ...]
    scripts: dict[str, Path] = {}


def program(venv: Kit, name: str, host: Host = places.HOST) -> Path:
    return venv.prefix / (f"Scripts/{name}.exe" if host == "windows" else f"bin/{name}")


def cmake_files(toolchain: Toolchain) -> list[Path]:
    ours = sorted(Path(__file__).parent.glob("*.cmake"))
    if file := toolchain.cmake_file:  # with whatever else bears its name, for it to read
        beside = sorted(file.parent.glob(f"{file.stem}.*"))
        ours += [path for path in beside if path.suffix not in (".toml", ".lock")]
    return ours


def fill(text: str, values: Values) -> str:
    """Replace each {name}. {{name}} gives {name}; ${name} and {env:NAME} stay for later."""

    def replacement(match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        if match[2] not in values:
            raise RecipeError(
                f"'{text}' has the unknown placeholder {match[0]}.", suggest(match[2], values)
            )
        value = values[match[2]]
        return (
            value() if callable(value) else value.as_posix() if isinstance(value, Path) else value
        )

    return re.sub(r"\{(\{[a-z_]+\})\}|(?<!\$)\{([a-z_]+)\}", replacement, text)


def fill_toolchain(toolchain: Toolchain, values: Values) -> Toolchain:
    lists = ("scripts", "path", "runtime", "licenses")
    return replace(
        toolchain,
        env={name: fill(value, values) for name, value in toolchain.env.items()},
        runtime_licenses={dll: fill(x, values) for dll, x in toolchain.runtime_licenses.items()},
        compiler_cache=fill(toolchain.compiler_cache, values),
        **{key: tuple(fill(item, values) for item in getattr(toolchain, key)) for key in lists},
    )


def option_texts(options: Options, values: Values) -> dict[str, str]:
    return {
        name: ("ON" if value else "OFF") if isinstance(value, bool) else fill(str(value), values)
        for name, value in options.items()
    }


def describe(
    request: Request,
    toolchain: Toolchain,
    settings: Settings,
    folders: Folders,
    kits: Kits,
    archs: tuple[cuda.Arch, ...],
    memory: float,
    label: str,
    requirements: tuple[str, ...],
    imported: Sequence[Path],
) -> Invocation:
    def tool(name: str) -> str:
        return program(kits.build, name, toolchain.host).as_posix()

    values: Values = {
        "version": request.version,
        "wheel_version": f"{request.version}+{label}" if label else request.version,
        "work": folders.root,
        "source": folders.source,
        "build": folders.build,
        "needs": folders.needs,
        "recipe": folders.setup / "recipe",
        "toolchain": kits.toolchain.prefix,
        "tools": kits.tools.prefix,
        "openmp": kits.openmp.prefix,
        "venv": kits.build.prefix,
        "python": tool("python"),
        "target_python": kits.target_python.prefix,
        "cuda_arch": lambda: cuda.dotted_list(archs),
        "cuda_architectures": cuda.cmake_list(archs),
    }
    paths = {name: path.as_posix() for name, path in values.items() if isinstance(path, Path)}
    values = {**values, **{f"{n}_backslashed": p.replace("/", "\\") for n, p in paths.items()}}
    toolchain = replace(toolchain, runtime=settings.runtime + toolchain.runtime)
    toolchain = fill_toolchain(toolchain, values)
    site = Site(request, toolchain, settings, folders, tool, kits, partial(fill, values=values))
    call = backends.of(settings).call(site._replace(requirements=requirements))
    flags = (*toolchain.flags, *(toolchain.quick_flags if request.quick else ()), *call.flags)
    flags += toolchain.debug_flags if request.debug_info else ()
    includes = (f"{{recipe}}/cmake/{name}" for name in settings.cmake_include)
    links, cuda_jobs = (max(1, int(memory / gib)) for gib in (_GIB_PER_LINK, _GIB_PER_CUDA_JOB))
    options: Options = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_MAKE_PROGRAM": tool("ninja"),
        "CMAKE_USER_MAKE_RULES_OVERRIDE": (folders.setup / "rules.cmake").as_posix(),
        "CMAKE_PROJECT_TOP_LEVEL_INCLUDES": (folders.setup / "hooks.cmake").as_posix(),
        "CMAKE_JOB_POOLS": f"winwheels_link={links};winwheels_cuda={cuda_jobs}",
        "CMAKE_JOB_POOL_LINK": "winwheels_link",
        "CMAKE_FIND_USE_PACKAGE_REGISTRY": False,
        "WINWHEELS_COMPILER_ID": toolchain.compiler_id,
        "WINWHEELS_LAST_FLAGS": " ".join(flags),
        "WINWHEELS_INCLUDES": ";".join(includes),
    }
    if request.debug_info:
        options["WINWHEELS_LINK_FLAGS"] = ";".join(toolchain.debug_link_flags)
    if toolchain.compiler_cache:
        options |= {f"CMAKE_{c}_COMPILER_LAUNCHER": toolchain.compiler_cache for c in ("C", "CXX")}
    if toolchain.host == "linux":
        options["CMAKE_CROSSCOMPILING_EMULATOR"] = folders.emulator.as_posix()
    options |= call.options
    env = _environment(folders, toolchain) | call.env
    own = {name: fill(value, values) for name, value in settings.env.items()}
    # The backend's hooks must stay first.
    modules = [env.get("PYTHONPATH"), own.get("PYTHONPATH"), *(p.as_posix() for p in imported)]
    if joined := (";" if toolchain.host == "windows" else ":").join(filter(None, modules)):
        own["PYTHONPATH"] = joined

    own_tools = kits.tools.prefix / ("Library/bin" if toolchain.host == "windows" else "bin")
    path = [Path(tool("python")).parent.as_posix()]
    return Invocation(
        toolchain=toolchain,
        path=(*path, own_tools.as_posix()) if kits.tools.packages else tuple(path),
        env=env | own,
        options=option_texts(options | _merged(toolchain.options, settings.options), values),
        commands=call.commands,
        scripts=call.scripts,
    )


def _merged(toolchains: Options, recipes: Options) -> Options:
    """A recipe's options win, but its compiler and linker flags follow those of the toolchain."""
    merged = toolchains | recipes
    for name, value in recipes.items():
        if re.fullmatch(r"CMAKE_\w+_FLAGS(_INIT)?", name):
            needed = toolchains.get(name) or toolchains.get(f"{name}_INIT")
            merged[name] = f"{needed} {value}" if needed else value
    return merged


def _environment(folders: Folders, toolchain: Toolchain) -> dict[str, str]:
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
    return env

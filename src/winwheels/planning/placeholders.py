"""The {names} that recipes and toolchains can use in their values."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from winwheels.errors import RecipeError, suggest
from winwheels.formats import cuda
from winwheels.formats.toolchain import Toolchain
from winwheels.planning import libraries
from winwheels.planning.choice import Choice, python_host
from winwheels.planning.folders import Folders
from winwheels.planning.naming import with_label
from winwheels.planning.plan import Kits

# A function is for a value that some builds cannot have, and is called only if it is used.
Values = Mapping[str, str | Path | Callable[[], str]]

_PLACEHOLDER = re.compile(r"\{(?P<escaped>\{[a-z_]+\})\}|(?<!\$)\{(?P<name>[a-z_]+)\}")


def values_of(
    choice: Choice, folders: Folders, kits: Kits, archs: tuple[cuda.Arch, ...], label: str
) -> Values:
    paths = {
        "work": folders.root,
        "source": folders.source,
        "build": folders.build,
        "needs": folders.needs,
        "recipe": folders.setup / "recipe",
        "toolchain": kits.toolchain.prefix,
        "tools": kits.tools.prefix,
        "libraries": kits.libraries.prefix / libraries.FOLDER,
        "openmp": kits.openmp.prefix,
        "venv": kits.build.prefix,
        "target_python": kits.target_python.prefix,
    }
    backslashed = {}
    for name, path in paths.items():
        backslashed[f"{name}_backslashed"] = path.as_posix().replace("/", "\\")
    return {
        "version": choice.request.number,
        "wheel_version": with_label(choice.request.number, label),
        "python": kits.build.program("python", python_host(choice.toolchain.host, choice.settings)),
        "cuda_arch": lambda: cuda.dotted_list(archs),
        "cuda_architectures": cuda.cmake_list(archs),
        **paths,
        **backslashed,
    }


def fill(text: str, values: Values) -> str:
    """Replace each {name}. {{name}} gives {name}; ${name} and {env:NAME} stay for later."""

    def replacement(match: re.Match[str]) -> str:
        if match["escaped"]:
            return match["escaped"]
        value = values.get(match["name"])
        if value is None:
            raise RecipeError(
                f"'{text}' has the unknown placeholder {match[0]}.", suggest(match["name"], values)
            )
        if isinstance(value, Path):
            return value.as_posix()
        return value() if callable(value) else value

    return _PLACEHOLDER.sub(replacement, text)


def fill_each(texts: Mapping[str, str], values: Values) -> dict[str, str]:
    return {name: fill(text, values) for name, text in texts.items()}


def fill_toolchain(toolchain: Toolchain, values: Values) -> Toolchain:
    def filled(texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(fill(text, values) for text in texts)

    return replace(
        toolchain,
        env=fill_each(toolchain.env, values),
        compiler_cache=fill(toolchain.compiler_cache, values),
        scripts=filled(toolchain.scripts),
        path=filled(toolchain.path),
        runtime=filled(toolchain.runtime),
        licenses=filled(toolchain.licenses),
        runtime_licenses=fill_each(toolchain.runtime_licenses, values),
    )

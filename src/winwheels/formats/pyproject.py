"""What a source's pyproject.toml requires for its build."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from packaging.requirements import InvalidRequirement, Requirement

from winwheels.errors import RecipeError
from winwheels.formats import document
from winwheels.system.text import read_text

_WITHOUT_BUILD_SYSTEM = "setuptools>=40.8.0"  # what PEP 517's front ends take then


class _BuildSystem(msgspec.Struct):
    requires: list[str]


def build_requires(pyproject: Mapping[str, Any]) -> list[str]:
    """`[build-system].requires` as written. Raises msgspec.ValidationError if it is no list."""
    if "build-system" not in pyproject:
        return [_WITHOUT_BUILD_SYSTEM]
    return msgspec.convert(pyproject["build-system"], _BuildSystem).requires


def read_build_requirements(path: Path) -> list[Requirement]:
    """The build requirements of the pyproject.toml at `path`, which need not exist."""
    text = read_text(path, document.SIZE_LIMIT) if path.is_file() else ""
    try:
        return [Requirement(want) for want in build_requires(tomllib.loads(text))]
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, InvalidRequirement) as error:
        raise RecipeError(
            f"{path} has no valid `requires` list in [build-system]: {error}",
            "Correct that file with a patch.",
        ) from None

"""Recognises an extension of torch, and says what its recipe and its lock need."""

import re
from contextlib import suppress
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from winwheels.errors import FetchError, UsageError
from winwheels.fetch import registries, torch_index
from winwheels.fetch.download import Unavailable
from winwheels.formats import target, torch_build
from winwheels.formats.lock import project_named
from winwheels.formats.recipe import Settings
from winwheels.formats.torch_build import PROJECT
from winwheels.pin.project import Project, parsed
from winwheels.planning import official_torch
from winwheels.system.credentials import public
from winwheels.wording import some

_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hpp", ".cuh")
_INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^">]+)', re.MULTILINE)
_OF_TORCH = ("torch/", "ATen/", "c10/")
_CUDA_LIBRARIES = ("cublas", "cufft", "curand", "cusolver", "cusparse")
_IN_ATENS_HEADERS = ("cublas", "cusolver", "cusparse")  # ATen/cuda/CUDAContext.h includes theirs
_STABLE = ("torch/csrc/stable/", "torch/headeronly/", "torch/csrc/inductor/aoti_torch/c/")
_BUILDS_WITH_IT = re.compile(r"cpp_extension|find_package\s*\(\s*Torch\b")
# As in os.getenv("X_FORCE_BUILD", "FALSE") == "TRUE".
_SWITCH = r"""["'](\w*{})["'](?:[^\n=]*==\s*["'](\w+)["'])?"""
_GIB_PER_JOB, _GIB_PER_CUDA_JOB = 2, 4  # torch's headers are large


def is_extension(project: Project) -> bool:
    scripts = project.read("setup.py") + project.read("CMakeLists.txt")
    is_required = PROJECT in map(project_named, project.to_build)
    return project.has_backend and (is_required or bool(_BUILDS_WITH_IT.search(scripts)))


def recipe_keys(project: Project, typed: str) -> dict[str, Any]:
    """`typed` is the value of --torch."""
    included: set[str] = set()
    for name in project.names:
        if name.endswith(_COMPILED):
            included.update(_INCLUDE.findall(project.read(name)))
    of_torch = [header for header in included if header.startswith(_OF_TORCH)]
    keys = {
        "torch-version": str(torch_build.parse(typed or _newest(project))),
        "torch-stable-abi": bool(of_torch) and all(one.startswith(_STABLE) for one in of_torch),
        "memory-per-job": _GIB_PER_JOB,
        "env": _switches(project, "FORCE_BUILD"),  # or it would download a ready-made wheel
    }
    if any(name.endswith(".cu") for name in project.names):
        with_cuda: dict[str, Any] = {"cuda": True, "memory-per-job": _GIB_PER_CUDA_JOB}
        if libraries := _cuda_libraries(included):
            with_cuda["cuda-libraries"] = libraries
        # Or it would leave its kernels out on a machine that has no GPU.
        if env := _switches(project, "FORCE_CUDA"):
            with_cuda["env"] = env
        keys["when"] = [with_cuda]
    return keys


def _cuda_libraries(included: set[str]) -> list[str]:
    found = {name for name in _CUDA_LIBRARIES if any(one.startswith(name) for one in included)}
    if any(header.startswith("ATen/cuda/") for header in included):
        found.update(_IN_ATENS_HEADERS)
    return sorted(found)


def others(requirements: list[str]) -> list[str]:
    return [want for want in requirements if project_named(want) != PROJECT]


def _switches(project: Project, ending: str) -> dict[str, str]:
    """The variables of that name which setup.py reads, each with the value that turns it on."""
    found: dict[str, str] = {}
    for name, value in re.findall(_SWITCH.format(ending), project.read("setup.py")):
        found.setdefault(name, value or "1")
    return found


def _newest(project: Project) -> str:
    allowed = SpecifierSet()
    for want in map(parsed, (*project.to_build, *project.to_run)):
        if want and project_named(want.name) == PROJECT:
            allowed &= want.specifier
    releases = [version for version in _on_pips_indexes() if not version.local]
    if newest := max(allowed.filter(releases), default=None):
        return str(newest)
    raise UsageError(
        f"No index has a torch{allowed} for Windows.", "Name a build with --torch VERSION."
    )


def _on_pips_indexes() -> set[Version]:
    found: set[Version] = set()
    for index in registries.pypi_indexes():
        with suppress(Unavailable):
            found |= _for_windows(index)
    return found


def _for_windows(index: str) -> set[Version]:
    found = set()
    for link in registries.project_files(index, PROJECT):
        if link.file.endswith(f"{target.WHEEL_TAG}.whl") and not link.is_yanked:
            with suppress(InvalidWheelFilename):
                found.add(parse_wheel_filename(link.file)[1])
    return found


def wants(key: str) -> list[str]:
    """For the sets of a lock that have this key. == would also take a build with a label."""
    if key in ("", official_torch.OWN_KEY):
        return []
    return [f"{PROJECT}==={key.removeprefix(official_torch.KEY)}"]


def index_to_ask(key: str, settings: Settings) -> str:
    """Beside pip's own. PyTorch's is not asked for a build that those have."""
    index = official_torch.index(key, settings)
    if not index:
        return ""
    version = Version(key.removeprefix(official_torch.KEY))
    if not settings.torch_index and version in _on_pips_indexes():
        return ""
    index = torch_index.url_of(index)
    try:
        there = _for_windows(index)
    except Unavailable as error:
        raise FetchError(
            f"The index for torch {version} cannot be read: {error}",
            "Check the label after the +, and the network. `torch-index` names a mirror.",
        ) from None
    if version not in there:
        raise UsageError(
            f"{public(index)} has no torch {version} for Windows.",
            f"It has {some([str(one) for one in sorted(there, reverse=True)], 6) or 'none'}.",
        )
    return index

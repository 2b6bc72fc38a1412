"""The names of a build's wheel and work folder, and the Pythons that they stand for."""

import re
from pathlib import Path

from packaging.utils import canonicalize_name

from winwheels.formats import cpython, target
from winwheels.formats.recipe import When
from winwheels.formats.tool_locks import DEFAULT_PYTHON, pythons
from winwheels.formats.toolchain import REHEARSED
from winwheels.planning import backends, official_torch
from winwheels.planning.choice import Choice
from winwheels.planning.plan import Wheel
from winwheels.system import files, places


def describe_wheel(choice: Choice, *, is_patched: bool) -> Wheel:
    request, settings = choice.request, choice.settings
    for_any_python = (settings.python_tag or backends.of(settings).PYTHON_TAG) == "py3"
    is_abi3 = not for_any_python and request.python in _abi3_pythons(settings.abi3)
    if for_any_python:
        tag = "py3-none"
    elif is_abi3:
        tag = f"{cpython.abi_tag(settings.abi3 or '')}-abi3"
    else:
        tag = cpython.wheel_tags(request.python)

    distribution = settings.distribution or request.recipe
    project = canonicalize_name(distribution).replace("-", "_")
    label = _label(choice, is_patched)
    return Wheel(
        name=f"{project}-{with_label(request.number, label)}-{tag}-{target.WHEEL_TAG}.whl",
        distribution=distribution,
        summary=choice.recipe.summary,
        label=label,
        licenses=settings.licenses,
        holds=settings.wheel_holds,
        accept=settings.accept,
        packages=settings.packages,
        requires=(*settings.requires, *official_torch.requirements(request, settings)),
        for_any_python=for_any_python,
        is_abi3=is_abi3,
    )


def with_label(version: str, label: str) -> str:
    return f"{version}+{label}" if label else version


def _label(choice: Choice, is_patched: bool) -> str:
    """The local part of the wheel's version."""
    request, settings = choice.request, choice.settings
    parts = [*(settings.label or "").split("."), *choice.toolchain.labels, _variant_label(choice)]
    if request.cuda:
        parts.append(f"cu{request.cuda}")
    if request.cudnn:
        parts.append("cudnn")
    parts += official_torch.label_parts(request, settings)
    if request.debug_info:
        parts.append("pdb")
    # pip would take a patched wheel of the published name and version for the one that it has.
    if is_patched and backends.of(settings).MAKES_WHEEL and not any(parts):
        parts.append("patched")
    if settings.local_label is False:
        parts = []
    parts += request.modes
    return ".".join(re.sub("[^a-z0-9]", "", part.lower()) for part in parts if part)


def _variant_label(choice: Choice) -> str:
    """Two variants must not share a file name. The first needs no mark."""
    if choice.request.variant in choice.recipe.variants[:1]:
        return ""
    for block in choice.recipe.blocks(choice.request.version):
        if isinstance(block, When) and block.variant and block.distribution:
            return ""
    return choice.request.variant


def _abi3_pythons(oldest: str | None) -> list[str]:
    """The Pythons that a wheel for the stable ABI serves, the oldest first."""
    if not oldest:
        return []
    served = []
    for python in sorted(pythons(), key=cpython.numbers):
        is_new_enough = cpython.numbers(python) >= cpython.numbers(oldest)
        if is_new_enough and not cpython.is_free_threaded(python):
            served.append(python)
    return served


def build_python(choice: Choice, wheel: Wheel) -> str:
    """A wheel that serves several Pythons is built with one, so --python recompiles nothing."""
    if wheel.for_any_python:
        return DEFAULT_PYTHON
    if wheel.is_abi3:
        return _abi3_pythons(choice.settings.abi3)[0]
    return choice.request.python


def work_folder(choice: Choice, wheel: Wheel) -> str:
    """It is named for what is built, and not for its inputs, so that an edit rebuilds little."""
    request, toolchain = choice.request, choice.toolchain.name
    if request.rehearsal:  # in place of the toolchain's name, so that paths stay about as long
        toolchain = toolchain.replace(REHEARSED, "") + "rehearsal"
    parts = [request.recipe, request.version, request.variant, toolchain]
    if wheel.is_abi3:
        parts.append("abi3")
    elif not wheel.for_any_python:
        parts.append(f"py{request.python}")
    if request.cuda:
        parts.append(f"cu{request.cuda}")
    parts.append(official_torch.folder_part(request, choice.settings))
    if request.quick:
        parts.append("quick")
    if request.debug_info:
        parts.append("pdb")
    name = "-".join(filter(None, parts))
    return name if places.is_plain(Path(name)) else files.digest(name)[:16]

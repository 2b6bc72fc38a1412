"""Completes a backend's wheel, unpacked: local version, tag, licences and DLLs."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.utils import parse_wheel_filename

from winwheels.errors import WheelError, suggest
from winwheels.formats import target
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.tools.activate import tool_environment
from winwheels.wheel import (
    builder_paths,
    debug_info,
    expectations,
    library_dlls,
    nvidia_dlls,
    runtime_dlls,
)
from winwheels.wheel.dependencies import add_dependencies
from winwheels.wheel.licences import add_licences
from winwheels.wheel.relocate import relocate
from winwheels.workdir import stage

_VERSION_FIELD = re.compile(rb"^Version:.*", re.MULTILINE)
_TAG_FIELDS = re.compile(rb"(^Tag:.*\n?)+", re.MULTILINE)


def finish(plan: Plan, raw_name: str, content: Path) -> tuple[str, dict[str, str]]:
    """Gives the wheel's file name, and the hash of each DLL that was added."""
    _, version, _, tags = parse_wheel_filename(raw_name)
    expectations.check_version(plan, version)
    expectations.check_stable_abi(plan, next(iter(tags)).abi)
    expectations.check_binaries(plan, content, is_pure=any(tag.platform == "any" for tag in tags))
    relocate(plan, content)
    env = tool_environment(plan)
    name = _rename(plan, raw_name, content)
    if plan.request.debug_info:
        debug_info.collect(plan, content, content.with_name(name).with_suffix(debug_info.SUFFIX))
    builder_paths.blank_out(plan, content)
    copied = runtime_dlls.vendor(plan, content, env, libraries=library_dlls.offered(plan))
    vendored = library_dlls.rename(plan, content, env, copied)
    info = next(content.glob("*.dist-info"))
    add_licences(plan, info, env, copied)
    imported = [stage.finished(n, "wheel").wheel for n in plan.needs if n.recipe in plan.imported]
    requires = [*plan.wheel.requires, *nvidia_dlls.depend_on(plan, content)]
    add_dependencies(info / "METADATA", requires, imported)
    _check_holds(plan, content)
    return name, vendored


def _check_holds(plan: Plan, content: Path) -> None:
    members = [member for member, _ in files.walk(content)]
    for pattern in plan.wheel.holds:
        if not any(fnmatchcase(member, pattern) for member in members):
            raise WheelError(
                f"The wheel must hold {pattern}, and has no such file.",
                suggest(pattern, members, otherwise="Check the options that should install it."),
            )


def _rewrite(path: Path, field: re.Pattern[bytes], replacement: str) -> None:
    text = path.read_bytes().replace(b"\r\n", b"\n")
    path.write_bytes(field.sub(replacement.encode(), text, count=1))


def _rename(plan: Plan, raw_name: str, content: Path) -> str:
    project, version, *_, python, abi, _ = raw_name.split("-")
    if plan.wheel.for_any_python:
        python, abi = "py3", "none"
    _, _, backends_label = version.partition("+")
    if plan.wheel.label and plan.wheel.label != backends_label:
        separator = "." if backends_label else "+"
        version += separator + plan.wheel.label
    for folder in (*content.glob("*.dist-info"), *content.glob("*.data")):
        files.move(folder, content / f"{project}-{version}{folder.suffix}")
    info = content / f"{project}-{version}.dist-info"
    _rewrite(info / "METADATA", _VERSION_FIELD, f"Version: {version}")
    tags = "".join(f"Tag: {one}-{abi}-{target.WHEEL_TAG}\n" for one in python.split("."))
    _rewrite(info / "WHEEL", _TAG_FIELDS, tags)
    return f"{project}-{version}-{python}-{abi}-{target.WHEEL_TAG}.whl"

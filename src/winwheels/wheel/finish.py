"""Completes a backend's wheel, unpacked: local version, tag, licences and runtime DLLs."""

import glob
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.utils import parse_wheel_filename

from winwheels import binary, console
from winwheels.binary.span import Corrupt
from winwheels.binary.system_dlls import on_every_windows
from winwheels.errors import WheelError, suggest
from winwheels.formats import target
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.system.windows_names import LEFTOVER
from winwheels.tools.activate import tool_environment
from winwheels.tools.environment import expand
from winwheels.wheel import debug_info, expectations
from winwheels.wheel.dependencies import add_dependencies
from winwheels.wheel.relocate import relocate
from winwheels.workdir import source_tree, stage

_USUAL_LICENCES = re.compile(r"(LICEN[CS]E|COPYING|NOTICE)([._-].*)?", re.IGNORECASE)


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
    vendored = vendor(plan, content, env)
    info = next(content.glob("*.dist-info"))
    _add_licences(plan, info, env, vendored)
    imported = [stage.finished(n, "wheel").wheel for n in plan.needs if n.recipe in plan.imported]
    add_dependencies(info / "METADATA", plan.wheel.requires, imported)
    members = [member for member, _ in files.walk(content)]
    for pattern in plan.wheel.holds:
        if not any(fnmatchcase(member, pattern) for member in members):
            hint = suggest(pattern, members)
            raise WheelError(
                f"The wheel must hold {pattern}, and has no such file.",
                hint if "Did you" in hint else "Check the options that should install it.",
            )
    return name, vendored


def _rewrite(path: Path, pattern: str, replacement: str) -> None:
    text = path.read_bytes().replace(b"\r\n", b"\n")
    path.write_bytes(
        re.sub(pattern.encode(), replacement.encode(), text, count=1, flags=re.MULTILINE)
    )


def _rename(plan: Plan, raw_name: str, content: Path) -> str:
    project, version, *_, python, abi, _ = raw_name.split("-")
    if plan.wheel.for_any_python:
        python, abi = "py3", "none"
    if plan.wheel.label and version.partition("+")[2] != plan.wheel.label:
        version += ("." if "+" in version else "+") + plan.wheel.label
    for folder in (*content.glob("*.dist-info"), *content.glob("*.data")):
        files.move(folder, content / f"{project}-{version}{folder.suffix}")
    info = content / f"{project}-{version}.dist-info"
    _rewrite(info / "METADATA", r"^Version:.*", f"Version: {version}")
    tags = "".join(f"Tag: {one}-{abi}-{target.WHEEL_TAG}\n" for one in python.split("."))
    _rewrite(info / "WHEEL", r"(^Tag:.*\n?)+", tags)
    return f"{project}-{version}-{python}-{abi}-{target.WHEEL_TAG}.whl"


def _matches(pattern: str, env: dict[str, str]) -> list[Path]:
    return sorted(Path(path) for path in glob.glob(expand(pattern, env), recursive=True))  # noqa: PTH207


def _add_licences(plan: Plan, info: Path, env: dict[str, str], vendored: Iterable[str]) -> None:
    """Each goes directly into licenses/: deep folders there break installs (WinError 206)."""
    source = plan.folders.source
    wanted = [path for path in sorted(source.iterdir()) if _USUAL_LICENCES.fullmatch(path.name)]
    for pattern in plan.wheel.licenses:
        found = sorted(source.glob(pattern))
        if not found:
            raise WheelError(
                f"`licenses` names {pattern}, which matches nothing in {source}.",
                "Correct the recipe.",
            )
        wanted += found
    ours, names = source_tree.read_ledger(plan.folders).written, {}
    for path in wanted:
        inner = path.relative_to(source)
        if path.is_file() and (inner.as_posix() in ours or not LEFTOVER.search(inner.as_posix())):
            names[path] = _flat(inner)
    known = {dll.lower(): pattern for dll, pattern in plan.toolchain.runtime_licenses.items()}
    of_dlls = [known[dll] for dll in map(str.lower, vendored) if dll in known]
    for pattern in (*plan.toolchain.licenses, *of_dlls):
        names |= {
            path: f"runtime-{_flat(Path(*path.parts[-2:]))}" for path in _matches(pattern, env)
        }

    present = {(Path(entry).name, files.sha256_of(Path(entry))) for _, entry in files.walk(info)}
    added = []
    for path, name in names.items():
        if (name, files.sha256_of(path)) not in present and (
            path.name,
            files.sha256_of(path),
        ) not in present:
            while (info / "licenses" / name).exists():
                name = f"another-{name}"
            files.write(info / "licenses" / name, path.read_bytes())
            added.append(f"License-File: {name}\n")
    # That field came with metadata 2.4.
    _rewrite(
        info / "METADATA",
        r"\A(Metadata-Version: 2\.(?:[4-9]|\d\d)\n(?:.+\n)*)",
        rf"\1{''.join(added)}",
    )


def _flat(path: Path) -> str:
    generic = ("third_party", "third-party", "3rdparty", "external", "info", "licenses")
    parts = [part for part in path.parts[:-1] if part.lower() not in generic]
    return re.sub(r"[^\w.+-]", "_", "-".join([*parts[-1:], path.name]))


def _warn_if_unlicensed(plan: Plan, dll: Path) -> None:
    is_the_recipes = {plan.folders.tree, plan.kits.tools.prefix} & set(dll.parents)
    if is_the_recipes and not plan.wheel.licenses:
        console.say(f"{dll.name} ships with no licence of its own; name one in `licenses`", "wheel")


def vendor(
    plan: Plan, content: Path, env: dict[str, str], besides: Iterable[str] = ()
) -> dict[str, str]:
    """Put each runtime DLL beside the binaries that import it, where Windows looks first.

    They keep their names: a C++ program that links the wheel must share the same runtime.
    """
    offered = {
        p.name.lower(): p for g in reversed(plan.toolchain.runtime) for p in _matches(g, env)
    }
    waiting = [
        Path(entry)
        for name, entry in files.walk(content)
        if name.lower().endswith((".dll", ".pyd", ".exe"))
    ]
    shipped = {name.lower() for name in (*besides, *(path.name for path in waiting))}
    vendored = {}
    for path in waiting:
        with suppress(Corrupt):  # the audit says so
            importer = binary.read_path(path)
            for dll in (needed.dll.lower() for needed in importer.imports):
                source = offered.get(dll)
                if not source or dll in shipped or on_every_windows(dll):
                    continue
                copy = path.with_name(source.name)
                if not copy.exists() and binary.read_path(source).machine == importer.machine:
                    waiting.append(Path(shutil.copyfile(source, copy)))
                    vendored[source.name] = files.sha256_of(source)
                    _warn_if_unlicensed(plan, source)
    return dict(sorted(vendored.items()))

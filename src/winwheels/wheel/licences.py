"""Gives a wheel the licence files of its source, and of all other code that it may carry."""

import re
from contextlib import suppress
from pathlib import Path

from winwheels import binary
from winwheels.binary.span import Corrupt
from winwheels.errors import WheelError
from winwheels.planning.libraries import conda_name
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.system.windows_names import LEFTOVER
from winwheels.tools import conda_files
from winwheels.wheel.runtime_dlls import loadable_files, toolchain_files
from winwheels.workdir import source_tree

_USUAL_NAME = re.compile(r"(LICEN[CS]E|COPYING|NOTICE)([._-].*)?", re.IGNORECASE)
_GENERIC_FOLDERS = ("third_party", "third-party", "3rdparty", "external", "info", "licenses")
_RUNTIME = "runtime-"  # begins the name of each licence that comes from the toolchain
_HEADERS = (".h", ".hh", ".hpp", ".hxx")
_ODD_CHARACTER = re.compile(r"[^\w.+-]")
# The field License-File came with metadata 2.4.
_HEADERS_SINCE_2_4 = re.compile(rb"Metadata-Version: 2\.([4-9]|\d\d)\n(.+\n)*")


def add_licences(plan: Plan, info: Path, env: dict[str, str], vendored: set[Path]) -> None:
    """Each goes directly into licenses/: deep folders there break installs (WinError 206).

    `vendored` are the originals of the DLLs that were added.
    """
    names = _of_source(plan) | _of_runtime(plan, env, vendored)
    names |= _of_libraries(plan, info.parent, vendored) | _of_needs(plan, vendored)
    present = {(entry.name, files.sha256_of(Path(entry))) for _, entry in files.walk(info)}
    added = []
    for path, name in names.items():
        sha256 = files.sha256_of(path)
        if (name, sha256) in present or (path.name, sha256) in present:
            continue
        while (info / "licenses" / name).exists():
            name = f"another-{name}"
        files.write(info / "licenses" / name, path.read_bytes())
        added.append(name)
    _declare(info / "METADATA", added)


def _of_source(plan: Plan) -> dict[Path, str]:
    """Each file with its name in the wheel."""
    source = plan.folders.source
    wanted = [path for path in sorted(source.iterdir()) if _USUAL_NAME.fullmatch(path.name)]
    for pattern in plan.wheel.licenses:
        found = sorted(source.glob(pattern))
        if not found:
            raise WheelError(
                f"`licenses` names {pattern}, which matches nothing in {source}.",
                "Correct the recipe.",
            )
        wanted += found
    unpacked = source_tree.read_ledger(plan.folders).written
    names = {}
    for path in wanted:
        inner = path.relative_to(source)
        is_leftover = inner.as_posix() not in unpacked and LEFTOVER.search(inner.as_posix())
        if path.is_file() and not is_leftover:
            names[path] = _flat_name(inner)
    return names


def _of_runtime(plan: Plan, env: dict[str, str], vendored: set[Path]) -> dict[Path, str]:
    """Each file with its name in the wheel."""
    by_dll = {dll.lower(): pattern for dll, pattern in plan.toolchain.runtime_licenses.items()}
    patterns = list(plan.toolchain.licenses)
    for dll in sorted(path.name.lower() for path in vendored):
        if dll in by_dll:
            patterns.append(by_dll[dll])
    names = {}
    for pattern in patterns:
        for path in toolchain_files(pattern, env):
            in_its_folder = Path(*path.parts[-2:])
            names[path] = _RUNTIME + _flat_name(in_its_folder)
    return names


def _of_libraries(plan: Plan, content: Path, vendored: set[Path]) -> dict[Path, str]:
    """Each file with its name in the wheel. The project's build may have copied a DLL itself."""
    kit, names = plan.kits.libraries, {}
    shipped = {path.name.lower() for path in (*vendored, *loadable_files(content))}
    for package in kit.packages:
        own = conda_files.files_of(kit, package)
        if not (any(path.name.lower() in shipped for path in own) or _can_be_compiled_in(own)):
            continue
        name, info = conda_name(package), conda_files.info_folder(kit, package)
        texts = {Path(entry): Path(inner) for inner, entry in files.walk(info / "licenses")}
        if not texts:
            # An old package has one file. Where a licence asks for no copy, the index names it.
            only = next(info.glob("LICENSE*"), info / "index.json")
            texts = {only: Path(only.name)}
        for path, inner in texts.items():
            names[path] = f"{name}-{_flat_name(inner)}"
    return names


def _of_needs(plan: Plan, vendored: set[Path]) -> dict[Path, str]:
    """Each file with its name in the wheel. A need that is imported stays a wheel of its own."""
    names = {}
    for need in plan.needs:
        folder = plan.folders.needs / need.recipe
        own = [Path(entry) for _, entry in files.walk(folder)]
        is_linked = need.recipe not in plan.imported and _can_be_compiled_in(own)
        if not is_linked and vendored.isdisjoint(own):
            continue
        for path in own:
            top, *inner = path.relative_to(folder).parts
            is_licence = inner[:1] == ["licenses"] or _USUAL_NAME.fullmatch(path.name)
            if top.endswith(".dist-info") and is_licence and not path.name.startswith(_RUNTIME):
                names[path] = f"{need.recipe}-{_flat_name(Path(*inner))}"
    return names


def _can_be_compiled_in(paths: list[Path]) -> bool:
    """Whether a package has a static library, or only headers. No binary shows what it took."""
    archives = [path for path in paths if path.suffix.lower() in (".lib", ".a")]
    for path in archives:
        with suppress(Corrupt):
            library = binary.read_path(path)
            if library.is_static and not library.stubs_for:
                return True
    return not archives and any(path.suffix.lower() in _HEADERS for path in paths)


def _flat_name(path: Path) -> str:
    """third_party/zlib/LICENSE becomes zlib-LICENSE."""
    folders = [part for part in path.parts[:-1] if part.lower() not in _GENERIC_FOLDERS]
    return _ODD_CHARACTER.sub("_", "-".join([*folders[-1:], path.name]))


def _declare(metadata: Path, names: list[str]) -> None:
    text = metadata.read_bytes().replace(b"\r\n", b"\n")
    if headers := _HEADERS_SINCE_2_4.match(text):
        fields = "".join(f"License-File: {name}\n" for name in names)
        text = headers[0] + fields.encode() + text[headers.end() :]
    metadata.write_bytes(text)

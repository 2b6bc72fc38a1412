"""The toolchain format: toolchains/NAME.toml, with NAME.cmake and NAME.lock beside it."""

import re
from pathlib import Path
from typing import Annotated, Any

from msgspec.structs import replace

from winwheels.errors import RecipeError, UsageError, suggest
from winwheels.formats import document
from winwheels.formats.document import Table, doc
from winwheels.formats.recipe import Abi, Options, Strings
from winwheels.formats.request import Request
from winwheels.system import places
from winwheels.system.places import Host

DEFAULTS: dict[Host, str] = {"linux": "mingw-cross", "windows": "msvc"}
REHEARSED = "clang-cl"  # the one compiler for Microsoft's ABI that needs no Visual Studio


class ToolchainFile(Table, frozen=True):
    """toolchains/NAME.toml"""

    summary: Annotated[str, doc("One line, for `doit doctor`.")] = ""
    extends: Annotated[str, doc("Start from this toolchain. Tables merge; the rest replaces.")] = ""
    host: Annotated[Host, doc("Where its programs run.")] = "windows"
    abi: Annotated[Abi, doc("The C++ ABI of what it makes.")] = "msvc"
    label: Annotated[str, doc("Marks its wheels' local version.")] = ""
    compiler_id: Annotated[str, doc("What CMake must report for the compiler.")] = ""
    toolset: Annotated[str, doc("The MSVC toolset for vcvars. Without one, no vcvars runs.")] = ""
    sdk: Annotated[str, doc("The Windows SDK for vcvars.")] = ""
    visual_studio: Annotated[str, doc("An installation's folder. Default: ask vswhere.")] = ""
    components: Annotated[
        Strings, doc("More Visual Studio components, such as `VC.Llvm.Clang`.")
    ] = ()
    scripts: Annotated[Strings, doc("Batch files to call after vcvars.")] = ()
    install: Annotated[str, doc("The command that installs what those belong to.")] = ""
    path: Annotated[Strings, doc("Folders put first on `PATH`.")] = ()
    env: Annotated[dict[str, str], doc("Variables; `CC` and `CXX` name the compilers.")] = {}
    options: Annotated[Options, doc("CMake cache entries for every recipe.")] = {}
    flags: Annotated[Strings, doc("Compiler flags that follow a project's own.")] = ()
    quick_flags: Annotated[Strings, doc("More of those, for `--quick`.")] = ()
    link_flags: Annotated[Strings, doc("Linker flags for setuptools and Meson.")] = ()
    debug_flags: Annotated[Strings, doc("More compiler flags, for `--debug-info`.")] = ()
    debug_link_flags: Annotated[Strings, doc("Linker flags that then write a PDB.")] = ()
    compiler_cache: Annotated[str, doc("The path of ccache.")] = ""
    runtime: Annotated[Strings, doc("Globs for runtime DLLs that a wheel may carry.")] = ()
    licenses: Annotated[Strings, doc("Globs for the runtime's licence files.")] = ()
    runtime_licenses: Annotated[
        dict[str, str], doc("For a runtime DLL, a glob for licence files that ship only with it.")
    ] = {}


class Toolchain(ToolchainFile, frozen=True, kw_only=True, rename=None):
    files: tuple[Path, ...]  # its own, then those that it extends
    cmake_file: Path | None = None
    lock_file: Path | None = None
    has_own_label: bool = True

    @property
    def lineage(self) -> tuple[str, ...]:
        return tuple(file.stem.lower() for file in self.files)

    @property
    def name(self) -> str:
        return self.lineage[0]

    @property
    def labels(self) -> tuple[str, ...]:
        """Without a label of its own, its name sets its wheels apart. Only msvc's have no mark."""
        is_marked = self.has_own_label or self.name == DEFAULTS["windows"]
        return (self.label,) if is_marked else (self.label, self.name)


def toolchain_files() -> dict[str, Path]:
    files = (file for root in places.roots() for file in sorted(root.glob("toolchains/*")))
    return {file.stem.lower(): file for file in files if file.suffix.lower() == ".toml"}


def find_toolchain(name: str) -> Toolchain:
    known = toolchain_files()
    chain: list[tuple[Path, dict[str, Any]]] = []
    while name:
        if name.lower() not in known:
            raise UsageError(f"There is no toolchain '{name}'.", suggest(name, known))
        file = known[name.lower()]
        if chain and file == chain[-1][0]:  # an override that extends the built-in one of its name
            file = places.BUILTIN / "toolchains" / file.name
        if any(file == seen for seen, _ in chain) or not file.is_file():
            raise RecipeError(f"Toolchain '{name}' extends itself.", "Change its `extends`.")
        chain.append((file, document.given(file, ToolchainFile)))
        name = chain[-1][1].get("extends", "")

    merged: dict[str, Any] = {}
    for file, values in reversed(chain):
        for key, value in values.items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
        for key, suffix in (("cmake_file", ".cmake"), ("lock_file", ".lock")):
            if file.with_suffix(suffix).is_file():
                merged[key] = file.with_suffix(suffix)
    namesakes = (values for file, values in chain if file.stem.lower() == chain[0][0].stem.lower())
    merged["has_own_label"] = bool(merged.get("label")) and any("label" in v for v in namesakes)
    return Toolchain(files=tuple(file for file, _ in chain), **merged)


def choose_toolchain(request: Request) -> Toolchain:
    default = REHEARSED if request.rehearsal else DEFAULTS[places.HOST]
    toolchain = find_toolchain(request.toolchain or default)
    if request.rehearsal:
        _check_rehearsal(request, toolchain)
    if not toolchain.toolset:
        if request.toolset or request.sdk or request.visual_studio:
            raise UsageError(
                f"--toolset, --sdk and --visual-studio mean nothing for {toolchain.name}.",
                "Leave them out, or add --toolchain msvc.",
            )
        return toolchain
    toolset, sdk = request.toolset or toolchain.toolset, request.sdk or toolchain.sdk
    if not re.fullmatch(r"14\.\d\d(\.\d+)?", toolset):
        raise UsageError(f"'{toolset}' is not an MSVC toolset.", "Write 14.44 or 14.44.35207.")
    if not re.fullmatch(r"10\.0\.\d+(\.\d+)?", sdk):
        raise UsageError(f"'{sdk}' is not a Windows SDK.", "Write one like 10.0.26100.0.")
    return replace(
        toolchain,
        toolset=toolset,
        sdk=sdk if sdk.count(".") == 3 else f"{sdk}.0",
        visual_studio=request.visual_studio or toolchain.visual_studio,
    )


def _check_rehearsal(request: Request, toolchain: Toolchain) -> None:
    if REHEARSED not in toolchain.lineage:
        raise UsageError(
            f"A rehearsal has {REHEARSED}, and not the compiler of the {toolchain.name} toolchain.",
            f"Leave out --toolchain, or name one that extends {REHEARSED}.",
        )
    for name in ("cuda", "visual_studio", "toolset", "sdk"):
        if getattr(request, name):
            raise UsageError(
                "A rehearsal has one toolset and one SDK, both stand-ins, and no CUDA toolkit.",
                f"Leave out --{name.replace('_', '-')}.",
            )


def check_host(toolchain: Toolchain, alternative: str = "") -> None:
    if toolchain.host != places.HOST:
        also = f" {alternative} shows what would run there." if alternative else ""
        raise UsageError(
            f"The {toolchain.name} toolchain runs on {toolchain.host.capitalize()}, and this is "
            f"{places.HOST.capitalize()}.",
            f"Use --toolchain {DEFAULTS[places.HOST]} here.{also}",
        )

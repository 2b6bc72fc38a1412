"""The toolchain format: toolchains/NAME.toml, with NAME.cmake and NAME.lock beside it."""

from pathlib import Path
from typing import Annotated, Any

from winwheels.errors import RecipeError, UsageError, suggest
from winwheels.formats import document
from winwheels.formats.document import Table, doc
from winwheels.formats.recipe import Abi, Options, Strings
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
    """Each toolchain by its name. One in the current folder takes the place of a built-in one."""
    found = {}
    for root in places.roots():
        for file in sorted(root.glob("toolchains/*")):
            if file.suffix.lower() == ".toml":
                found[file.stem.lower()] = file
    return found


def find_toolchain(name: str) -> Toolchain:
    chain = _with_bases(name)
    merged: dict[str, Any] = {}
    has_own_label = False
    for file, values in reversed(chain.items()):
        for key, value in values.items():
            if isinstance(value, dict):
                value = merged.get(key, {}) | value
            merged[key] = value
        for key, suffix in (("cmake_file", ".cmake"), ("lock_file", ".lock")):
            if file.with_suffix(suffix).is_file():
                merged[key] = file.with_suffix(suffix)
        if file.stem.lower() == name.lower() and "label" in values:
            has_own_label = True
    has_own_label = has_own_label and bool(merged["label"])
    return Toolchain(files=tuple(chain), has_own_label=has_own_label, **merged)


def _with_bases(name: str) -> dict[Path, dict[str, Any]]:
    """The toolchain's file and then those that it extends, each with the keys that it sets."""
    known = toolchain_files()
    chain: dict[Path, dict[str, Any]] = {}
    previous = None
    while name:
        file = known.get(name.lower())
        if file is None:
            raise UsageError(f"There is no toolchain '{name}'.", suggest(name, known))
        if file == previous:  # an override that extends the built-in one of its name
            file = places.BUILTIN / "toolchains" / file.name
        if file in chain or not file.is_file():
            raise RecipeError(f"Toolchain '{name}' extends itself.", "Change its `extends`.")
        chain[file], previous = document.given(file, ToolchainFile), file
        name = chain[file].get("extends", "")
    return chain

"""A plan is everything that will be done about a request."""

import re
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from winwheels.formats.cuda import Arch
from winwheels.formats.recipe import Acceptance
from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.formats.toolchain import Toolchain

WINDOWS_WHEELS = "windows"  # a folder of a cross build's virtual environment


class Kit(Struct, frozen=True):
    """Locked packages, and the folder that they are installed in. Its name holds their digest."""

    prefix: Path
    packages: tuple[Source, ...]


class Kits(Struct, frozen=True):
    toolchain: Kit
    tools: Kit  # the recipe's own host programs
    host_python: Kit
    build: Kit  # a virtual environment of host_python
    target_python: Kit  # Windows CPython, for its headers and import library
    smoke_python: Kit
    smoke_pytest: Kit  # kept apart from the environment under test
    openmp: Kit  # LLVM's, for Windows
    allocator: Kit  # for a compiler that runs on Linux

    @property
    def windows_wheels(self) -> Path:
        return self.build.prefix / WINDOWS_WHEELS


class File(Struct, frozen=True):
    name: str
    path: Path
    sha256: str


class Folders(Struct, frozen=True):
    """One build's corner of the work root. Names are short, for Windows' 260 characters."""

    root: Path

    @property
    def tree(self) -> Path:
        """What a smoke test must do without."""
        return self.root / "t"

    @property
    def hidden_tree(self) -> Path:
        return self.root / "t-hidden"

    @property
    def source(self) -> Path:
        return self.tree / "src"

    @property
    def build(self) -> Path:
        return self.tree / "b"

    @property
    def install(self) -> Path:
        return self.tree / "install"

    @property
    def needs(self) -> Path:
        return self.tree / "needs"

    @property
    def backend_wheel(self) -> Path:
        return self.tree / "dist"

    @property
    def setup(self) -> Path:
        """Copies of our CMake files and the recipe's, at a plain path."""
        return self.root / "setup"

    @property
    def options(self) -> Path:
        """The CMake cache entries, as a script for `cmake -C`."""
        return self.setup / "options.cmake"

    @property
    def programs(self) -> Path:
        """Scripts that a cross build calls as its compilers and its emulator."""
        return self.setup / "bin"

    @property
    def emulator(self) -> Path:
        return self.programs / "under-wine"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def temp(self) -> Path:
        return self.root / "tmp"

    def log(self, stage: str) -> Path:
        return self.root / "logs" / f"{stage}.log"


class Wheel(Struct, frozen=True, kw_only=True):
    name: str  # as the recipe expects it; a source's own backend has the last word
    distribution: str
    summary: str
    label: str
    licenses: tuple[str, ...]
    holds: tuple[str, ...]
    accept: tuple[Acceptance, ...]
    packages: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    for_any_python: bool = False  # it is tagged py3-none
    is_abi3: bool = False  # as the recipe says; it then serves every later Python too

    @property
    def module(self) -> str:
        """The package that holds a wrapped install tree."""
        return re.sub(r"\W+", "_", self.distribution.lower())


class Smoke(Struct, frozen=True, kw_only=True):
    files: tuple[File, ...]
    packages: tuple[Source, ...]
    limit: int
    # The project's own tests. Their paths count from the subdirectory of the source.
    subdirectory: str = ""
    tests: tuple[str, ...] = ()
    deselect: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


class Plan(Struct, frozen=True, kw_only=True):
    recipe: str
    version: str
    variant: str
    python: str
    cuda: str
    cuda_archs: tuple[Arch, ...]
    toolchain: Toolchain
    request: Request
    folders: Folders
    definitions: tuple[File, ...]  # the TOML files that this plan was made from
    needs: tuple["Plan", ...]
    sources: tuple[Source, ...]
    patches: tuple[File, ...]
    kits: Kits
    build: Literal["pep517", "cmake"]
    setup_files: tuple[File, ...]  # copied to folders.setup
    path: tuple[str, ...]
    env: dict[str, str]
    options: dict[str, str]
    required: dict[str, bool]  # options whose value must survive configuring
    commands: tuple[tuple[str, ...], ...]
    jobs: int
    disk: float
    wheel: Wheel
    smoke: Smoke
    notes: tuple[str, ...]
    unproved: str  # a warning, if no such build has ever been made
    build_python: str  # differs from `python` for a wheel that serves several
    imported: tuple[str, ...]  # the recipes among `needs` that the build imports

    @property
    def title(self) -> str:
        parts = [self.variant, self.toolchain.name, f"Python {self.python}"]
        parts += [self.cuda and f"CUDA {self.cuda}", *self.request.modes]
        return f"{self.recipe} {self.version} ({', '.join(filter(None, parts))})"

    @property
    def locked(self) -> dict[str, tuple[Source, ...]]:
        """Every download that is not a source, by its use."""
        kits = {name: kit.packages for name, kit in asdict(self.kits).items()}
        return {
            name: some for name, some in (kits | {"smoke": self.smoke.packages}).items() if some
        }

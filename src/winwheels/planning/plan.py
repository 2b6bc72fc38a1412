"""A plan is everything that will be done about a request."""

import re
from pathlib import Path
from typing import ClassVar, Literal

from msgspec import Struct
from msgspec.structs import asdict

from winwheels.formats.cuda import Arch
from winwheels.formats.recipe import Acceptance
from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.formats.toolchain import Toolchain
from winwheels.formats.torch_build import Use
from winwheels.handover.drives import TOOLS, WORK, Drives
from winwheels.planning.folders import Folders
from winwheels.system import files, places
from winwheels.system.places import HOST, Host

_GIB_PER_LINK, _GIB_PER_CUDA_JOB = 4, 5


class Kit(Struct, frozen=True):
    """Locked packages, and the folder that they are installed in. Its name holds their digest."""

    prefix: Path
    packages: tuple[Source, ...]

    @classmethod
    def named(
        cls, name: str, packages: tuple[Source, ...], host: Host = HOST, base: "Kit | None" = None
    ) -> "Kit":
        """`base` is the Python that a virtual environment is made from."""
        inherited = base.packages if base else ()
        pins = [package.sha256 for package in (*inherited, *packages)]
        return cls(places.tools(host) / f"{name}-{files.digest(pins)[:10]}", packages)

    def program(self, name: str, host: Host = HOST) -> Path:
        """Of a virtual environment."""
        if host == "windows":
            return self.prefix / "Scripts" / f"{name}.exe"
        return self.prefix / "bin" / name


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
    libraries: Kit  # the recipe's, for Windows
    delvewheel: Kit  # renames their DLLs

    def drives(self, folders: Folders) -> Drives:
        """Those of a build under Wine. C: shows the kits whose Linux programs are handed over."""
        table = {
            WORK: folders.root,
            TOOLS: self.build.prefix.parent,
            "C:/toolchain": self.toolchain.prefix,
            "C:/tools": self.tools.prefix,
        }
        return Drives({name: folder.as_posix() for name, folder in table.items()})


class Toolkit(Struct, frozen=True):
    """CUDA's. With neither a kit nor a folder, it is looked for on the machine."""

    version: str
    kit: Kit | None = None
    to_run: tuple[Source, ...] = ()  # those of the kit's wheels that a wheel may depend on
    folder: Path | None = None

    @property
    def origin(self) -> str:
        return "pinned" if self.kit else "installed"


class File(Struct, frozen=True):
    name: str
    path: Path
    sha256: str


class JobPools(Struct, frozen=True):
    """How many links, and how many runs of nvcc, Ninja may start at once."""

    OPTION: ClassVar[str] = "CMAKE_JOB_POOLS"

    link: int
    cuda: int

    @classmethod
    def for_memory(cls, gib: float) -> "JobPools":
        return cls(max(1, int(gib / _GIB_PER_LINK)), max(1, int(gib / _GIB_PER_CUDA_JOB)))

    def __str__(self) -> str:
        return f"winwheels_link={self.link};winwheels_cuda={self.cuda}"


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
    # The project's own tests. Their paths count from this subdirectory of the source.
    subdirectory: str = ""
    tests: tuple[str, ...] = ()
    deselect: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    must_run: tuple[str, ...] = ()  # of these and of the recipe's, those that may not skip


class Plan(Struct, frozen=True, kw_only=True):
    recipe: str
    version: str
    variant: str
    python: str
    toolkit: Toolkit | None
    cuda_archs: tuple[Arch, ...]
    toolchain: Toolchain
    request: Request
    folders: Folders
    definitions: tuple[File, ...]  # the TOML files that this plan was made from
    needs: tuple["Plan", ...]
    imported: tuple[str, ...]  # the recipes among `needs` that the build imports
    torch_use: Use
    sources: tuple[Source, ...]
    subdirectory: str  # where in the source tree the project is
    patches: tuple[File, ...]
    kits: Kits
    build: Literal["pep517", "cmake"]
    is_under_wine: bool  # the backend runs in Windows Python, and the compiler on Linux
    build_python: str  # differs from `python` for a wheel that serves several
    setup_files: tuple[File, ...]  # copied to folders.setup
    path: tuple[str, ...]
    env: dict[str, str]
    options: dict[str, str]
    required: dict[str, bool]  # options whose value must survive configuring
    compile_flags: tuple[str, ...]  # these follow a project's own
    commands: tuple[tuple[str, ...], ...]
    jobs: int
    pools: JobPools
    step_costs: dict[str, float]
    disk: float
    wheel: Wheel
    smoke: Smoke
    notes: tuple[str, ...]
    unproved: str  # a warning, if no such build has ever been made
    remark: str = ""  # why a checkout gives a dev build, or that the recipe pins an older tag

    @property
    def cuda(self) -> str:
        return self.request.cuda

    @property
    def title(self) -> str:
        parts = [self.variant, self.toolchain.name, f"Python {self.python}"]
        if self.torch_use not in ("", "own"):
            parts.append(f"PyTorch {self.request.torch_version}")
        if self.toolkit:
            parts.append(f"{self.toolkit.origin} CUDA {self.cuda}")
        parts += self.request.modes
        return f"{self.recipe} {self.version} ({', '.join(filter(None, parts))})"

    @property
    def project(self) -> Path:
        """The folder with the top CMakeLists.txt or the pyproject.toml."""
        return self.folders.source / self.subdirectory

    @property
    def drives(self) -> Drives:
        """Between this machine's paths and those in `env`, `options` and `commands`."""
        return self.kits.drives(self.folders) if self.is_under_wine else Drives({})

    @property
    def link_flags(self) -> tuple[str, ...]:
        """For the backends that call the linker without CMake."""
        if self.request.debug_info:
            return self.toolchain.link_flags + self.toolchain.debug_link_flags
        return self.toolchain.link_flags

    @property
    def all_needs(self) -> list["Plan"]:
        """Each plan that this one needs, directly or not: once, and after those that it needs."""
        found: dict[Path, Plan] = {}
        for need in self.needs:
            for plan in (*need.all_needs, need):
                found.setdefault(plan.folders.root, plan)
        return list(found.values())

    @property
    def with_needs(self) -> list["Plan"]:
        return [self, *self.all_needs]

    @property
    def locked(self) -> dict[str, tuple[Source, ...]]:
        """Every download that is not a source, by its use."""
        by_use = {name: kit.packages for name, kit in asdict(self.kits).items()}
        if self.toolkit and self.toolkit.kit:
            by_use["cuda"] = self.toolkit.kit.packages
        by_use["smoke"] = self.smoke.packages
        return {use: packages for use, packages in by_use.items() if packages}

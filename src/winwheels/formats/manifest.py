"""The manifest format: NAME.manifest.json, beside each wheel. Its schema is made from these."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from winwheels.errors import UnreadableError
from winwheels.formats.document import doc

SUFFIX = ".manifest.json"
Hashes = dict[str, str]  # the SHA-256 of each file, by its name


class WheelFile(Struct, frozen=True, omit_defaults=True):
    name: str
    sha256: str
    size: int
    vendored: Annotated[Hashes, doc("The runtime DLLs that were added.")]
    signed: Annotated[Hashes, doc("The binaries that were signed, as they were before.")] = {}


class Pin(Struct, frozen=True, omit_defaults=True):
    """A source. It has no registry's address, no password, and no path of the machine."""

    kind: str
    name: str
    commit: str = ""
    tag: str = ""
    sha256: str = ""
    into: str = ""


class Inputs(Struct, frozen=True):
    definitions: Annotated[Hashes, doc("The recipe and the toolchain files.")]
    sources: list[Pin]
    submodules: Annotated[dict[str, str], doc("The commit of each, by its path.")]
    patches: Hashes
    files: Annotated[Hashes, doc("CMake files and other files that the build read.")]
    smoke_files: Hashes
    needs: Annotated[list[WheelFile], doc("The wheels of the recipes that were built first.")]
    packages: Annotated[dict[str, Hashes], doc("Locked packages, by their use.")]


class Cost(Struct, frozen=True, kw_only=True):
    """The last run of the compile stage. Windows gives no CPU time or peak memory."""

    steps: int
    jobs: int
    seconds: float
    cpu_seconds: float | UnsetType = UNSET
    largest_process_mib: int | UnsetType = UNSET
    source_files_overwritten: list[str]
    source_files_added: list[str] | UnsetType = UNSET
    cache: dict[str, int]
    distcc: dict[str, int]


class Audit(Struct, frozen=True):
    """`files` and `findings` are those of `inspect --json`."""

    result: Literal["passed"]
    ok: bool
    files: list[dict[str, Any]]
    findings: list[dict[str, Any]]


class SmokeTest(Struct, frozen=True):
    name: str
    result: Literal["passed", "not run"]
    detail: str


class Smoke(Struct, frozen=True):
    result: Literal["passed", "not run"]
    platform: str
    lent_redistributable: bool
    tests: list[SmokeTest]


class Comparison(Struct, frozen=True, omit_defaults=True):
    """With an earlier wheel, for lost modules and skipped tests. Without one, it is not run."""

    result: Literal["passed", "not run"]
    earlier: Annotated[str, doc("That wheel's name.")] = ""
    accepted: Annotated[dict[str, str], doc("The recipe's reason for each module or test.")] = {}


class Checks(Struct, frozen=True):
    audit: Audit
    smoke: Smoke
    comparison: Comparison | UnsetType = UNSET


class Manifest(Struct, frozen=True, kw_only=True):
    """How a wheel was built, from what, and which checks it passed."""

    format: Literal[1] = 1
    winwheels: Annotated[str, doc("The version of winwheels that built it.")]
    recipe: str
    version: str
    variant: str
    quick: bool
    rehearsal: bool = False
    debug_info: bool = False
    dev: Annotated[list[str], doc("The flags that made it differ from the recipe's wheel.")] = []
    toolchain: str
    python: str
    torch_version: Annotated[str, doc("The official PyTorch that it was asked for.")] = ""
    cuda: str
    cuda_archs: list[str]
    wheel: WheelFile
    inputs: Inputs
    tools: Annotated[dict[str, str], doc("The version of each tool that ran.")]
    compile: Cost
    checks: Checks


def beside(wheel: Path) -> Path:
    return wheel.with_suffix(SUFFIX)


def read_manifest(wheel: Path) -> Manifest:
    try:
        return msgspec.json.decode(beside(wheel).read_bytes(), type=Manifest)
    except (FileNotFoundError, msgspec.DecodeError) as error:
        raise UnreadableError(
            f"{beside(wheel)} cannot be read as a manifest: {error}.",
            "Build the wheel again, which writes it anew.",
        ) from None

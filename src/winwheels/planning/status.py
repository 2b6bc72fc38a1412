"""recipes/status.toml: which builds of the built-in recipes have been seen to work."""

from pathlib import Path
from typing import Literal

from winwheels.formats import document
from winwheels.formats.document import Table
from winwheels.formats.request import Request
from winwheels.formats.toolchain import Toolchain, find_toolchain
from winwheels.system import places

FILE = places.BUILTIN / "recipes" / "status.toml"


class Run(Table, frozen=True):
    """A row of the table in docs/status.md."""

    recipe: str
    versions: tuple[str, ...]
    toolchain: str
    level: Literal["Built", "Rehearsed", "Run on a stand-in"]
    proof: str
    unproved: str = ""
    cuda: str = ""  # the toolkit's version
    scope: str = ""  # such as the variants, if the row is not about all of them

    @property
    def had_the_real_source(self) -> bool:
        return self.level != "Run on a stand-in"


class Status(Table, frozen=True):
    runs: tuple[Run, ...]


def runs() -> tuple[Run, ...]:
    return document.load(FILE, Status).runs


def _real_runs(folder: Path) -> list[Run] | None:
    """None for a user's own recipe, about which we know nothing."""
    if folder.parent != FILE.parent:
        return None
    return [run for run in runs() if run.recipe == folder.name and run.had_the_real_source]


def never_compiled_for(host: places.Host, folder: Path) -> bool:
    """Whether no version has been built, or rehearsed, with a toolchain of that host."""
    real = _real_runs(folder)
    return real is not None and all(find_toolchain(run.toolchain).host != host for run in real)


def unproved(folder: Path, request: Request, toolchain: Toolchain) -> str:
    """A warning if this build has never been made."""
    real = _real_runs(folder)
    if real is None:
        return ""
    for run in real:
        is_same = request.version in run.versions and run.toolchain == toolchain.name
        if is_same and run.cuda == request.cuda and (run.level == "Built" or request.rehearsal):
            return ""

    done = "rehearsed" if request.rehearsal else "built"
    tools = f"{toolchain.name} and CUDA {request.cuda}" if request.cuda else toolchain.name
    warning = f"{request.recipe} {request.version} has never been {done} with {tools}."
    if not real:
        return f"{warning} No version has been compiled from its real source, with any toolchain."

    def nearness(run: Run) -> tuple[bool, ...]:
        runs_here = find_toolchain(run.toolchain).host == toolchain.host
        is_for_gpus_too = bool(run.cuda) == bool(request.cuda)
        has_version = request.version in run.versions
        return is_for_gpus_too, run.toolchain == toolchain.name, runs_here, has_version

    nearest = max(real, key=nearness)
    version = request.version if request.version in nearest.versions else nearest.versions[0]
    where = "on Linux" if nearest.level == "Built" else "in a rehearsal under Wine"
    flags = f"--version {version} --toolchain {nearest.toolchain}"
    if nearest.cuda:
        flags += f" --cuda {nearest.cuda}"
    return f"{warning} The nearest build that has passed is {flags}, {where}."

"""What a build tree was built from, and how much of it still holds after a change."""

import json
import re
from enum import Enum, auto
from pathlib import Path

import msgspec

from winwheels.errors import MachineError
from winwheels.formats import target
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.workdir import source_tree, stage
from winwheels.workdir.stage import Inputs

# These follow the machine's memory, and change no output.
TUNING = ("CMAKE_JOB_POOLS",)
_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|cu)$", re.IGNORECASE)


class Keep(Enum):
    ALL = auto()
    OBJECTS = auto()  # Ninja knows each one's command and headers, and nothing about the rest
    NOTHING = auto()


class Basis(msgspec.Struct, frozen=True):
    """Paths stand here as text, so that moving the build tree rewrites them with all others."""

    compiler: Inputs  # what can change an object without changing its command or headers
    settings: Inputs
    sources: Inputs


def path_of(plan: Plan) -> Path:
    return plan.folders.build / "winwheels-basis.json"


def read(plan: Plan) -> Basis | None:
    try:
        return msgspec.json.decode(path_of(plan).read_bytes(), type=Basis)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError:
        return Basis({}, {}, {})


def write(plan: Plan, basis: Basis) -> None:
    files.write(path_of(plan), msgspec.json.encode(basis))


def visual_studio(plan: Plan) -> Inputs:
    """The installation that the toolchain's settings lead to today."""
    if not plan.toolchain.toolset:
        return {}
    from winwheels.tools.visual_studio import find

    try:
        instance, toolset = find(plan.toolchain)
    except MachineError:  # the build says why
        return {"Visual Studio": ""}
    compiler = instance.path / "VC/Tools/MSVC" / toolset / target.COMPILER_FOLDER / "cl.exe"
    facts = (instance.path.as_posix(), instance.version, toolset, files.sha256_of(compiler))
    return {"Visual Studio": " ".join(facts)}


def present(plan: Plan) -> Basis:
    toolchain, kits, ledger = plan.toolchain, plan.kits, source_tree.read_ledger(plan.folders)
    facts = [kits.toolchain.prefix.name, toolchain.toolset, toolchain.sdk, plan.cuda]
    compiler = {
        "the toolchain": json.dumps([*facts, toolchain.scripts, toolchain.path, toolchain.env]),
        **visual_studio(plan),
        **{f"variable {name}": value for name, value in plan.env.items()},
    }
    own = (file for file in plan.setup_files if not file.name.startswith("recipe/package/"))
    settings = {
        "the build's tools": f"{kits.build.prefix.name} {kits.tools.prefix.name}",
        "the build command": json.dumps([plan.commands, plan.required]),
        "the source's folders": json.dumps(ledger.empty_folders),
        "what the build wrote into the source": str(ledger.undone),
        **{f"option {name}": value for name, value in plan.options.items() if name not in TUNING},
        **{file.name: file.sha256 for file in own},
        **{f"the wheel of {n.recipe}": stage.finished(n, "wheel").digest for n in plan.needs},
    }
    sources = {name: f"{one.sha256[:32]}{one.executable:d}" for name, one in ledger.written.items()}
    return Basis(compiler, settings, sources)


def changed_sources(old: Basis, new: Basis) -> list[str]:
    return [name for name, digest in new.sources.items() if old.sources.get(name) != digest]


def judge(old: Basis, new: Basis) -> tuple[Keep, str]:
    """What may stay of a tree that was built from `old`, and why no more."""
    if not (old.compiler and old.settings):
        return Keep.OBJECTS if old.compiler else Keep.NOTHING, "what it was built from is not known"
    if reason := stage.differences(old.compiler, new.compiler):
        return Keep.NOTHING, reason
    if reason := stage.differences(old.settings, new.settings):
        return Keep.OBJECTS, reason
    edited = {name for name in old.sources.keys() & new.sources.keys() if _COMPILED.search(name)}
    others = ({n: one[n] for n in one if n not in edited} for one in (old.sources, new.sources))
    reason = stage.differences(*others)
    return Keep.OBJECTS if reason else Keep.ALL, reason

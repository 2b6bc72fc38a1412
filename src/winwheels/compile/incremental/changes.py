"""What a build tree was built from, and how much of it still holds after a change."""

import json
import re
from enum import Enum, auto
from pathlib import Path

import msgspec

from winwheels.compile.incremental import inputs
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.workdir import source_tree, stage
from winwheels.workdir.stage import Inputs

_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|cu)$", re.IGNORECASE)
_UNKNOWN = "what it was built from is not known"


class Keep(Enum):
    ALL = auto()
    OBJECTS = auto()  # Ninja knows each one's command and headers, and nothing about the rest
    NOTHING = auto()


class BuiltFrom(msgspec.Struct, frozen=True):
    """An empty part is one that is not known."""

    compiler: Inputs
    settings: Inputs
    sources: Inputs


def _path(plan: Plan) -> Path:
    return plan.folders.build / "winwheels-basis.json"


def read(plan: Plan) -> BuiltFrom | None:
    if not _path(plan).exists():
        return None
    return files.read_json(_path(plan), BuiltFrom) or BuiltFrom({}, {}, {})


def write(plan: Plan, built_from: BuiltFrom) -> None:
    files.write(_path(plan), msgspec.json.encode(built_from))


def present(plan: Plan) -> BuiltFrom:
    ledger = source_tree.read_ledger(plan.folders)
    settings = inputs.of_configuration(plan)
    settings["the source's folders"] = json.dumps(ledger.empty_folders)
    settings["what the build wrote into the source"] = str(ledger.undone)
    sources = {}
    for name, entry in ledger.written.items():
        sources[name] = f"{entry.sha256[:32]}{entry.executable:d}"
    return BuiltFrom(inputs.of_compiler(plan), settings, sources)


def changed_sources(old: BuiltFrom, new: BuiltFrom) -> list[str]:
    return [name for name, digest in new.sources.items() if old.sources.get(name) != digest]


def judge(old: BuiltFrom, new: BuiltFrom) -> tuple[Keep, str]:
    """What may stay of a tree that was built from `old`, and why no more."""
    if not old.compiler:
        return Keep.NOTHING, _UNKNOWN
    if reason := stage.differences(old.compiler, new.compiler):
        return Keep.NOTHING, reason
    if not old.settings:
        return Keep.OBJECTS, _UNKNOWN
    if reason := stage.differences(old.settings, new.settings):
        return Keep.OBJECTS, reason
    # Ninja notices an edit of a file that is only compiled. Any other may be read by a generator.
    edited = {}
    for name, digest in new.sources.items():
        if name in old.sources and _COMPILED.search(name):
            edited[name] = digest
    if reason := stage.differences(old.sources | edited, new.sources):
        return Keep.OBJECTS, reason
    return Keep.ALL, ""

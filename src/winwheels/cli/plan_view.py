"""A plan for people and for programs. The JSON's keys are a promise; the model's fields are not."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from winwheels.formats import cuda
from winwheels.formats.source import Source
from winwheels.planning.plan import Plan
from winwheels.system import process
from winwheels.system.credentials import public
from winwheels.tools import vcvars
from winwheels.wording import count


def as_json(plan: Plan) -> dict[str, Any]:
    return {
        "recipe": plan.recipe,
        "version": plan.version,
        "variant": plan.variant,
        "quick": plan.request.quick,
        "toolchain": plan.toolchain.name,
        "vcvars": vcvars.planned_calls(plan.toolchain),
        "python": plan.python,
        "torch_version": plan.request.torch_version,
        "cuda": plan.cuda,
        "cuda_toolkit": plan.toolkit.origin if plan.toolkit else "",
        "gencode": cuda.gencode_flags(plan.cuda_archs),
        "work": plan.folders.root,
        "source_tree": plan.folders.source,
        "needs": [as_json(need) for need in plan.needs],
        "sources": [msgspec.to_builtins(s) | {s.kind: public(s.address)} for s in plan.sources],
        "patches": plan.patches,
        "packages": {name: {p.name: p.sha256 for p in kit} for name, kit in plan.locked.items()},
        "path": [*plan.path, *plan.toolchain.path],
        "env": plan.toolchain.env | plan.env,
        "options": plan.options,
        "commands": plan.commands,
        "jobs": plan.jobs,
        "wheel": plan.wheel.name,
        "smoke": [file.name for file in plan.smoke.files],
        "smoke_tests": plan.smoke.tests,
        "notes": plan.notes,
        "remark": plan.remark,
        "unproved": plan.unproved,
    }


def _source(source: Source) -> Iterator[str]:
    yield public(source.address) + (f" -> {source.into}" if source.into else "")
    tag = f", tag {source.tag}" if source.tag else ""
    kind = "commit" if source.git else "sha256 from" if source.sha256_from else "sha256"
    yield f"  {kind} {source.pin}{tag}"


def as_text(plan: Plan) -> Iterator[str]:
    view = as_json(plan)
    sections: dict[str, Iterable[str]] = {
        "plan": filter(None, [plan.title, plan.unproved, plan.remark]),
        "notes": plan.notes,
        "needs": (need.title for need in plan.needs),
        "sources": (line for source in plan.sources for line in _source(source)),
        "patches": (patch.name for patch in plan.patches),
        "locked": (
            f"{name.replace('_', ' ')}: {count(len(kit), 'package')}"
            for name, kit in plan.locked.items()
        ),
        "work": [plan.folders.root.as_posix()],
        "vcvars": view["vcvars"],
        "gencode": view["gencode"],
        "path": view["path"],
        "env": (f"{name}={value}" for name, value in view["env"].items()),
        "options": (f"{name}={value}" for name, value in plan.options.items() if value),
        "run": (
            process.show(command).replace("'{env:MAX_JOBS}'", str(plan.jobs))
            for command in plan.commands
        ),
        "jobs": [str(plan.jobs)],
        "wheel": [plan.wheel.name],
        "smoke": [*view["smoke"], *(f"{path}, of the source" for path in plan.smoke.tests)]
        or ["(no tests)"],
    }
    for title, lines in sections.items():
        for number, line in enumerate(lines):
            yield f"{'' if number else title:<8}{line}"

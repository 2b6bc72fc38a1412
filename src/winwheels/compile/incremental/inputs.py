"""Everything that a compile depends on. The stage's stamp and the build tree both record this.

Paths stand here as text, and not in a hash, so that moving a build tree can rewrite them.
"""

import json

from winwheels.errors import MachineError
from winwheels.formats import target
from winwheels.planning import backends
from winwheels.planning.plan import JobPools, Plan
from winwheels.system import files
from winwheels.tools import visual_studio
from winwheels.workdir import stage
from winwheels.workdir.stage import Inputs, Outcome


def of_stage(plan: Plan, before: Outcome) -> Inputs:
    return {
        "the patched source": before.digest,
        "the tools' folder": plan.kits.build.prefix.parent.as_posix(),
        **of_compiler(plan),
        **of_configuration(plan),
    }


def of_compiler(plan: Plan) -> Inputs:
    """What can change an object without changing its command or its headers."""
    toolchain = plan.toolchain
    facts = [plan.kits.toolchain.prefix.name, toolchain.toolset, toolchain.sdk, plan.cuda]
    inputs = {
        "the toolchain": json.dumps([*facts, toolchain.scripts, toolchain.path, toolchain.env])
    }
    if toolchain.toolset:
        inputs["Visual Studio"] = _visual_studio(plan)
    if plan.toolkit:
        inputs["the CUDA toolkit"] = str(
            plan.toolkit.kit.prefix if plan.toolkit.kit else plan.toolkit.folder
        )
    for name, value in plan.env.items():
        inputs[f"variable {name}"] = value
    return inputs


def of_configuration(plan: Plan) -> Inputs:
    """What decides the commands and the generated files."""
    inputs = {
        "the build's tools": f"{plan.kits.build.prefix.name} {plan.kits.tools.prefix.name}",
        "the build command": json.dumps([plan.commands, plan.required]),
    }
    for name, value in plan.options.items():
        if name != JobPools.OPTION:  # it follows the machine's memory, and changes no output
            inputs[f"option {name}"] = value
    for file in plan.setup_files:
        if not file.name.startswith("recipe/package/"):  # those only go into the wheel
            inputs[file.name] = file.sha256
    inputs |= backends.of(plan).setup_files(plan)
    for need in plan.needs:
        inputs[f"the wheel of {need.recipe}"] = stage.finished(need, "wheel").digest
    return inputs


def _visual_studio(plan: Plan) -> str:
    """The installation that the toolchain's settings lead to now."""
    try:
        instance, toolset = visual_studio.find(plan.toolchain)
    except MachineError:  # the build says why
        return ""
    compiler = instance.path / "VC/Tools/MSVC" / toolset / target.COMPILER_FOLDER / "cl.exe"
    return f"{instance.path.as_posix()} {instance.version} {toolset} {files.sha256_of(compiler)}"

"""The inputs of the compile stage. It runs again when one of them changes."""

from winwheels.compile.incremental import changes
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.workdir import stage
from winwheels.workdir.stage import Inputs, Outcome


def settings(plan: Plan) -> Inputs:
    """All that a CMake cache depends on."""
    kits, toolchain = plan.kits, plan.toolchain
    ours = (file for file in plan.setup_files if not file.name.startswith("recipe/"))
    return {
        "the toolchain": files.digest(
            kits.toolchain.prefix,
            toolchain.toolset,
            toolchain.sdk,
            toolchain.scripts,
            toolchain.path,
            toolchain.env,
            plan.cuda,
        ),
        **changes.visual_studio(plan),
        "the build's tools": files.digest(kits.build.prefix, kits.tools.prefix),
        "the build command": files.digest(plan.commands, plan.required),
        **{
            f"option {name}": value
            for name, value in plan.options.items()
            if name not in changes.TUNING
        },
        **{f"variable {name}": value for name, value in plan.env.items()},
        **{file.name: file.sha256 for file in ours},
    }


def inputs(plan: Plan, before: Outcome) -> Inputs:
    own = (file for file in plan.setup_files if file.name.startswith("recipe/cmake/"))
    return {
        "the patched source": before.digest,
        **settings(plan),
        **{file.name: file.sha256 for file in own},
        **{f"the wheel of {n.recipe}": stage.finished(n, "wheel").digest for n in plan.needs},
    }

"""Checks, before anything compiles, that the toolchain has the runtime DLLs which a wheel needs."""

import glob

from winwheels.errors import MachineError
from winwheels.formats.toolchain import Toolchain
from winwheels.tools import environment, visual_studio

_REDISTRIBUTABLE = "{env:vctoolsredistdir}"


def _is_present(pattern: str, env: dict[str, str]) -> bool:
    try:
        return bool(glob.glob(environment.expand(pattern, env), recursive=True))  # noqa: PTH207
    except MachineError:  # vcvars leaves the variable unset if the folder is missing
        return False


def check_runtime(toolchain: Toolchain, env: dict[str, str]) -> list[str]:
    """`env` is the toolchain's environment. Gives a warning for each lack that a build may survive.

    Every C++ wheel needs Microsoft's DLLs. Only some need the others, such as libomp.dll.
    """
    warnings = []
    for pattern in toolchain.runtime:
        # The others belong to the recipe or to a locked tool, and may not be there yet.
        if not pattern.startswith("{env:") or _is_present(pattern, env):
            continue
        if toolchain.toolset and pattern.lower().startswith(_REDISTRIBUTABLE):
            instance = visual_studio.find(toolchain).instance
            raise MachineError(
                f"{instance.path} lacks the Visual C++ runtime DLLs that a wheel must carry: "
                f"nothing matches {pattern}.",
                f"Install them: {visual_studio.install_command(toolchain, instance)}",
            )
        warnings.append(f"nothing matches {pattern}; a wheel that imports it will fail")
    return warnings

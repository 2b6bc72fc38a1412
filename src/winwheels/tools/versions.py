"""The versions of the tools that a build takes from the machine, and not from a lock."""

from winwheels.formats.toolchain import Toolchain
from winwheels.planning.plan import Toolkit
from winwheels.tools import visual_studio


def machine_versions(toolchain: Toolchain, toolkit: Toolkit | None) -> dict[str, str]:
    """By their keys in the manifest's `tools`. What is not used, or not known, is left out."""
    versions = {"cuda": toolkit.version, "cuda_toolkit": toolkit.origin} if toolkit else {}
    if toolchain.toolset:
        instance, toolset = visual_studio.find(toolchain)
        versions["visual_studio"] = instance.version
        versions["toolset"] = toolset
        versions["sdk"] = toolchain.sdk
        versions["stand_in"] = visual_studio.stand_in_digest(instance)
    return {name: version for name, version in versions.items() if version}

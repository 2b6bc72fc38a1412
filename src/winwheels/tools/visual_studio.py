"""Finds the Visual Studio that has the pinned toolset and SDK, or says how to get one."""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

from winwheels.errors import MachineError
from winwheels.formats import target
from winwheels.formats.cuda import numbers
from winwheels.formats.toolchain import Toolchain
from winwheels.system import process

# The Visual Studio 2022 release of each toolset, which is part of its component's id.
_RELEASES = {f"14.{30 + minor}": f"17.{minor}" for minor in range(15)}
# Others, such as SQL Server Management Studio, use the same installer and have no compiler.
_PRODUCTS = ("BuildTools", "Community", "Professional", "Enterprise")
STAND_IN_FILE = "winwheels-stand-in.txt"  # in the installation that a rehearsal has
ADD_ENGLISH = "Add the English language pack in the Visual Studio Installer."


class Instance(NamedTuple):
    path: Path
    version: str
    toolsets: list[str]
    waits_for_restart: bool = False


class Found(NamedTuple):
    instance: Instance
    toolset: str  # in full


def _programs() -> Path:
    return Path(os.environ.get("PROGRAMFILES(X86)", "C:/Program Files (x86)"))


def _installer(name: str) -> Path:
    return _programs() / "Microsoft Visual Studio" / "Installer" / name


def _instance(path: Path, version: str) -> Instance:
    compilers = path.glob(f"VC/Tools/MSVC/*/{target.COMPILER_FOLDER}/cl.exe")
    return Instance(path, version, sorted((cl.parents[3].name for cl in compilers), key=numbers))


def instances() -> list[Instance]:
    """Newest first. Without -all, vswhere leaves out one that waits for a restart."""
    vswhere = _installer("vswhere.exe")
    if not vswhere.is_file():
        return []
    products = [f"Microsoft.VisualStudio.Product.{name}" for name in _PRODUCTS]
    answer = process.capture(
        [vswhere, "-all", "-prerelease", "-format", "json", "-utf8", "-products", *products]
    )
    found = []
    try:
        for listed in json.loads(answer.output.lstrip("\ufeff")):
            instance = _instance(Path(listed["installationPath"]), listed["installationVersion"])
            found.append(instance._replace(waits_for_restart=listed.get("isRebootRequired", False)))
    except (ValueError, KeyError, TypeError):
        raise MachineError(
            f"{vswhere} gave no list of installations: {(answer.output or answer.errors)[:200]}",
            "Repair the Visual Studio Installer, or name the installation with --visual-studio.",
        ) from None
    return sorted(found, key=lambda instance: numbers(instance.version), reverse=True)


def stand_in_digest(instance: Instance) -> str:
    """Empty for a real Visual Studio."""
    file = instance.path / STAND_IN_FILE
    return file.read_text("ascii") if file.is_file() else ""


def sdks() -> list[str]:
    roots = [_programs() / "Windows Kits" / "10"]
    if sys.platform == "win32":
        import contextlib
        import winreg

        name, view = r"SOFTWARE\Microsoft\Windows Kits\Installed Roots", winreg.KEY_WOW64_32KEY
        with (
            contextlib.suppress(OSError),
            winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, name, 0, winreg.KEY_READ | view) as key,
        ):
            roots.append(Path(winreg.QueryValueEx(key, "KitsRoot10")[0]))
    headers = (header for root in roots for header in root.glob("Include/*/um/Windows.h"))
    return sorted({header.parents[1].name for header in headers}, key=numbers)


def redistributable(instance: Instance, toolset: str) -> Path | None:
    """The folder of the toolset's own runtime DLLs, or else of the newest ones, which also work.

    vcvars names the installation's default folder whatever the toolset, and none if that is gone.
    """
    release = numbers(toolset)[:2]
    runtimes = instance.path.glob(f"VC/Redist/MSVC/*/{target.MACHINE}/Microsoft.VC*.CRT")
    found = (crt.parents[1] for crt in runtimes)
    return max(
        (folder for folder in found if numbers(folder.name)[:2] >= release),
        key=lambda folder: (numbers(folder.name)[:2] == release, numbers(folder.name)),
        default=None,
    )


def install_command(toolchain: Toolchain, instance: Instance | None) -> str:
    toolset = ".".join(toolchain.toolset.split(".")[:2])
    compiler = f"VC.{toolset}.{_RELEASES[toolset]}.x86.x64" if toolset in _RELEASES else None
    if toolset == "14.29":
        compiler = "VC.14.29.16.11.x86.x64"
    build = numbers(toolchain.sdk)[2]
    sdk = f"Windows{11 if build >= 22000 else 10}SDK.{build}"
    parts = ["VC.Tools.x86.x64", compiler, "VC.Redist.14.Latest", sdk, *toolchain.components]
    adding = " ".join(f"--add Microsoft.VisualStudio.Component.{part}" for part in parts if part)
    adding += " --addProductLang en-US"  # ccache and Inductor read cl's messages
    if instance:
        # With --passive, setup.exe would not ask for administrator rights, and fail in silence.
        return (
            f'"{_installer("setup.exe")}" modify --installPath "{instance.path}" {adding}\n'
            "In PowerShell, write & before that command."
        )
    package = "Microsoft.VisualStudio.2022.BuildTools"
    return f'winget install {package} --override "--wait --passive --norestart {adding}"'


def _restart(known: list[Instance]) -> str:
    if any(instance.waits_for_restart for instance in known):
        return "Visual Studio's installer waits for a restart of Windows, so try that first.\n"
    return ""


def find(toolchain: Toolchain) -> Found:
    known = instances() if not toolchain.visual_studio else []
    if toolchain.visual_studio:
        known = [_instance(Path(toolchain.visual_studio), "")]
    wanted = toolchain.toolset.split(".")
    fitting = [
        Found(instance, toolset)
        for instance in known
        for toolset in reversed(instance.toolsets)
        if toolset.split(".")[: len(wanted)] == wanted
    ]
    if not fitting:
        listing = [f"  {one.path}: {', '.join(one.toolsets) or 'no C++ tools'}" for one in known]
        other = "Install it"
        if newest := max((t for one in known for t in one.toolsets), key=numbers, default=""):
            other = f"Use an installed one with --toolset {newest}, or install {toolchain.toolset}"
        raise MachineError(
            "\n".join([f"No Visual Studio here has MSVC toolset {toolchain.toolset}.", *listing]),
            f"{_restart(known)}{other}: {install_command(toolchain, known[0] if known else None)}",
        )
    if toolchain.sdk not in (installed := sdks()):
        other = "Choose an installed one with --sdk, or install it" if installed else "Install it"
        raise MachineError(
            f"Windows SDK {toolchain.sdk} is not among {', '.join(installed)}."
            if installed
            else "No Windows SDK is installed.",
            f"{_restart(known)}{other}: {install_command(toolchain, fitting[0].instance)}",
        )
    return fitting[0]

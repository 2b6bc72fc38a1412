"""Finds the Visual Studio that has the pinned toolset and SDK, or says how to get one."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from winwheels.errors import MachineError
from winwheels.formats import target
from winwheels.formats.cuda import numbers
from winwheels.formats.toolchain import Toolchain
from winwheels.system import process

# The Visual Studio 2022 release of each toolset, which is part of its component's id.
_RELEASES = {f"14.{30 + minor}": f"17.{minor}" for minor in range(15)}
_RELEASES["14.29"] = "16.11"  # the last one of Visual Studio 2019
_FIRST_WINDOWS_11_BUILD = 22000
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
    """The versions of the installed Windows SDKs, oldest first."""
    roots = [_programs() / "Windows Kits" / "10"]
    if sys.platform == "win32":
        import winreg

        name, view = r"SOFTWARE\Microsoft\Windows Kits\Installed Roots", winreg.KEY_WOW64_32KEY
        with (
            suppress(OSError),
            winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, name, 0, winreg.KEY_READ | view) as key,
        ):
            roots.append(Path(winreg.QueryValueEx(key, "KitsRoot10")[0]))
    versions = set()
    for root in roots:
        for header in root.glob("Include/*/um/Windows.h"):
            versions.add(header.parents[1].name)
    return sorted(versions, key=numbers)


def redistributable(instance: Instance, toolset: str) -> Path | None:
    """The folder of the toolset's own runtime DLLs, or else of the newest ones, which also work.

    vcvars names the installation's default folder whatever the toolset, and none if that is gone.
    """
    release = numbers(toolset)[:2]
    own, newer = [], []
    for crt in instance.path.glob(f"VC/Redist/MSVC/*/{target.MACHINE}/Microsoft.VC*.CRT"):
        folder = crt.parents[1]
        if numbers(folder.name)[:2] == release:
            own.append(folder)
        elif numbers(folder.name)[:2] > release:
            newer.append(folder)
    return max(own or newer, key=lambda folder: numbers(folder.name), default=None)


def _components(toolchain: Toolchain) -> list[str]:
    """What the toolchain needs, by the ends of the installer's ids."""
    components = ["VC.Tools.x86.x64"]
    toolset = ".".join(toolchain.toolset.split(".")[:2])
    if toolset in _RELEASES:
        components.append(f"VC.{toolset}.{_RELEASES[toolset]}.x86.x64")
    build = numbers(toolchain.sdk)[2]
    windows = 11 if build >= _FIRST_WINDOWS_11_BUILD else 10
    components += ["VC.Redist.14.Latest", f"Windows{windows}SDK.{build}"]
    return [*components, *toolchain.components]


def install_command(toolchain: Toolchain, instance: Instance | None) -> str:
    """The command that adds the toolchain's parts to `instance`, or to a new installation."""
    components = _components(toolchain)
    adding = " ".join(f"--add Microsoft.VisualStudio.Component.{name}" for name in components)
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
    """The newest installation that has the toolchain's toolset. Raises unless its SDK is here."""
    if toolchain.visual_studio:
        known = [_instance(Path(toolchain.visual_studio), "")]
    else:
        known = instances()
    found = _with_toolset(known, toolchain.toolset)
    if found is None:
        raise _no_toolset(toolchain, known)
    installed = sdks()
    if toolchain.sdk in installed:
        return found
    cause, advice = "No Windows SDK is installed.", "Install it"
    if installed:
        cause = f"Windows SDK {toolchain.sdk} is not among {', '.join(installed)}."
        advice = "Choose an installed one with --sdk, or install it"
    command = install_command(toolchain, found.instance)
    raise MachineError(cause, f"{_restart(known)}{advice}: {command}")


def _with_toolset(known: list[Instance], wanted: str) -> Found | None:
    """`wanted` may be the start of a version, as 14.44 is of 14.44.35207."""
    for instance in known:
        for toolset in reversed(instance.toolsets):
            if f"{toolset}.".startswith(f"{wanted}."):
                return Found(instance, toolset)
    return None


def _no_toolset(toolchain: Toolchain, known: list[Instance]) -> MachineError:
    lines = [f"No Visual Studio here has MSVC toolset {toolchain.toolset}."]
    toolsets: list[str] = []
    for instance in known:
        lines.append(f"  {instance.path}: {', '.join(instance.toolsets) or 'no C++ tools'}")
        toolsets += instance.toolsets
    advice = "Install it"
    if toolsets:
        newest = max(toolsets, key=numbers)
        advice = f"Use an installed one with --toolset {newest}, or install {toolchain.toolset}"
    to_modify = known[0] if known else None
    command = install_command(toolchain, to_modify)
    return MachineError("\n".join(lines), f"{_restart(known)}{advice}: {command}")

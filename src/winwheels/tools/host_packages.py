"""The command that installs a program on this machine, with the package manager that it has."""

import shutil
from typing import Literal

from winwheels.system import places

Program = Literal["wine", "git", "distcc"]

_COMMANDS = {
    "apt-get": "sudo sh -c 'apt-get update && apt-get install -y --no-install-recommends {}'",
    "dnf": "sudo dnf install {}",
    "zypper": "sudo zypper install {}",
    "pacman": "sudo pacman -S {}",
}
# Where a package has another name than its program.
_PACKAGES = {("apt-get", "wine"): "wine wine64"}


def how_to_install(program: Program) -> str:
    """A sentence for the fix of an error."""
    if places.HOST == "windows":  # git is the only one that a Windows host needs
        return "Run: winget install Git.Git"
    for manager, command in _COMMANDS.items():
        if shutil.which(manager):
            return "Run: " + command.format(_PACKAGES.get((manager, program), program))
    return f"Install {program} with this system's package manager."

"""The one platform that wheels are built for, 64-bit Windows, in each tool's name for it."""

from typing import Final

MACHINE: Final = "x64"  # for vcvars and Microsoft's folders, and in the audit's findings
WHEEL_TAG: Final = "win_amd64"
SYSCONFIG: Final = "win-amd64"
CONDA: Final = "win-64"  # also names the platform in lock files
TRIPLE: Final = "x86_64-pc-windows-msvc"
COMPILER_FOLDER: Final = f"bin/Host{MACHINE}/{MACHINE}"  # inside an MSVC toolset

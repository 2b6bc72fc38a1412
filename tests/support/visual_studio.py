"""A stand-in for Visual Studio: its folders, a vswhere.exe and a vcvarsall.bat. Windows only."""

import io
import sys
import zipfile
from pathlib import Path

import distlib

from winwheels.formats.source import Source
from winwheels.formats.tool_locks import python_lock
from winwheels.planning.locked_tools import pytest_packages, python_kit

# The Zig project's wheel holds a real clang and lld that run on Windows.
ZIG = Source(
    pypi="ziglang-0.17.1-py3-none-win_amd64.whl",
    sha256="69c3dfc3aff6a297ec4017aa904782c0e450eb988982d7f675d83edce27526fb",
)
SDK = "10.0.26100.0"

# Like the real one, it lists only the products that it is asked for, and complete ones unless -all.
VSWHERE = """\
import json, sys
words = sys.argv[1:]
listed = [one for one in {listed!r} if {{"*", one["productId"]}} & set(words)]
listed = [one for one in listed if "-all" in words or not one["isRebootRequired"]]
sys.stdout.buffer.write(json.dumps(listed, ensure_ascii=False).encode())
"""
VCVARSALL = """\
@echo off
echo %*>> "%~dp0calls.txt"
set "SAW_PATH=%PATH%"
set "SAW_ARCH=%VSCMD_ARG_TGT_ARCH%"
set "VSINSTALLDIR=%~dp0..\\..\\..\\"
set "VCINSTALLDIR=%~dp0..\\..\\"
set "VCToolsVersion={toolset}"
set "VCToolsInstallDir=%VCINSTALLDIR%Tools\\MSVC\\{toolset}\\"
set "VCToolsRedistDir=%VCINSTALLDIR%Redist\\MSVC\\{toolset}\\"
set "WindowsSDKVersion=%2\\"
set "VSCMD_ARG_HOST_ARCH=x64"
set "VSCMD_ARG_TGT_ARCH=%1"
set "INCLUDE=%VCToolsInstallDir%include"
set "LIB=%VCToolsInstallDir%lib\\x64"
set "PATH=%VCToolsInstallDir%bin\\Hostx64\\x64;%PATH%"
{more}
"""


def hosted_packages():
    """All that a build with Python 3.11 and the stand-in downloads."""
    build_tools = python_lock().sets["build win-64"].sources("3.11")
    return [*python_kit("3.11", "win-64").packages, *build_tools, *pytest_packages(), ZIG]


def program(path, code):
    """A real .exe that runs Python code, made as pip makes a console script."""
    script = io.BytesIO()
    with zipfile.ZipFile(script, "w") as archive:
        archive.writestr("__main__.py", code)
    launcher = Path(distlib.__file__).with_name("t64.exe").read_bytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(launcher + f'#!"{sys._base_executable}" -IS\n'.encode() + script.getvalue())


class StandIn:
    def __init__(self, programs):
        self.programs, self.listed = programs, []
        self.add_sdk(SDK)

    def add_sdk(self, version):
        header = self.programs / "Windows Kits/10/Include" / version / "um/Windows.h"
        header.parent.mkdir(parents=True)
        header.touch()

    def add_runtime(self, root, version):
        for dll in ("CRT/concrt140.dll", "OpenMP/vcomp140.dll"):
            path = root / f"VC/Redist/MSVC/{version}/x64/Microsoft.VC143.{dll}"
            path.parent.mkdir(parents=True)
            path.touch()

    def add(
        self, name="BuildTools", version="17.14.1.2", toolset="14.44.35207", more="", sets=None
    ):
        root = self.programs / "Microsoft Visual Studio" / "2022" / name
        program(root / f"VC/Tools/MSVC/{toolset}/bin/Hostx64/x64/cl.exe", "print('stand-in cl')")
        self.add_runtime(root, toolset)
        script = root / "VC/Auxiliary/Build/vcvarsall.bat"
        script.parent.mkdir(parents=True)
        script.write_text(VCVARSALL.format(toolset=sets or toolset, more=more))
        self.register(root, version, name if name in ("Community", "Enterprise") else "BuildTools")
        return root

    def register(self, root, version, product, waits_for_restart=False):
        self.listed = [one for one in self.listed if one["installationPath"] != str(root)]
        entry = {"installationPath": str(root), "installationVersion": version}
        entry["productId"] = f"Microsoft.VisualStudio.Product.{product}"
        self.listed.append(entry | {"isRebootRequired": waits_for_restart})
        vswhere = self.programs / "Microsoft Visual Studio/Installer/vswhere.exe"
        program(vswhere, VSWHERE.format(listed=self.listed))


def calls(root):
    return (root / "VC/Auxiliary/Build/calls.txt").read_text().splitlines()

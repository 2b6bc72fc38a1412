"""Everything around the compiler, through the real cmd.exe, against a stand-in Visual Studio."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support.visual_studio import SDK, calls, program

from winwheels.errors import MachineError
from winwheels.formats.request import Request
from winwheels.planning.locked_tools import toolchain_kit
from winwheels.planning.plan import Toolkit
from winwheels.planning.toolchain_choice import choose_toolchain
from winwheels.tools.activate import activate, activate_alone
from winwheels.tools.versions import machine_versions

pytestmark = pytest.mark.windows


def activated(cuda="", **flags):
    return activate_alone(
        choose_toolchain(Request(**flags)), Toolkit(cuda) if cuda else None, offline=True
    )


def test_vcvars_runs_once_and_sees_nothing_of_the_callers_prompt(project, studio, monkeypatch):
    root = studio.add()
    program(project.root / "Hostx86/x86/cl.exe", "")
    monkeypatch.setenv(
        "PATH", ";".join([str(project.root / "Hostx86/x86"), *["C:\\long-folder"] * 650])
    )
    monkeypatch.setenv("VSCMD_ARG_TGT_ARCH", "x86")
    env = activated()
    assert activated() == env
    assert calls(root) == [f"x64 {SDK} -vcvars_ver=14.44.35207"]
    assert len(env["SAW_PATH"]) < 300 and "SAW_ARCH" not in env
    assert "Hostx86" not in env["PATH"] and "long-folder" not in env["PATH"]
    compiler = Path(shutil.which(env["CXX"], path=env["PATH"]))
    assert compiler.samefile(root / "VC/Tools/MSVC/14.44.35207/bin/Hostx64/x64/cl.exe")
    assert env["VSLANG"] == "1033"
    versions = machine_versions(choose_toolchain(Request()), None)
    assert versions == {"visual_studio": "17.14.1.2", "toolset": "14.44.35207", "sdk": SDK}


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (
            {"more": "echo [ERROR:vcvarsall.bat] Invalid argument found : Win32"},
            "Invalid argument found : Win32",
        ),
        ({"more": "exit /b 3"}, "failed"),
        ({"sets": "14.38.33130"}, "set 14.38.33130. .* has the toolsets 14.44.35207"),
        ({"more": "set VSCMD_ARG_HOST_ARCH=x86"}, "VSCMD_ARG_HOST_ARCH=x64, and set x86"),
        ({"more": "set WindowsSDKVersion=10.0.19041.0\\"}, "set 10.0.19041.0"),
    ],
)
def test_what_came_back_is_checked_whatever_the_exit_code(studio, fault, said):
    studio.add(**fault)
    with pytest.raises(MachineError, match=said):
        activated()


def test_the_instance_with_the_pinned_toolset_wins_and_a_flag_chooses_another(studio):
    newer = studio.add("Community", "18.0.1.0", "14.50.35717")
    pinned = studio.add()
    assert Path(activated()["VSINSTALLDIR"]).samefile(pinned)
    assert Path(activated(toolset="14.50")["VSINSTALLDIR"]).samefile(newer)
    with pytest.raises(MachineError, match=r"Community: 14\.50\.35717"):
        activated(visual_studio=str(newer))


def test_the_runtime_dlls_are_the_toolsets_own_whatever_vcvars_names(studio):
    root = studio.add(more='set "VCToolsRedistDir=%VCINSTALLDIR%Redist\\MSVC\\14.50.1\\"')
    for version in ("14.38.1", "14.50.1"):
        studio.add_runtime(root, version)
    assert Path(activated()["VCTOOLSREDISTDIR"]).name == "14.44.35207"
    shutil.rmtree(root / "VC/Redist/MSVC/14.44.35207")
    assert Path(activated()["VCTOOLSREDISTDIR"]).name == "14.50.1"


def test_doctor_misses_the_runtime_dlls_though_vcvars_says_nothing(project, studio):
    shutil.rmtree(studio.add(more="set VCToolsRedistDir=") / "VC/Redist")
    checks = project.run("doctor", "--json").json["checks"]
    (msvc,) = (check for check in checks if check["subject"] == "msvc")
    assert msvc["state"] == "missing" and "lacks the Visual C++ runtime DLLs" in msvc["found"]
    assert "VC.Redist.14.Latest" in msvc["fix"]


def test_a_build_stops_on_missing_runtime_dlls_before_it_fetches(project, studio):
    shutil.rmtree(studio.add() / "VC/Redist")
    assert "lacks the Visual C++ runtime DLLs" in project.fails("build:tvm-ffi", "--offline")


def test_two_builds_do_not_share_a_pdb_server(project, studio):
    studio.add()
    msvc = choose_toolchain(Request())
    temps = (project.root / name for name in "ab")
    first, second = (activate(msvc, toolchain_kit(msvc), temp, temp) for temp in temps)
    assert first["_MSPDBSRV_ENDPOINT_"] != second["_MSPDBSRV_ENDPOINT_"]


def test_with_only_a_newer_visual_studio_the_fix_needs_no_administrators_prompt(studio):
    studio.add("Community", "18.0.1.0", "14.50.35717")
    with pytest.raises(MachineError) as refusal:
        activated()
    fix = refusal.value.fix
    assert "setup.exe" in fix and "--addProductLang en-US" in fix and "--passive" not in fix
    assert activated(toolset=re.search(r"--toolset ([\d.]+)", fix)[1])


def test_no_code_page_and_no_character_in_a_path_is_lost(studio):
    root = studio.add("用于 é & ^ (x64)")
    with (root / "VC/Auxiliary/Build/vcvarsall.bat").open("ab") as script:
        script.write("echo 用于 x64 的\r\n".encode("cp936"))
    assert Path(activated()["VSINSTALLDIR"]).samefile(root)


def test_a_build_is_refused_before_fetching_with_the_command_that_installs(project, studio):
    message = project.fails("build:tvm-ffi")
    assert (
        "winget install Microsoft.VisualStudio.2022.BuildTools" in message
        and "VC.14.44.17.14.x86.x64" in message
    )
    studio.add()
    assert "--add Microsoft.VisualStudio.Component.VC.Llvm.Clang" in project.fails(
        "build:tvm-ffi", "--toolchain", "clang-cl"
    )
    assert "Windows10SDK.12345" in project.fails("build:tvm-ffi", "--sdk", "10.0.12345")
    assert "winget install Intel" in project.fails("build:tvm-ffi", "--toolchain", "icx-cl")
    assert not (project.root / "cache" / "files").exists()


def test_icx_cl_is_a_layer_on_vcvars(project, studio):
    root = studio.add()
    intel = studio.programs / "Intel/oneAPI/compiler/latest"
    program(intel / "bin/icx-cl.exe", "")
    project.write(
        intel / "env/vars.bat", '@set "CMPLR_ROOT=%~dp0.."\r\n@set "SAW_VS=%VS2022INSTALLDIR%"\r\n'
    )
    env = activated(toolchain="icx-cl")
    assert Path(env["CXX"]).samefile(intel / "bin/icx-cl.exe")
    assert Path(env["SAW_VS"]).samefile(root) and "INCLUDE" in env


def test_the_toolkit_that_cuda_names_is_found_by_its_header(project, studio, monkeypatch):
    studio.add()
    for name in [name for name in os.environ if name.startswith(("CUDA", "CUDNN"))]:
        monkeypatch.delenv(name)
    toolkits = studio.programs / "NVIDIA GPU Computing Toolkit/CUDA"
    for version, number in (("v12.8", 12080), ("v13.0", 13000)):
        project.write(toolkits / version / "include/cuda.h", f"#define CUDA_VERSION {number}\r\n")
        project.write(toolkits / version / "bin/nvcc.exe", "")
    cudnn = studio.programs / "NVIDIA/CUDNN/v9.10"
    for file in ("include/12.9/cudnn.h", "lib/12.9/x64/cudnn.lib", "bin/12.9/cudnn64_9.dll"):
        project.write(cudnn / file, "")
    monkeypatch.setenv("CUDA_PATH", str(toolkits / "v13.0"))
    env = activated("12.8")
    assert (Path(env["CUDA_PATH"]), Path(env["CUDNN_LIB_DIR"])) == (
        toolkits / "v12.8",
        cudnn / "lib/12.9/x64",
    )
    assert "--use-local-env" in env["NVCC_PREPEND_FLAGS"] and "NVCC_APPEND_FLAGS" not in activated()
    assert "CUDNN_LIB_DIR" not in activated("13.0")
    with pytest.raises(
        MachineError, match=r"CUDA 12.6 is not installed. This machine has 13.0, 12.8"
    ):
        activated("12.6")


def test_doctor_says_what_is_ready_and_what_is_missing(project, studio):
    def states():
        result = project.run("doctor", "--json")
        return result.code, {check["subject"]: check["state"] for check in result.json["checks"]}

    code, found = states()
    assert (code, found["msvc"], found["tvm-ffi"]) == (1, "missing", "note")
    studio.add()
    code, found = states()
    assert (code, found["msvc"], found["tvm-ffi"], found["language"], found["clang-cl"]) == (
        0,
        "ok",
        "ok",
        "note",
        "note",
    )
    assert {"disk", "memory", "long paths"} <= set(found)


def test_shell_gives_a_command_all_of_vcvars_and_its_words_as_typed(project, studio):
    studio.add()
    code = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)])); sys.exit(7)"
    words = ["a=b", "", "%PATH% & é", "--json"]
    with project.start("shell", "--", sys.executable, "-c", code, *words) as shell:
        arguments, env = json.loads(shell.communicate()[0])
    assert (shell.returncode, arguments) == (7, words)
    assert env["CXX"] == "cl" and env["INCLUDE"].endswith("include")
    assert env["TEMP"] == os.environ["TEMP"]


def test_an_installation_that_waits_for_a_restart_is_used_or_named(studio):
    root = studio.add()
    studio.register(root, "17.14.1.2", "BuildTools", waits_for_restart=True)
    assert Path(activated()["VSINSTALLDIR"]).samefile(root)
    with pytest.raises(MachineError, match="waits for a restart"):
        activated(toolset="14.38")


def test_the_repair_is_never_for_another_product_of_the_same_installer(studio):
    root = studio.add()
    studio.register(studio.programs / "Management Studio 22", "22.0.1.0", "Ssms")
    with pytest.raises(MachineError) as error:
        activated(toolset="14.38")
    assert f'--installPath "{root}"' in error.value.fix

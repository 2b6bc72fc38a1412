"""The flags of the Windows toolchains, given to a Linux build of clang-cl."""

import re
import subprocess

import pytest

from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.system import files
from winwheels.system.machine import Machine

pytestmark = pytest.mark.builds


def planned(toolchain):
    return make_plan(Request(recipe="tvm-ffi", toolchain=toolchain), Machine(2, 8, None))


@pytest.mark.parametrize("toolchain", ["icx-cl"])
def test_no_object_holds_the_path_of_the_tools(project, llvm, toolchain):
    plan = planned(toolchain)  # its tools are in the project's work root, as it is for Windows
    headers = [kit.prefix / "name.h" for kit in (plan.kits.build, plan.kits.target_python)]
    for number, header in enumerate(headers):
        files.write(header, f"const char *name{number} = __FILE__;\n")
    project.write("a.c", "".join(f'#include "{header}"\n' for header in headers))
    flags = plan.options["WINWHEELS_LAST_FLAGS"].split()
    subprocess.run([llvm / "clang-cl", "/c", *flags, "a.c"], check=True)
    compiled = (project.folder / "a.obj").read_bytes()
    assert compiled.count(b"name.h") == 2 and bytes(project.root) not in compiled


def test_icx_cl_hands_the_linker_every_flag_that_msvc_does(project):
    msvc, icx = (planned(name).options for name in ("msvc", "icx-cl"))
    for kind in ("EXE", "SHARED", "MODULE"):
        option = f"CMAKE_{kind}_LINKER_FLAGS_INIT"
        wrapped = re.fullmatch(r"/Qoption,link,(\S+)", icx[option])
        assert wrapped[1].split(",") == msvc[option].split()

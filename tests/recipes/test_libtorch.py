"""libtorch's recipe and CMake package. Building it takes hours, so that is not done here."""

import shutil
import subprocess
from pathlib import Path

import pytest
from cmake import CMAKE_BIN_DIR
from support.libtorch import plan_of
from support.project import CHECKOUT


@pytest.mark.parametrize(("version", "toolchain"), [("2.6.0", "mingw-cross"), ("2.14.1", "msvc")])
def test_torch_is_libtorch_and_more(version, toolchain):
    library, package = (plan_of(version, toolchain, recipe) for recipe in ("libtorch", "torch"))
    assert package.sources[: len(library.sources)] == library.sources
    ours, base = ([patch.path for patch in plan.patches] for plan in (package, library))
    assert ours[: len(base)] == base
    turned = {name for name, on in library.required.items() if package.required[name] != on}
    assert turned == {"BUILD_PYTHON", "BUILD_FUNCTORCH", "USE_NUMPY"}
    assert package.wheel.name.startswith(f"torch-{version}+winwheels")


# A stand-in with libtorch's shape: an operator that only registers itself, and dependencies that
# are not installed, one behind an alias and one inside a whole-archive flag.
STAND_IN = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.24)
project(Torch CXX)
add_library(onnx STATIC onnx.cpp)
add_library(sleef STATIC sleef.cpp)
add_library(math::sleef ALIAS sleef)
add_library(onnx_library INTERFACE)
target_link_libraries(onnx_library INTERFACE "-Wl,--whole-archive,\\"$<TARGET_FILE:onnx>\\" -Wl,--no-whole-archive")
add_library(c10 c10.cpp)
add_library(torch_cpu operator.cpp)
set_property(TARGET torch_cpu PROPERTY CXX_STANDARD 17)
target_link_libraries(torch_cpu PUBLIC c10 PRIVATE math::sleef onnx_library dbghelp)
add_library(torch empty.cpp)
target_link_libraries(torch PUBLIC torch_cpu)
install(FILES api.h DESTINATION include)
install(FILES api.h DESTINATION include/torch/csrc/api/include)
install(FILES empty.cpp DESTINATION share/cmake/Torch RENAME TorchConfig.cmake)
""",
    "api.h": "extern int registered;\n",
    "c10.cpp": 'int registered;\ntemplate <int> char unused[10] = "dead code";\ntemplate char unused<0>[10];\n',
    "onnx.cpp": "int onnx() { return 40; }\n",
    "sleef.cpp": "int sleef() { return 2; }\n",
    "operator.cpp": "extern int registered;\nint onnx(), sleef();\nstatic int done = registered = onnx() + sleef();\n",
    "empty.cpp": "",
}
RUN_ALONE = """\
import os, subprocess
PROGRAM = os.environ["WINWHEELS_SMOKE_PROGRAMS"] + "/checks.exe"
def test_registered():
    assert subprocess.run([PROGRAM], capture_output=True).returncode == 42
def test_dead_code_is_dropped():
    assert b"dead code" not in open(PROGRAM, "rb").read()
"""


@pytest.mark.builds
def test_the_static_package_brings_every_archive_whole_from_a_new_place(project):
    ours = CHECKOUT / "recipes" / "libtorch"
    project.recipe(
        STAND_IN,
        top='build = "cmake"\ncmake-include = ["package.cmake"]\noptions = { BUILD_SHARED_LIBS = false }',
    )
    shutil.copytree(ours / "cmake", project.folder / "recipes/hello/cmake")
    project.write("recipes/hello/smoke/CMakeLists.txt", (ours / "smoke/CMakeLists.txt").read_text())
    project.write(
        "recipes/hello/smoke/checks.cpp", "#include <api.h>\nint main() { return registered; }\n"
    )
    project.write("recipes/hello/smoke/test_it.py", RUN_ALONE)
    checks = project.ok("build:hello", "--json").json["checks"]
    assert checks["smoke"]["result"] == "passed"
    assert sorted(checks["audit"]["files"][0]["binaries"]) == [
        f"hello/lib/lib{name}.a" for name in ("c10", "onnx", "sleef", "torch", "torch_cpu")
    ]

    (config,) = project.work.glob("hello-*/t/install/share/cmake/Torch/TorchConfig.cmake")
    project.write(
        "other.cmake",
        f'set(MSVC 1)\ninclude("{config}")\nmessage(STATUS "${{Torch_FOUND}}: ${{Torch_NOT_FOUND_MESSAGE}}")',
    )
    said = subprocess.run(
        [Path(CMAKE_BIN_DIR, "cmake"), "-P", "other.cmake"],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert "FALSE: This libtorch was built with Clang for another C++ ABI" in said


def test_a_cuda_build_gets_the_architectures_and_refuses_an_old_toolkit(project):
    words = ["plan:libtorch", "--toolchain", "msvc", "--cuda"]
    plan = project.ok(*words, "12.8", "--cuda-arch", "sm_86,9.0+PTX", "--json").json
    assert plan["wheel"] == "libtorch-2.14.1+cu128-py3-none-win_amd64.whl"
    assert plan["options"]["TORCH_CUDA_ARCH_LIST"] == "8.6;9.0+PTX" and len(plan["gencode"]) == 3
    assert "needs CUDA 12.6 or later" in project.fails(*words, "12.4")
    assert "Leave out --static or --cuda." in project.fails(*words, "13.0", "--static")

"""libtorch's patches and CMake package. Building it takes hours, so that is not done here."""

import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from cmake import CMAKE_BIN_DIR
from support.project import CHECKOUT

from winwheels import binary
from winwheels.fetch import store
from winwheels.fetch.gather import gather
from winwheels.model.planner import make_plan, this_machine
from winwheels.model.request import Request
from winwheels.model.source import Source
from winwheels.patch import diff, series

pytestmark = pytest.mark.builds

OFFICIAL = Source(
    pypi="torch-2.14.1-cp312-cp312-win_amd64.whl",
    sha256="38bee9f2a2ccfc6898172a5075e4ba52522fbe143eeb099674fc67ab390e858d",
)
SCRIPT = "cmake/Modules_CUDA_fix/upstream/FindCUDA/select_compute_arch.cmake"
AOTI = "torch/csrc/inductor/aoti_torch/c/macros.h"


def plan_of(version, toolchain, recipe="libtorch", **flags):
    return make_plan(
        Request(recipe=recipe, version=version, toolchain=toolchain, **flags), this_machine()
    )


def patched(data, name, plan):
    for patch in plan.patches:
        for change in series.read(patch):
            if change.new == f"b/{name}":
                data = diff.apply(data, change.hunks)
    return data


def batched(plan):
    lines = patched(b"", "cmake/batches.txt", plan).decode().splitlines()
    return {f"{folder}/{name}" for _, folder, *names in map(str.split, lines) for name in names}


def test_a_patched_source_is_in_no_batch_so_editing_its_patch_recompiles_it_alone():
    plan = plan_of("2.6.0", "mingw-cross", "torch")
    changed = {change.new[2:] for patch in plan.patches for change in series.read(patch)}
    assert len(batched(plan)) > 800 and not changed & batched(plan)


@pytest.mark.parametrize(("version", "toolchain"), [("2.6.0", "mingw-cross"), ("2.14.1", "msvc")])
def test_torch_is_libtorch_and_more(version, toolchain):
    library, package = (plan_of(version, toolchain, recipe) for recipe in ("libtorch", "torch"))
    assert package.sources[: len(library.sources)] == library.sources
    ours, base = ([patch.path for patch in plan.patches] for plan in (package, library))
    assert ours[: len(base)] == base
    turned = {name for name, on in library.required.items() if package.required[name] != on}
    assert turned == {"BUILD_PYTHON", "BUILD_FUNCTORCH", "USE_NUMPY"}
    assert package.wheel.name.startswith(f"torch-{version}+winwheels")


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """Version -> name -> the stock file and ours. Every 2.6.0 patch applies on the way, torch's too."""
    plan = plan_of("2.6.0", "mingw-cross", "torch")
    gather(plan.sources, offline=False)
    with series.unpacked(plan.sources, tmp_path_factory.mktemp("unpack")) as tree:
        stock = {name: tree.path(name).read_bytes() for name in (SCRIPT, "c10/macros/Export.h")}
        series.apply_all(tree, plan.patches)
        old = {name: (data, tree.path(name).read_bytes()) for name, data in stock.items()}
        assert batched(plan) <= set(tree.files)
    with zipfile.ZipFile(store.obtain(OFFICIAL, offline=False)) as wheel:
        stock = {
            SCRIPT: wheel.read(SCRIPT.replace("cmake/", "torch/share/cmake/Caffe2/", 1)),
            AOTI: wheel.read(f"torch/include/{AOTI}"),
        }
    plan = plan_of("2.14.1", "msvc")
    return {
        "2.6.0": old,
        "2.14.1": {name: (data, patched(data, name, plan)) for name, data in stock.items()},
    }


def nvcc_flags(folder, script, typed):
    (folder / "select.cmake").write_bytes(script)
    lines = f'set(CUDA_VERSION 13.0)\ninclude(select.cmake)\ncuda_select_nvcc_arch_flags(flags [=[{typed}]=])\nmessage(STATUS "${{flags}}")\n'
    (folder / "run.cmake").write_text(lines)
    done = subprocess.run(
        [Path(CMAKE_BIN_DIR, "cmake"), "-P", "run.cmake"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    return None if done.returncode else done.stdout.strip().removeprefix("-- ").split(";")


LISTS = {
    "9.0a(9.0)": "sm_90a",
    "8.6,8.9": "sm_86 sm_89",
    "8.6+ptx": "sm_86 compute_86",
    "sm_86": "sm_86",
    '"75 120+PTX"': "sm_75 sm_120 compute_120",
}


@pytest.mark.parametrize(
    ("version", "typed", "codes"),
    [(v, *row) for v in ("2.6.0", "2.14.1") for row in LISTS.items()]
    + [("2.6.0", "12.0f", "sm_120f")],
)
def test_gencode_lists_fail_on_the_stock_script_and_pass_on_ours(
    real, tmp_path, version, typed, codes
):
    stock, ours = (nvcc_flags(tmp_path, script, typed) for script in real[version][SCRIPT])
    right = [
        word
        for code in codes.split()
        for word in ("-gencode", f"arch=compute_{code.split('_')[1]},code={code}")
    ]
    assert ours == right and stock != right


@pytest.mark.skipif(not shutil.which("nvcc"), reason="not run: needs nvcc")
def test_nvcc_takes_what_the_patched_script_gives(real, tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void k() {}\n")
    flags = nvcc_flags(tmp_path, real["2.6.0"][SCRIPT][1], "sm_86, 8.9+ptx 9.0a(9.0)")
    subprocess.run(["nvcc", "--fatbin", "k.cu", *flags], cwd=tmp_path, check=True)
    assert {arch.code for arch in binary.read_path(tmp_path / "k.fatbin").gpu} == {
        "sm_86",
        "sm_89",
        "compute_89",
        "sm_90a",
    }


def calls_through_import_table(llvm, folder, header, macro, target, shared):
    for name in ("torch/headeronly/macros", "c10/macros"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / "cmake_macros.h").write_text("#define C10_BUILD_SHARED_LIBS\n" * shared)
    (folder / "api.h").write_bytes(header)
    (folder / "user.cpp").write_text(
        f'#include "api.h"\n{macro} int f();\nint g() {{ return f(); }}\n'
    )
    command = [
        llvm / "clang",
        f"--target=x86_64-{target}",
        "-ffreestanding",
        "-I.",
        "-S",
        "-o-",
        "user.cpp",
    ]
    return (
        "__imp_"
        in subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    )


def test_l3_aoti_is_not_dllimport_in_a_static_build(real, llvm, tmp_path):
    def imported(header, shared):
        return calls_through_import_table(
            llvm, tmp_path, header, "AOTI_TORCH_EXPORT", "pc-windows-msvc", shared
        )

    stock, ours = real["2.14.1"][AOTI]
    assert (imported(stock, False), imported(ours, False), imported(ours, True)) == (
        True,
        False,
        True,
    )


def test_mingw_objects_serve_both_variants(real, llvm, tmp_path):
    stock, ours = real["2.6.0"]["c10/macros/Export.h"]
    assert [
        calls_through_import_table(llvm, tmp_path, h, "TORCH_API", "w64-mingw32", True)
        for h in (stock, ours)
    ] == [True, False]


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
    "c10.cpp": "int registered;\n",
    "onnx.cpp": "int onnx() { return 40; }\n",
    "sleef.cpp": "int sleef() { return 2; }\n",
    "operator.cpp": "extern int registered;\nint onnx(), sleef();\nstatic int done = registered = onnx() + sleef();\n",
    "empty.cpp": "",
}
RUN_ALONE = """\
import os, subprocess
def test_registered():
    assert subprocess.run([os.environ["WINWHEELS_SMOKE_PROGRAMS"] + "/checks.exe"], capture_output=True).returncode == 42
"""


def test_l3_l4_l5_the_static_package_brings_every_archive_whole_from_a_new_place(project):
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


def test_the_plan_for_msvc_with_cuda_is_complete(project):
    plan = project.ok(
        "plan:libtorch",
        "--static",
        "--toolchain",
        "msvc",
        "--cuda",
        "12.8",
        "--cuda-arch",
        "8.6;9.0+PTX",
        "--json",
    ).json
    assert (plan["version"], plan["wheel"]) == (
        "2.14.1",
        "libtorch_static-2.14.1+cu128-py3-none-win_amd64.whl",
    )
    wanted = {
        "TORCH_CUDA_ARCH_LIST": "8.6;9.0+PTX",
        "USE_CUDA": "ON",
        "USE_FBGEMM": "ON",
        "BUILD_SHARED_LIBS": "OFF",
    }
    assert {name: plan["options"][name] for name in wanted} == wanted
    assert len(plan["gencode"]) == len(plan["patches"]) == 3
    assert "needs CUDA 12.6 or later" in project.fails(
        "plan:libtorch", "--toolchain", "msvc", "--cuda", "12.4"
    )


@pytest.mark.parametrize(
    ("toolchain", "engine"), [("mingw-cross", "USE_PYTORCH_QNNPACK"), ("msvc", "USE_FBGEMM")]
)
def test_d6_the_quantized_engine_must_survive_configuring(toolchain, engine):
    assert plan_of("2.6.0", toolchain).required[engine] is True

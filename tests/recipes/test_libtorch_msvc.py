"""What libtorch's and torch's recipes do for Microsoft's ABI, on projects that have their shape."""

import ast
import re
import runpy
import shutil
import subprocess
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from cmake import CMAKE_BIN_DIR
from msgspec import to_builtins
from support.libtorch import OFFICIAL, patched, plan_of
from support.project import CHECKOUT
from tomlkit import dumps

from winwheels.fetch import store
from winwheels.fetch.gather import gather
from winwheels.patch import hunks, series

pytestmark = pytest.mark.builds
OURS = CHECKOUT / "recipes" / "libtorch"

# The AVX2 kernel has its own copy of an inline function, and comes first among the sources.
STAND_IN = {
    "LICENSE": "Free to use.\n",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.24)
project(Torch CXX RC)
add_definitions(/bigobj)
add_library(fbgemm fbgemm.cpp version.rc)
add_library(c10 c10.cpp)
add_library(torch_cpu kernel.cpp.AVX2.cpp operator.cpp kernel.cpp.AVX512.cpp)
set_property(TARGET torch_cpu PROPERTY CXX_STANDARD 17)
target_link_libraries(torch_cpu PUBLIC c10 PRIVATE fbgemm)
add_library(torch empty.cpp)
target_link_libraries(torch PUBLIC torch_cpu)
add_library(protoc empty.cpp)
install(TARGETS protoc)
install(TARGETS protoc DESTINATION lib/mimalloc-2.0)
install(FILES empty.cpp DESTINATION lib/cmake/fmt)
install(FILES api.h DESTINATION include)
install(FILES api.h DESTINATION include/torch/csrc/api/include)
install(FILES empty.cpp DESTINATION share/cmake/Torch RENAME TorchConfig.cmake)
""",
    "version.rc": 'STRINGTABLE BEGIN 1 "one" END\n',
    "api.h": "extern int registered, kernels;\nint copy_in_use();\n",
    "c10.cpp": "int registered, kernels;\n",
    "fbgemm.cpp": "int multiply() { return 42; }\n",
    "operator.cpp": """\
#include "api.h"
#ifndef FBGEMM_STATIC
__declspec(dllimport)
#endif
int multiply();
static int done = registered = multiply();
__declspec(noinline) inline int width() { return 128; }
int (*volatile generic)() = width;
int copy_in_use() { return generic(); }
""",
    **{
        f"kernel.cpp.{name}.cpp": f'#include "api.h"\ninline int width() {{ return {bits}; }}\n'
        f"int (*volatile {name})() = width;\nstatic int done = ++kernels;\n"
        for name, bits in (("AVX2", 256), ("AVX512", 512))
    },
    "empty.cpp": "int placeholder;\n",
}
PROGRAM = """\
#include <api.h>
#include <iostream>
int main() {
  int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
  threads += 1;
  std::cout << registered << ' ' << kernels << ' ' << copy_in_use() << ' ' << threads;
}
"""
RUN_WITH_THE_WHEELS_DLLS = """\
import os, shutil, subprocess, hello
def test_program():
    for file in (*hello.dll_dir.glob("*.dll"), os.environ["WINWHEELS_SMOKE_PROGRAMS"] + "/checks.exe"):
        shutil.copy(file, ".")
    said = subprocess.check_output("./checks.exe")
    assert said == b"42 2 128 2", said
"""


def test_the_static_package_has_openmp_the_runtime_and_generic_code_first(project):
    real = plan_of("2.6.0", "clang-cl", variant="static")
    openmp = [to_builtins(s) for s in real.sources if s.name.startswith("intel_openmp")]
    settings = {"build": "cmake", "cmake-include": ["package.cmake"]}
    settings |= {"licenses": ["third_party/*/LICENSE*"]}
    options = {name: real.options[name] for name in ("CMAKE_RC_COMPILE_OBJECT",)}
    options |= {"INTEL_MKL_DIR": "{source}/third_party/mkl", "Python_EXECUTABLE": "{python}"}
    more = dumps({"when": [{"sources": openmp, "options": options | {"BUILD_SHARED_LIBS": False}}]})
    project.recipe(STAND_IN, more, top=dumps(settings))
    shutil.copytree(OURS / "cmake", project.folder / "recipes/hello/cmake")
    project.write("recipes/hello/smoke/CMakeLists.txt", (OURS / "smoke/CMakeLists.txt").read_text())
    project.write("recipes/hello/smoke/checks.cpp", PROGRAM)
    project.write("recipes/hello/smoke/test_it.py", RUN_WITH_THE_WHEELS_DLLS)

    checks = project.ok("rehearse:hello", "--json", "--out", "artifacts").json["checks"]
    assert (checks["smoke"]["result"], checks["audit"]["findings"]) == ("passed", [])
    names = zipfile.ZipFile(project.artifacts[1]).namelist()
    assert sorted(Path(name).stem for name in names if name.endswith(".lib")) == [
        *("c10", "fbgemm", "libiomp5md", "torch", "torch_cpu", "torch_cpu.avx2", "torch_cpu.avx512")
    ]
    assert not [name for name in names if "/lib/cmake/" in name]


def test_an_archive_is_split_before_it_passes_the_limit(llvm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["a b.obj", "c.obj", "d.obj", "k.cpp.AVX2.cpp.obj", "torch_cpu_avx2.dir/pch.obj"]
    Path("torch_cpu_avx2.dir").mkdir()
    compile_it = [llvm / "clang", "--target=x86_64-pc-windows-msvc", "-xc", "-c", "/dev/null", "-o"]
    for name in names:
        subprocess.run([*compile_it, name], check=True)
    Path("list.rsp").write_text("\n".join(f'"{name}"' for name in names))
    Path("t.part9.lib").touch()
    split = runpy.run_path(str(OURS / "cmake/split_archive.py"))["main"]
    limit = 2 * Path("c.obj").stat().st_size
    assert split(llvm / "llvm-lib", "/nologo", "/out:t.lib", "@list.rsp", limit=limit) == 0
    members = {
        lib.name: sorted(
            subprocess.check_output([llvm / "llvm-ar", "t", lib], text=True).splitlines()
        )
        for lib in Path().glob("*.lib")
    }
    assert members == {"t.lib": names[:2], "t.part2.lib": names[2:3], "t.avx2.lib": names[3:]}


@pytest.mark.parametrize("limit", range(1, 8))
def test_no_cut_falls_among_the_quantized_operators(tmp_path, monkeypatch, limit):
    monkeypatch.chdir(tmp_path)
    Path("ao_sparse/quantized").mkdir(parents=True)
    Path("quantized").mkdir()
    quantized = ["quantized/qconv.obj", "quantized/register.obj", "ao_sparse/quantized/q.obj"]
    names = ["a.obj", "b.obj", *quantized[:2], "c.obj", quantized[2], "d.obj"]
    for name in names:
        Path(name).write_bytes(b"x")
    parts = runpy.run_path(str(OURS / "cmake/split_archive.py"))["cut"](names, limit)
    assert [name for name in parts[0] if name in quantized] == quantized
    assert sorted(name for part in parts for name in part) == sorted(names)
    assert max(map(len, parts)) == max(limit, len(quantized))


def test_a_quick_2_14_never_has_an_fbgemm_without_its_avx_512_code():
    options = plan_of("2.14.1", "msvc", quick=True).options
    assert (options["CXX_AVX512_FOUND"], options["USE_FBGEMM"]) == ("OFF", "OFF")


def test_2_14_does_not_record_the_path_of_its_compiler():
    """The official wheel has only the filled-in header, so the path is turned back into its variable."""
    with zipfile.ZipFile(store.obtain(OFFICIAL, offline=False)) as wheel:
        header = wheel.read("torch/include/caffe2/core/macros.h")
    template, found = re.subn(rb"[A-Z]:/\S*cl\.exe", b"${CMAKE_CXX_COMPILER}", header)
    assert found == 1
    ours = patched(template, "caffe2/core/macros.h.in", plan_of("2.14.1", "msvc"))
    assert b"${CMAKE_CXX_COMPILER}" not in ours and b"${CMAKE_CXX_COMPILER_ID}" in ours


def cmake(folder, *words):
    done = subprocess.run(
        [Path(CMAKE_BIN_DIR, "cmake"), *words],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    return done.returncode, done.stdout + done.stderr


def configure(folder, lines, *words, name="torch"):
    start = f"cmake_minimum_required(VERSION 3.24)\nproject({name} NONE)\n"
    (folder / "CMakeLists.txt").write_text(start + lines)
    return cmake(folder, "-Bb", "-GNinja", *words)


def write_shared_package(folder, **values):
    values |= {"BUILD_SHARED_LIBS": "ON", "standard": "17"}
    template = (OURS / "cmake/TorchConfig.cmake.in").read_text()
    text = re.sub(r"@(\w+)@", lambda found: values.get(found[1], ""), template)
    (folder / "TorchConfig.cmake").write_text(text)


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("", "[8.6 clang-cl]"),
        ("set(TORCH_CUDA_ARCH_LIST 9.0)", "[9.0 clang-cl]"),
        ("set(CMAKE_CUDA_COMPILER_LOADED 1)\nset(CMAKE_CUDA_HOST_COMPILER cl)", "[8.6 cl]"),
    ],
)
def test_a_cuda_package_has_its_own_targets_and_keeps_the_host_compiler(tmp_path, before, expected):
    (tmp_path / "TorchUpstream.cmake").write_text(
        "add_library(torch INTERFACE IMPORTED)\nset(CMAKE_CUDA_HOST_COMPILER clang-cl)\n"
    )
    write_shared_package(tmp_path, USE_CUDA="ON", TORCH_CUDA_ARCH_LIST="8.6")
    ask = 'include(TorchConfig.cmake)\nmessage("[${TORCH_CUDA_ARCH_LIST} ${CMAKE_CUDA_HOST_COMPILER}]")'
    assert expected in configure(tmp_path, f"{before}\n{ask}")[1]


def test_a_cuda_package_of_2_6_does_not_ask_for_the_nvtx_that_cuda_12_lacks(tmp_path):
    (tmp_path / "TorchUpstream.cmake").write_text(
        "add_library(torch INTERFACE IMPORTED)\nadd_library(torch::nvtoolsext INTERFACE IMPORTED)\n"
        "target_link_libraries(torch::nvtoolsext INTERFACE CUDA::nvToolsExt)\n"
    )
    write_shared_package(tmp_path)
    ask = 'include({})\nget_property(used TARGET torch::nvtoolsext PROPERTY INTERFACE_LINK_LIBRARIES)\nmessage("[${{used}}]")'
    assert "[CUDA::nvToolsExt]" in configure(tmp_path, ask.format("TorchUpstream.cmake"))[1]
    assert "[]" in configure(tmp_path, ask.format("TorchConfig.cmake"))[1]


def test_torch_ships_no_dll_of_the_cuda_toolkit_and_no_archive_that_nobody_links(tmp_path):
    kept = ["c10_cuda.dll", "caffe2_nvrtc.dll", "libiomp5md.lib", "sleef.lib", "torch_cuda.dll"]
    dropped = ["cublas64_12.dll", "cudnn_ops64_9.dll", "nvJitLink_120_0.dll", "nvperf_host.dll"]
    dropped += ["zlibwapi.dll", "dnnl.lib", "libprotoc.lib"]
    (tmp_path / "lib").mkdir()
    for name in kept + dropped:
        (tmp_path / "lib" / name).touch()
    lines = f"install(DIRECTORY lib DESTINATION . PATTERN libiomp* EXCLUDE)\ninclude({CHECKOUT}/recipes/torch/cmake/libraries.cmake)"
    assert configure(tmp_path, lines, f"-DINTEL_MKL_DIR={tmp_path}")[0] == 0
    assert cmake(tmp_path, "--install", "b", "--prefix", "torch")[0] == 0
    assert sorted(path.name for path in tmp_path.glob("torch/lib/*")) == kept


@pytest.mark.parametrize("name", ["torch", "Torch"])
def test_fbgemm_inside_2_14_gets_the_same_placeholder_each_time(tmp_path, name):
    plan = plan_of("2.14.1", "msvc", "torch")
    (option,) = (key for key, value in plan.options.items() if "SamePlaceholder" in value)
    script = Path(plan.options[option]).relative_to(plan.folders.source)
    (change,) = (c for p in plan.patches for c in series.read(p) if c.new == f"b/{script}")
    (tmp_path / "same.cmake").write_bytes(hunks.apply(b"", change.hunks))
    (tmp_path / "fbgemm").mkdir()
    (tmp_path / "fbgemm/CMakeLists.txt").write_text(
        "project(fbgemm NONE)\nstring(RANDOM name)\nset(file ${CMAKE_BINARY_DIR}/gen_placeholder_${name}.cc)\n"
        'file(WRITE ${file} "")\nadd_custom_target(fbgemm SOURCES ${file})\n'
    )
    lines = 'add_subdirectory(fbgemm)\nfile(GENERATE OUTPUT sources CONTENT "$<TARGET_PROPERTY:fbgemm,SOURCES>")'
    assert configure(tmp_path, lines, f"-D{option}={tmp_path}/same.cmake", name=name)[0] == 0
    assert Path((tmp_path / "b/sources").read_text().split(";")[0]).name == "placeholder.cc"


def openmp_arguments(source):
    """What Inductor's own function gives for clang-cl on Windows, and which DLLs it loads."""
    (function,) = (
        n for n in ast.parse(source).body if getattr(n, "name", "") == "_get_openmp_args"
    )
    loaded = []
    scope = {"_IS_MACOS": False, "_IS_WINDOWS": True, "_is_clang": lambda compiler: True}
    scope |= {"perload_clang_libomp_win": lambda compiler, dll: loaded.append(dll)}
    scope |= {"config": SimpleNamespace(aot_inductor=SimpleNamespace(cross_target_platform=""))}
    exec("from __future__ import annotations\n" + ast.unparse(function), scope)
    return scope["_get_openmp_args"]("clang-cl")[4], loaded


def test_inductor_of_2_14_takes_the_openmp_that_torch_has_loaded():
    name = "torch/_inductor/cpp_builder.py"
    with zipfile.ZipFile(store.obtain(OFFICIAL, offline=False)) as wheel:
        stock = wheel.read(name)
    assert openmp_arguments(stock) == (["libomp"], ["libomp.dll"])
    ours = patched(stock, name, plan_of("2.14.1", "clang-cl", "torch"))
    assert openmp_arguments(ours) == (["libiomp5md"], [])


def test_every_patch_of_a_rehearsal_applies_to_its_sources(tmp_path):
    plan = plan_of("2.6.0", "clang-cl", "torch", rehearsal=True)
    sources = tuple(source for source in plan.sources if source.into != "third_party/mkl")
    gather(sources, offline=False)
    with series.unpacked(sources, tmp_path) as tree:
        series.apply_all(tree, plan.patches)
        builder = tree.path("torch/_inductor/cpp_builder.py").read_bytes()
    assert openmp_arguments(builder) == (["libiomp5md"], [])

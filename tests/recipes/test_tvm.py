"""The TVM recipe, on stand-ins with the shape of each release. Our linking module is the real one."""

import ast
import os
import re
import runpy
import shutil
import tomllib
import zipfile

import pytest
import tomlkit
from packaging.specifiers import SpecifierSet
from support.binaries import Workshop
from support.project import CHECKOUT
from support.sources import WITH_BACKEND
from support.stand_in import Adopted, adopt_llvm, smoke_on_this_python

from winwheels import binary
from winwheels.fetch import store
from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.patch import hunks, series
from winwheels.planning.planner import make_plan
from winwheels.system.machine import this_machine

MAKERS = Source(
    pypi="apache_tvm-0.27.0.post1-py3-none-win_amd64.whl",
    sha256="de47a1dc36d2c5f634b8c63c7c03d3fc85fded4fa4891eac4b213c5354215d26",
)
FFI = "0.1.14.post1"
# The stock rule of 0.6.0: the text before the first colon, if that is a name.
BASE = """\
def _find_error_type(line):
    end_pos = line.find(":")
    name = line[:end_pos]
    return name if end_pos >= 0 and all(c.isalnum() or c in "_." for c in name) else None
"""
CC = """\
import os

def _windows_compile(output, objects, options, cwd=None, ccache_env=None):
    win_target = os.getenv("TVM_WIN_TARGET", default="x86_64")
    raise RuntimeError("Can not find the LLVM clang")

create_shared = _windows_compile
"""
OLD_CC = """\
def _windows_shared(output, objects, options):
    raise RuntimeError("Can not find cl.exe")

create_shared = _windows_shared
"""
CMAKE = """\
project(tvm C CXX)
get_filename_component(tools "${USE_LLVM}" DIRECTORY)
include("${tools}/../lib/cmake/llvm/LLVMConfig.cmake")
if(USE_OPENMP STREQUAL "gnu")
  add_definitions(-DTVM_THREADPOOL_USE_OPENMP=1)
endif()
foreach(name IN LISTS libraries)
  add_library(${name} SHARED tvm.c)
  target_link_libraries(${name} LLVMSupport)
  install(TARGETS ${name} DESTINATION lib)
endforeach()
if(USE_CPP_RPC)
  add_executable(tvm_rpc tvm.c)
  target_link_libraries(tvm_rpc LLVMSupport)
endif()
"""
COMMON = {
    "LICENSE": "TVM's terms\n",
    "python/tvm/__init__.py": "",
    "tvm.c": "int llvm_answer(void);\n__declspec(dllexport) int main(void) { return llvm_answer(); }\n",
}
NEW = COMMON | {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\nset(libraries tvm_compiler tvm_runtime)\n"
    f"{CMAKE}add_subdirectory(3rdparty/tvm-ffi)\n",
    "python/tvm/support/cc.py": CC,
    "python/tvm/s_tir/meta_schedule/utils.py": "def remove_build_dir(artifact_path):\n"
    "    shutil.rmtree(os.path.dirname(artifact_path))\n",
    "pyproject.toml": """\
[build-system]
requires = ["scikit-build-core", "setuptools-scm", "mlc-z3-static>=4.16.0"]
build-backend = "scikit_build_core.build"

[project]
name = "apache-tvm"
dynamic = ["version"]
dependencies = ["apache-tvm-ffi>=0.1.14.post0"]

[tool.scikit-build]
metadata.version.provider = "scikit_build_core.metadata.setuptools_scm"
wheel = { packages = ["python/tvm"], install-dir = "tvm", py-api = "py3" }

[tool.setuptools_scm]
""",
}
OLD = COMMON | {"python/tvm/autotvm/__init__.py": ""}
OLD_SUBMODULES = {f"3rdparty/{name}": {"LICENSE": name} for name in ("dlpack", "dmlc-core", "rang")}
RELEASES = {
    "0.27.0.post1": (NEW, {"3rdparty/tvm-ffi": {"CMakeLists.txt": ""}}),
    "0.19.0": (
        OLD
        | {
            "CMakeLists.txt": f"cmake_minimum_required(VERSION 3.18)\nset(libraries tvm tvm_runtime)\n{CMAKE}",
            "python/tvm/contrib/cc.py": CC,
        },
        OLD_SUBMODULES,
    ),
    "0.6.0": (
        OLD
        | {
            "CMakeLists.txt": f"cmake_minimum_required(VERSION 3.2)\nset(libraries tvm tvm_runtime tvm_topi)\n{CMAKE}"
            "add_library(nnvm_compiler SHARED nnvm.cc)\ninstall(TARGETS nnvm_compiler DESTINATION lib)\n",
            "nnvm.cc": "#error The wheel has no NNVM, so it must not be compiled.\n",
            "python/tvm/contrib/cc.py": OLD_CC,
            "python/tvm/_ffi/base.py": BASE,
            "topi/python/topi/__init__.py": "",
        },
        OLD_SUBMODULES,
    ),
}
SMOKE = """\
import ctypes, importlib, pathlib, tvm

package = pathlib.Path(tvm.__file__).parent
assert ctypes.CDLL(str(next(package.rglob("tvm_runtime.dll")))).main() == 42
cc = importlib.import_module(f"tvm.{next(package.rglob('cc.py')).parent.name}.cc")
cc.create_shared("exported.dll", ["lib0.o"], None)
assert pathlib.Path(pathlib.Path("exported.dll").read_text()) == package / "lld" / "lld-link.exe"
"""
NOTHING_MUCH = "--- /dev/null\n+++ b/in-place-of-the-real-patch\n@@ -0,0 +1 @@\n+x\n"


def without_dependencies(recipe):
    """NumPy and Zig take minutes to install under Wine."""
    for lock in recipe.folder.glob("*.lock"):
        lock.write_text(re.sub(r"(?s)(sets.\"smoke\".*files = ).*", r"\1[]\n", lock.read_text()))
    for table in recipe.document["versions"].values():
        table.pop("smoke-requires", None)
        table["requires"] = [one for one in table.get("requires", []) if "tvm-ffi" in one]


@pytest.mark.builds
@pytest.mark.git
def test_each_release_becomes_a_wheel_that_links_with_its_own_linker(project):
    adopt_llvm(project, "22.1.0")
    ffi = WITH_BACKEND | {
        "pyproject.toml": WITH_BACKEND["pyproject.toml"]
        .replace('"hello"', '"apache-tvm-ffi"')
        .replace('"1.0"', f'"{FFI}"')
    }
    project.recipe(ffi, name="tvm-ffi", version=FFI, top='distribution = "apache-tvm-ffi"')
    project.write(f"patches/tvm-ffi/{FFI}/0001-windows-not-msvc.patch", NOTHING_MUCH)
    with Adopted(project, "tvm") as recipe:
        without_dependencies(recipe)
        recipe.smoke(SMOKE)
        for version, (members, submodules) in RELEASES.items():
            recipe.repository(version, members, submodules)
            recipe.version(version)["needs"][0]["version"] = "22.1.0"  # one stand-in serves all
    for version in RELEASES:
        manifest = project.ok("build:tvm", "--version", version, "--json").json
        assert manifest["wheel"]["name"] == f"apache_tvm-{version}+mingw-py3-none-win_amd64.whl"
        assert manifest["checks"]["smoke"]["result"] == "passed"
    # pip would take the newest tvm-ffi that these allow.
    with zipfile.ZipFile(next(project.folder.glob("artifacts/apache_tvm-0.27*.whl"))) as newest:
        metadata = newest.read("apache_tvm-0.27.0.post1+mingw.dist-info/METADATA").decode()
    allowed = SpecifierSet(",".join(re.findall("Requires-Dist: apache-tvm-ffi(.*)", metadata)))
    assert list(allowed.filter(["0.1.13", FFI, "0.1.15.post2", "0.1.16"])) == [FFI]
    with zipfile.ZipFile(project.folder / "artifacts" / manifest["wheel"]["name"]) as oldest:
        tops = {name.partition("/")[0] for name in oldest.namelist()}
        assert oldest.read("tvm/lld/licenses/lld-LICENSE.TXT") == b"lld's terms\n"
        assert oldest.read("tvm/lld/licenses/Support-COPYRIGHT.regex") == b"regex's terms\n"
    assert tops == {"tvm", "topi", "apache_tvm-0.6.0+mingw.dist-info"}

    with recipe:
        recipe.version("0.6.0")["options"]["USE_OPENMP"] = "none"
    assert "took its own thread pool" in " ".join(
        project.fails("compile:tvm", "--version", "0.6").split()
    )


@pytest.mark.builds
def test_objects_are_linked_with_no_compiler_and_no_visual_studio(project, llvm):
    module = runpy.run_path(str(CHECKOUT / "recipes/tvm/cmake/lld.py"))
    module["LINKER"][:] = [str(llvm / "lld-link")]
    shop = Workshop(llvm, project.root / "shop")
    code = "float hypotf(float, float), expf(float);\n"
    code += (
        "__declspec(dllexport) float f(int i) { float big[9000]; return hypotf(expf(big[i]), 1); }"
    )
    objects = [str(shop.folder / shop.object("kernel", code))]
    export = module["links_objects"]()(lambda *arguments: "the stock way")

    export(output := str(project.folder / "a module.dll"), objects, None, None, None)
    imports = binary.read_path(project.folder / output).imports
    assert {one.dll: sorted(one.symbols) for one in imports} == {
        "ntdll.dll": ["__chkstk"],
        "ucrtbase.dll": ["_hypotf", "expf"],
    }
    assert export(output, [*objects, "devc.c"], None) == "the stock way"
    assert export(output, objects, ["-lmine"]) == "the stock way"
    assert export("program.exe", objects, None) == "the stock way"
    objects = [str(shop.folder / shop.object("other", "void g(void); void f(void) { g(); }"))]
    with pytest.raises(RuntimeError, match="undefined symbol: g"):
        export(output, objects, None)


@pytest.mark.builds
def test_doctor_names_the_linker(project, monkeypatch):
    roomy = shutil.disk_usage(project.root)._replace(free=2**40)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: roomy)
    assert re.search(r"^note +tvm .*\n +.*lld-link.*clang", project.run("doctor").out, re.MULTILINE)


H = r"[23:21:56] C:\src\tvm-win\src\node\reflection.cc:109:"
REPORTED = "AttributeError: Schedule object has no attributed code_hash"


@pytest.mark.parametrize(
    ("line", "stock", "right"),
    [
        (f"{H} {REPORTED}", None, "AttributeError"),
        (rf"[23:21:56] ..\src\node\reflection.cc:109: {REPORTED}", None, "AttributeError"),
        (
            "AttributeError: relay.Op object has no attributed attrs",
            "AttributeError",
            "AttributeError",
        ),
        ("ValueError: bad shape: 3", "ValueError", "ValueError"),
        (f"{H} ValueError: bad shape: 3", None, "ValueError"),
        (f"{H} Check failed: ok: ValueError: bad", None, "ValueError"),
        (f"{H} plain text", None, None),
        ("plain text", None, None),
        (f"{H} Check failed: std::isfinite(x): ValueError: bad", None, "ValueError"),
        (f"{H} : no name", None, None),
    ],
)
def test_the_code_hash_patch_finds_the_type_behind_a_drive_letter(project, line, stock, right):
    patch = make_plan(Request(recipe="tvm", version="0.6.0"), this_machine()).patches[-1]
    (change,) = series.read(patch)
    found = []
    for text in (BASE, hunks.apply(BASE.encode(), change.hunks)):
        exec(text, names := {})
        found.append(names["_find_error_type"](line))
    assert found == [stock, right]


@pytest.mark.builds
def test_its_smoke_tests_fail_on_an_empty_package(project):
    modules = {"tvm/__init__.py": "", "numpy.py": ""}
    last = smoke_on_this_python(project, "tvm/smoke/test_compiler.py", modules, "0.27.0")
    assert last["result"] == "failed" and "cannot import name 'te'" in last["detail"]


@pytest.mark.builds
def test_the_patches_of_the_default_release_fit_the_files_in_the_makers_wheel(project):
    with zipfile.ZipFile(store.obtain(MAKERS, offline=False)) as makers:
        names = ("tvm/support/cc.py", "tvm/s_tir/meta_schedule/utils.py")
        texts = {f"b/python/{name}": makers.read(name) for name in names}
    for patch in make_plan(Request(recipe="tvm"), this_machine()).patches:
        (change,) = series.read(patch)
        texts[change.new] = hunks.apply(texts[change.new], change.hunks)
    text, tuning = texts.values()
    assert b"ignore_errors=True" in tuning
    (linking,) = (n for n in ast.parse(text).body if getattr(n, "name", "") == "_windows_compile")
    assert ast.unparse(linking.decorator_list) == "links_objects()"
    assert "x86_64-pc-windows-msvc" in ast.unparse(linking)


# The ways in which TVM looks for each library.
FINDS_CUDA = """\
cmake_minimum_required(VERSION 3.18)
project(finder C)
find_package(CUDA REQUIRED)
foreach(name CUDA NVRTC CUBLAS CUBLASLT CUDNN)
  find_library(CUDA_${name}_LIBRARY ${name} ${CUDA_TOOLKIT_ROOT_DIR}/lib/x64 REQUIRED)
  list(APPEND found ${CUDA_${name}_LIBRARY})
endforeach()
add_library(finder SHARED finder.c)
target_include_directories(finder PRIVATE ${CUDA_INCLUDE_DIRS})
target_link_libraries(finder ${CUDA_CUDART_LIBRARY} ${found})
install(TARGETS finder RUNTIME DESTINATION bin)
"""
CALLS_CUDA = """\
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cudnn.h>
#include <nvrtc.h>
__declspec(dllexport) void versions(int *found) {
  int minor;
  cublasGetProperty(MAJOR_VERSION, found);
  cublasLtGetProperty(MAJOR_VERSION, found + 1);
  nvrtcVersion(found + 2, &minor);
  found[3] = cudnnGetVersion() / 10000;
}
"""
ASKS_VERSIONS = """\
import ctypes, hello
found = (ctypes.c_int * 4)()
ctypes.CDLL(str(hello.dll_dir / "finder.dll")).versions(found)
assert list(found) == [13, 13, 13, 9], list(found)
"""


@pytest.mark.builds
@pytest.mark.skipif(
    "CUDNN_FOR_TESTS" not in os.environ, reason="not run: set CUDNN_FOR_TESTS to download 1 GiB"
)
def test_the_recipes_options_find_each_library_in_the_pinned_toolkit(project):
    blocks = tomllib.loads((CHECKOUT / "recipes/tvm/recipe.toml").read_text("utf-8"))["when"]
    ours = [block for block in blocks if block.get("cuda") or block.get("cudnn")]
    for block in ours:  # so that the audit has to find each DLL in NVIDIA's wheels
        block["accept"] = [one for one in block.get("accept", []) if one["code"] != "missing-dll"]
    source = {"LICENSE": "Free to use.\n", "CMakeLists.txt": FINDS_CUDA, "finder.c": CALLS_CUDA}
    project.recipe(source, top=tomlkit.dumps({"build": "cmake", "when": ours}))
    project.write("recipes/hello/smoke/test_versions.py", ASKS_VERSIONS)
    manifest = project.ok("rehearse:hello", "--cuda", "13.0", "--cudnn", "--json").json
    assert manifest["checks"]["smoke"]["result"] == "passed"

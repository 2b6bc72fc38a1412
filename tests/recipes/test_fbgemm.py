"""The FBGEMM recipe and its real smoke tests, on a stand-in and on the makers' own binaries."""

import re
import zipfile

import pytest
from support.binaries import Workshop, wheel
from support.stand_in import Adopted

from winwheels.fetch import store
from winwheels.fetch.gather import gather
from winwheels.formats.source import Source

pytestmark = [pytest.mark.builds, pytest.mark.git]

SOURCE = {
    "LICENSE": "FBGEMM's terms\n",
    "defs.bzl": "def sources():\n    return ['src/Fbgemm.cc']\n",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.21)
project(fbgemm VERSION 1.6.0 LANGUAGES CXX C)
option(FBGEMM_BUILD_TESTS "" ON)
string(TOUPPER "${FBGEMM_LIBRARY_TYPE}" FBGEMM_LIBRARY_TYPE)
function(cpp_library name type)
  if(NOT ARGN)
    string(RANDOM LENGTH 6 salt)
    set(ARGN ${CMAKE_BINARY_DIR}/gen_placeholder_${salt}.cc)
    file(WRITE ${ARGN} "")
  endif()
  add_library(${name} ${type} ${ARGN})
  install(TARGETS ${name} EXPORT fbgemmLibraryConfig)
endfunction()
execute_process(COMMAND ${Python_EXECUTABLE} -c "exec(open('defs.bzl').read()); print(*sources(), end='')"
                WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE sources)
cpp_library(fbgemm_generic OBJECT ${sources})
target_include_directories(fbgemm_generic PUBLIC $<BUILD_INTERFACE:${CMAKE_SOURCE_DIR}/include>)
target_link_libraries(fbgemm_generic PUBLIC $<BUILD_INTERFACE:asmjit> $<BUILD_INTERFACE:cpuinfo>)
target_compile_definitions(fbgemm_generic PRIVATE FBGEMM_${FBGEMM_LIBRARY_TYPE})
cpp_library(fbgemm ${FBGEMM_LIBRARY_TYPE})
target_link_libraries(fbgemm PUBLIC fbgemm_generic)
install(EXPORT fbgemmLibraryConfig DESTINATION share/cmake/fbgemm)
add_subdirectory(external/asmjit)
add_subdirectory(external/cpuinfo)
""",
    "include/fbgemm/FbgemmBuild.h": """\
#pragma once
#if defined(FBGEMM_STATIC)
#define FBGEMM_API
#elif defined(FBGEMM_EXPORTS)
#define FBGEMM_API __declspec(dllexport)
#else
#define FBGEMM_API __declspec(dllimport)
#endif
""",
    "include/fbgemm/Fbgemm.h": """\
#include <asmjit/asmjit.h>
#include "./FbgemmBuild.h"
namespace fbgemm {
enum class matrix_op_t { NoTranspose };
template <class T> struct PackAMatrix { matrix_op_t op; int rows, columns; const T* data; int stride; };
template <class T> using PackBMatrix = PackAMatrix<T>;
template <class, class> struct DoNothing {};
template <class T = int> struct memCopy { DoNothing<T, T>& next; };
FBGEMM_API bool fbgemmSupportedCPU();
FBGEMM_API bool fbgemmHasAvx2Support();
FBGEMM_API void fbgemmPacked(PackAMatrix<unsigned char>&, PackBMatrix<signed char>&, int*, int*, int, memCopy<>&, int, int);
inline const int generator = asmjit_times(1, 1);
}
""",
    "src/Fbgemm.cc": """\
#define FBGEMM_EXPORTS
#include <cpuinfo.h>
#include <fbgemm/Fbgemm.h>
bool fbgemm::fbgemmHasAvx2Support() { return cpuinfo_is_ready && __builtin_cpu_supports("avx2"); }
bool fbgemm::fbgemmSupportedCPU() { return cpuinfo_initialize() && fbgemmHasAvx2Support(); }
void fbgemm::fbgemmPacked(PackAMatrix<unsigned char>& a, PackBMatrix<signed char>& b, int* c, int*, int n, memCopy<>&, int, int) {
  for (int i = 0; i < a.rows * n; ++i)
    for (int k = 0; k < b.rows; ++k) c[i] += asmjit_times(a.data[i / n * a.stride + k], b.data[k * b.stride + i % n]);
}
""",
}
SUBMODULES = {
    "external/asmjit": {
        "LICENSE.md": "asmjit's terms\n",
        "CMakeLists.txt": "add_library(asmjit STATIC times.cc)\ntarget_include_directories(asmjit PUBLIC src)\n"
        "target_compile_definitions(asmjit PUBLIC ASMJIT_STATIC)\n",
        "src/asmjit/asmjit.h": '#include "core/api-config.h"\nASMJIT_API int asmjit_times(int, int);\n',
        "src/asmjit/core/api-config.h": "#ifdef ASMJIT_STATIC\n#define ASMJIT_API\n#else\n"
        "#define ASMJIT_API __declspec(dllimport)\n#endif\n",
        "times.cc": "int asmjit_times(int a, int b) { return a * b; }\n",
    },
    "external/cpuinfo": {
        "LICENSE": "cpuinfo's terms\n",
        "CMakeLists.txt": "add_library(cpuinfo STATIC init.c)\ntarget_include_directories(cpuinfo PUBLIC include)\n"
        "set_property(TARGET cpuinfo PROPERTY PUBLIC_HEADER include/cpuinfo.h)\n",
        "include/cpuinfo.h": 'extern "C" int cpuinfo_is_ready, cpuinfo_initialize(void);\n',
        "init.c": "int cpuinfo_is_ready;\nint cpuinfo_initialize(void) { return cpuinfo_is_ready = 1; }\n",
    },
    "external/cutlass": {"aux.h": "// not fetched, or Windows could not hold the tree\n"},
}

# The official torch 2.8.0 has FBGEMM as MSVC built it, with its headers and import libraries.
TORCH = Source(
    pypi="torch-2.8.0-cp312-cp312-win_amd64.whl",
    sha256="2f4ac52f0130275d7517b03a33d2493bab3693c83dcfadf4f81688ea82147d2e",
)
PLACES = {
    r"torch/(include/fbgemm/.+\.h)": r"\1",
    r"torch/include/(asmjit/.+\.h)": r"external/asmjit/src/\1",
    r"torch/(include/cpuinfo\.h)": r"external/cpuinfo/\1",
    r"torch/lib/((fbgemm|asmjit|cpuinfo|libiomp5md)\.(dll|lib))": r"\1",
}
PREBUILT = """\
cmake_minimum_required(VERSION 3.21)
project(fbgemm CXX)
add_library(fbgemm_generic INTERFACE)
foreach(name fbgemm asmjit)
  add_library(${name} SHARED IMPORTED)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${CMAKE_SOURCE_DIR}/${name}.dll
                                           IMPORTED_IMPLIB ${CMAKE_SOURCE_DIR}/${name}.lib)
endforeach()
add_library(cpuinfo STATIC IMPORTED)
set_target_properties(cpuinfo PROPERTIES IMPORTED_LOCATION ${CMAKE_SOURCE_DIR}/cpuinfo.lib)
"""


def adopt(project, source):
    with Adopted(project, "fbgemm") as recipe:
        recipe.repository("1.6.0", source, SUBMODULES)


@pytest.mark.parametrize(
    ("variant", "name", "results"),
    [
        ("shared", "fbgemm", ["passed", "passed"]),
        ("static", "fbgemm_static", ["not run", "passed"]),
    ],
)
def test_a_program_builds_against_the_wheel_with_no_define(project, variant, name, results):
    adopt(project, SOURCE)
    manifest = project.ok("build:fbgemm", "--variant", variant, "--json").json
    assert [test["result"] for test in manifest["checks"]["smoke"]["tests"]] == results
    assert project.artifacts[1].name == f"{name}-1.6.0+mingw-py3-none-win_amd64.whl"
    with zipfile.ZipFile(project.artifacts[1]) as made:
        assert [member for member in made.namelist() if "LibraryConfig" in member] == []
        assert not any(b"gen_placeholder" in made.read(member) for member in made.namelist())
        # MinGW's linker forgives a wrong dllimport, and MSVC's does not.
        assert b"#define ASMJIT_STATIC" in made.read(f"{name}/include/asmjit/core/api-config.h")
        header = made.read(f"{name}/include/fbgemm/FbgemmBuild.h")
    assert (b"#define FBGEMM_STATIC" in header) == (variant == "static")


def test_a_rehearsal_multiplies_with_the_library_that_msvc_built(project):
    gather([TORCH], offline=False)
    source = {"CMakeLists.txt": PREBUILT, "LICENSE": "FBGEMM's terms\n"}
    with zipfile.ZipFile(store.path_of(TORCH.sha256)) as official:
        for pattern, place in PLACES.items():
            found = filter(None, (re.fullmatch(pattern, name) for name in official.namelist()))
            source |= {one.expand(place): official.read(one[0]) for one in found}
    with Adopted(project, "fbgemm") as recipe:
        recipe.repository("1.6.0", source)
        recipe.version("1.6.0")["sources"][0]["submodules"] = False
        recipe.document.update(licenses=["LICENSE*"], runtime=["{source}/libiomp5md.dll"])
        recipe.document["accept"] = [{"code": "missing-licence", "reason": "It is not shipped."}]
    smoke = project.ok("rehearse:fbgemm", "--json").json["checks"]["smoke"]
    assert [test["result"] for test in smoke["tests"]] == ["passed", "passed"]


def test_the_earlier_version_number_selects_the_same_source(project):
    plan = project.ok("plan:fbgemm", "--version", "0.1", "--json").json
    assert plan == project.ok("plan:fbgemm", "--version", "1.6.0", "--json").json


def test_an_empty_list_of_sources_stops_the_build(project):
    adopt(project, SOURCE | {"defs.bzl": "def sources(:\n"})
    project.fails("compile:fbgemm")
    (log,) = project.work.glob("*/logs/compile.log")
    assert "FBGEMM has no sources" in log.read_text()


def test_its_smoke_tests_fail_on_a_dll_that_is_not_fbgemm(project, llvm):
    """In another project's wheel, whose own dependency is not asked for."""
    members = {"other/lib/fbgemm.dll": Workshop(llvm, project.root / "shop").dll("fbgemm.dll")}
    other = wheel(
        project.folder, members, "other-1-py3-none-win_amd64.whl", "Requires-Dist: absent\n"
    )
    assert "exports no fbgemmSupportedCPU" in project.fails("smoke:fbgemm", "--wheel", other)

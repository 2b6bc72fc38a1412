"""The LLVM recipe, on a stand-in. The tests of TVM and Triton build its other versions."""

import re

import pytest
from support.project import CHECKOUT
from support.sources import with_cmake
from support.stand_in import adopt_llvm

# Left out of the build, since only clang-cl takes the flag that some of them get.
TARGETS = """\
foreach(name LLVMSupport LLVMSupportLSP LLVMCore)
  add_library(${name} STATIC EXCLUDE_FROM_ALL empty.cpp)
endforeach()
add_library(obj.LLVMTableGenCommon OBJECT EXCLUDE_FROM_ALL empty.cpp)
add_executable(llvm-min-tblgen EXCLUDE_FROM_ALL empty.cpp)
add_custom_target(LLVMTableGenHeaders)
"""


@pytest.mark.builds
@pytest.mark.git
def test_llvm_9_compiles_without_its_failing_assertion_or_a_precompiled_header(project):
    adopt_llvm(project, "9.0.1")
    project.ok("compile:llvm", "--version", "9")
    assert list(project.work.glob("llvm-9*/t/install/bin/llvm-config.exe"))


@pytest.mark.builds
def test_only_the_generators_and_their_libraries_stay_optimised(project):
    source = with_cmake("enable_language(CXX)\nadd_subdirectory(utils)\n")
    source |= {"utils/CMakeLists.txt": TARGETS, "utils/empty.cpp": ""}
    project.recipe(source, top='build = "cmake"\ncmake-include = ["optimised-generators.cmake"]')
    script = CHECKOUT / "recipes/llvm/cmake/optimised-generators.cmake"
    project.write(f"recipes/hello/cmake/{script.name}", script.read_text())
    project.ok("compile:hello")
    statements = (project.tree.parent / "b/build.ninja").read_text().split("\nbuild ")
    optimised = [
        re.search(r"([^/]+)\.dir/", text)[1] for text in statements if "/clang:-O1" in text
    ]
    assert optimised == ["LLVMSupport", "obj.LLVMTableGenCommon", "llvm-min-tblgen"]

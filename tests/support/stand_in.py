"""A built-in recipe, pointed at small repositories that stand in for sources out of reach.

Its options, patches, CMake files and locked build tools stay the real ones.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomlkit
from support.project import CHECKOUT, git

from winwheels.smoke import runner
from winwheels.smoke.results import read_results


class Adopted:
    """The recipe's copy in the project's folder. Change `document` inside a `with` block."""

    def __init__(self, project, name):
        self.project, self.name = project, name
        self.folder = project.folder / "recipes" / name
        shutil.copytree(CHECKOUT / "recipes" / name, self.folder)
        text = (self.folder / "recipe.toml").read_text(encoding="utf-8")
        self.document = tomlkit.parse(re.sub(r"(?m)^disk = .*\n", "", text))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.project.write(self.folder / "recipe.toml", tomlkit.dumps(self.document))

    def version(self, version):
        return self.document["versions"][version]

    def repository(self, version, members, submodules=()):
        """Replace a version's git source. `submodules` maps paths to their members."""
        name, inner = f"{self.name}-{version}", {}
        for path, content in dict(submodules).items():
            inner[path] = f"{name}-{path.rpartition('/')[2]}"
            self.project.repository(inner[path], content)
        folder, commit = self.project.repository(name, members, inner)
        (source,) = self.version(version)["sources"]
        source.update(git=folder.as_posix(), commit=commit)
        if "tag" in source:
            git(folder, "tag", source["tag"])
        return folder

    def smoke(self, text):
        """Replace the smoke tests, which only the real library can pass."""
        shutil.rmtree(self.folder / "smoke")
        self.project.write(self.folder / "smoke" / "test_stand_in.py", text)


def smoke_on_this_python(project, script, modules, version):
    """What a real smoke file says of these modules. It spares a Wine session."""
    for name, text in modules.items():
        project.write(f"site/{name}", text)
    env = {"PYTHONPATH": str(project.folder / "site"), "WINWHEELS_SMOKE_VERSION": version}
    (project.root / "tmp").mkdir()
    command = [sys.executable, "-BS", runner.__file__, CHECKOUT / "recipes" / script]
    results = project.root / "script.results"
    command += [Path(pytest.__file__).parents[1], results]
    subprocess.run(command, env=env, capture_output=True, check=True)
    *_, last = read_results(results).values()
    return last


_LLVM = """\
cmake_minimum_required(VERSION 3.20)
project(LLVM C)
if(LLVM_ENABLE_DIA_SDK OR LLVM_INCLUDE_TESTS OR NOT "lld" IN_LIST LLVM_ENABLE_PROJECTS)
  message(FATAL_ERROR "the recipe's options did not arrive")
endif()
add_library(LLVMSupport STATIC support.c)
target_precompile_headers(LLVMSupport PRIVATE precompiled.h)
# LLVM 9 has an assertion under this macro that today's Visual Studio fails.
include(CheckCSourceCompiles)
if(EXISTS ${CMAKE_SOURCE_DIR}/9.0.1)
  check_c_source_compiles("int main(void) {}" HAVE_STD_IS_TRIVIALLY_COPYABLE)
endif()
if(HAVE_STD_IS_TRIVIALLY_COPYABLE)
  message(FATAL_ERROR "C2338: inconsistent behavior between llvm:: and std:: implementation")
endif()
add_executable(tool tool.c)
install(TARGETS LLVMSupport EXPORT LLVMExports DESTINATION lib)
install(EXPORT LLVMExports DESTINATION lib/cmake/llvm)
install(FILES LLVMConfig.cmake DESTINATION lib/cmake/llvm)
install(FILES ../lld/LLDConfig.cmake DESTINATION lib/cmake/lld)
set(tools llvm-config lld-link)
if("mlir" IN_LIST LLVM_ENABLE_PROJECTS)
  install(FILES ../mlir/MLIRConfig.cmake DESTINATION lib/cmake/mlir)
  list(APPEND tools mlir-tblgen)
endif()
if(LLVM_INSTALL_UTILS)
  list(APPEND tools FileCheck)
endif()
foreach(name IN LISTS tools)
  install(PROGRAMS $<TARGET_FILE:tool> DESTINATION bin RENAME ${name}.exe)
endforeach()
file(WRITE ${CMAKE_BINARY_DIR}/VCSRevision.h "#define LLVM_REVISION R\\"(${LLVM_FORCE_VC_REVISION})\\"")
install(FILES ${CMAKE_BINARY_DIR}/VCSRevision.h DESTINATION include/llvm/Support)
"""
LLVM_CONFIG = 'include("${CMAKE_CURRENT_LIST_DIR}/LLVMExports.cmake")\n'
MLIR_CONFIG = 'include("${CMAKE_CURRENT_LIST_DIR}/../llvm/LLVMConfig.cmake")\n'
LLVM_SUPPORT = "int llvm_answer(void) { return 42; }\n"
# Every tool makes the file that /out: names, with its own name in it.
_TOOL = """\
#include <stdio.h>
#include <string.h>
int main(int count, char **words) {
  for (int i = 1; i < count; ++i)
    if (!strncmp(words[i], "/out:", 5)) fputs(words[0], fopen(words[i] + 5, "w"));
}
"""


def adopt_llvm(project, version):
    with Adopted(project, "llvm") as recipe:
        members = {f"{part}/LICENSE.TXT": f"{part}'s terms\n" for part in ("llvm", "lld", "mlir")}
        members |= {
            "llvm/CMakeLists.txt": _LLVM,
            "llvm/LLVMConfig.cmake": LLVM_CONFIG,
            "llvm/lib/Support/COPYRIGHT.regex": "regex's terms\n",
            "llvm/lib/Support/BLAKE3/LICENSE": "BLAKE3's terms\n",
            "llvm/support.c": LLVM_SUPPORT,
            "llvm/precompiled.h": "#error With a precompiled header, ccache can give false hits.\n",
            f"llvm/{version}": "",
            "llvm/tool.c": _TOOL,
            "llvm/test/aux.ll": "; left out, or Windows could not hold the tree\n",
            "lld/LLDConfig.cmake": "",
            "mlir/MLIRConfig.cmake": MLIR_CONFIG,
        }
        recipe.repository(version, members)
        recipe.smoke(
            "import subprocess, llvm\n"
            "subprocess.run([llvm.cmake_prefix_path / 'bin/llvm-config.exe'], check=True)\n"
        )

"""ccache hits across work folders, also with the settings and flags of the Windows toolchains."""

import os
import shutil

import pytest
from support import sources
from support.project import CHECKOUT, sha256

from winwheels.compile import ccache, windows_cache
from winwheels.fetch import store
from winwheels.formats.source import Source
from winwheels.planning.plan import Kit, Plan

pytestmark = pytest.mark.builds

# The built-in clang-cl toolchain, with stand-ins for what only Windows can run: Linux builds of
# clang-cl and of ccache, and no Visual Studio.
CLANG_CL = """\
extends = "clang-cl"
host = "linux"
toolset = ""
path = ["{toolchain}/bin"]
runtime = []
[env]
CC = "{toolchain}/bin/clang-cl"
CXX = "{toolchain}/bin/clang-cl"
CUDAHOSTCXX = ""
LIB = ""
[options]
CMAKE_SYSTEM_NAME = "Windows"
CMAKE_TRY_COMPILE_TARGET_TYPE = "STATIC_LIBRARY"
CMAKE_LINKER = "{toolchain}/bin/lld-link"
CMAKE_AR = "{toolchain}/bin/llvm-lib"
CMAKE_STATIC_LINKER_FLAGS_INIT = ""
"""
SOURCE = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.26)
project(hello C)
configure_file(name.c made.c COPYONLY)
add_library(hello STATIC add.c name.c ${CMAKE_BINARY_DIR}/made.c)
target_include_directories(hello PRIVATE include)
install(TARGETS hello)
""",
    "add.c": sources.LIBRARY["add.c"],
    "name.c": "#include <name.h>\nconst char *names[] = {NAME, __FILE__};\n",
    "include/name.h": '#define NAME "one"\nconst char *header = __FILE__;\n',
}
RENAME = '--- a/include/name.h\n+++ b/include/name.h\n@@ -1 +1 @@\n-#define NAME "one"\n+#define NAME "two"\n'


@pytest.fixture
def hello(project, llvm, monkeypatch):
    project.write("toolchains/cl.toml", CLANG_CL)
    shutil.copy(CHECKOUT / "toolchains/mingw-cross.lock", "toolchains/cl.lock")
    monkeypatch.setattr(windows_cache, "install", lambda offline: llvm / "ccache")
    monkeypatch.setattr(ccache, "folder", lambda: project.root / "ccache")
    project.recipe(SOURCE, top='build = "cmake"')

    def build(folder, toolchain="cl"):
        """Gives the hits, the misses, the objects and what was said."""
        monkeypatch.setenv("WINWHEELS_WORK", str(project.root / folder))
        result = project.ok("compile:hello", "--toolchain", toolchain, "--json")
        objects = sorted((project.root / folder).glob("*/t/b/CMakeFiles/hello.dir/*.obj"))
        cache = result.json["compile"]["cache"]
        return cache["hits"], cache["misses"], [path.read_bytes() for path in objects], result.err

    return build


def test_clang_cl_hits_in_another_folder_and_still_sees_headers(project, hello):
    *counts, objects, _ = hello("first")
    assert counts == [0, 3] and len(objects) == 3
    assert hello("second/deeper")[:3] == (3, 0, objects)
    project.patch(RENAME)
    *counts, changed, _ = hello("second/deeper")
    assert counts == [0, 2] and b"two" in changed[2]

    project.recipe(SOURCE, top='build = "cmake"\nenv = { CCACHE_DISABLE = "1" }')
    assert hello("third")[:3] == (0, 0, changed)


CLIMBING = """\
file(WRITE $ENV{TMPDIR}/temporary.h "const char *temporary = __FILE__;")
target_include_directories(hello PRIVATE $ENV{TMPDIR})
add_library(headers INTERFACE IMPORTED)
target_include_directories(headers INTERFACE ${CMAKE_SOURCE_DIR}/sub/../include)
add_library(linked OBJECT name.c)
target_link_libraries(linked PRIVATE headers)
add_library(single OBJECT single.c)
set_property(SOURCE single.c PROPERTY INCLUDE_DIRECTORIES ${CMAKE_SOURCE_DIR}/sub/../include)
add_subdirectory(sub)
"""
WITH_FLAG = """\
string(APPEND CMAKE_C_FLAGS " -I${CMAKE_CURRENT_SOURCE_DIR}/../include")
add_library(flagged OBJECT ../name.c)
"""


def test_with_clang_cl_a_file_has_the_same_name_with_and_without_the_cache(project, hello):
    source = SOURCE | {"sub/CMakeLists.txt": WITH_FLAG, "add.c": "#include <temporary.h>\n"}
    source["single.c"] = source["name.c"]
    source["CMakeLists.txt"] += CLIMBING

    def objects(folder, top):
        project.recipe(source, top=f'build = "cmake"\n{top}')
        misses = hello(folder)[1]
        paths = sorted((project.root / folder).glob("*/t/b/**/*.dir/**/*.obj"))
        return misses, [path.read_bytes() for path in paths]

    misses, cached = objects("first", "")
    assert misses == len(cached) == 6
    assert objects("second", 'env = { CCACHE_DISABLE = "1" }') == (0, cached)


def test_a_cache_that_would_hide_headers_from_ninja_is_not_used(project, hello):
    project.write("toolchains/cl.cmake", "")  # in place of msvc.cmake
    *counts, _, said = hello("first")
    assert counts == [0, 0] and "going without ccache, which failed a trial" in said


def test_a_cache_that_never_hits_with_the_toolchains_flags_is_not_used(project, hello):
    project.write("toolchains/cl.toml", 'flags = ["-ftime-trace"]\n' + CLANG_CL)
    *counts, _, said = hello("first")
    assert counts == [0, 0] and "going without ccache, which failed a trial" in said


def test_mingw_cross_hits_in_another_folder_but_not_under_other_flags(project, hello):
    objects = hello("first", "mingw-cross")[2]
    assert hello("second/deeper", "mingw-cross")[:3] == (3, 0, objects)
    project.recipe(SOURCE, top='build = "cmake"\nenv.CCC_OVERRIDE_OPTIONS = "+-Dnames=other"')
    assert b"other" in hello("first", "mingw-cross")[2][2]


def test_fetch_mirrors_ccache_if_it_can_be_had(project, hello, server, monkeypatch):
    url = server.serve("/ccache.conda", data := os.urandom(9))
    locked = Kit(project.root, (Source(url=url, sha256=sha256(data)),))
    monkeypatch.setattr(windows_cache, "ccache_kit", lambda: locked)
    monkeypatch.setattr(Plan, "locked", {})  # the compiler, which would be 400 MB to copy
    fetch = ("fetch:hello", "--toolchain", "cl", "--mirror", project.root / "mirror")
    assert "ccache cannot be had" in project.ok(*fetch, "--offline").err
    project.ok(*fetch)
    store.path_of(sha256(data)).unlink()
    assert (project.root / "mirror" / sha256(data)).read_bytes() == data

"""`libraries` with conda-forge's real packages, which libraries.lock pins."""

import shutil
import zipfile
from pathlib import Path

import pytest
from support import sources

from winwheels.wheel import cyclonedx

pytestmark = pytest.mark.builds

THREE_WAYS = """\
cmake_minimum_required(VERSION 3.26)
project(old C)
include(CheckIncludeFile)
check_include_file(zlib.h HAS_ZLIB)
if(NOT HAS_ZLIB)
  message(FATAL_ERROR "A probe does not find zlib.h")
endif()
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(Z REQUIRED IMPORTED_TARGET zlib)
foreach(library ZLIB::ZLIB PkgConfig::Z z)
  string(MAKE_C_IDENTIFIER "by_${library}" name)
  add_library(${name} SHARED old.c)
  target_link_libraries(${name} ${library} "${BASE}/lib/libbase.a")
  install(TARGETS ${name} RUNTIME DESTINATION lib)
endforeach()
"""
OLD = """\
#include <zlib.h>
int other(void);
__declspec(dllexport) const char *version(void) { return other() ? zlibVersion() : ""; }
"""
STATIC = """\
cmake_minimum_required(VERSION 3.26)
project(base C)
add_library(base STATIC other.c)
install(TARGETS base DESTINATION lib)
"""
SETUP = """\
import os, subprocess
from setuptools import Extension, setup

os.listdir(os.environ["ProgramFiles"])  # as Pillow does
(flag,) = subprocess.check_output(["pkg-config", "--libs-only-l", "libtiff-4"], text=True).split()
module = Extension("hello", ["hello.c"], libraries=[flag[2:], "zlib"], define_macros=[("USE_WIN32_FILEIO", None)])
setup(name="hello", version="1.0", ext_modules=[module], install_requires=["old"])
"""
MODULE = """\
#include <Python.h>
#include <fcntl.h>
#include <io.h>
#include <tiffio.h>
#include <zlib.h>
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "hello"};
PyMODINIT_FUNC PyInit_hello(void) {
  int file = _open("NUL", _O_RDWR | _O_BINARY);
#ifdef USE_WIN32_FILEIO
  file = (int)_get_osfhandle(file);
#endif
  PyObject *module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "writes_tiff", TIFFFdOpen(file, "NUL", "w") != NULL);
  PyModule_AddStringConstant(module, "zlib", zlibVersion());
  return module;
}
"""
SMOKE = """\
import ctypes
import hello, old

def test_each_wheel_has_its_own_zlib():
    assert (hello.zlib, hello.writes_tiff) == ("1.3.2", True)
    for name in ("by_ZLIB__ZLIB", "by_PkgConfig__Z", "by_z"):
        version = ctypes.CDLL(str(old.dll_dir / f"{name}.dll")).version
        version.restype = ctypes.c_char_p
        assert version() == b"1.3.1"
"""


def recipe(project, name, source, top):
    folder = project.recipe(source, name=name, top=top).parent
    shutil.copyfile(Path(__file__).with_name("libraries.lock"), folder / "1.0.lock")


def licences(project, name):
    (wheel,) = project.folder.glob(f"artifacts/{name}-*.whl")
    members = zipfile.ZipFile(wheel).namelist()
    names = (member.partition("/licenses/")[2] for member in members if "/licenses/" in member)
    return {name for name in names if not name.startswith("runtime-")}


def test_two_wheels_bring_two_versions_of_a_library_into_one_process(project):
    project.recipe(sources.LIBRARY | {"CMakeLists.txt": STATIC}, name="base", top='build = "cmake"')
    top = 'build = "cmake"\nlibraries = ["zlib ==1.3.1"]\nneeds = [{ recipe = "base" }]\n'
    top += 'options = { BASE = "{needs}/base/base" }'
    recipe(project, "old", {"CMakeLists.txt": THREE_WAYS, "old.c": OLD}, top)
    top = 'libraries = ["zlib", "libtiff"]\nneeds = [{ recipe = "old" }]'
    recipe(project, "hello", {"setup.py": SETUP, "hello.c": MODULE}, top)
    project.write("recipes/hello/smoke/test_it.py", SMOKE)
    manifest = project.ok("build:hello", "--json").json

    assert [test["result"] for test in manifest["checks"]["smoke"]["tests"]] == ["passed"]
    vendored = set(manifest["wheel"]["vendored"])
    assert "msvcp140.dll" in vendored  # for Lerc, which only libtiff imports
    origins = {}
    sbom = cyclonedx.in_wheel(project.folder / "artifacts" / manifest["wheel"]["name"])
    for component in sbom["components"]:
        for fact in component["properties"]:
            if fact["name"].endswith("dlls"):
                for dll in set(fact["value"].split()) - {"msvcp140.dll"}:
                    origins[dll.partition("-")[0]] = component["bom-ref"].removeprefix("package:")
    assert set(origins) == {"tiff", "zlib", "deflate", "jpeg8", "Lerc", "liblzma", "zstd"}
    assert origins["zlib"].startswith("libzlib-1.3.2-")
    assert set(origins.values()) < set(manifest["inputs"]["packages"]["libraries"])

    # base is linked statically into old, and old is not into hello.
    assert licences(project, "old") == {"base-LICENSE", "libzlib-LICENSE", "zlib-LICENSE"}
    assert licences(project, "hello") == {
        *("lerc-LICENSE", "libdeflate-COPYING", "libjpeg-turbo-LICENSE.md", "libtiff-LICENSE.md"),
        *("liblzma-COPYING", "liblzma-COPYING.0BSD", "libzlib-LICENSE", "zlib-LICENSE"),
        "zstd-LICENSE",
    }


def test_a_missing_header_names_the_key_and_a_cxx_library_the_toolchain(project):
    lines = "cmake_minimum_required(VERSION 3.26)\nproject(hello CXX)\nadd_executable(hello a.cc)\n"
    source = {
        "CMakeLists.txt": lines + "target_link_libraries(hello yaml-cpp)\n",
        "a.cc": '#include <yaml-cpp/node/parse.h>\n#include <yaml-cpp/node/impl.h>\nint main() { YAML::Load("1"); }\n',
    }
    recipe(project, "hello", source, 'build = "cmake"')
    assert "name its conda-forge package in `libraries`" in project.fails("compile:hello")
    recipe(project, "hello", source, 'build = "cmake"\nlibraries = ["yaml-cpp"]')
    message = project.fails("build:hello")
    assert "yaml-cpp has a C++ interface" in message and "--toolchain msvc" in message
    assert not project.artifacts

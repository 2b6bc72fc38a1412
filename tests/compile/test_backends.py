"""setuptools and Meson, cross-built and rehearsed. test_tutorial.py has a real setuptools package."""

import shutil
import zipfile
from pathlib import Path

import pytest
from support.sources import with_cmake

SETUP = """\
import sys, sysconfig
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class AsCppExtension(build_ext):
    def build_extensions(self):
        compiler, compile, spawn = self.compiler, self.compiler.compile, self.compiler.spawn
        def with_flag(*arguments, **options):
            compiler.spawn = lambda command: spawn([*command, "/DBY_SPAWN"])
            try:
                return compile(*arguments, **options)
            finally:
                compiler.spawn = spawn
        compiler.compile = with_flag
        super().build_extensions()

assert sys.platform == "win32" and "64 bit (AMD64)" in sys.version
stable = {stable} and not sysconfig.get_config_var("Py_GIL_DISABLED")
setup(
    name="hello", version="1.0", options={{"bdist_wheel": {{"py_limited_api": stable and "cp311"}}}},
    cmdclass={{"build_ext": AsCppExtension}},
    ext_modules=[Extension(
        "hello", ["hello.c"], extra_compile_args={flags},
        py_limited_api=stable, define_macros=[("Py_LIMITED_API", "0x030B0000")] * stable,
    )],
)
"""
MODULE = """\
#include <Python.h>
#include <Windows.h>
#include "answer.h"
#ifndef BY_SPAWN
#error The flag of setup.py was lost.
#endif
#ifdef _OPENMP
#include <omp.h>
#endif
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "hello"};
PyMODINIT_FUNC PyInit_hello(void) {
  int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
  threads += 1;
  PyObject *module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "answer", ANSWER);
  PyModule_AddIntConstant(module, "threads", threads);
  PyModule_AddIntConstant(module, "size_of_long", SIZEOF_LONG);
  PyModule_AddStringConstant(module, "file", __FILE__);
  return module;
}
"""
SMOKE = """\
import hello
def test_it():
    assert (hello.answer, hello.threads, hello.size_of_long) == ({}, {}, 4)
"""
FIX = "--- a/answer.h\n+++ b/answer.h\n@@ -1 +1 @@\n-#define ANSWER 41\n+#define ANSWER 42\n"


def with_setuptools(project, top="", flags=("/O2",), stable=False, threads=1):
    source = {"LICENSE": "Free to use.\n", "hello.c": MODULE, "answer.h": "#define ANSWER 41\n"}
    project.recipe(source | {"setup.py": SETUP.format(flags=list(flags), stable=stable)}, top=top)
    project.write("recipes/hello/smoke/test_it.py", SMOKE.format(41, threads))


def members(project, manifest):
    return zipfile.ZipFile(project.folder / "artifacts" / manifest["wheel"]["name"]).namelist()


@pytest.mark.builds
def test_setuptools_takes_msvcs_flags_finds_openmp_and_notices_a_header(project):
    with_setuptools(project, "local-label = false", ("/openmp", "/O2"), threads=2)
    manifest = project.ok("build:hello", "--json").json
    assert manifest["wheel"]["name"] == "hello-1.0-cp312-cp312-win_amd64.whl"
    assert manifest["tools"]["compiler"] == f"Clang {manifest['tools']['clang']}"
    assert list(manifest["wheel"]["vendored"]) == ["libomp.dll"]
    assert [name for name in members(project, manifest) if "licenses/runtime-openmp" in name]

    project.patch(FIX)
    project.write("recipes/hello/smoke/test_it.py", SMOKE.format(42, 2))
    assert "replaced" not in project.ok("verify:hello").err


@pytest.mark.builds
def test_cmake_finds_openmp_and_takes_its_bare_flag_too(project):
    lines = """\
find_package(OpenMP REQUIRED)
target_link_libraries(hello OpenMP::OpenMP_C)
add_library(bare SHARED other.c)
target_compile_options(bare PRIVATE -fopenmp)
target_link_options(bare PRIVATE -fopenmp)
install(TARGETS bare DESTINATION lib)
"""
    code = "#include <omp.h>\n__declspec(dllexport) int f(void) { return omp_get_max_threads(); }"
    project.recipe(with_cmake(lines) | {"other.c": code}, top='build = "cmake"')
    assert list(project.ok("audit:hello", "--json").json["wheel"]["vendored"]) == ["libomp.dll"]


@pytest.mark.builds
def test_an_abi3_wheel_is_built_once_and_tested_on_each_python(project):
    with_setuptools(project, stable=True)
    project.ok("build:hello", "--python", "3.11")
    assert 'abi3 = "3.11"' in project.fails("build:hello", "--python", "3.14")

    with_setuptools(project, 'abi3 = "3.11"', stable=True)
    project.ok("build:hello", "--python", "3.11")
    later = project.ok("build:hello", "--python", "3.14", "--json")
    assert later.json["wheel"]["name"] == "hello-1.0+mingw-cp311-abi3-win_amd64.whl"
    assert later.json["checks"]["smoke"]["platform"].startswith("CPython 3.14 ")
    assert "compile up to date" in later.err
    # The stable ABI does not reach a free-threaded Python.
    own = project.ok("build:hello", "--python", "3.14t").out
    assert own.endswith("hello-1.0+mingw-cp314-cp314t-win_amd64.whl\n")

    with_setuptools(project, 'abi3 = "3.11"')
    assert "a wheel for cp311 alone" in project.fails("wheel:hello")


@pytest.mark.builds
@pytest.mark.parametrize("verb", ["build", "rehearse"])
def test_setuptools_gets_the_toolchains_compiler_and_leaves_its_pdb_outside(project, verb):
    with_setuptools(project, flags=("/openmp",), threads=2)
    python = ["--python", "3.10"] if verb == "build" else []
    words = (f"{verb}:hello", *python, "--debug-info", "--out", "artifacts", "--json")
    manifest = project.ok(*words).json
    assert manifest["tools"]["compiler"].startswith("Clang 22.")
    assert manifest["checks"]["smoke"]["result"] == "passed"
    (module,) = (name for name in members(project, manifest) if name.endswith((".pyd", ".pdb")))
    (pdb,) = project.folder.glob("artifacts/*.pdbs/*")
    assert pdb.name == module.replace(".pyd", ".pdb") and b"PyInit_hello" in pdb.read_bytes()


@pytest.mark.builds
@pytest.mark.parametrize("verb", ["verify", "rehearse"])
def test_a_real_package_with_meson_and_numpy(project, verb):
    """The recipe and its lock are from `new scikit-fmm==2025.6.23`, when a lock had Linux wheels."""
    shutil.copytree(Path(__file__).with_name("scikit-fmm"), project.folder / "recipes/scikit-fmm")
    done = project.ok(f"{verb}:scikit-fmm")
    assert "smoke   2 passed" in done.err and "audit   " in done.err


def test_a_recipes_settings_for_the_backend_follow_ours(project):
    shutil.copytree(Path(__file__).with_name("scikit-fmm"), folder := project.folder / "recipes/a")
    own = 'config-settings = { setup-args = "-Dblas=none", editable-verbose = "true" }\n'
    project.write("recipes/a/recipe.toml", own + (folder / "recipe.toml").read_text())
    (command,) = project.ok("plan:a", "--toolchain", "mingw-cross", "--json").json["commands"]
    ours, theirs = (word for word in command if word.startswith("-Csetup-args="))
    assert "--native-file=" in ours and theirs == "-Csetup-args=-Dblas=none"
    assert "-Ceditable-verbose=true" in command


def test_a_backend_that_cannot_be_cross_built_is_refused_by_name(project):
    project.recipe({"pyproject.toml": ""})
    lock = '[sets."build {0}"]\nkind = "pypi"\nplatform = "{0}"\nwants = ["Maturin >=1"]\n'
    project.write("recipes/hello/1.0.lock", lock.format("win-64"))
    assert "built with maturin" in project.fails("plan:hello", "--toolchain", "mingw-cross")
    project.ok("plan:hello", "--toolchain", "msvc")

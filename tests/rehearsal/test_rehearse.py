"""A user's own recipe, built for Microsoft's ABI under Wine."""

import json
import subprocess
import sys
import time
import zipfile

import pytest
from support.project import git

from winwheels.formats.tool_locks import DEFAULT_PYTHON
from winwheels.planning.locked_tools import python_kit
from winwheels.tools import kits, wine

pytestmark = pytest.mark.builds

LONG = "unused/" + "/".join(["d" * 63] * 4) + "/file.cc"
SOURCE = {
    "LICENSE": "Free to use.\n",
    LONG: "",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.26)
project(hello CXX)
set(CMAKE_CXX_STANDARD 17)
file(REAL_PATH . real)
if(NOT real STREQUAL CMAKE_SOURCE_DIR)
  message(FATAL_ERROR "The source is really in ${real}")
endif()
set_property(GLOBAL PROPERTY JOB_POOLS own=1)
add_library(hello SHARED hello.cpp)
target_precompile_headers(hello PRIVATE <stdexcept> Hello.h)
target_link_libraries(hello PRIVATE DbgHelp)
target_compile_options(hello PRIVATE /openmp)
target_link_options(hello PRIVATE /DEF:${CMAKE_SOURCE_DIR}/hello.def /INCLUDE:_alloca_probe)
set_property(TARGET hello PROPERTY JOB_POOL_COMPILE own)
add_executable(caller caller.cpp)
target_link_libraries(caller hello)
install(TARGETS hello caller RUNTIME DESTINATION bin)
""",
    "hello.def": "EXPORTS\n",
    "Hello.h": """\
#pragma once
#include <ostream>
#include <string>
#if !defined(_MSC_VER) || defined(__GNUC__) || defined(__MINGW32__) || __has_include(<unistd.h>)
#error This is not what Visual Studio gives.
#endif
struct Greeter { virtual ~Greeter() = default; };
__declspec(dllexport) void greet(std::ostream& out);
""",
    "hello.cpp": """\
#include <Windows.h>
#include <DbgHelp.h>
#include <comdef.h>
#include <cstdlib>
struct DECLSPEC_UUID("12345678-0000-0000-0000-000000000000") Own;
GUID own = __uuidof(Own);
static_assert(_OPENMP > 0);
template <> struct std::is_arithmetic<Greeter> : std::false_type {};
static_assert(std::is_same_v<decltype(std::div(1LL, 1LL)), lldiv_t>);
thread_local std::string name(40, 'x');
void greet(std::ostream& out) {
  static const std::string greeting = "hello " + std::to_string(name.size());
#pragma omp parallel num_threads(2)
  SymGetOptions();
  bool (std::locale::*volatile differs)(const std::locale&) const = &std::locale::operator!=;
  if ((out.getloc().*differs)(std::locale::classic())) return;
  out << greeting << ' ' << 1.5 << ' ' << __FILE__;
  throw std::runtime_error("thrown");
}
""",
    "caller.cpp": """\
#include <csetjmp>
#include <iostream>
#include <map>
#include <thread>
#include <typeinfo>
#include "HELLO.h"
int main() {
  if (std::jmp_buf back; !setjmp(back)) std::longjmp(back, 1);
  std::exception_ptr error;
  std::thread([&] { try { greet(std::cout); } catch (...) { error = std::current_exception(); } }).join();
  try { std::rethrow_exception(error); } catch (const std::exception& caught) { std::cout << ' ' << caught.what(); }
  std::cout << ' ' << typeid(Greeter).name();
  std::multimap<int, int> table{{1, 10}, {1, 11}, {1, 12}, {1, 13}, {3, 30}};
  return table.find(1)->second != 10 || table.find(2) != table.end();
}
""",
}
SMOKE = """\
import subprocess, hello

def test_streams_threads_and_exceptions_cross_the_dll():
    said = subprocess.check_output(hello.dll_dir / "caller.exe", text=True)
    assert said.replace("\\\\", "/") == "hello 40 1.5 ../src/hello.cpp thrown struct Greeter", said
"""
WITH_COMPILER = """\
import os, pathlib, shlex, subprocess

def test_cxx_survives_being_split_at_spaces():
    pathlib.Path("a b.c").write_text("int wmain(int count, void *words) { return count + 6; }")
    subprocess.run(shlex.split(os.environ["CXX"] + ' /MD "a b.c"'), check=True)
    assert subprocess.call(["a b.exe"]) == 7
"""


def test_a_recipe_with_a_precompiled_header_a_job_pool_and_an_overlong_name(project):
    assert len(LONG) == 270
    folder, commit = project.repository("hello", SOURCE)
    project.recipe(f'git = "{folder.as_posix()}", commit = "{commit}"', top='build = "cmake"')
    project.write("recipes/hello/smoke/test_caller.py", SMOKE)
    project.write("recipes/hello/smoke/with-compiler/test_prompt.py", WITH_COMPILER)

    first = project.ok("rehearse:hello", "--json")
    manifest = first.json
    assert first.err.startswith("differs Visual Studio is a stand-in")
    assert manifest["wheel"]["name"] == "hello-1.0+clangcl.rehearsal-py3-none-win_amd64.whl"
    assert manifest["rehearsal"] and manifest["tools"]["stand_in"]
    assert manifest["inputs"]["sources"][0]["commit"] == git(folder, "rev-parse", "HEAD")
    smoke = manifest["checks"]["smoke"]
    assert [test["result"] for test in smoke["tests"]] == ["passed"] * 2
    assert "wine-" in smoke["platform"]
    assert not project.artifacts
    (wheel,) = project.work.glob("rehearsal/ww/hello-*/artifacts/*.whl")
    assert "hello/bin/vcruntime140.dll" in zipfile.ZipFile(wheel).namelist()
    ninja = (wheel.parents[1] / "t/b/build.ninja").read_text()
    assert r"C$:\ww\hello-1.0-rehearsal\t\src" in ninja and "/Yu" in ninja
    assert wheel.parents[1].name in project.ok("cache").out
    by_hand = project.ok("shell:hello", "--rehearsal", "--", "ninja", "-C", "../b")
    assert "no work to do" in by_hand.out

    # In another work folder, the patched file is compiled with a header from the cache.
    text = (project.folder / "recipes/hello/recipe.toml").read_text()
    project.write("recipes/twin/recipe.toml", text)
    edit = f"--- a/hello.cpp\n+++ b/hello.cpp\n@@ -1 +1,2 @@\n+int unique = {time.time_ns() % 2**30};\n #include <Windows.h>\n"
    project.write("patches/twin/1.0/0001-edit.patch", edit)
    twin = project.ok("rehearse:twin", "--out", "release")
    (record,) = (project.folder / "release").glob("*.manifest.json")
    assert twin.out == f"{record.with_suffix('').with_suffix('.whl')}\n"
    cache = json.loads(record.read_text())["compile"]["cache"]
    assert cache["hits"] >= 2
    assert cache["hits"] + cache["misses"] == 7  # with CMake's probes, and without ours

    project.write("release.toml", '[[wheels]]\nrecipe = "twin"\ntoolchains = ["clang-cl"]\n')
    collected = project.run("release", "--collect", "release", "--out", "collected", "--json")
    assert collected.code == 1 and collected.json["wheels"] == []


def test_the_shell_has_the_compiler_and_passes_its_failure_on(project):
    project.write("posix.c", "#include <stdio.h>\nssize_t size;\n")
    done = project.run("shell", "--rehearsal", "--", "clang-cl", "/c", "posix.c")
    assert done.code == 1 and "unknown type name 'ssize_t'" in done.err
    assert project.run("shell", "--rehearsal", "--", "cmd", "/c", "exit -1073741515").code == 53


# Compiles a file between two meetings, so that each does so while the other's Wine runs.
MEETING = """\
import pathlib, subprocess, sys, time
own, other = sys.argv[1:]
def meet(step):
    pathlib.Path(f"{own}.{step}").touch()
    end = time.monotonic() + 600
    while not pathlib.Path(f"{other}.{step}").exists():
        assert time.monotonic() < end, "the other rehearsal is waiting"
        time.sleep(0.2)
meet("started")
for _ in range(10):
    said = subprocess.check_output(["clang-cl", "/EP", f"/DWHO={own}", "who.c"], text=True)
    assert said.split() == [own], said
meet("compiled")
"""


def test_two_rehearsals_run_side_by_side_and_each_gets_its_own_compilers_answer(project):
    project.write("meeting.py", MEETING)
    project.write("who.c", "WHO\n")
    shell = [sys.executable, "-m", "winwheels", "shell", "--rehearsal", "--"]
    python = wine.windows_path(kits.interpreter(python_kit(DEFAULT_PYTHON, "win-64")))
    runs = [subprocess.Popen([*shell, python, "meeting.py", *names]) for names in ("ab", "ba")]
    assert [run.wait() for run in runs] == [0, 0]

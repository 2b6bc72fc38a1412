import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import sources
from support.project import CHECKOUT, git, sha256

from winwheels.tools import wine_server

pytestmark = pytest.mark.builds
CMAKE = 'build = "cmake"\n'

EXTENSION = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.26)
project(hello CXX)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(base REQUIRED)
python_add_library(hello MODULE hello.cpp WITH_SOABI)
target_link_libraries(hello PRIVATE base::hello)
install(TARGETS hello DESTINATION .)
""",
    "hello.cpp": """\
#include <Python.h>
#include <thread>
extern "C" int add(int, int);
// Each thread's copy must be destroyed once, and while its memory is still its own.
static int destroyed;
struct Local {
  long long words[4] = {1, 2, 3, 4};
  ~Local() {
    for (int i = 0; i < 99; ++i) memset(malloc(sizeof(Local) + sizeof(void*)), 0, sizeof(Local));
    if (words[0] + words[3] != 5) _Exit(3);
    words[0] = 0, ++destroyed;
    asm volatile("" : : "r"(words) : "memory");
  }
};
static thread_local Local local;
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "hello"};
PyMODINIT_FUNC PyInit_hello() {
  std::thread([] { return local.words[0]; }).join();
  PyObject* made = PyModule_Create(&module);
  PyModule_AddIntConstant(made, "five", add(local.words[1], 3));
  PyModule_AddIntConstant(made, "destroyed", destroyed);
  return made;
}
""",
    "pyproject.toml": sources.WITH_BACKEND["pyproject.toml"] + 'dependencies = ["base"]\n',
}
EXTENSION_SMOKE = """\
import os, unittest
import base
os.add_dll_directory(base.dll_dir)
import hello

def test_calls_the_other_wheel():
    assert (hello.five, hello.destroyed) == (5, 1)

def test_on_a_gpu():
    raise unittest.SkipTest("no GPU")
"""
EXPORT = "install(TARGETS hello EXPORT base DESTINATION lib)\ninstall(EXPORT base NAMESPACE base:: FILE baseConfig.cmake DESTINATION cmake)\n"


def test_a_users_minimal_recipe_builds_from_an_awkward_folder(project, monkeypatch):
    project.folder = project.root / "Test User é 测试"
    project.recipe(sources.WITH_BACKEND)
    patch = project.patch(sources.FIX)
    monkeypatch.chdir(project.folder)
    for name in ("HOME", "TMPDIR", "TEMP"):
        monkeypatch.setenv(name, str(project.folder))
    project.write("recipes/hello/smoke/test_add.py", sources.SMOKE)
    wheel = Path(project.ok("build:hello").out.strip())

    assert [path.name for path in project.artifacts] == [
        f"{wheel.stem}.manifest.json",
        "hello-1.0+mingw-cp312-cp312-win_amd64.whl",
    ]
    text = project.artifacts[0].read_text()
    manifest = json.loads(text)
    assert manifest["wheel"]["sha256"] == sha256(wheel.read_bytes())
    assert manifest["inputs"]["patches"] == {"0001-fix.patch": sha256(patch.read_bytes())}
    assert manifest["checks"]["smoke"]["tests"] == [
        {"name": "test_add.py::test_adds", "result": "passed", "detail": ""}
    ]
    assert (
        manifest["checks"]["audit"]["files"][0]["binaries"]["hello/hello.dll"]["machine"] == "x64"
    )
    assert "://" not in text and str(project.root) not in text
    with zipfile.ZipFile(wheel) as archive:
        assert archive.namelist()[-1] == "hello-1.0+mingw.dist-info/RECORD"
        assert {info.date_time for info in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}
        assert archive.read("hello-1.0+mingw.dist-info/licenses/LICENSE") == b"Free to use.\n"

    assert project.ok("build:hello").err.count("up to date") == 7
    wheel.write_bytes(b"spoilt")
    assert project.ok("build:hello", "--json").json == manifest
    assert sha256(wheel.read_bytes()) == manifest["wheel"]["sha256"]

    patch.unlink()  # the library subtracts again
    message = project.fails("build:hello", "--out", "other")
    assert (
        "test_add.py::test_adds: AssertionError" in message
        and not (project.folder / "other").exists()
    )


def test_without_a_plain_cache_the_tools_and_trees_go_elsewhere(project, monkeypatch):
    monkeypatch.setenv("WINWHEELS_CACHE", str(project.root / "Test User é 测试"))
    monkeypatch.delenv("WINWHEELS_WORK")
    plan = project.ok("plan:tvm-ffi", "--json").json
    assert plan["work"].startswith("/var/tmp/winwheels-")
    assert "Test User" not in json.dumps(
        [plan[key] for key in ("path", "env", "options", "commands")]
    )


def test_an_extension_builds_on_a_recipe_that_it_needs_and_gets_its_runtime(project):
    project.recipe(
        sources.with_cmake(EXPORT) | {"add.c": sources.LIBRARY["add.c"].replace("-", "+")},
        name="base",
        top=CMAKE,
    )
    top = 'needs = [{ recipe = "base" }]\noptions = { base_DIR = "{needs}/base/base/cmake", MINGW_SHARED_RUNTIME = true }'
    by_hand = '{ code = "import-fails", about = "hello", reason = "users add the folder of base" }'
    project.recipe(EXTENSION, top=f"{top}\naccept = [{by_hand}]")
    project.write("recipes/hello/smoke/test_it.py", EXTENSION_SMOKE)
    result = project.ok("build:hello", "--json")

    assert list(result.json["wheel"]["vendored"]) == ["libgcc_s_seh-1.dll", "libstdc++-6.dll"]
    assert "hello.cp312-win_amd64.pyd" in result.json["checks"]["audit"]["files"][0]["binaries"]
    assert (
        "1 passed, 2 not run" in result.err
        and "not run: test_it.py::test_on_a_gpu: no GPU" in result.err
    )
    base = project.folder / "artifacts" / "base-1.0+mingw-py3-none-win_amd64.whl"
    assert (
        json.loads(base.with_suffix(".manifest.json").read_text())["checks"]["smoke"]["result"]
        == "not run"
    )
    with zipfile.ZipFile(base) as archive:
        assert b"[cmake.prefix]\nbase = base" in archive.read(
            "base-1.0+mingw.dist-info/entry_points.txt"
        )

    undeclared = EXTENSION | {"pyproject.toml": sources.WITH_BACKEND["pyproject.toml"]}
    project.recipe(undeclared, top=top)
    assert "error [missing-dll] hello.dll" in project.fails("audit:hello")
    project.recipe(
        undeclared,
        top=top
        + '\naccept = [{ code = "missing-dll", about = "HELLO.*", reason = "users bring it" }]',
    )
    assert "reason: users bring it" in project.ok("audit:hello").err


def test_a_smoke_test_that_hangs_crashes_or_fails_in_a_subfolder_fails(project):
    project.recipe(sources.PLAIN, top=CMAKE + "smoke-limit = 8")
    project.write(
        "recipes/hello/smoke/a.py", "import time\ndef test_hangs():\n    time.sleep(300)\n"
    )
    project.write("recipes/hello/smoke/b.py", "import os\ndef test_vanishes():\n    os._exit(0)\n")
    project.write("recipes/hello/smoke/c.py", "import ctypes\nctypes.CDLL('msvcp140.dll')\n")
    project.write("recipes/hello/smoke/_shared.py", "two = 2\n")
    project.write("recipes/hello/smoke/data/setup.py", "raise SystemExit(1)\n")
    below = "from _shared import two\ndef test_below():\n    assert two == 3\n"
    project.write("recipes/hello/smoke/deep/er/test_d.py", below)
    message = project.fails("smoke:hello")
    assert "deep/er/test_d.py::test_below: AssertionError" in message and "setup.py" not in message
    assert "a.py::test_hangs: it ran for more than 8 s" in message
    assert "b.py::test_vanishes: Python ended with exit code 0" in message
    assert "c.py: FileNotFoundError" in message  # Wine's own copy does not count


@pytest.mark.parametrize("rule", ['wheel-holds = ["hello/lib/helo.dll"]', 'licenses = ["COPYING"]'])
def test_a_rule_that_matches_nothing_fails(project, rule):
    project.recipe(sources.PLAIN, top=CMAKE + rule)
    assert rule.split('"')[1] in project.fails("wheel:hello")


def test_another_folder_time_zone_and_umask_give_the_same_bytes(project, monkeypatch):
    source = sources.PLAIN | {
        "other.c": "__declspec(dllexport) const char *where(void) { return __FILE__; }\n"
    }
    project.recipe(source, top=CMAKE)
    first = project.ok("wheel:hello", "--json").json["wheel"]
    project.recipe(source, top=CMAKE + 'env = { CCACHE_DISABLE = "1" }')
    monkeypatch.setenv("WINWHEELS_WORK", str(project.root / "somewhere" / "else"))
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    with project.start("wheel:hello", "--json", umask=0o077) as second:
        assert json.loads(second.communicate()[0])["wheel"] == first


@pytest.mark.git
def test_the_installed_package_carries_its_recipes(project):
    """Installed from a git URL, which builds its wheel on the way."""
    clone = project.root / "clone"
    shutil.copytree(
        CHECKOUT, clone, ignore=shutil.ignore_patterns(".*", "artifacts", "__pycache__")
    )
    for words in (["init"], ["add", "-A"], ["commit", "-m", "all"]):
        git(clone, *words)
    site = project.root / "site"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        site,
    ]
    subprocess.run([*pip, f"git+{clone.as_uri()}"], check=True, capture_output=True)
    project.recipe(sources.PLAIN, top=CMAKE)

    def winwheels(*words):
        env = os.environ | {"PYTHONPATH": str(site)}
        return json.loads(
            subprocess.run(
                [site / "bin/winwheels", *words, "--json"], env=env, check=True, capture_output=True
            ).stdout
        )

    assert winwheels("plan:tvm-ffi")["patches"][0]["path"].startswith(
        f"{site}/winwheels/builtin/patches/"
    )
    assert winwheels("audit:hello")["audit"]["result"] == "passed"


def test_a_backend_that_is_not_pinned_names_the_command_that_pins_it(project):
    settings = sources.WITH_BACKEND["pyproject.toml"].replace("scikit-build-core", "flit-core")
    settings = settings.replace("scikit_build_core.build", "flit_core.buildapi")
    project.recipe({"pyproject.toml": settings + 'description = "x"', "hello.py": ""})
    assert "doit pin:" in project.fails("wheel:hello")
    project.ok("pin:hello")
    lock = (project.folder / "recipes/hello/1.0.lock").read_text()
    assert "flit_core-" in lock and "://" not in lock
    assert project.ok("wheel:hello").out.endswith("hello-1.0+mingw-py2.py3-none-win_amd64.whl\n")


def test_a_start_that_wine_fumbles_is_repeated_and_a_failing_test_is_not(project, monkeypatch):
    real, server = wine_server.require()
    script = (
        f'case "$*" in *runner.py*) mkdir "$0.once" 2>/dev/null && exit 1;; esac\nexec {real} "$@"'
    )
    (fumbler := project.write("wine", f"#!/bin/sh\n{script}\n")).chmod(0o755)
    monkeypatch.setattr(wine_server, "require", lambda: (str(fumbler), server))
    project.recipe(sources.PLAIN, top=CMAKE)
    project.write("recipes/hello/smoke/test_a.py", "def test_a(): pass")
    project.write("recipes/hello/smoke/test_b.py", "import os\nos._exit(1)")
    said = project.run("smoke:hello").err
    assert said.count("trying once more") == 1
    assert "test_b.py: Python ended with exit code 1" in said and "test_a.py" not in said

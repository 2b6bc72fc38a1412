"""What is wrong with a recipe, its patches or its lock shows when planning."""

import pytest
from support.project import CHECKOUT

from winwheels import compile
from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.system.machine import Machine
from winwheels.workdir.stage import Outcome

PIN = f'url = "https://example.invalid/hello-1.0.tar.gz", sha256 = "{"ab" * 32}"'
CMAKE = 'build = "cmake"\n'
PATCH = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n"


def planned(recipe="hello", **flags):
    return make_plan(Request(recipe=recipe, **flags), Machine(2, 8, None))


@pytest.mark.parametrize(
    ("top", "version", "said"),
    [
        ('cmake-include = ["mine.cmak"]', "1.0", "Did you mean 'mine.cmake'?"),
        ('licenses = ["a**/LICENSE"]', "1.0", "not a glob for files"),
        ('env = { "A=B" = "c" }', "1.0", "`env` cannot set 'A=B'"),
        (CMAKE, "nightly", "cannot have the version 'nightly'"),
        (CMAKE + 'distribution = "c++x"', "1.0", "cannot have the name 'c++x'"),
        (CMAKE + 'summary = "a\\nb"', "1.0", "more than one line"),
        (
            'needs = [{ recipe = "fbgemm" }, { recipe = "fbgemm", variant = "static" }]',
            "1.0",
            "two builds",
        ),
    ],
)
def test_a_recipe_that_could_only_fail_is_refused(project, top, version, said):
    project.recipe(PIN, top=top, version=version)
    project.write("recipes/hello/cmake/mine.cmake", "")
    assert said in project.fails("plan:hello", "--toolchain", "msvc")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("1.0/mingw/0002-b.patch", "names no toolchain"),
        ("1.0/msvc/old/0002-b.patch", "names no toolchain"),
        ("1.0/0002-b.pach", "is not named *.patch"),
        ("1.0.0/0002-b.patch", "is in no folder of a version"),
        ("0002-b.patch", "is in no folder of a version"),
    ],
)
def test_a_file_that_no_build_would_apply_is_an_error(project, name, said):
    project.recipe(PIN)
    for fine in ("0001-a.patch", "0001-a.patch~", "README.md", "MSVC/0003-c.patch"):
        project.patch(PATCH, fine)
    assert [patch.name for patch in planned(toolchain="msvc").patches] == [
        "0001-a.patch",
        "0003-c.patch",
    ]
    stray = project.write(f"patches/hello/{name}", PATCH)
    message = project.fails("plan:hello")
    assert stray.name in message and said in message


@pytest.mark.parametrize("blank", [b"", "\r\n".encode("utf-16")])
def test_a_blank_file_takes_away_the_built_in_patch_of_its_name(project, blank):
    first, *others = planned("tvm", toolchain="msvc").patches
    project.write(first.path.relative_to(CHECKOUT), blank)
    assert list(planned("tvm", toolchain="msvc").patches) == others


def test_a_release_is_higher_than_its_candidate(project):
    versions = ("1.0rc1", "1.0.dev9", "0.9.post2")
    project.recipe(PIN, "".join(f'[versions."{v}"]\nsources = [{{ {PIN} }}]\n' for v in versions))
    assert planned().version == "1.0"


def test_a_lock_from_before_a_python_was_pinned_asks_for_pin(project):
    project.recipe(PIN, top='smoke-requires = ["fast"]')
    lines = [f"{'ab' * 32} fast-1-cp{v}-cp{v}-win_amd64.whl 3.{v[1:]}" for v in ("311", "312")]
    lock = f'[sets.smoke]\nkind = "pypi"\nplatform = "win-64"\nwants = ["fast"]\nfiles = {lines}\n'
    project.write("recipes/hello/1.0.lock", lock)
    assert len(planned(python="3.12").smoke.packages) == 1
    message = project.fails("plan:hello", "--python", "3.13")
    assert "has no fast for Python 3.13" in message and "pin:hello" in message


def test_the_python_has_no_say_in_compiling_a_wheel_for_every_python(project):
    project.recipe(PIN, top='python-tag = "py3"')
    plans = (planned(python=python, toolchain="mingw-cross") for python in ("3.11", "3.13"))
    first, second = (compile.STAGE.inputs(plan, Outcome()) for plan in plans)
    assert first == second


def test_each_toolchain_gives_its_wheels_another_name(project):
    project.recipe(PIN)
    project.write("toolchains/vs2019.toml", 'extends = "msvc"\ntoolset = "14.29"')
    project.write("toolchains/other.toml", 'extends = "mingw-cross"')
    project.write("toolchains/mingw-cross.toml", 'extends = "mingw-cross"')
    names = ("msvc", "vs2019", "mingw-cross", "other")
    assert [planned(toolchain=n).wheel.label for n in names] == [
        "",
        "vs2019",
        "mingw",
        "mingw.other",
    ]


def test_a_recipes_linker_flags_follow_those_of_msvc(project):
    project.recipe(PIN, top='options.CMAKE_EXE_LINKER_FLAGS = "/STACK:9"')
    flags = planned(toolchain="msvc").options["CMAKE_EXE_LINKER_FLAGS"]
    assert flags.startswith("/Brepro ") and flags.endswith(" /STACK:9")


def test_another_or_an_updated_visual_studio_is_another_input(project, monkeypatch):
    project.recipe(PIN)
    monkeypatch.setenv("PROGRAMFILES(X86)", str(project.folder))
    project.write("Windows Kits/10/Include/10.0.26100.0/um/Windows.h", "")
    seen = set()
    for folder, toolset, compiler in ("a1x", "b1x", "b1y", "b2y"):
        project.write(f"{folder}/VC/Tools/MSVC/14.44.{toolset}/bin/Hostx64/x64/cl.exe", compiler)
        plan = planned(toolchain="msvc", visual_studio=str(project.folder / folder))
        seen.add(compile.STAGE.inputs(plan, Outcome())["Visual Studio"])
    assert len(seen) == 4

import pytest
from support import sources

from winwheels.formats.request import Request
from winwheels.patch import long_names
from winwheels.planning.planner import make_plan
from winwheels.system import places
from winwheels.system.machine import this_machine

MSVC = ("--toolchain", "msvc")


def name_of(length, last):
    return ("d" * 49 + "/") * 3 + last.rjust(length - 150, "x")


@pytest.fixture
def room(project):
    """Characters that a name may have. A Linux work folder has no say in it."""
    root = project.work if places.HOST == "windows" else "C:/ww"
    return 259 - len(f"{root}/hello-1.0-msvc-py3.12/t/src/")


def test_a_name_that_is_too_long_for_windows_is_left_out_with_a_note(project, room):
    fits, over = name_of(room, "fits.h"), name_of(room + 1, "over.h")
    deep = name_of(room - 11, "folder") + "/a.h"
    project.recipe({"a.c": "", fits: "", over: "", deep: "", name_of(270, "what?"): ""})
    assert "left out 3 files with a path too long" in project.ok("patch:hello", *MSVC).err
    assert set(project.files()) == {"a.c", fits}
    assert "patch   up to date" in project.ok("patch:hello", *MSVC).err
    assert "no edits" in project.ok("refresh:hello", *MSVC).err

    plan = make_plan(Request(recipe="hello", toolchain="msvc"), this_machine())
    error = f"a.c(1): fatal error C1083: Cannot open include file: '{over[150:]}': No such file"
    assert long_names.hint(plan, error).startswith(f"{over} was left out")
    assert "Shorten WINWHEELS_WORK by 1 character," in long_names.hint(plan, error)
    assert "left-out.log" in long_names.hint(plan, "error: something else")

    project.recipe({"a.c": ""})
    project.ok("patch:hello", *MSVC)
    assert long_names.hint(plan, error) == ""


@pytest.mark.builds
def test_a_build_that_misses_a_left_out_file_says_why(project):
    header = "h" * 256
    source = sources.PLAIN | {header: "", name_of(270, "kept.h"): ""}
    project.recipe(source | {"other.c": f'#include "{header}"\n'}, top='build = "cmake"')
    assert f"{header} was left out, because its path" in project.fails("compile:hello")
    assert name_of(270, "kept.h") in project.files()

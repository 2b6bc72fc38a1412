import sys

import pytest
from support import sources
from support.project import sha256, tar

from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.rehearsal.differences import differences
from winwheels.system.machine import this_machine

OTHER = tar({"other.c": ""})
INSTEAD = f"""
[[versions."1.0".when]]
rehearsal = true
without = ["hello-1.0.tar.gz"]
also = ["packaged"]
options = {{ FAST = false }}

[[versions."1.0".when]]
name = "packaged"
abi = "mingw"
patches = ["packaged"]
sources = [{{ url = "other.tar.gz", sha256 = "{sha256(OTHER)}" }}]

[versions."2.0"]
sources = [{{ git = "https://example.invalid/hello", commit = "{"a" * 40}" }}]
"""


def planned(**flags):
    return make_plan(Request(recipe="hello", **flags), this_machine())


def test_a_rehearsal_takes_what_its_block_says_and_lists_the_differences(project):
    project.recipe(sources.PLAIN, INSTEAD, top="options = { FAST = true }")
    project.patch(sources.FIX, "packaged/0001-fix.patch")
    real, rehearsal = planned(toolchain="clang-cl", version="1.0"), planned(rehearsal=True)
    assert ([s.name for s in real.sources], real.patches) == (["hello-1.0.tar.gz"], ())
    assert real.folders != rehearsal.folders
    assert rehearsal.wheel.name == "hello-1.0+clangcl.rehearsal-cp312-cp312-win_amd64.whl"
    typed = Request(recipe="hello", rehearsal=True)
    assert list(differences(typed, rehearsal, this_machine()))[1:] == [
        "version: 1.0, in place of 2.0",
        "sources left out: hello-1.0.tar.gz",
        "sources added: other.tar.gz",
        "patches added: 0001-fix.patch",
        "options left out: FAST=ON",
        "options added: FAST=OFF",
    ]


def test_without_such_a_block_only_visual_studio_differs(project):
    project.recipe(sources.PLAIN)
    typed = Request(recipe="hello", rehearsal=True)
    (only,) = differences(typed, planned(rehearsal=True), this_machine())
    assert "Visual Studio is a stand-in" in only


@pytest.mark.parametrize(
    ("right", "wrong"),
    [('also = ["packaged"]', 'also = ["packged"]'), ('"hello-1.0.tar.gz"]', '"hello-1.0.tgz"]')],
)
def test_a_mistyped_block_or_source_is_refused(project, right, wrong):
    project.recipe(sources.PLAIN, INSTEAD.replace(right, wrong))
    said = project.fails("rehearse:hello")
    assert "which no block has" in said and "Did you mean" in said


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--toolchain", "msvc"], "not the compiler of the msvc toolchain"),
        (["--toolchain", "mingw-cross"], "not the compiler of the mingw-cross toolchain"),
        (["--visual-studio", "C:/VS"], "Leave out --visual-studio"),
        (["--toolset", "14.38"], "Leave out --toolset"),
        (["--sdk", "10.0.22621.0"], "Leave out --sdk"),
    ],
)
def test_what_the_stand_in_lacks_is_refused_at_once(project, flags, cause):
    project.recipe(sources.PLAIN)
    assert cause in project.fails("rehearse:hello", *flags)
    assert not project.work.exists()


@pytest.mark.windows
def test_windows_is_told_to_build(project):
    project.recipe(sources.PLAIN)
    assert "build:hello --toolchain clang-cl" in project.fails("rehearse:hello")


@pytest.mark.skipif(sys.platform == "win32", reason="not run: needs a Linux host")
def test_the_shell_of_a_rehearsal_needs_a_command(project):
    assert "Give a command" in project.fails("shell", "--rehearsal")
    assert "Give a command" in project.fails("shell:tvm-ffi", "--rehearsal")

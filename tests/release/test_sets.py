import codecs

import pytest

from winwheels.formats.request import Request
from winwheels.release import results, sets
from winwheels.system import places
from winwheels.system.machine import Machine

SET = """\
[[wheels]]
recipe = "tvm-ffi"
pythons = ["3.11", "cp313"]

[[wheels]]
recipe = "libtorch"
variants = ["shared", "static"]
toolchains = ["msvc"]
cuda = ["none", "12.8"]
cuda-arch = "8.6"
runner = "large"
"""
TVM_FFI = ["tvm-ffi-py3.11", "tvm-ffi-py3.13"]
LIBTORCH = [f"libtorch-{v}-msvc-{c}" for v in ("shared", "static") for c in ("cpu", "cu12.8")]


def listed(project, *words):
    return [line.split()[0] for line in project.ok("release", *words, "--list").out.splitlines()]


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("", TVM_FFI + LIBTORCH),
        ("TVM-FFI", TVM_FFI),
        ("tvm-ffi-py3.13 libtorch-*-cpu", [TVM_FFI[1], *LIBTORCH[::2]]),
        ("--static", LIBTORCH[2:]),
        ("--cuda 12.8", LIBTORCH[1::2]),
        ("--cuda none libtorch", LIBTORCH[::2]),
        ("--python 313", [TVM_FFI[1], *LIBTORCH]),
        ("--toolchain clang-cl", TVM_FFI),
    ],
)
def test_names_and_flags_select_part_of_a_set(project, words, names):
    project.write("release.toml", SET)
    assert listed(project, *words.split()) == names


def test_each_build_asks_for_what_its_entry_says(project):
    builds = sets.read_set(project.write("release.toml", SET))
    chosen = sets.select(builds, ["libtorch-static-*"], Request(python="3.11", quick=True, jobs=3))
    common = {"recipe": "libtorch", "variant": "static", "toolchain": "msvc"}
    common |= {"python": "3.11", "quick": True, "jobs": 3}
    assert [build.request for build in chosen] == [
        Request(**common),
        Request(**common, cuda="12.8", cuda_arch="8.6"),
    ]


def test_the_matrix_holds_what_this_host_can_build(project):
    project.write("release.toml", SET)
    jobs = [{"name": name, "runner": "windows-2022"} for name in TVM_FFI]
    jobs += [{"name": name, "runner": "large"} for name in LIBTORCH if places.HOST == "windows"]
    assert project.ok("release", "--list", "--json").json == {"include": jobs}


def test_in_the_whole_matrix_mingw_builds_on_linux_and_every_wheel_is_tested_on_windows(project):
    entry = '[[wheels]]\nrecipe = "tvm-ffi"\ntoolchains = ["msvc", "mingw-cross"]\nrunner = "win"'
    project.write("release.toml", f'linux-runner = "tux"\n{entry}')
    assert project.ok("release", "--matrix").json["include"] == [
        {"name": "tvm-ffi-msvc", "host": "windows", "runner": "win", "test_runner": "win"},
        {"name": "tvm-ffi-mingw-cross", "host": "linux", "runner": "tux", "test_runner": "win"},
    ]


@pytest.mark.parametrize(
    "saved",
    [
        SET.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + SET.encode(),
        SET.encode("utf-16"),
        SET.replace('"libtorch"', '"LibTorch"').replace('"msvc"', '"MSVC"').encode(),
    ],
    ids=["crlf", "bom", "utf-16", "case"],
)
def test_a_set_as_people_save_it(project, saved):
    assert listed(project, "--set", project.write("my set.toml", saved)) == TVM_FFI + LIBTORCH


@pytest.mark.parametrize(
    ("text", "words", "said"),
    [
        ("", "", "lists no wheels"),
        (SET.replace("tvm-ffi", ""), "", "`recipe` is empty"),
        (SET.replace("pythons", "python"), "", "Did you mean 'pythons'?"),
        (SET.replace('"3.11"', "3.11"), "", "Versions go in quotes"),
        (SET.replace("3.11", "3.7"), "", "wheels[0]: Python '3.7' is not pinned"),
        (SET.replace("msvc", "msvcc"), "", "Did you mean 'msvc'?"),
        (SET.replace(', "12.8"', ""), "", "need a toolkit"),
        (SET.replace("3.11", "3.13"), "", "lists tvm-ffi-py3.13 2 times"),
        (SET.replace('"shared"', '"x", ' * 200 + '"y"'), "", "more than 256 builds"),
        (SET, "tvm-fi", "Did you mean 'tvm-ffi'?"),
        (SET, "tvm-ffi --static", "No build of the release set fits"),
        (SET, "--set nothing.toml", "does not exist"),
        (SET, "--base-url example.org", "not the URL of a folder"),
        (SET, "--collect nowhere", "'nowhere' is not a folder"),
        (SET, "--earlier .", "needs a --base-url"),
        (SET, "--earlier nowhere --base-url https://example.org/v2", "not a folder of releases"),
        (SET, "--retest", "is not a folder"),
        (SET, "--out release.toml", "Choose another with --out"),
    ],
    ids=lambda value: value[:20] if "\n" not in value else "",
)
def test_a_slip_is_named_before_anything_is_built(project, text, words, said):
    project.write("release.toml", text)
    result = project.run("release", *words.split())
    assert (result.code, result.out) == (2, "")
    assert said in result.err
    assert not project.work.exists()


def test_a_mistyped_recipe_shows_in_the_list_and_fails_in_the_table(project):
    project.write("release.toml", 'wheels = [{ recipe = "tvm-fi" }]')
    assert project.ok("release", "--list").out == "tvm-fi  (no such recipe)\n"
    result = project.run("release")
    assert (result.code, result.out.splitlines()[1].split()[:2]) == (1, ["tvm-fi", "failed"])
    assert "Did you mean 'tvm-ffi'?" in result.err


def test_two_builds_may_not_share_a_wheel(project):
    entry = '[[wheels]]\nrecipe = "tvm-ffi"\ntoolchains = ["clang-cl", "twin"]\n'
    project.write("toolchains/twin.toml", 'extends = "msvc"\nlabel = "clangcl"')
    first, second = results.plan_all(
        sets.read_set(project.write("release.toml", entry)), Machine(2, 8, None)
    )
    assert first.plan and second.row.result == "failed"
    assert "would replace that of tvm-ffi-clang-cl" in second.row.cause


@pytest.mark.parametrize("toolchain", ["msvc", "mingw-cross"])
def test_every_build_of_our_own_set_can_be_planned(project, monkeypatch, toolchain):
    monkeypatch.setenv("WINWHEELS_WORK", "/ww")
    builds = sets.read_set(sets.find_set(""))
    items = results.plan_all(
        sets.select(builds, [], Request(toolchain=toolchain)), Machine(4, 16, None)
    )
    assert [(item.row.name, item.row.cause) for item in items if not item.plan] == []

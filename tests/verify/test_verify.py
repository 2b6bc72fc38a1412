import os
import re
import subprocess
import zipfile
from pathlib import Path

import pytest
from cmake import CMAKE_BIN_DIR
from support import sources
from support.project import sha256

from winwheels import verify
from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.system import files
from winwheels.system.machine import Machine
from winwheels.tools import allocator

CMAKE = 'build = "cmake"\n'
LOG = 'env = { CCACHE_LOGFILE = "{build}/ccache.log" }\n'
# What each build was run in, noted beside the wheel and not in it.
NOTE = """\
execute_process(COMMAND sh -c "umask; date -d @0 +%z" OUTPUT_FILE ${CMAKE_BINARY_DIR}/surroundings)
add_library(still STATIC other.c)
include_directories(include/..)
install(TARGETS still DESTINATION lib)
"""
WHERE = {
    "include/empty.h": "",
    "other.c": "#include <where.h>\n__declspec(dllexport) const char* other(void) { return __FILE__; }\n",
    "where.h": "__declspec(dllexport) const char* where(void) { return __FILE__; }\n",
}


@pytest.mark.builds
def test_another_folder_zone_and_umask_give_the_same_bytes(project):
    project.recipe(sources.with_cmake(NOTE, sources.PLAIN | WHERE), top=CMAKE + LOG)
    before = os.umask(0o022), os.environ.get("TZ")
    try:
        result = project.ok("verify:hello")
    finally:
        after = os.umask(before[0]), os.environ.get("TZ")
    assert after == (0o022, before[1])

    (wheel,) = project.folder.glob("artifacts/*.whl")
    assert result.out == f"{sha256(wheel.read_bytes())}  {wheel}\n"
    first, second = sorted(project.work.glob("*/t/b"))
    assert len(str(first)) != len(str(second))
    assert (second / "../../wheel" / wheel.name).read_bytes() == wheel.read_bytes()
    assert [(b / "surroundings").read_text().split() for b in (first, second)] == [
        ["0022", "+0000"],
        ["0027", "+1345"],
    ]
    logs = [(b / "ccache.log").read_text() for b in (first, second)]
    assert [bool(re.search("(Retrieved|Stored) ", log)) for log in logs] == [True, False]
    assert re.search(r"Executing .*clang.*add\.c", logs[1])

    again = project.ok("verify:hello", "--json")
    assert again.err.count("compile up to date") == 2
    assert again.json["identical"] and again.json["differences"] == []


@pytest.mark.builds
def test_a_planted_time_and_path_are_caught_and_located(project):
    planted = {
        "other.c": '__declspec(dllexport) const char* other(void) { return "at " __TIME__; }\n'
    }
    lines = 'file(WRITE ${CMAKE_BINARY_DIR}/made.h "// made\\n// in ${CMAKE_BINARY_DIR}\\n")\n'
    lines += "install(FILES ${CMAKE_BINARY_DIR}/made.h DESTINATION include)\n"
    project.recipe(sources.with_cmake(NOTE + lines, sources.PLAIN | planted), top=CMAKE)
    result = project.run("verify:hello", "--json")

    assert (result.code, result.json["identical"]) == (1, False)
    found = {
        (one["member"], one["place"].split(", byte")[0]): (one["first"], one["second"])
        for one in result.json["differences"]
    }
    times = ('"at 00:00:00"', '"at 01:01:01"')
    assert found["hello/lib/hello.dll", "section .rdata"] == times
    assert found["hello/lib/libstill.a", "member other.c.obj, section .rdata"] == times
    assert "/verify-hello-" in found["hello/include/made.h", "line 2"][1]
    assert len(result.json["members"]) == 3
    assert "hello/lib/hello.dll: section .rdata, byte 0x" in result.err
    assert (
        "patch out __DATE__, __TIME__" in result.err and "folder's path is built in" in result.err
    )


@pytest.mark.parametrize("toolchain", ["mingw-cross", "msvc", "clang-cl"])
@pytest.mark.parametrize("recipe", ["tvm-ffi", "libtorch"])
def test_the_second_plan_keeps_nothing_of_the_first_ones_folder(
    project, monkeypatch, recipe, toolchain
):
    monkeypatch.setenv("WINWHEELS_WORK", "/w")
    plan = make_plan(Request(recipe=recipe, toolchain=toolchain), Machine(2, 8, None))
    second = verify.second_plan(plan)
    assert plan.folders.root.name in files.to_json(plan).decode()
    assert plan.folders.root.name not in files.to_json(second).decode()
    assert len(second.folders.root.name) < len(plan.folders.root.name)
    assert (second.sources, second.wheel) == (plan.sources, plan.wheel)
    assert second.kits.toolchain == plan.kits.toolchain
    assert not allocator.environment(second.kits.allocator)


NAMES_ITS_PREFIX = """\
file(WRITE ${CMAKE_BINARY_DIR}/a.pc "libdir=${CMAKE_INSTALL_PREFIX}/HERE\\nother=/usr/lib\\n")
file(WRITE ${CMAKE_BINARY_DIR}/a.cmake "file(SIZE \\"${CMAKE_INSTALL_PREFIX}/HERE/hello.dll\\" size)")
install(FILES ${CMAKE_BINARY_DIR}/a.pc ${CMAKE_BINARY_DIR}/a.cmake DESTINATION HERE/deep/er)
"""


@pytest.mark.builds
@pytest.mark.parametrize(
    ("source", "top", "here"),
    [
        (sources.PLAIN, CMAKE, "lib"),
        (sources.WITH_BACKEND, CMAKE + 'packages = ["hello"]', "hello"),
        (sources.WITH_BACKEND, "", "hello"),
    ],
    ids=["wrapped", "packages", "backend"],
)
def test_cmake_and_pkg_config_files_find_the_prefix_where_the_wheel_is(project, source, top, here):
    lines = NAMES_ITS_PREFIX.replace("HERE", here)
    project.recipe(sources.with_cmake(lines, source), top=top)
    with zipfile.ZipFile(project.ok("wheel:hello").out.strip()) as wheel:
        wheel.extractall("site")
    files.remove(project.work)
    (folder,) = project.folder.glob("site/**/deep/er")
    pkg_config = f"libdir=${{pcfiledir}}/../../../{here}\nother=/usr/lib\n"
    assert (folder / "a.pc").read_text() == pkg_config
    subprocess.run([Path(CMAKE_BIN_DIR, "cmake"), "-P", folder / "a.cmake"], check=True)

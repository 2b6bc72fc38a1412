"""R3: a stopped build carries on, wherever and however its folder was restored."""

import os
import re
import shutil
import subprocess
import tarfile
import zipfile

import psutil
import pytest
from support import sources
from support.project import SHARED_CACHE, tar

from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.planning.plan import Kit
from winwheels.planning.planner import make_plan
from winwheels.system import files
from winwheels.system.machine import this_machine
from winwheels.tools import kits

pytestmark = pytest.mark.builds

# No compiler cache hides a second compile. The launcher notes each one that ends, and while the
# file `gate` is there it is a stand-in for a slow compiler: all after the eighth hang.
LAUNCHER = """\
#!/bin/sh
[ -e {root}/gate ] && [ "$(wc -l < {root}/compiled)" -ge 8 ] && exec sleep 300
"$@" && for last; do :; done && echo "${{last##*/}}" >> {root}/compiled
"""
LINES = """\
file(GLOB parts part*.c)
configure_file(where.h.in where.h)
add_custom_command(OUTPUT made.h COMMAND sh ${CMAKE_SOURCE_DIR}/make.sh DEPENDS make.sh)
target_sources(hello PRIVATE ${parts} made.h)
target_include_directories(hello PRIVATE . ${CMAKE_BINARY_DIR})
target_precompile_headers(hello PRIVATE <shared.h>)
set_target_properties(hello PROPERTIES C_COMPILER_LAUNCHER ${NOTING})
message(STATUS "configuring hello")
"""
PARTS = {
    f"part{n}.c": f'#include "made.h"\n#include "where.h"\n__declspec(dllexport) const char *part{n}(void) {{ return __FILE__ + SKIP; }}\n'
    for n in range(18)
}
PROJECT = PARTS | {
    "shared.h": "#pragma once\n#include <stddef.h>\n#define SKIP 0\n",
    "where.h.in": "/* ${CMAKE_BINARY_DIR} */\n",
    "make.sh": "echo '/* made */' > made.h\n",
}
HEADER = "cmake_pch.h.c"


@pytest.fixture
def hello(project):
    launcher = project.write(project.root / "launcher", LAUNCHER.format(root=project.root))
    launcher.chmod(0o755)
    project.write(project.root / "compiled", "")
    top = f'build = "cmake"\noptions = {{ NOTING = "{launcher}" }}'
    project.recipe(sources.with_cmake(LINES) | PROJECT, top=top)
    return project


def compiled(project):
    """Since the last call."""
    notes = project.root / "compiled"
    names = notes.read_text().split()
    notes.write_text("")
    return names


def stop_at_the_gate(project):
    gate = project.write(project.root / "gate", "")
    for seconds in (3, 6, 20, 90):  # a busy machine takes longer to get there
        assert project.run("wheel:hello", "--jobs", "1", "--deadline", f"{seconds}s").code == 75
        if len((project.root / "compiled").read_text().split()) >= 8:
            break
    gate.unlink()
    folders = (process.info["cwd"] or "" for process in psutil.process_iter(["cwd"]))
    assert not [folder for folder in folders if folder.startswith(str(project.work))]
    return compiled(project)


def through_tar(folder, target):
    """Whole seconds."""
    archive = folder.with_name("work.tar")
    with tarfile.open(archive, "w", format=tarfile.GNU_FORMAT) as packing:
        packing.add(folder, ".")
    files.remove(folder)
    target.mkdir(parents=True)
    subprocess.run(["tar", "-xf", archive, "-C", target], check=True)


def through_zip(folder, target):
    """No times and no modes. Outputs come before their sources, and so look older."""
    archive = shutil.make_archive(folder.with_name("work"), "zip", folder)
    files.remove(folder)
    with zipfile.ZipFile(archive) as unpacking:
        unpacking.extractall(target, sorted(unpacking.namelist()))


def log_of(work):
    (log,) = work.glob("hello-*/logs/compile.log")
    return log.read_text()


def test_only_what_is_left_is_compiled_after_each_way_of_restoring(hello, monkeypatch):
    first = stop_at_the_gate(hello)
    through_zip(hello.work, hello.work)
    second = stop_at_the_gate(hello)
    assert "configuring hello" not in log_of(hello.work)

    elsewhere = hello.root / "some/where" / hello.work.relative_to("/")
    through_tar(hello.work, elsewhere)
    monkeypatch.setenv("WINWHEELS_WORK", str(elsewhere))
    resumed = hello.ok("wheel:hello", "--json").json["wheel"]
    third = compiled(hello)
    # A precompiled header holds paths, so it alone is made again.
    assert len(first) == len(second) == 8 and third[0] == HEADER
    assert sorted(first + second + third[1:]) == sorted([*PARTS, "add.c", "other.c", HEADER])

    through_zip(elsewhere, elsewhere)
    assert re.findall(r"(\w+) +up to date", hello.ok("wheel:hello").err) == [
        "fetch",
        "patch",
        "compile",
        "wheel",
    ]

    hello.patch(
        "--- a/where.h.in\n+++ b/where.h.in\n@@ -1 +1,2 @@\n /* ${CMAKE_BINARY_DIR} */\n+\n"
    )
    hello.ok("compile:hello")
    assert sorted(compiled(hello)) == sorted(PARTS)  # Ninja still knows who reads that header

    files.remove(hello.folder / "patches")  # the wheel's SBOM would name it
    monkeypatch.setenv("WINWHEELS_WORK", str(hello.root / "undisturbed"))
    assert hello.ok("wheel:hello", "--json").json["wheel"] == resumed


def test_tools_installed_anew_or_at_another_path_recompile_nothing(project, monkeypatch):
    """The compiler and the Pythons are links to the shared ones; CMake and Ninja are installed."""
    source = sources.WITH_BACKEND | {"other.c": "#include <stdio.h>\nint other;\n"}
    project.recipe(source, top='build = "cmake"')
    plan = make_plan(Request(recipe="hello"), this_machine())
    shared = (plan.kits.toolchain, plan.kits.host_python, plan.kits.target_python)
    kits.fetch([*shared, plan.kits.build], offline=False)
    cache = project.root / "cache"
    (cache / "tools").mkdir(parents=True)
    for kit in shared:
        kits.install(kit)
        (cache / "tools" / kit.prefix.name).symlink_to(kit.prefix)
    monkeypatch.setenv("WINWHEELS_CACHE", str(cache))
    monkeypatch.setenv("WINWHEELS_MIRROR", str(SHARED_CACHE / "files"))
    project.ok("compile:hello")

    through_tar(project.work, project.work)
    cache.rename(cache := project.root / "moved")  # which a virtual environment does not survive
    files.remove(cache / "ccache")
    monkeypatch.setenv("WINWHEELS_CACHE", str(cache))
    project.patch(sources.FIX)
    assert project.ok("compile:hello").err.count("installing build-") == 1
    assert re.findall(r"Building C object \S+/(\S+)", log_of(project.work)) == ["add.c.obj"]
    ours = list(cache.glob("tools/build-*/**/*.cmake"))
    theirs = list(plan.kits.toolchain.prefix.glob("x86_64-w64-mingw32/**/stdio.h"))
    assert ours and theirs and len({path.stat().st_mtime_ns for path in ours + theirs}) == 1


def test_a_later_patch_finds_a_new_file_and_survives_a_header_that_became_older(hello):
    """Tools that an earlier release installed become older, when they get their fixed time."""
    hello.ok("compile:hello")
    os.utime(hello.tree / "shared.h", (1e9, 1e9))
    hello.patch("--- /dev/null\n+++ b/part99.c\n@@ -0,0 +1 @@\n+#include <shared.h>\n")
    assert "making a precompiled header again" in hello.ok("compile:hello").err
    assert "part99.c" in compiled(hello)


def test_a_kit_whose_programs_lost_their_mode_is_installed_again(project, monkeypatch):
    monkeypatch.setenv("WINWHEELS_CACHE", str(project.root / "cache"))
    program = tarfile.TarInfo()
    program.mode = 0o755
    archive = project.write("tool.tar.gz", tar({"bin/tool": program}))
    source = Source(url=archive.as_uri(), sha256=files.sha256_of(archive))
    kit = Kit(project.root / "kit", (source,))
    for _ in range(2):
        kits.fetch([kit], offline=True)
        kits.install(kit)
        assert os.access(kit.prefix / "bin/tool", os.X_OK)
        (kit.prefix / "bin/tool").chmod(0o644)

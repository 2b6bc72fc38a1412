"""The whole pipeline on a Windows host, with the built-in clang-cl toolchain as it is.

Real: doitw.cmd, cmd.exe, CPython, CMake, Ninja, clang and lld. Stand-ins: vswhere, vcvarsall.bat,
and a C runtime that has only the entry points.
"""

import json
import os
import subprocess
import zipfile

import pytest
from support import sources
from support.project import CHECKOUT, SHARED_CACHE
from support.visual_studio import SDK, ZIG, calls, hosted_packages, program

from winwheels.fetch import store
from winwheels.fetch.gather import gather
from winwheels.system import files

pytestmark = pytest.mark.windows

FORWARD = "import subprocess, sys\nsys.exit(subprocess.call({!r} + sys.argv[1:]))"
RUNTIME = "int _DllMainCRTStartup(void) { return 1; }\nint mainCRTStartup(void) { return 0; }\n"
RUNTIME += "unsigned long long __security_cookie;\nvoid __security_check_cookie(void) {}\n"
LIBRARIES = "msvcrt msvcrtd libcmt oldnames kernel32 user32 gdi32 winspool shell32 ole32 oleaut32 uuid comdlg32 advapi32 libomp"
# With these names, the link command is far beyond cmd.exe's 8,191 characters.
MANY_OBJECTS = """
foreach(number RANGE 1 300)
  set(object ${CMAKE_BINARY_DIR}/an-object-with-a-name-as-long-as-those-of-llvm-${number}.obj)
  file(COPY_FILE ${CMAKE_SOURCE_DIR}/empty.obj ${object} ONLY_IF_DIFFERENT)
  target_sources(hello PRIVATE ${object})
endforeach()
"""
# No cache holds this package, whatever was built on this machine before.
UNAVAILABLE_CCACHE = f"""\
[sets.win-64]
kind = "conda"
platform = "win-64"
wants = ["ccache"]
files = ["{"0" * 64} win-64/ccache-0-0.conda"]
"""
VCVARS_TEST = "import os\n\ndef test_vcvars():\n    assert ('INCLUDE' in os.environ) == ('CXX' in os.environ) == {}\n"


@pytest.fixture
def clang(project, studio, monkeypatch):
    """Gives the installation's folder, and an object with nothing in it."""
    monkeypatch.setenv("WINWHEELS_CACHE", str(SHARED_CACHE))
    gather(hosted_packages(), offline=False)
    root = studio.add()
    with zipfile.ZipFile(store.obtain(ZIG, offline=False)) as archive:
        zig = archive.extract("ziglang/zig.exe", project.root)
    compiler = [zig, "clang", "--driver-mode=cl", "--target=x86_64-pc-windows-msvc"]
    msvc = root / "VC/Tools/MSVC/14.44.35207"
    program(root / "VC/Tools/Llvm/x64/bin/clang-cl.exe", FORWARD.format(compiler))
    program(root / "VC/Tools/Llvm/x64/bin/lld-link.exe", FORWARD.format([zig, "lld-link"]))
    for tool in ("lib", "rc"):
        program(msvc / f"bin/Hostx64/x64/{tool}.exe", FORWARD.format([zig, tool]))
    project.write("runtime.c", RUNTIME)
    project.write("empty.c", "")
    subprocess.run([*compiler, "/c", "/Zl", "runtime.c", "empty.c"], check=True)
    subprocess.run([zig, "lib", "/out:runtime.lib", "runtime.obj"], check=True)
    for name in LIBRARIES.split():
        project.write(msvc / f"lib/x64/{name}.lib", (project.folder / "runtime.lib").read_bytes())
    return root, (project.folder / "empty.obj").read_bytes()


def test_doitw_builds_audits_and_smoke_tests_with_clang_cl(project, clang, monkeypatch):
    root, empty = clang
    project.folder = project.root / "Test User é 测试"
    more = {"empty.obj": empty, "other.c": "const char *name = __FILE__;\n"}
    project.recipe(sources.with_cmake(MANY_OBJECTS, sources.WITH_BACKEND) | more)
    project.write("toolchains/ccache.lock", UNAVAILABLE_CCACHE)
    project.patch(sources.FIX)
    project.write("recipes/hello/smoke/test_add.py", sources.SMOKE)
    project.write("recipes/hello/smoke/test_bare.py", VCVARS_TEST.format(False))
    project.write("recipes/hello/smoke/with-compiler/test_prompt.py", VCVARS_TEST.format(True))
    for name in ("link", "c++", "cmake", "ninja", "ccache", "clang-cl"):
        program(
            project.root / "decoys" / f"{name}.exe", f"open({str(project.root / 'mark')!r}, 'w')"
        )
    monkeypatch.setenv("PATH", f"{project.root / 'decoys'};{os.environ['PATH']}")
    for name in ("TEMP", "TMP"):
        monkeypatch.setenv(name, str(project.folder))

    command = [
        os.environ["COMSPEC"],
        "/d",
        "/c",
        "call",
        CHECKOUT / "doitw.cmd",
        "build:hello",
        "--toolchain",
        "clang-cl",
        "--python",
        "3.11",
        "--json",
        "--offline",
    ]
    done = subprocess.run(
        command, cwd=project.folder, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")

    assert b"going without ccache, which could not be downloaded" in done.stderr
    manifest = json.loads(done.stdout)
    wheel = project.folder / "artifacts" / "hello-1.0+clangcl-cp311-cp311-win_amd64.whl"
    assert manifest["wheel"]["sha256"] == files.sha256_of(wheel)
    assert (manifest["tools"]["toolset"], manifest["tools"]["sdk"]) == ("14.44.35207", SDK)
    assert manifest["tools"]["zlib"] == "zlib-ng 2.3.3"
    assert manifest["tools"]["compiler"].startswith("Clang")
    assert [test["result"] for test in manifest["checks"]["smoke"]["tests"]] == ["passed"] * 3
    assert len(calls(root)) == 1 and not (project.root / "mark").exists()
    (rules,) = project.work.glob("hello-*/t/b/CMakeFiles/rules.ninja")
    assert b"..\\src\\other.c\0" in (rules.parent / "hello.dir/other.c.obj").read_bytes()
    assert "deps = msvc" in rules.read_text() and "-clang:-MD" not in rules.read_text()
    assert "rspfile_content = $in_newline" in rules.read_text()
    assert (
        "/Brepro" in rules.read_text()
        and "/DWIN32 /D_WINDOWS" in rules.parent.with_name("build.ninja").read_text()
    )

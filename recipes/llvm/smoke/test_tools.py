"""The installed tools describe this copy of LLVM, and turn its IR into a DLL that works."""

import ctypes
import importlib.metadata
import os
import subprocess
import tempfile
from pathlib import Path

import llvm
import pytest

PREFIX = llvm.cmake_prefix_path
IS_REHEARSAL = "rehearsal" in importlib.metadata.version("llvm")
IR = """
define dllexport i32 @triple(i32 %x) {
  %y = mul i32 %x, 3
  ret i32 %y
}
"""


def run(tool, *words, folder=None):
    command = [PREFIX / "bin" / f"{tool}.exe", *words]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.skipif(IS_REHEARSAL, reason="a rehearsal builds Debian's release of LLVM")
def test_it_is_the_version_asked_for():
    release = os.environ["WINWHEELS_SMOKE_VERSION"].removesuffix(".dev0")
    assert run("llvm-config", "--version").startswith(release)


def test_llvm_config_names_libraries_that_are_there():
    assert {"X86", "NVPTX"} <= set(run("llvm-config", "--targets-built").split())
    libraries = run("llvm-config", "--libnames").split()
    assert libraries
    assert [name for name in libraries if not (PREFIX / "lib" / name).is_file()] == []


def test_ir_becomes_a_dll():
    folder = Path(tempfile.mkdtemp())
    (folder / "triple.ll").write_text(IR)
    run("llc", "-filetype=obj", "-o", "triple.obj", "triple.ll", folder=folder)
    run("lld-link", "/dll", "/noentry", "/out:triple.dll", "triple.obj", folder=folder)
    assert ctypes.CDLL(str(folder / "triple.dll")).triple(14) == 42


def test_a_program_linked_through_llvm_config_makes_and_runs_code():
    program = Path(os.environ["WINWHEELS_SMOKE_PROGRAMS"], "jit.exe")
    env = os.environ | {"PATH": f"{PREFIX / 'bin'};{os.environ['PATH']}"}  # for the C++ runtime
    printed = subprocess.run([program, "14"], env=env, check=True, stdout=subprocess.PIPE).stdout
    assert printed.split() == [b"x86_64", b"42"]

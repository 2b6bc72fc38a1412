"""Runs each check of checks.cpp. The program runs in a folder with only the wheel's DLLs."""

import ctypes
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import pytest

PROGRAM = Path(os.environ["WINWHEELS_SMOKE_PROGRAMS"], "checks.exe")
EXPECTED = Path(__file__).with_name("expected.pt")
CHECKS = "matmul conv autograd training custom_operator exception threads save_and_load"
CHECKS += " torchscript quantized large_products intel_libraries vectors"

KERNELS = ["default", "avx2", "avx512"]
PF_AVX2_INSTRUCTIONS_AVAILABLE = 40

FOLDER = Path(tempfile.mkdtemp())
for program in PROGRAM.parent.glob("*.exe"):
    shutil.copy(program, FOLDER)
if os.environ["WINWHEELS_SMOKE_VARIANT"] == "static":
    from libtorch_static import dll_dir, include_dir
else:
    from libtorch import dll_dir, include_dir
for dll in dll_dir.glob("*.dll"):  # as a user does with TORCH_DLLS; a static MinGW wheel has none
    shutil.copy(dll, FOLDER)


def require_processor_list():
    """cpuinfo needs it, and with it QNNPACK and the choice of kernels. Wine reads it from /sys."""
    size = ctypes.c_ulong()
    ctypes.WinDLL("kernel32").GetLogicalProcessorInformationEx(0, None, ctypes.byref(size))
    if not size.value:
        raise unittest.SkipTest("Wine lists no processors, because /sys is not mounted")


def run(check, **variables):
    command = [FOLDER / PROGRAM.name, check, EXPECTED]
    env = os.environ | variables
    done = subprocess.run(command, cwd=FOLDER, env=env, capture_output=True, text=True, check=False)
    printed = done.stderr + done.stdout
    assert done.returncode == 0 and "passed" in done.stdout, f"{done.returncode}: {printed}"
    return done.stdout


@pytest.mark.parametrize("check", CHECKS.split())
def test_check(check):
    run(check)


def test_every_operator_of_the_headers_is_registered():
    header = (include_dir / "ATen/RegistrationDeclarations.h").read_text()
    pattern = r'"schema": "([\w:.]+)\(.*"default": "(True|False)"'
    declared = dict(re.findall(pattern, header))
    assert len(declared) == header.count('"schema"') > 0
    listed = run("operators").splitlines()
    assert not declared.keys() - {line.removesuffix(" runs") for line in listed}
    for_every_device = {f"{name} runs" for name, default in declared.items() if default == "True"}
    assert not for_every_device - set(listed)


def kernels_of(printed):
    return re.search("passed with (.+) kernels", printed)[1].lower().replace("no avx", "default")


@pytest.mark.parametrize("kernels", KERNELS)
def test_every_check_with_kernels(kernels):
    widest = kernels_of(run("vectors"))
    if KERNELS.index(kernels) > KERNELS.index(widest):
        raise unittest.SkipTest(f"this wheel and this processor go up to the {widest} kernels")
    for check in CHECKS.split():
        assert kernels_of(run(check, ATEN_CPU_CAPABILITY=kernels)) == kernels


if os.environ["WINWHEELS_SMOKE_ABI"] == "mingw":

    def test_one_pool():
        require_processor_list()
        run("one_pool")


if not os.environ["WINWHEELS_SMOKE_QUICK"]:

    def test_an_optimised_build_has_vector_kernels():
        if not ctypes.WinDLL("kernel32").IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE):
            raise unittest.SkipTest("this processor has no AVX2")
        require_processor_list()
        assert kernels_of(run("vectors")) != "default"


def test_qnnpack():
    require_processor_list()
    if "not built" in run("qnnpack"):
        raise unittest.SkipTest("this toolchain does not build QNNPACK")


if os.environ["WINWHEELS_SMOKE_CUDA"]:

    def test_the_gpu_library_is_linked():
        run("cuda")

    def test_matmul_on_a_gpu():
        if "ran on a GPU" not in run("cuda"):
            raise unittest.SkipTest("this machine has no GPU")

    def said_by_kernel(*words):
        return subprocess.check_output([FOLDER / "kernel.exe", *words], cwd=FOLDER, text=True)

    def test_a_program_with_a_kernel_of_its_own_starts():
        assert said_by_kernel() in ("ran on a GPU", "no GPU")

    def test_its_kernel_on_a_gpu():
        if said_by_kernel() == "no GPU":
            raise unittest.SkipTest("this machine has no GPU")
        assert said_by_kernel("anyway") == "ran on a GPU"

    def test_a_missing_gpu_is_an_exception():
        if os.environ["WINWHEELS_SMOKE_VERSION"] != "2.6.0":
            raise unittest.SkipTest("only 2.6.0 is patched for a missing driver")
        if said_by_kernel() != "no GPU":
            raise unittest.SkipTest("this machine has a GPU")
        assert re.match("refused: .*(driver|device|GPU)", said_by_kernel("anyway"))

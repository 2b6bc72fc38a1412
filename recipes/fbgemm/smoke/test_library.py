"""The DLL loads, and a program that was built against the wheel multiplies int8 matrices."""

import ctypes
import os
import subprocess
import sysconfig
from pathlib import Path
from unittest import SkipTest

SITE = Path(sysconfig.get_path("platlib"))
DLLS = list(SITE.glob("*/lib/fbgemm.dll"))
IS_STATIC = os.environ["WINWHEELS_SMOKE_VARIANT"] == "static"
HAS_AVX2 = bool(ctypes.windll.kernel32.IsProcessorFeaturePresent(40))
M, K, N = 5, 40, 19


def test_the_dll_loads():
    if IS_STATIC:
        assert not DLLS
        raise SkipTest("the static wheel has no DLL")
    assert len(DLLS) == 1, "the wheel has no lib/fbgemm.dll"
    library = ctypes.CDLL(str(DLLS[0]))
    names = ("?fbgemmSupportedCPU@fbgemm@@YA_NXZ", "_ZN6fbgemm18fbgemmSupportedCPUEv")
    function = next((library[name] for name in names if hasattr(library, name)), None)
    assert function, "the DLL exports no fbgemmSupportedCPU"
    function.restype = ctypes.c_bool
    assert function() == HAS_AVX2


def test_int8_matrices_are_multiplied():
    program = Path(os.environ["WINWHEELS_SMOKE_PROGRAMS"], "multiply.exe")
    if DLLS and not DLLS[0].parents[1].name.startswith("fbgemm"):
        raise SkipTest("this wheel carries the DLL for its own use, with no headers")
    assert program.is_file(), "find_package(fbgemm) finds nothing in the wheel"
    if not HAS_AVX2:
        raise SkipTest("this processor has no AVX2")
    path = os.pathsep.join([*(str(dll.parent) for dll in DLLS), os.environ["PATH"]])
    env = os.environ | {"PATH": path}
    printed = subprocess.run([program], env=env, check=True, stdout=subprocess.PIPE).stdout
    assert list(map(int, printed.split())) == [
        sum((row * K + i) % 23 * ((i * N + column) % 17 - 8) for i in range(K))
        for row in range(M)
        for column in range(N)
    ]

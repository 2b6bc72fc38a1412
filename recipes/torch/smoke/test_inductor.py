"""A MinGW build compiles Inductor's kernels with the ziglang package, and needs nothing else."""

import os
import unittest


def test_compile_with_inductor_and_zig():
    if os.environ["WINWHEELS_SMOKE_ABI"] != "mingw":
        raise unittest.SkipTest("this build uses its toolchain's compiler")
    import _inductor

    _inductor.check()
    _inductor.check_threads()

"""Any other build compiles them with the toolchain's compiler, in its environment."""

import sys
from pathlib import Path


def test_compile_with_inductor_and_the_toolchain():
    sys.path.insert(0, str(Path(__file__).parents[1]))
    import _inductor

    _inductor.check()

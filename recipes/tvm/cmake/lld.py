"""Links TVM's object files into a DLL with the lld-link beside this file.

link.exe refuses those objects (LNK1143), and TVM's own way needs clang and Visual Studio. Kernels
call only tvm-ffi and the C library, which every Windows has, so this needs neither.
"""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

LINKER = [str(Path(__file__).with_name("lld-link.exe"))]

_MATH = """
acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 floor fma
fmax fmin fmod log log10 log1p log2 nearbyint nextafter pow rint round sin sinh sqrt tan tanh trunc
"""
_IMPORTS = {
    "ucrtbase.dll": [
        *(name + precision for name in _MATH.split() for precision in ("", "f")),
        *("fabs", "hypot==_hypot", "hypotf==_hypotf", "ldexp", "memcpy", "memmove", "memset"),
    ],
    "ntdll.dll": ["__chkstk"],
}


def _run(*words):
    done = subprocess.run(
        [*LINKER, "/nologo", "/machine:x64", *words], capture_output=True, check=False
    )
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace")
        raise RuntimeError(f"lld-link cannot link this module:\n{said}")


def _ffi_libraries():
    """Kernels of the releases on tvm-ffi report errors through it. TVM has imported it by now."""
    ffi = sys.modules.get("tvm_ffi")
    return [str(Path(ffi.__file__).parent / "lib" / "tvm_ffi.lib")] if ffi else []


def link(output, objects, flags=()):
    with tempfile.TemporaryDirectory() as scratch:
        libraries = _ffi_libraries()
        for dll, symbols in _IMPORTS.items():
            exports, library = Path(scratch, f"{dll}.def"), Path(scratch, f"{dll}.lib")
            exports.write_text("\n".join([f"LIBRARY {dll}", "EXPORTS", *symbols]))
            _run(f"/def:{exports}", f"/out:{library}")
            libraries.append(str(library))
        _run(
            *("/dll", "/noentry", "/nodefaultlib", f"/implib:{Path(scratch, 'module.lib')}"),
            "/alternatename:_fltused=__ImageBase",  # a mark that code uses floats; never read
            *(*flags, f"/out:{output}", *objects, *libraries),
        )


def links_objects(*flags):
    """Decorates TVM's linking function, which keeps whatever needs a compiler or has options."""

    def decorate(stock):
        @functools.wraps(stock)
        def choose(output, objects, *more):
            inputs = [objects] if isinstance(objects, str) else list(map(os.fspath, objects))
            only_objects = all(name.endswith((".o", ".obj")) for name in inputs)
            if only_objects and output.endswith((".dll", ".so")) and not any(more):
                return link(output, inputs, flags)
            return stock(output, objects, *more)

        return choose

    return decorate

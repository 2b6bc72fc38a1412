"""What needs no GPU, no CUDA toolkit and no compiler but those in the wheel."""

import os
from pathlib import Path

from _kernel import scaled_sum, triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime import build

PACKAGE = Path(triton.__file__).parent
MODULE = """
#include <Python.h>
#include <cuda.h>
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "probe", NULL, -1, NULL};
PyMODINIT_FUNC PyInit_probe(void) {
  PyObject *module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "cuda_version", CUDA_VERSION);
  return module;
}
"""


def test_it_is_the_version_asked_for():
    assert os.environ["WINWHEELS_SMOKE_VERSION"].startswith(triton.__version__)


def test_a_kernel_becomes_ptx_and_a_cubin():
    pointers = dict.fromkeys(("left", "right", "result"), "*fp32")
    source = ASTSource(
        scaled_sum, pointers | {"length": "i32", "WIDTH": "constexpr"}, {"WIDTH": 64}
    )
    code = triton.compile(source, target=GPUTarget("cuda", 86, 32)).asm
    assert ".target sm_86" in code["ptx"] and ".entry scaled_sum" in code["ptx"]
    assert code["cubin"].startswith(b"\x7fELF") and b"scaled_sum" in code["cubin"]


def test_tinycc_builds_a_module_with_the_cuda_header():
    assert Path(build._find_compiler("c")) == PACKAGE / "runtime" / "tcc" / "tcc.exe"
    include = PACKAGE / "backends" / "nvidia" / "include"
    assert build.compile_module_from_src(MODULE, "probe", [], [str(include)]).cuda_version >= 12000

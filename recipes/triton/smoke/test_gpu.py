"""These need a GPU. The driver alone runs the kernel; torch.compile needs a CUDA build of torch."""

import ctypes
from unittest import SkipTest

from _kernel import scaled_sum

LENGTH = 100
Floats = ctypes.c_float * LENGTH


def driver():
    """NVIDIA's driver, with a current context on the first GPU."""
    try:
        cuda = ctypes.WinDLL("nvcuda.dll")
    except OSError:
        raise SkipTest("there is no NVIDIA driver") from None
    context = ctypes.c_void_p()
    if cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0):
        raise SkipTest("there is no NVIDIA GPU")
    assert cuda.cuCtxSetCurrent(context) == 0
    return cuda


def test_the_kernel_runs():
    cuda = driver()
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    major, minor = ctypes.c_int(), ctypes.c_int()
    assert cuda.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), 0) == 0
    pointers = dict.fromkeys(("left", "right", "result"), "*fp32")
    source = ASTSource(
        scaled_sum, pointers | {"length": "i32", "WIDTH": "constexpr"}, {"WIDTH": 128}
    )
    kernel = triton.compile(source, target=GPUTarget("cuda", 10 * major.value + minor.value, 32))
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    assert cuda.cuModuleLoadData(ctypes.byref(module), kernel.asm["cubin"]) == 0
    assert cuda.cuModuleGetFunction(ctypes.byref(function), module, b"scaled_sum") == 0

    size, buffers = ctypes.c_size_t(ctypes.sizeof(Floats)), [ctypes.c_uint64() for _ in pointers]
    for buffer in buffers:
        assert cuda.cuMemAlloc_v2(ctypes.byref(buffer), size) == 0
        assert cuda.cuMemcpyHtoD_v2(buffer, Floats(*range(LENGTH)), size) == 0
    scratch = [ctypes.c_uint64(), ctypes.c_uint64()]  # two pointers that every kernel takes
    values = [*buffers, ctypes.c_int(LENGTH), *scratch]
    arguments = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    threads, shared = 32 * kernel.metadata.num_warps, kernel.metadata.shared
    assert cuda.cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared, None, arguments, None) == 0
    result = Floats()
    assert cuda.cuMemcpyDtoH_v2(result, buffers[2], size) == 0
    assert list(result) == [3 * number for number in range(LENGTH)]


def test_torch_compile():
    driver()
    try:
        import torch
    except ModuleNotFoundError:
        raise SkipTest("it needs a CUDA wheel of torch, given after --wheel FILE") from None
    if not torch.cuda.is_available():
        raise SkipTest("this torch has no CUDA")
    numbers = torch.arange(LENGTH, dtype=torch.float32, device="cuda")
    result = torch.empty_like(numbers)
    scaled_sum[(2,)](numbers, numbers, result, LENGTH, WIDTH=64)
    torch.testing.assert_close(result, 3 * numbers)

    def function(x):
        return (x.sin() + 1).sum()

    torch.testing.assert_close(torch.compile(function, fullgraph=True)(numbers), function(numbers))

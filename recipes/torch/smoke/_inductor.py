"""torch.compile with its default back end, which needs a C++ compiler that runs on Windows."""

import unittest

import torch
from torch._inductor import metrics, utils


def check():
    def function(x, y):
        return torch.sin(x) + torch.cos(y)

    x, y = torch.randn(2, 33, 33)
    torch.testing.assert_close(torch.compile(function, fullgraph=True)(x, y), function(x, y))
    assert metrics.generated_kernel_count == 1

    # This kernel calls into torch, and throws through it.
    pick = torch.compile(lambda index: x[0][index] * 2, fullgraph=True)
    torch.testing.assert_close(pick(torch.tensor([3, 1])), x[0][[3, 1]] * 2)
    with unittest.TestCase().assertRaisesRegex(RuntimeError, "index out of bounds"):
        pick(torch.tensor([3, 99]))


def check_threads():
    torch.set_num_threads(2)
    x = torch.randn(1 << 20)
    total, (code,) = utils.run_and_get_code(torch.compile(lambda x: x.exp().sum()), x)
    torch.testing.assert_close(total, x.exp().sum(), rtol=1e-4, atol=0)
    assert "#pragma omp parallel" in code

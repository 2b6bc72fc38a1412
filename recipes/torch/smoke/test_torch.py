"""Training, NumPy, files, quantization and tracing. expected.pt is official torch's, on Linux."""

import os
from pathlib import Path

import _mobilenet
import numpy as np
import torch
from torch import nn

IS_MINGW = os.environ["WINWHEELS_SMOKE_ABI"] == "mingw"
FLAGS = {"qnnpack": "-DUSE_PYTORCH_QNNPACK", "fbgemm": "-DUSE_FBGEMM"}
BUILT = [engine for engine, flag in FLAGS.items() if flag in torch.__config__.show()]
ENGINES = ["qnnpack"] if IS_MINGW else BUILT
# Of the logits' norm. Quantizing itself moves them by 0.06, and another image by 0.3.
TOLERANCE = 0.01


def expected(name):
    return torch.load(Path(__file__).with_name("expected.pt"))[name]


def distance(ours, theirs):
    return float((ours - theirs).norm() / theirs.norm())


def test_training():
    torch.manual_seed(0)
    x = torch.linspace(-2, 2, 64)[:, None]
    model = nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1))
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(200):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), x.square())
        loss.backward()
        optimizer.step()
    assert loss < 0.01, float(loss)


def test_numpy_shares_memory_both_ways():
    for kind in (np.float32, np.float64, np.int32, np.int64, np.complex64):
        array = np.arange(6, dtype=kind).reshape(2, 3)
        tensor = torch.from_numpy(array.T).mul_(2)
        assert array.tolist() == [[0, 2, 4], [6, 8, 10]]
        assert tensor.numpy().dtype == kind and np.shares_memory(tensor.numpy(), array)


def test_errors_keep_their_python_type():
    try:
        torch.ones(2)[5]
    except IndexError as error:
        assert "out of bounds" in str(error)
    else:
        raise AssertionError("no error")


def test_a_file_from_official_torch_holds_the_logits_that_we_compute():
    with torch.no_grad():
        logits = _mobilenet.seeded()(_mobilenet.images(4))
    assert distance(logits, expected("float")) < 1e-4


def test_quantizing_rounds_halves_to_even_and_saturates():
    values = torch.arange(-50_001, 50_000) / 8  # enough for every thread, and an odd number
    for kind in (torch.quint8, torch.qint8, torch.qint32):
        ours = torch.quantize_per_tensor(values, 0.25, 4, kind).int_repr().numpy()
        limits = np.iinfo(ours.dtype)
        assert (ours == np.clip(np.rint(values.numpy() * 4) + 4, limits.min, limits.max)).all()


def test_the_quantized_engine_is_there():
    supported = torch.backends.quantized.supported_engines
    assert ENGINES and set(ENGINES) <= set(supported), f"{supported} lacks one of {ENGINES}"


def test_quantized_mobilenet_agrees_with_official_torch():
    found = {e: distance(_mobilenet.quantized_logits(e), expected(e)) for e in ENGINES}
    print(f"distance from official torch: {found}")
    assert max(found.values()) < TOLERANCE, found


def test_the_libraries_of_the_official_wheel_are_there():
    assert all(getattr(torch.backends, name).is_available() for name in ("mkl", "mkldnn", "openmp"))


def test_the_profiler_sees_an_operator():
    with torch.profiler.profile() as profile:
        torch.ones(8, 8).mm(torch.ones(8, 8))
    assert "aten::mm" in {event.name for event in profile.events()}


def test_compile_with_aot_eager():
    def function(x, y):
        return torch.sin(x) + torch.cos(y)

    x, y = torch.randn(2, 33, 33, requires_grad=True)
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)(x, y)
    torch.testing.assert_close(compiled, function(x, y))
    torch.testing.assert_close(torch.autograd.grad(compiled.sum(), x)[0], x.cos())

"""What torch_models.py runs in Windows Python. With an argument, it also times torch.compile."""

import json
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import nn
from torch.ao import quantization
from torchvision import models


def report(name: str, work: Callable[..., object], *arguments: object, engine: str = "") -> None:
    for _ in range(3):
        work(*arguments)
    times, end = list[float](), time.perf_counter() + 1.5
    while (start := time.perf_counter()) < end or len(times) < 5:
        work(*arguments)
        times.append(time.perf_counter() - start)
    print("time", json.dumps([name, engine, statistics.median(times)]))


def quantized(name: str, engine: str) -> nn.Module:
    torch.backends.quantized.engine = engine
    model = getattr(models.quantization, name)().eval()
    model.fuse_model()
    model.qconfig = quantization.get_default_qconfig(engine)
    quantization.prepare(model, inplace=True)
    model(images[:1])
    return quantization.convert(model)


def train(model: nn.Module, optimizer: torch.optim.Optimizer, batch: torch.Tensor) -> None:
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(batch), torch.arange(len(batch))).backward()
    optimizer.step()


torch.manual_seed(0)
images = torch.randn(4, 3, 224, 224)
with torch.no_grad():
    for name in ("resnet18", "mobilenet_v2"):
        report(name, getattr(models, name)().eval(), images)
        for engine in sorted(set(torch.backends.quantized.supported_engines) - {"none"}):
            report(f"{name}, quantized", quantized(name, engine), images, engine=engine)
    layer = nn.TransformerEncoderLayer(512, 8, batch_first=True)
    report("transformer encoder", nn.TransformerEncoder(layer, 6).eval(), torch.randn(4, 128, 512))
    if sys.argv[1:]:
        report("mobilenet_v2, compiled", torch.compile(models.mobilenet_v2().eval()), images)
net = models.resnet18()
report("resnet18, training step", train, net, torch.optim.SGD(net.parameters(), 1e-3, 0.9), images)

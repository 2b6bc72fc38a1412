"""Our optimised torch beside the official one, under Wine. Usage: torch_speed.py OURS OFFICIAL

The torch wheel has the very objects of the shared libtorch, and Python lets one program time both
ABIs. The wheels take turns, three times, each with its default threads and quantized engine. A
figure is the shortest of all calls, so that other work on the machine counts little.
"""

import json
import sys
from pathlib import Path

from under_wine import python_with

PROGRAM = """
import json, time, torch
from torch import nn

torch.manual_seed(0)
torch.set_grad_enabled(False)
engines = torch.backends.quantized.supported_engines
torch.backends.quantized.engine = "qnnpack" if "qnnpack" in engines else "x86"
a, images = torch.randn(1024, 1024), torch.randn(8, 3, 64, 64)
widths = [3, 32, 64, 128]
stages = [(nn.Conv2d(i, o, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)) for i, o in zip(widths, widths[1:])]
net = nn.Sequential(*(layer for stage in stages for layer in stage), nn.Flatten(), nn.Linear(8192, 10))
linear = torch.ao.nn.quantized.Linear(1024, 1024)
linear.set_weight_bias(torch.quantize_per_tensor(a, 0.05, 0, torch.qint8), a[0])
batch = torch.quantize_per_tensor(a[:64], 0.05, 64, torch.quint8)

def shortest(work):
    times, end = [], time.perf_counter() + 2
    while (start := time.perf_counter()) < end:
        work()
        times.append(time.perf_counter() - start)
    return min(times)

works = {"matmul": lambda: a @ a, "conv net": lambda: net(images), "quantized linear": lambda: linear(batch)}
print("times", json.dumps({name: shortest(work) for name, work in works.items()}))
"""  # noqa: E501

with python_with(Path(sys.argv[1])) as ours, python_with(Path(sys.argv[2])) as official:
    rounds = []
    for python in 3 * (ours, official):
        said = python("-c", f"exec({PROGRAM!r})")
        lines = [line for line in said.splitlines() if line.startswith("times ")] or sys.exit(said)
        rounds.append(json.loads(lines[0].removeprefix("times ")))
for name in rounds[0]:
    mine, theirs = (min(times[name] for times in rounds[turn::2]) for turn in (0, 1))
    print(f"{name}: {mine * 1e3:.2f} ms against {theirs * 1e3:.2f} ms, {mine / theirs:.2f} times")

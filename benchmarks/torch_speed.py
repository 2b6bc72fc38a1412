"""Our optimised libtorch beside the official torch, under Wine.

usage: torch_speed.py OFFICIAL OURS...

Each of OURS is a libtorch wheel, shared or static, and runs torch_speed/work.cpp. The official
wheel has another ABI, and does the same from Python, which adds some microseconds to a call. The
wheels take turns, three times, each with its default threads and its quantized engine. A figure is
the shortest of all calls, so that other work on the machine counts little.
"""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

from measure import WINWHEELS, scratch
from under_wine import python_with

RUN = "import subprocess, sys; subprocess.run(sys.argv[1])"

PROGRAM = """
import json, time, torch
from torch import nn

torch.manual_seed(0)
torch.set_grad_enabled(False)
a, images = torch.randn(1024, 1024), torch.randn(8, 3, 64, 64)
widths = [3, 32, 64, 128]
stages = [(nn.Conv2d(i, o, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)) for i, o in zip(widths, widths[1:])]
net = nn.Sequential(*(layer for stage in stages for layer in stage), nn.Flatten(), nn.Linear(8192, 10))
linear = torch.ao.nn.quantized.Linear(1024, 1024)
linear.set_weight_bias(torch.quantize_per_tensor(a, 0.05, 0, torch.qint8), a[0])
batch = torch.quantize_per_tensor(a[:64], 0.05, 64, torch.quint8)
conv = torch.ao.nn.quantized.Conv2d(64, 64, 3, padding=1)
conv.set_weight_bias(torch.quantize_per_tensor(torch.randn(64, 64, 3, 3), 0.05, 0, torch.qint8), a[0, :64])
image = torch.quantize_per_tensor(torch.randn(1, 56, 56, 64), 0.05, 64, torch.quint8).permute(0, 3, 1, 2)

def shortest(work):
    times, end = [], time.perf_counter() + 2
    while (start := time.perf_counter()) < end:
        work()
        times.append(time.perf_counter() - start)
    return min(times)

works = {"matmul": lambda: a @ a, "conv net": lambda: net(images)}
works |= {"quantized linear": lambda: linear(batch), "quantized conv": lambda: conv(image)}
print("times", json.dumps({name: shortest(work) for name, work in works.items()}))
"""  # noqa: E501


def built_against(wheel: Path, folder: Path) -> Path:
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    package, build = folder / wheel.name.split("-")[0], folder / "b"
    options = ["-GNinja", "-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_PREFIX_PATH={package}"]
    options += [
        f"-DMINGW_SHARED_RUNTIME={package.name == 'libtorch'}",
        f"--install-prefix={folder}",
    ]
    source = Path(__file__).with_suffix("")
    for words in (["-S", source, "-B", build, *options], ["--build", build, "--target", "install"]):
        subprocess.run([*WINWHEELS, "shell", "--", "cmake", *words], check=True, stdout=sys.stderr)
    return folder / "bin" / "work.exe"


official, *ours = map(Path, sys.argv[1:])
with scratch() as folder, python_with(official) as python:
    commands: dict[Path, tuple[str | Path, ...]] = {official: ("-c", f"exec({PROGRAM!r})")}
    commands |= {wheel: ("-c", RUN, built_against(wheel, folder / wheel.stem)) for wheel in ours}
    best: dict[Path, dict[str, float]] = {wheel: {} for wheel in commands}
    for wheel in 3 * list(commands):
        said = python(*commands[wheel])
        lines = [line for line in said.splitlines() if line.startswith("times ")] or sys.exit(said)
        for name, seconds in json.loads(lines[0].removeprefix("times ")).items():
            best[wheel][name] = min(seconds, best[wheel].get(name, seconds))
for wheel in ours:
    print(wheel.name)
    for name, theirs in best[official].items():
        mine = best[wheel][name]
        print(f"  {name}: {mine * 1e3:.2f} against {theirs * 1e3:.2f} ms: {mine / theirs:.2f}")

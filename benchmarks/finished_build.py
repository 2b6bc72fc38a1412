"""Asking again for a finished build, against `doit list` on a one-task file. Aim: at most 1.5."""

import sys
from pathlib import Path
from statistics import median

from measure import measure, scratch

CHECKOUT = Path(__file__).resolve().parents[1]
DOIT = [sys.executable, "-m", "doit"]

with scratch() as folder:
    (folder / "dodo.py").write_text("def task_one():\n    return {'actions': None}\n")
    build = [*DOIT, "build:tvm-ffi", "--out", str(folder)]
    measure(build, cwd=CHECKOUT)
    pairs = [
        (measure(build, cwd=CHECKOUT), measure([*DOIT, "list"], cwd=folder)) for _ in range(15)
    ]
ours, bare = (median(cost.seconds for cost in side) for side in zip(*pairs, strict=True))
print(f"build:tvm-ffi {ours:.3f} s, doit list {bare:.3f} s, ratio {ours / bare:.2f}")

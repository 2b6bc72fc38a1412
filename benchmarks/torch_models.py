"""Whole models on our optimised torch and on the official one, under Wine.

usage: torch_models.py OURS OFFICIAL [ROUNDS]

The wheels take turns, each in a new process with its default threads. A figure is the median over
the rounds of each round's median call, and the spread is from the fastest round to the slowest.
A quantized model runs with every engine, and the ratio is of each wheel's best.
"""

import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from under_wine import python_with

WORK = Path(__file__).with_suffix("") / "work.py"
Times = dict[str, dict[str, list[float]]]  # by model and engine


def shown(seconds: list[float]) -> str:
    low, middle, high = (1e3 * pick(seconds) for pick in (min, statistics.median, max))
    return f"{middle:.1f} ms ({low:.1f} to {high:.1f})"


def best(engines: dict[str, list[float]]) -> float:
    return min(map(statistics.median, engines.values()))


our_wheel, official_wheel, *rounds = sys.argv[1:]
ours: Times = defaultdict(lambda: defaultdict(list))
official: Times = defaultdict(lambda: defaultdict(list))
with (
    python_with(Path(our_wheel), "torchvision==0.21.0", "ziglang") as our_python,
    python_with(Path(official_wheel), "torchvision==0.21.0") as official_python,
):
    turns = [(our_python, ours, ["compile"]), (official_python, official, [])]
    turns *= int(*rounds or ["5"])
    for number, (python, times, words) in enumerate(turns, 1):
        print(f"turn {number} of {len(turns)}", file=sys.stderr)
        said = python(WORK, *words)
        if not said.endswith("Exit code 0."):
            sys.exit(said)
        for line in said.splitlines():
            if line.startswith("time "):
                model, engine, seconds = json.loads(line.removeprefix("time "))
                times[model][engine].append(seconds)

for model in ours:
    print(model)
    for side, times in (("ours", ours), ("official", official)):
        for engine, seconds in times.get(model, {}).items():
            print(f"  {side} {engine}".ljust(20), shown(seconds))
ratios = {model: best(ours[model]) / best(official[model]) for model in official}
print(*(f"{model}: {ratio:.2f}" for model, ratio in ratios.items()), sep="\n")
print(f"geometric mean: {statistics.geometric_mean(ratios.values()):.2f}")
compiled = best(ours["mobilenet_v2, compiled"]) / best(ours["mobilenet_v2"])
print(f"compiled against eager: {compiled:.2f}")

"""CPU time of libtorch's compile stage. Usage: libtorch_compile.py MANIFEST [stock] [warm]

MANIFEST is the cold side: a `build:libtorch` that ran through in one go, with an empty cache.

stock: the same source, compiler and features, with no ccache and none of the patches and options
that only save time. Configuring and generating code are run whole. Kernels and generated files are
all compiled: a few of them take most of the time, and a sample may miss those. Of each other kind a
seeded sample is, and stands for its kind. Links and installing are left out, which favours stock.

warm: the compile stage in a new work folder, with the cache that the cold build left.
"""

import json
import os
import random
import re
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import WINWHEELS, measure, scratch
from msgspec.structs import replace

from winwheels import fetch, patch
from winwheels.compile import setup
from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.system import process
from winwheels.system.machine import this_machine
from winwheels.tools.activate import build_environment
from winwheels.workdir import stage

SAVERS = ("0301", "0304", "0305", "0308", "0309")
# A file is of the first kind that matches. Each has its sample's size, or None for all.
KINDS = {
    "C": (r"\.(c|S)$", 6),
    "kernels": (r"\.(AVX2|DEFAULT)\.cpp$", None),
    "generated": (r"/generated/|/b/aten/", None),
    "torch_cpu": (r"/src/(aten|caffe2|torch)/", 120),
    "oneDNN": (r"/mkl-dnn/", 40),
    "other libraries": (r"", 30),
}


def stock() -> float:
    plan = make_plan(Request(recipe="libtorch"), this_machine())
    options = {name: value for name, value in plan.options.items() if "LAUNCHER" not in name}
    del options["ONEDNN_ENABLE_PRIMITIVE"]
    options["OpenMP_CXX_FLAGS"] = options["OpenMP_CXX_FLAGS"].partition(" -mllvm")[0]
    patches = tuple(one for one in plan.patches if not one.name.startswith(SAVERS))
    plan = replace(plan, options=options, patches=patches)
    stage.advance(patch.STAGE, plan, stage.advance(fetch.STAGE, plan, stage.Outcome()))
    setup.lay_out(plan, env := build_environment(plan))
    build, ninja = plan.folders.build, plan.commands[1][0]

    def seconds(*command: str) -> float:
        return measure(command, cwd=plan.folders.root, env=env).cpu_seconds

    total = seconds(*plan.commands[0])
    total += seconds(ninja, "-C", str(build), "generate-torch-sources", "gen_onnx_proto")
    total += seconds(ninja, "-C", str(build), "cmake_object_order_depends_target_torch_cpu")
    print(f"configuring and generating: {total:.0f} s")
    planned = process.capture([ninja, "-n"], cwd=build, env=env).output
    left = set(re.findall(r"Building \w+ object (\S+)", planned))
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [e for e in entries if os.path.relpath(build / e["output"], build) in left]
    variance = 0.0
    for kind, (pattern, wanted) in KINDS.items():
        members = [entry for entry in entries if re.search(pattern, entry["file"])]
        entries = [entry for entry in entries if entry not in members]
        size = wanted or len(members)
        sample = random.Random(0).sample(members, size)
        with ThreadPoolExecutor(plan.jobs) as pool:  # as busy a machine as in the cold build
            commands = (f"cd {entry['directory']} && {entry['command']}" for entry in sample)
            times = list(pool.map(lambda command: seconds("sh", "-c", command), commands))
        total += len(members) * statistics.mean(times)
        variance += len(members) * (len(members) - size) * statistics.variance(times) / size
        print(f"{kind}: {len(members)} files, {statistics.mean(times):.1f} s each", flush=True)
    print(f"standard error: {variance**0.5:.0f} s")
    return total


def warm() -> float:
    measure([*WINWHEELS, "compile:libtorch"])
    plan = make_plan(Request(recipe="libtorch"), this_machine())
    cost = stage.finished(plan, "compile").report["compile"]
    print(cost["cache"])
    return float(cost["cpu_seconds"])


cold = json.loads(Path(sys.argv[1]).read_text())["compile"]
if cold["cache"]["hits"] > cold["cache"]["misses"] / 20 or cold["steps"] < 600:
    sys.exit("That manifest is not of a cold build.")
for side in sys.argv[2:] or ("stock", "warm"):
    with scratch() as folder:
        os.environ["WINWHEELS_WORK"] = str(folder)
        taken = {"stock": stock, "warm": warm}[side]()
    ratio = cold["cpu_seconds"] / taken if side == "stock" else taken / cold["cpu_seconds"]
    print(f"{side}: {taken:.0f} s; cold: {cold['cpu_seconds']:.0f} s; ratio {ratio:.3f}")

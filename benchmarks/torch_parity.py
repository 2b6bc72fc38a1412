"""What one torch has and the other lacks, under Wine. Usage: torch_parity.py OURS OFFICIAL

Compares the build's settings, the back ends, the operators, and which modules can be imported.
"""

import sys
from pathlib import Path

from under_wine import python_with

PROGRAM = """
import importlib, pathlib, re, torch

def has(*words):
    print("has", *words, flush=True)

for line in torch.__config__.show().splitlines():
    for part in line.split(", ") if "Build settings" in line else [line]:
        if "FLAGS" not in part:
            has("setting", part.strip(" -,"))
for engine in torch.backends.quantized.supported_engines:
    has("engine", engine)
has("default engine", torch.backends.quantized.engine)
for name, backend in vars(torch.backends).items():
    if getattr(backend, "is_available", bool)():
        has("back end", name)
for name in dir(torch.distributed):
    if re.fullmatch("is_.*available", name) and name != "is_backend_available":
        has("distributed", name, getattr(torch.distributed, name)())
for name in torch._C._dispatch_get_all_op_names():
    has("operator", name)
for name in dir(torch._C):
    has("binding", name)
site = pathlib.Path(torch.__file__).parents[1]
for file in sorted(site.glob("*torch*/**/*.py")):
    parts = file.relative_to(site).with_suffix("").parts
    if not {"testing", "examples", "_examples", "__main__", "packaged"} & set(parts):
        try:
            has("module", importlib.import_module(".".join(parts).removesuffix(".__init__")).__name__)
        except BaseException:
            pass
"""  # noqa: E501


def facts(wheel: str) -> set[str]:
    with python_with(Path(wheel), "numpy") as python:
        said = python("-c", f"exec({PROGRAM!r})")
    if not said.endswith("Exit code 0."):
        sys.exit(said[-3000:])
    return {line[4:] for line in said.splitlines() if line.startswith("has ")}


ours, official = map(facts, sys.argv[1:])
print(f"both: {len(ours & official)}")
for side, only in (("ours", ours - official), ("official", official - ours)):
    print(f"only {side}:", *sorted(only), sep="\n  ")

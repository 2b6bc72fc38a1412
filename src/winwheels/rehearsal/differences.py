"""How a rehearsal differs from the build that it stands for."""

from collections.abc import Iterator

from msgspec.structs import replace

from winwheels.errors import UsageError
from winwheels.formats.request import Request
from winwheels.planning import official_torch
from winwheels.planning.plan import Plan
from winwheels.planning.planner import make_plan
from winwheels.system.machine import Machine

_ALWAYS = (
    "Visual Studio is a stand-in: the Linux clang-cl and lld-link do its programs' work, with "
    "mingw-w64's headers and libc++. So the wheel is not for shipping."
)


def differences(typed: Request, plan: Plan, machine: Machine) -> Iterator[str]:
    """`typed` is the request before its defaults were filled in."""
    yield _ALWAYS
    if plan.cuda:
        yield "nvcc is NVIDIA's own, and clang-cl does the work of its host compiler."
    if plan.torch_use:
        yield official_torch.in_a_rehearsal(plan.torch_use, plan.request.torch_version)
    for_real = replace(typed, rehearsal=False, toolchain=plan.toolchain.name)
    try:
        default = make_plan(for_real, machine)
        real = make_plan(replace(for_real, version=plan.version), machine)
    except UsageError as error:
        yield f"Outside a rehearsal, this build stops: {error.cause}"
        return
    if default.version != plan.version:
        yield f"version: {plan.version}, in place of {default.version}"
    ours, theirs = _facts(plan), _facts(real)
    for kind in ours:
        if left_out := _only_in(theirs[kind], ours[kind]):
            yield f"{kind} left out: {left_out}"
        if added := _only_in(ours[kind], theirs[kind]):
            yield f"{kind} added: {added}"


def _only_in(facts: list[str], others: list[str]) -> str:
    return ", ".join(fact for fact in dict.fromkeys(facts) if fact not in others)


def _facts(plan: Plan) -> dict[str, list[str]]:
    options = []
    for name, value in plan.options.items():
        if not name.startswith("WINWHEELS_"):
            # The two builds have different work folders, which is not worth a line.
            plain = value.replace(plan.folders.root.as_posix(), "{work}")
            options.append(f"{name}={plain}")
    return {
        "sources": [source.name for source in plan.sources],
        "patches": [patch.name for patch in plan.patches],
        "options": options,
    }

"""How a rehearsal differs from the build that it stands for."""

from collections.abc import Iterator

from msgspec.structs import replace

from winwheels.errors import UsageError
from winwheels.formats.request import Request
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
        for heading, one, other in (("left out", theirs, ours), ("added", ours, theirs)):
            if only := [fact for fact in dict.fromkeys(one[kind]) if fact not in other[kind]]:
                yield f"{kind} {heading}: {', '.join(only)}"


def _facts(plan: Plan) -> dict[str, list[str]]:
    def plain(value: str) -> str:
        return value.replace(plan.folders.root.as_posix(), "{work}")

    ours = "WINWHEELS_"
    return {
        "sources": [source.name for source in plan.sources],
        "patches": [patch.name for patch in plan.patches],
        "options": [f"{n}={plain(v)}" for n, v in plan.options.items() if not n.startswith(ours)],
    }

"""Checks that what a backend made is the wheel that the recipe stands for."""

import re
from pathlib import Path

from packaging.version import InvalidVersion, Version

from winwheels import console
from winwheels.compile.incremental import ninja
from winwheels.errors import WheelError
from winwheels.planning import backends
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wording import some
from winwheels.workdir import source_tree

NO_BINARY = "no-binary"  # for `accept`
_BINARY = re.compile(r"\.(dll|pyd|exe|lib|a|obj|o|so(\.\d+)*)$", re.IGNORECASE)
_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|cu|pyx|rs|f90)$", re.IGNORECASE)
_NOT_SHIPPED = re.compile(r"(^|/)(tests?|examples?|docs?|benchmarks?)/", re.IGNORECASE)


def check_version(plan: Plan, built: Version) -> None:
    try:
        wanted = Version(plan.version)
    except InvalidVersion:  # a name such as "nightly" leaves the number to the source
        return
    # A checkout may be ahead of the recipe.
    is_ahead = plan.request.source or plan.request.is_untagged
    if Version(built.public) != Version(wanted.public) and not is_ahead:
        whose = "recipe's" if plan.version == plan.request.version else "tag's"
        raise WheelError(
            f"The {whose} version is {plan.version}, and the backend made a wheel of {built}.",
            f"Name the {whose} version as the source does. Or tell the backend, with a patch or "
            'with a variable of its own: env = { NAME = "{version}" }.',
        )


def check_stable_abi(plan: Plan, abi: str) -> None:
    if plan.wheel.is_abi3 and abi != "abi3":
        raise WheelError(
            f"The recipe has `abi3`, and the backend made a wheel for {abi} alone.",
            "Turn on the project's own setting for the stable ABI, or remove `abi3`.",
        )


def check_binaries(plan: Plan, content: Path, *, is_pure: bool) -> None:
    """Many a backend falls back on pure Python when it cannot compile an extension."""
    members = [name for name, _ in files.walk(content)]
    if any(map(_BINARY.search, members)):
        return
    accepted = any(acceptance.code == NO_BINARY for acceptance in plan.wheel.accept)
    code = [] if accepted else _meant_to_compile(plan)
    if code:
        raise WheelError(
            f"The wheel has no Windows binary, though the build has {some(code)}.",
            f"Look in {plan.folders.log('compile')} for an extension that was skipped, and check "
            "the install() rules. If the wheel is meant to have none, give the recipe "
            f'accept = [{{ code = "{NO_BINARY}", reason = "..." }}].',
        )
    if is_pure:
        console.say("the backend's wheel is pure Python; it is tagged for Windows alone", "wheel")


def _meant_to_compile(plan: Plan) -> list[str]:
    """The objects of a plain CMake project, which may be all headers. Or a backend's sources."""
    if not backends.of(plan).MAKES_WHEEL:
        return [e.name for name, e in files.walk(plan.folders.build) if ninja.OBJECT.search(name)]
    listed = source_tree.read_ledger(plan.folders).written
    return sorted(
        name for name in listed if _COMPILED.search(name) and not _NOT_SHIPPED.search(name)
    )

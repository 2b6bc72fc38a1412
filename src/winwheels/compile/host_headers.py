"""Fails a cross build that has compiled a header of the Linux machine."""

from winwheels.compile.incremental import ninja
from winwheels.errors import CommandError
from winwheels.planning.plan import Plan

_OF_LINUX = ("/usr/include/", "/usr/local/include/")


def refuse(plan: Plan) -> None:
    """No search finds them, but a project can name their folder outright."""
    if plan.toolchain.host != "linux":
        return
    for name, headers in ninja.read_headers(plan.folders.build, plan.drives).items():
        of_linux = [header for header in headers if header.startswith(_OF_LINUX)]
        if of_linux and (plan.folders.build / name).exists():
            raise CommandError(
                f"{name} was compiled with {of_linux[0]}, a header of this Linux machine.",
                "Name that library in the recipe's `libraries`, or turn off what needs it.",
            )

"""Refuses in the first seconds what would fail in the fifth hour.

Every build is checked, so a check that few builds need imports its modules itself.
"""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from winwheels.errors import MachineError, UsageError
from winwheels.planning.plan import Plan
from winwheels.planning.toolchain_choice import check_host
from winwheels.system import places
from winwheels.tools import wine, wine_server
from winwheels.wheel import is_signing
from winwheels.wording import size_text
from winwheels.workdir import stage


def check(plan: Plan, stages: Sequence[str]) -> None:
    if "wheel" in stages and is_signing():
        from winwheels.wheel import signing

        signing.command()
    if "build" in stages and plan.request.compare:
        from winwheels.pipeline import earlier_wheel

        earlier_wheel.check_named(plan.request.compare)
    if "compile" in stages:
        check_host(plan.toolchain, plan_command(plan))
        _check_other_machines(plan)
        if not plan.folders.build.exists():
            check_room([plan])
            if plan.toolchain.toolset:
                _check_compiler(plan)
    needs_wine = "smoke" in stages or ("compile" in stages and plan.is_under_wine)
    if needs_wine and places.HOST == "linux":
        wine_server.require()
    if "build" in stages:
        folder = _existing(plan.request.out)
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise UsageError(
                f"Wheels cannot go into {plan.request.out}: {folder} is not a folder that you can "
                "write to.",
                "Choose another with --out.",
            )


def check_wine(plan: Plan) -> None:
    """The smoke tests will need it, after the whole compile."""
    if places.HOST != "linux":
        return
    wine.warn_without_processors()
    if not plan.is_under_wine:  # or the compile begins by starting it
        with stage.in_time(plan, "while Wine started"):
            wine.check()


def plan_command(plan: Plan) -> str:
    return f"`doit plan:{plan.recipe} --toolchain {plan.toolchain.name}`"


def check_room(plans: Sequence[Plan]) -> None:
    """Every build tree stays on the disk, so a chain of builds needs the sum."""
    new = {plan.folders.root: plan for plan in plans if not plan.folders.build.exists()}.values()
    parts = ", ".join(f"{plan.disk:g} for {plan.recipe}" for plan in new)
    check_disk(places.work(), sum(p.disk for p in new), f" ({parts})" if len(new) > 1 else "")


def _check_other_machines(plan: Plan) -> None:
    if places.variable("WINWHEELS_REDIS") or places.variable("WINWHEELS_DISTCC"):
        from winwheels.compile import ccache
        from winwheels.compile.distcc import client

        if ccache.is_shared(plan):
            ccache.redis_url()
            if client.workers() and client.can_serve(plan):
                client.find("distcc")


def _check_compiler(plan: Plan) -> None:
    from winwheels.tools import cuda_toolkit
    from winwheels.tools.activate import activate_alone
    from winwheels.tools.runtime import check_runtime

    env = activate_alone(plan.toolchain, plan.toolkit, offline=plan.request.offline)
    if plan.toolkit and plan.request.cudnn:
        cuda_toolkit.require_cudnn(plan.toolkit)
    check_runtime(plan.toolchain, env)


def check_disk(folder: Path, gib: float, detail: str = "") -> None:
    free = shutil.disk_usage(_existing(folder)).free
    if free < gib * 2**30:
        raise MachineError(
            f"This build needs {gib:g} GiB of disk{detail}, and {folder} has "
            f"{size_text(free)} free.",
            "Free some space, or set WINWHEELS_WORK to a folder on another disk.",
        )


def _existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.exists())

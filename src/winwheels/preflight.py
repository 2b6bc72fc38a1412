"""Refuses in the first seconds what would fail in the fifth hour."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from winwheels import places
from winwheels.errors import MachineError, UsageError
from winwheels.model.plan import Plan
from winwheels.model.toolchain import DEFAULTS, Toolchain
from winwheels.text import size_text


def check(plan: Plan, stages: Sequence[str]) -> None:
    if "compile" in stages:
        check_host(plan.toolchain, f"`doit plan:{plan.recipe} --toolchain {plan.toolchain.name}`")
        _check_other_machines(plan)
        if not plan.folders.build.exists():
            check_disk(places.work(), plan.disk)
            if plan.toolchain.toolset:
                _check_compiler(plan)
    if "smoke" in stages and places.HOST == "linux":
        from winwheels.tools import wine

        wine.require()
    if "build" in stages:
        folder = _existing(plan.request.out)
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise UsageError(
                f"Wheels cannot go into {plan.request.out}: {folder} is not a folder that you can "
                "write to.",
                "Choose another with --out.",
            )


def _check_other_machines(plan: Plan) -> None:
    if places.variable("WINWHEELS_REDIS") or places.variable("WINWHEELS_DISTCC"):
        from winwheels.compile import ccache, farm

        if ccache.is_shared(plan):
            ccache.redis_url()
            if farm.workers() and farm.can_serve(plan):
                farm.find("distcc")


def _check_compiler(plan: Plan) -> None:
    from winwheels.tools import cuda_toolkit
    from winwheels.tools.activate import activate_alone

    if plan.request.cudnn:
        cuda_toolkit.require_cudnn(plan.cuda)
    activate_alone(plan.toolchain, plan.cuda, offline=plan.request.offline)


def check_host(toolchain: Toolchain, alternative: str = "") -> None:
    if toolchain.host != places.HOST:
        also = f" {alternative} shows what would run there." if alternative else ""
        raise UsageError(
            f"The {toolchain.name} toolchain runs on {toolchain.host.capitalize()}, and this is "
            f"{places.HOST.capitalize()}.",
            f"Use --toolchain {DEFAULTS[places.HOST]} here.{also}",
        )


def check_disk(folder: Path, gib: float) -> None:
    free = shutil.disk_usage(_existing(folder)).free
    if free < gib * 2**30:
        raise MachineError(
            f"This build needs {gib:g} GiB of disk, and {folder} has {size_text(free)} free.",
            "Free some space, or set WINWHEELS_WORK to a folder on another disk.",
        )


def _existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if folder.exists())

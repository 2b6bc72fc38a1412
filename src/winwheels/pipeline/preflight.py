"""Refuses in the first seconds what would fail in the fifth hour."""

import os
import shutil
import tomllib
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from winwheels.errors import MachineError, RecipeError, UsageError
from winwheels.formats import document
from winwheels.formats.lock import project_of
from winwheels.planning import backends
from winwheels.planning.backends import pep517
from winwheels.planning.plan import Plan
from winwheels.planning.toolchain_choice import check_host
from winwheels.system import places
from winwheels.system.text import read_text
from winwheels.wording import size_text
from winwheels.workdir import stage

_PEP_517_DEFAULT = ["setuptools>=40.8.0"]


def check(plan: Plan, stages: Sequence[str]) -> None:
    if "compile" in stages:
        check_host(plan.toolchain, plan_command(plan))
        _check_other_machines(plan)
        if not plan.folders.build.exists():
            check_room([plan])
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


def check_wine(plan: Plan) -> None:
    """The smoke tests will need it, after the whole compile."""
    if places.HOST == "linux":
        from winwheels.tools import wine

        with stage.in_time(plan, "while Wine started"):
            wine.check()


def plan_command(plan: Plan) -> str:
    return f"`doit plan:{plan.recipe} --toolchain {plan.toolchain.name}`"


def check_room(plans: Sequence[Plan]) -> None:
    """Every build tree stays on the disk, so a chain of builds needs the sum."""
    new = {plan.folders.root: plan for plan in plans if not plan.folders.build.exists()}.values()
    parts = ", ".join(f"{plan.disk:g} for {plan.recipe}" for plan in new)
    check_disk(places.work(), sum(p.disk for p in new), f" ({parts})" if len(new) > 1 else "")


def check_build_requirements(plan: Plan) -> None:
    """The backend will insist on `[build-system].requires` of the patched source."""
    if not backends.of(plan).MAKES_WHEEL:
        return
    from packaging.utils import canonicalize_name, parse_wheel_filename

    locked = dict(parse_wheel_filename(package.name)[:2] for package in plan.kits.build.packages)
    ours = [project_of(need.wheel.name) for need in plan.needs if need.recipe in plan.imported]
    python = next(
        version
        for name, version, _ in (one.name.rsplit("-", 2) for one in plan.kits.host_python.packages)
        if name == "python"
    )
    markers = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    unmet = []
    requirements = _build_requirements(plan.project / "pyproject.toml")
    if plan.toolchain.host == "linux":
        for cause, fix in pep517.unsupported(map(str, requirements)):
            raise RecipeError(f"{plan.recipe} {plan.version}: {cause}.", fix)
    for wanted in requirements:
        version = locked.get(canonicalize_name(wanted.name))
        if wanted.marker and not wanted.marker.evaluate(markers):
            continue
        if canonicalize_name(wanted.name) in ours:
            continue
        if version is None:
            unmet.append(f"{wanted} (not locked)")
        elif not wanted.specifier.contains(version, prereleases=True):
            unmet.append(f"{wanted} (locked at {version})")
    if unmet:
        flags = f"--version {plan.version} --toolchain {plan.toolchain.name}"
        flags += f" --variant {plan.variant}" if plan.variant else ""
        raise RecipeError(
            f"The pyproject.toml of {plan.recipe} {plan.version} has build requirements that the "
            f"recipe's lock does not meet: {', '.join(unmet)}.",
            f"Run `doit pin:{plan.recipe} {flags}`, which locks them.",
        )


def _build_requirements(path: Path) -> list[Requirement]:
    try:
        project = tomllib.loads(read_text(path, document.SIZE_LIMIT)) if path.is_file() else {}
        build_system = project.get("build-system", {"requires": _PEP_517_DEFAULT})
        return [Requirement(text) for text in build_system["requires"]]
    except (tomllib.TOMLDecodeError, InvalidRequirement, KeyError, TypeError) as error:
        raise RecipeError(
            f"{path} has no valid `requires` list in [build-system]: {error}",
            "Correct that file with a patch.",
        ) from None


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

    if plan.request.cudnn:
        cuda_toolkit.require_cudnn(plan.cuda)
    env = activate_alone(plan.toolchain, plan.cuda, offline=plan.request.offline)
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

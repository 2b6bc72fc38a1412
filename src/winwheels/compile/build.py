"""Sets a build up, runs it, and reports what it made and cost."""

import os
import time
import uuid
from pathlib import Path
from typing import Any

import msgspec
from packaging.utils import parse_wheel_filename

from winwheels import console
from winwheels.compile import ccache, identity, probe, setup, windows_cache
from winwheels.compile.distcc.client import Farm
from winwheels.compile.incremental import inputs, relocation, stale_files
from winwheels.compile.run import Run
from winwheels.compile.steps import Steps
from winwheels.errors import CommandError
from winwheels.formats.manifest import Cost
from winwheels.planning import backends
from winwheels.planning.locked_tools import ccache_kit
from winwheels.planning.plan import Plan
from winwheels.system import files, places
from winwheels.tools import environment
from winwheels.tools.activate import build_environment
from winwheels.tools.runtime import check_runtime
from winwheels.tools.versions import machine_versions
from winwheels.wording import count, some, time_text
from winwheels.workdir import source_tree, user_files
from winwheels.workdir.stage import Outcome


def build(plan: Plan, before: Outcome) -> Outcome:
    farm = Farm(plan)
    with ccache.sharing(plan) as sharing:
        env = build_environment(plan) | ccache.environment(plan) | sharing
        env |= windows_cache.environment(plan, env)
        return _build(plan, before, env, farm)


def _build(plan: Plan, before: Outcome, env: dict[str, str], farm: Farm) -> Outcome:
    folders = plan.folders
    setup.lay_out(plan, env)
    setup.unpack_needs(plan)
    product = backends.of(plan).product(folders)
    for warning in check_runtime(plan.toolchain, env):
        console.say(warning, "tools")
    for pattern in (*plan.toolchain.runtime, *plan.toolchain.licenses):
        environment.expand(pattern, env)  # an unknown variable must not wait for the wheel stage
    for earlier in (folders.install, folders.backend_wheel):
        files.remove(earlier)
    _start_log(folders.log("compile"))

    relocation.adapt_to_this_place(plan, env)
    stale_files.prepare(plan)
    if plan.toolchain.abi == "msvc" and not (folders.build / "build.ninja").exists():
        probe.check_header_tracking(plan, env)

    started, cpu_before = time.monotonic(), _children_cpu()
    run = Run(plan, env, farm)
    try:
        with source_tree.building(folders), console.progress("compile") as run.advance:
            Steps(plan, run, files.digest(inputs.of_stage(plan, before))).all()
    finally:
        cached, sent = ccache.results(plan), farm.results()
    outputs = [entry.path for _, entry in files.walk(product)]
    if not outputs:
        raise CommandError(
            f"The build succeeded and left nothing in {product}.",
            "Check that the project has install() rules, and that its options turn them on.",
        )
    seconds = time.monotonic() - started
    cpu_seconds, is_measured = _children_cpu() - cpu_before, places.HOST != "windows"
    user_files.release(folders)
    overwritten = source_tree.survey(folders).overwritten
    # Tools such as setuptools-scm write a version file in every build, which is not worth a line.
    unexpected = [
        n for n in user_files.not_of_a_backend(overwritten) if not n.endswith("_version.py")
    ]
    if unexpected:
        console.say(f"the source changed during the build, in {some(unexpected)}", "compile")
    cost = Cost(
        steps=run.steps,
        jobs=run.jobs,
        seconds=round(seconds, 1),
        cpu_seconds=round(cpu_seconds, 1) if is_measured else msgspec.UNSET,
        largest_process_mib=max(run.peaks) if is_measured else msgspec.UNSET,
        source_files_overwritten=overwritten,
        source_files_added=sorted(source_tree.read_ledger(folders).made),
        cache=cached,
        distcc=sent,
    )
    savings = {"from the cache": cached["hits"], "on workers": sent["on_workers"]}
    saved = "".join(f", {number:,} {how}" for how, number in savings.items() if number)
    is_counted = run.steps or (folders.build / "build.ninja").exists()  # setuptools has no steps
    done = count(run.steps, "step") if is_counted else "finished"
    return Outcome(
        summary=f"{done} in {time_text(seconds)}{saved}; log: {run.log}",
        digest=uuid.uuid4().hex,
        outputs=tuple(outputs),
        report=before.report
        | {"tools": _versions(plan, env), "compile": msgspec.to_builtins(cost)},
    )


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _start_log(log: Path) -> None:
    if log.exists():
        files.move(log, log.with_suffix(".previous.log"))
    files.write(log, "")


def _versions(plan: Plan, env: dict[str, str]) -> dict[str, Any]:
    versions: dict[str, str] = {}
    for wheel in plan.kits.build.packages:
        project, release, *_ = parse_wheel_filename(wheel.name)
        versions[project] = str(release)
    conda_packages = [*plan.kits.toolchain.packages, *plan.kits.host_python.packages]
    if env.get(windows_cache.VARIABLE):
        conda_packages += ccache_kit().packages
    for package in conda_packages:
        name, version, _build_string = package.name.rsplit("-", 2)
        if name in ("python", "clang", "lld", "ccache"):
            versions[name] = version
    if compiler := identity.compiler(plan, env):
        versions["compiler"] = compiler
    versions |= machine_versions(plan.toolchain, plan.cuda)
    return dict(sorted(versions.items()))

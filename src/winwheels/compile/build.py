"""Sets a build up, runs it, and reports what it made and cost."""

import os
import time
import uuid
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace
from packaging.utils import parse_wheel_filename

from winwheels import console
from winwheels.compile import ccache, cross, host_headers, identity, probe, setup, windows_cache
from winwheels.compile.distcc.client import WorkerPool
from winwheels.compile.incremental import inputs, relocation, stale_files
from winwheels.compile.run import Run
from winwheels.compile.steps import Steps
from winwheels.errors import CommandError
from winwheels.formats.manifest import Cost
from winwheels.planning import backends
from winwheels.planning.backends.compilers import FAILED_EXTENSIONS
from winwheels.planning.locked_tools import ccache_kit
from winwheels.planning.plan import Plan
from winwheels.system import files, places
from winwheels.tools import environment
from winwheels.tools.activate import build_environment
from winwheels.tools.runtime import check_runtime
from winwheels.tools.versions import machine_versions
from winwheels.wording import count, time_text
from winwheels.workdir import source_tree
from winwheels.workdir.stage import Outcome


def build(plan: Plan, before: Outcome) -> Outcome:
    pool = WorkerPool(plan)
    with ccache.sharing(plan) as sharing:
        env = build_environment(plan) | ccache.environment(plan) | sharing
        env |= windows_cache.environment(plan, env)
        with cross.windows_tools(plan, env) as ready:
            return _build(plan, before, ready, pool)


def _prepare(plan: Plan, env: dict[str, str]) -> None:
    folders = plan.folders
    setup.lay_out(plan, env)
    setup.unpack_needs(plan)
    for warning in check_runtime(plan.toolchain, env):
        console.say(warning, "tools")
    for pattern in (*plan.toolchain.runtime, *plan.toolchain.licenses):
        environment.expand(pattern, env)  # an unknown variable must not wait for the wheel stage
    for earlier in (folders.install, folders.backend_wheel, folders.build / FAILED_EXTENSIONS):
        files.remove(earlier)
    _start_log(folders.log("compile"))

    relocation.adapt_to_this_place(plan, env)
    stale_files.prepare(plan)
    if plan.toolchain.abi == "msvc" and not (folders.build / "build.ninja").exists():
        probe.check_header_tracking(plan, env)


def _build(plan: Plan, before: Outcome, env: dict[str, str], pool: WorkerPool) -> Outcome:
    _prepare(plan, env)
    folders = plan.folders
    product = backends.of(plan).product(folders)
    started, cpu_before = time.monotonic(), _children_cpu()
    run = Run(plan, env, pool)
    try:
        with source_tree.building(folders), console.progress("compile") as run.advance:
            Steps(plan, run, files.digest(inputs.of_stage(plan, before))).all()
    finally:
        cached, sent = ccache.results(plan), pool.results()
    run.check_extensions()
    host_headers.refuse(plan)
    outputs = [entry.path for _, entry in files.walk(product)]
    if not outputs:
        raise CommandError(
            f"The build succeeded and left nothing in {product}.",
            "Check that the project has install() rules, and that its options turn them on.",
        )
    seconds = time.monotonic() - started
    cpu_seconds = _children_cpu() - cpu_before
    overwritten = source_tree.survey(folders).overwritten
    cost = Cost(
        steps=run.steps,
        jobs=run.jobs,
        seconds=round(seconds, 1),
        source_files_overwritten=overwritten,
        source_files_added=sorted(source_tree.read_ledger(folders).made),
        cache=cached,
        distcc=sent,
    )
    if places.HOST != "windows":  # which does not report these for child processes
        cost = replace(cost, cpu_seconds=round(cpu_seconds, 1), largest_process_mib=max(run.peaks))
    return Outcome(
        summary=_summary(run, seconds, cached["hits"], sent["on_workers"]),
        digest=uuid.uuid4().hex,
        outputs=tuple(outputs),
        report=before.report
        | {"tools": _versions(plan, env), "compile": msgspec.to_builtins(cost)},
    )


def _summary(run: Run, seconds: float, hits: int, on_workers: int) -> str:
    done = "finished"  # setuptools has no steps
    if run.steps or (run.plan.folders.build / "build.ninja").exists():
        done = count(run.steps, "step")
    text = f"{done} in {time_text(seconds)}"
    if hits:
        text += f", {hits:,} from the cache"
    if on_workers:
        text += f", {on_workers:,} on workers"
    return f"{text}; log: {run.log}"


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
    versions |= machine_versions(plan.toolchain, plan.toolkit)
    return dict(sorted(versions.items()))

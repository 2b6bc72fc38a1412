"""The ccache of toolchains whose compiler is the machine's: toolchains/ccache.lock.

It is used only if it can be had and passes a trial with that compiler. A build tree keeps to what
was decided when it was begun, because ccache is part of every command that Ninja remembers.
"""

from pathlib import Path

from winwheels import console
from winwheels.compile import ccache, probe, setup
from winwheels.errors import FetchError
from winwheels.fetch.gather import gather
from winwheels.formats.source import Source
from winwheels.planning.locked_tools import ccache_kit
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.tools import kits

VARIABLE = "WINWHEELS_LOCKED_CCACHE"


def fetch(plan: Plan) -> tuple[Source, ...]:
    """For a later build with no network. Gives the packages, if the plan wants and has them."""
    if VARIABLE in plan.toolchain.compiler_cache and ccache.is_on(plan):
        try:
            packages = ccache_kit().packages
            gather(packages, offline=plan.request.offline)
            return packages
        except FetchError:
            console.say("ccache cannot be had, so a build with no network goes without", "fetch")
    return ()


def install(*, offline: bool) -> Path:
    ours = ccache_kit()
    kits.fetch([ours], offline=offline)
    kits.install(ours)
    return ours.prefix / "Library" / "bin" / "ccache.exe"


def environment(plan: Plan, env: dict[str, str]) -> dict[str, str]:
    """Sets the variable that such a toolchain's `compiler-cache` names: to nothing, for none."""
    if VARIABLE not in plan.toolchain.compiler_cache:
        return {}
    if plan.request.rehearsal or not ccache.is_on(plan):  # the stand-in's compiler caches itself
        return {VARIABLE: ""}
    decision = plan.folders.build / "winwheels-ccache"
    if decision.is_file() and (plan.folders.build / "build.ninja").is_file():
        obstacle = decision.read_text(encoding="utf-8")
        again = f"; `doit cache --prune {plan.folders.root.name}` starts afresh"
    else:
        obstacle, again = _obstacle(plan, env), ""
        files.write(decision, obstacle)
    if obstacle:
        console.say(f"going without ccache, which {obstacle}{again}", "compile")
        return {VARIABLE: ""}
    return {VARIABLE: str(install(offline=plan.request.offline))}


def _obstacle(plan: Plan, env: dict[str, str]) -> str:
    """Why ccache cannot be used, or '' if it can."""
    is_cl = plan.toolchain.compiler_id == "MSVC"
    # cl keeps its messages in a folder named for the language, and 1033 is English.
    if is_cl and not Path(env.get("CXX", "cl")).with_name("1033").is_dir():
        return "can read only an English cl"
    try:
        program = install(offline=plan.request.offline)
    except FetchError:
        return "could not be downloaded"
    setup.copy_files(plan)
    if not probe.cache_is_sound(plan, env, program):
        return "failed a trial with this compiler"
    return ""

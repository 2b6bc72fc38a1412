"""Compiles one file before the real build, to see that Ninja learns which headers it read.

Ninja finds them by the words of cl's /showIncludes. When those are translated and garbled by a code
page, it finds none, says nothing, and a later change to a header rebuilds nothing.
"""

from pathlib import Path

from winwheels.errors import MachineError
from winwheels.explain import explain
from winwheels.planning.plan import Plan
from winwheels.system import files, process
from winwheels.tools.environment import expand
from winwheels.tools.visual_studio import ADD_ENGLISH

_PROJECT = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.25)\nproject(p C)\n"
    "add_library(p OBJECT p.c)\n",
    "p.c": '#include "tracked.h"\n',
    "tracked.h": "int tracked;\n",
}
# These carry the toolchain's flags. A path map can change what Ninja and ccache read from cl.
_FLAG_OPTIONS = ("CMAKE_USER_MAKE_RULES_OVERRIDE", "WINWHEELS_LAST_FLAGS")


class _Probe:
    def __init__(self, plan: Plan, env: dict[str, str]) -> None:
        self.plan, self.env, self.log = plan, env, plan.folders.log("probe")
        self.folder = files.fresh_folder(plan.folders.temp / "probe")
        files.remove(self.log)
        for name, text in _PROJECT.items():
            files.write(self.folder / name, text)

    def runs(self, tool: str, *words: str) -> bool:
        command = [str(self.plan.kits.build.program(tool)), *words]
        return process.logged(command, env=self.env, cwd=self.folder, log=self.log, limit=600) == 0

    def builds(self, *more: str) -> bool:
        names = (*self.plan.toolchain.options, *_FLAG_OPTIONS)
        defines = [f"-D{name}={expand(self.plan.options[name], self.env)}" for name in names]
        return self.runs("cmake", "-GNinja", *defines, *more, "-Bb") and self.runs("ninja", "-Cb")

    def recorded(self) -> str:
        command = [str(self.plan.kits.build.program("ninja")), "-Cb", "-t", "deps"]
        return process.capture(command, env=self.env, cwd=self.folder).output


def check_header_tracking(plan: Plan, env: dict[str, str]) -> None:
    own_journal = str(plan.folders.temp / "probe-results")  # or its hits would count as the build's
    probe = _Probe(plan, env | {"CCACHE_STATSLOG": own_journal})
    if not probe.builds():
        found = explain(probe.log)
        ending = f":\n{found.excerpt}" if found else "."
        raise MachineError(
            f"The {plan.toolchain.name} toolchain cannot compile a one-line file{ending}",
            f"`doit doctor` says what it lacks. Whole log: {probe.log}",
        )
    require_tracked(probe.recorded())


def cache_is_sound(plan: Plan, env: dict[str, str], ccache: Path) -> bool:
    """Whether a second compile hits, and both Ninja and ccache then notice a changed header."""
    results = plan.folders.temp / "probe" / "results"
    own = {"CCACHE_DIR": str(results.with_name("cache")), "CCACHE_STATSLOG": str(results)}
    trial_env = env | own
    trial_env.pop("CCACHE_CONFIGPATH", None)  # no Redis
    trial_env.pop("CCACHE_RECACHE", None)
    probe = _Probe(plan, trial_env)
    if not (
        probe.builds(f"-DCMAKE_C_COMPILER_LAUNCHER={ccache.as_posix()}")
        and probe.runs("ninja", "-Cb", "-t", "clean")
        and probe.runs("ninja", "-Cb")
        and results.is_file()
        and b"_cache_hit" in results.read_bytes()
        and "tracked.h" in probe.recorded()
    ):
        return False
    files.write(probe.folder / "tracked.h", "#error changed\n")
    return probe.runs("ninja", "-Cb", "-t", "clean") and not probe.runs("ninja", "-Cb")


def require_tracked(recorded: str) -> None:
    if "tracked.h" not in recorded:
        raise MachineError(
            "Ninja cannot tell which headers the compiler reads, so a changed header would rebuild "
            "nothing. The compiler's messages are not in English.",
            ADD_ENGLISH,
        )

"""A build that --deadline stops three times, against one that runs through. Aim: at most 1.05.

Both make the wheel of a generated C++ project, with one job and an empty compiler cache each. They
run at the same time, so whatever else the machine does slows both alike. The CPU time is that of
every process, the compilers that a deadline killed included. The argument is the number of files.
"""

import contextlib
import ctypes
import os
import resource
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from measure import WINWHEELS, measure, scratch

from winwheels.system import files, places

STOPS = 3
CMAKE = """\
cmake_minimum_required(VERSION 3.26)
project(many CXX)
file(GLOB parts *.cpp)
add_library(many SHARED ${parts})
install(TARGETS many)
"""
PART = """\
#include <algorithm>
#include <map>
#include <vector>
__declspec(dllexport) int part%d(std::vector<int> numbers) {
  std::map<int, std::vector<int>> groups;
  std::stable_sort(numbers.begin(), numbers.end());
  for (int number : numbers) groups[number %% 7].push_back(number);
  return groups.size();
}
"""


def write_recipe(folder: Path, name: str, parts: int) -> None:
    source, recipe = folder / name, folder / "recipes" / name
    files.write(source / "CMakeLists.txt", CMAKE)
    files.write(source / "LICENSE", "Free to use.\n")
    for number in range(parts):
        files.write(source / f"part{number}.cpp", PART % number)
    archive = Path(shutil.make_archive(str(recipe / "source"), "tar", folder, name))
    pin = f'url = "source.tar", sha256 = "{files.sha256_of(archive)}"'
    files.write(recipe / "recipe.toml", f'build = "cmake"\nversions."1".sources = [{{ {pin} }}]\n')


def environment(folder: Path, side: str) -> dict[str, str]:
    """The user's tools, and nothing else of their cache."""
    (cache := folder / side / "cache").mkdir(parents=True)
    (cache / "tools").symlink_to(places.tools())
    own = {"WINWHEELS_CACHE": str(cache), "WINWHEELS_WORK": str(folder / side / "w")}
    return os.environ | own | {"WINWHEELS_REDIS": "", "WINWHEELS_DISTCC": ""}


def build(folder: Path, side: str, deadlines: list[float]) -> tuple[float, str]:
    ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER: orphans come to us, and are counted
    command, env = [*WINWHEELS, "wheel:many", "--jobs", "1"], environment(folder, side)
    for seconds in deadlines:
        measure([*command, "--deadline", f"{seconds:.1f}s"], cwd=folder, env=env, allowed=[75])
    measure(command, cwd=folder, env=env)
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    (wheel,) = (folder / side).glob("w/*/wheel/*.whl")
    return used.ru_utime + used.ru_stime, files.sha256_of(wheel)


if __name__ == "__main__":
    parts = int(sys.argv[1]) if sys.argv[1:] else 150
    with scratch() as folder:
        write_recipe(folder, "many", parts)
        write_recipe(folder, "one", 1)
        own = {"WINWHEELS_WORK": str(folder / "w")}
        measure([*WINWHEELS, "compile:one"], cwd=folder, env=os.environ | own)  # installs the tools
        deadline = parts * 0.5 / (STOPS + 1)  # a file takes at least half a second
        with ProcessPoolExecutor(2, get_context("spawn"), max_tasks_per_child=1) as pool:
            sides = (("through", []), ("stopped", [deadline] * STOPS))
            running = [pool.submit(build, folder, *side) for side in sides]
            (through, right), (stopped, wheel) = (side.result() for side in running)
    print(f"CPU: {stopped:.1f} s against {through:.1f} s, {stopped / through:.3f}")
    print(f"{(stopped - through) / STOPS:.2f} s a stop; the same wheel: {wheel == right}")

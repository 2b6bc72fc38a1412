import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from support.project import SHARED_CACHE, Project
from support.server import Server

from winwheels import console
from winwheels.fetch import download, registries
from winwheels.system import files

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Each worker keeps to its own cores.

    A Windows program calls Wine's server all the time, and in a virtual machine it costs far more
    to wake another core for that than to switch on the same one.
    """
    worker = getattr(config, "workerinput", None)
    if worker and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        number = int(worker["workerid"].removeprefix("gw"))
        os.sched_setaffinity(0, cores[number % len(cores) :: worker["workercount"]])


def pytest_collection_modifyitems(items):
    """The longest test starts first, so that the others run beside it."""
    items.sort(key=lambda item: item.path.name != "test_under_wine.py")


def pytest_runtest_setup(item):
    if item.get_closest_marker("builds") and sys.platform != "linux":
        pytest.skip("not run: needs a Linux host")
    if item.get_closest_marker("windows") and sys.platform != "win32":
        pytest.skip("not run here: needs a Windows host, which test_under_wine.py provides")
    if item.get_closest_marker("git") and not shutil.which("git"):
        pytest.skip("not run: needs git")


@pytest.fixture
def project(request, monkeypatch, capsys):
    """An empty folder as the current one, with a work root of its own."""
    root = Path(tempfile.mkdtemp(prefix="ww")).resolve()
    for name in list(os.environ):
        if name.startswith("WINWHEELS_") or name == "GITHUB_ACTIONS":
            monkeypatch.delenv(name)
    builds, hosted = map(request.node.get_closest_marker, ("builds", "windows"))
    monkeypatch.setenv("WINWHEELS_CACHE", str(SHARED_CACHE if builds else root / "cache"))
    monkeypatch.setenv("WINWHEELS_WORK", str(root / "w"))
    monkeypatch.setenv("WINWHEELS_MIRROR", os.environ.get("MIRROR_FOR_TESTS", "") if hosted else "")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(console, "settings", console.Settings())
    monkeypatch.setattr(download, "BACKOFF", (0.01, 0.01))
    remembered = (registries.conda_channel, registries.debian_archives, registries.pip_settings)
    (root / "project").mkdir()
    monkeypatch.chdir(root / "project")
    for function in remembered:
        function.cache_clear()
    yield Project(root, capsys)
    for function in remembered:
        function.cache_clear()
    monkeypatch.undo()
    files.remove(root)


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture(scope="session")
def llvm():
    """The bin folder of the real mingw-cross toolchain."""
    from winwheels.formats.toolchain import find_toolchain
    from winwheels.planning.locked_tools import toolchain_kit
    from winwheels.tools import kits

    kit = toolchain_kit(find_toolchain("mingw-cross"))
    kits.fetch([kit], offline=False)
    kits.install(kit)
    return kit.prefix / "bin"


@pytest.fixture(scope="session")
def nvcc():
    """NVIDIA's, of CUDA 13.0 for Linux."""
    from support import nvidia

    if sys.platform != "linux" or not shutil.which("g++"):
        pytest.skip("not run: needs Linux, and g++ as nvcc's host compiler")
    return nvidia.program("nvcc")

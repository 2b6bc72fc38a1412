"""Which CUDA toolkit a plan has."""

from collections import defaultdict

import pytest

from winwheels.formats import cuda
from winwheels.formats.lock import project_of
from winwheels.formats.tool_locks import tool_lock


@pytest.fixture
def hello(project):
    top = (
        'build = "cmake"\n[[when]]\ncuda = true\ncuda-libraries = ["cufft"]\n[[when]]\ncudnn = true'
    )
    project.recipe({"CMakeLists.txt": ""}, top=top)
    return project


def plan(project, *flags):
    return project.ok("plan:hello", "--toolchain", "msvc", "--json", *flags).json


def test_cuda_13_is_pinned_with_only_the_libraries_that_are_used(hello):
    def libraries(*flags):
        wheels = plan(hello, "--cuda", "13.0", *flags)["packages"]["cuda"]
        return {project_of(name) for name in wheels if "_cuda_" not in name}

    base = {"nvidia-nvvm", "nvidia-nvtx", "nvidia-nvml-dev"}
    assert libraries() == base | {"nvidia-cufft", "nvidia-nvjitlink"}
    assert libraries("--cudnn") - libraries() == {"nvidia-cudnn-cu13", "nvidia-cublas"}
    assert "pinned CUDA 13.0" in hello.ok("plan:hello", "--toolchain", "msvc", "--cuda", "13.0").out


def test_cuda_12_and_a_folder_are_installed_toolkits(hello):
    hello.write("a toolkit/include/cuda.h", "#define CUDA_VERSION 13010\r\n")
    hello.write("a toolkit/bin/nvcc.exe", "")
    for typed, version in (("12.8", "12.8"), ("./a toolkit", "13.1")):
        planned = plan(hello, "--cuda", typed)
        assert (planned["cuda"], planned["cuda_toolkit"]) == (version, "installed")
        assert "cuda" not in planned["packages"]
        assert ("CMAKE_CUDA_COMPILER_LAUNCHER" in planned["options"]) == (version == "13.1")


def test_the_targets_reach_cmake_with_no_setting(hello):
    env = plan(hello, "--cuda", "12.8", "--cuda-arch", "8.6+PTX")["env"]
    assert env["CUDAARCHS"] == "86-real;86-virtual"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--toolchain", "msvc", "--cuda", "./recipes"], "has no bin/nvcc.exe"),
        (["--rehearsal", "--cuda", "12.8"], "Choose a pinned toolkit: 13.0, 13.1"),
        (["--toolchain", "msvc", "--cuda", "13.0", "--toolset", "14.50"], "Use --cuda 13.2"),
        (["--toolchain", "mingw-cross", "--cuda", "13.0"], "or rehearse:R here"),
    ],
)
def test_a_toolkit_that_cannot_serve_is_refused(hello, flags, said):
    assert said in hello.fails("plan:hello", *flags)


def test_an_unknown_library_is_refused_with_the_nearest(project):
    top = 'build = "cmake"\n[[when]]\ncuda = true\ncuda-libraries = ["cublass"]'
    project.recipe({"CMakeLists.txt": ""}, top=top)
    assert "'cublas'" in project.fails("plan:hello", "--toolchain", "msvc", "--cuda", "13.0")


def test_every_cuda_13_is_pinned_with_one_release_of_each_part():
    files = defaultdict(set)
    for name, locked in tool_lock("cuda").sets.items():
        for wheel in locked.sources():
            if project_of(wheel.name) != "cuda-toolkit":
                files[name.split()[0], project_of(wheel.name)].add(wheel.name)
    assert {len(names) for names in files.values()} == {1}
    assert {version for version, _ in files} == {v for v in cuda.facts().toolkits if v >= "13"}
    for (version, project), (name,) in files.items():
        if project in ("nvidia-cuda-nvcc", "nvidia-cuda-nvrtc", "nvidia-nvjitlink"):
            assert f"-{version}." in name

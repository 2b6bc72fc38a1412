"""Users' own CUDA recipes, compiled by NVIDIA's nvcc.exe under Wine."""

import re
import zipfile

import pytest
from support import nvidia

from winwheels.fetch import store
from winwheels.fetch.gather import gather
from winwheels.formats.tool_locks import tool_lock
from winwheels.tools import environment, wine

pytestmark = pytest.mark.builds

ASKED = "8.6;9.0a;12.0f+PTX"
TARGETS = {"sm_86", "sm_90a", "sm_120f", "compute_120f"}
WITH_CMAKE = {
    "LICENSE": "Free to use.\n",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.26)
project(hello CXX CUDA)
add_library(hello SHARED total.cu)
target_compile_features(hello PRIVATE cuda_std_17)
add_library(hidden STATIC hidden.cu)
install(TARGETS hello hidden RUNTIME DESTINATION bin ARCHIVE DESTINATION lib)
""",
    "total.cu": """\
#include <cub/block/block_reduce.cuh>
#include <string>
#include <thrust/type_traits/is_contiguous_iterator.h>
static_assert(thrust::is_contiguous_iterator_v<cuda::std::tuple<int> *> && INFINITY > HUGE_VAL / -1);
extern "C" __declspec(dllimport) void _wassert(const wchar_t *, const wchar_t *, unsigned);
namespace {
__global__ void total(const float *in, float *out) {
  __shared__ cub::BlockReduce<float, 128>::TempStorage room;
  *out = cub::BlockReduce<float, 128>(room).Sum(std::isnan(*in) ? NAN : std::pow(in[threadIdx.x], 2));
}
}
extern "C" __declspec(dllexport) const char *launch() {
  total<<<1, 128>>>(nullptr, nullptr);
  static std::string said = __FILE__ + std::string(cudaGetLastError() ? " has no GPU" : " ran");
  return said.c_str();
}
""",
    # nvcc finds no name in this file by which to tell it from others.
    "hidden.cu": "namespace { __device__ int counter; __global__ void count() { ++counter; } }\n",
}
SMOKE = """\
import ctypes, hello

def test_the_launch_fails_for_want_of_a_driver():
    launch = ctypes.CDLL(str(hello.dll_dir / "hello.dll")).launch
    launch.restype = ctypes.c_char_p
    assert launch().replace(b"\\\\", b"/") == b"w/t/src/total.cu has no GPU"
"""


def test_each_binary_has_exactly_the_targets_and_the_same_bytes_in_any_folder(project):
    def rehearsed(name, env=""):
        top = f'build = "cmake"\ndistribution = "hello"\n[[when]]\ncuda = true\n{env}'
        project.recipe(WITH_CMAKE, name=name, top=top)
        project.write(f"recipes/{name}/smoke/test_launch.py", SMOKE)
        return project.ok(f"rehearse:{name}", "--cuda", "13.0", "--cuda-arch", ASKED, "--json").json

    def binaries(name):
        """Not the whole wheel, since its SBOM names the recipe's archive."""
        (path,) = project.work.glob(f"rehearsal/ww/{name}-*/artifacts/*.whl")
        with zipfile.ZipFile(path) as wheel:
            return [wheel.read(f"hello/{file}") for file in ("bin/hello.dll", "lib/hidden.lib")]

    anew = 'env = { CCACHE_RECACHE = "1" }'
    first, _, _ = rehearsed("hello", anew), rehearsed("twin", anew), rehearsed("third")
    assert (first["tools"]["cuda"], first["tools"]["cuda_toolkit"]) == ("13.0", "pinned")
    assert not any("cublas" in name for name in first["inputs"]["packages"]["cuda"])
    assert binaries("hello") == binaries("twin") == binaries("third")
    for name, compiled in (("twin", ["hidden.cu", "total.cu"]), ("third", [])):
        (log,) = project.work.glob(f"rehearsal/ww/{name}-*/logs/compile.log")
        # nvcc prints the name of each file that it compiles.
        assert sorted(re.findall(r"(?m)^\w+\.cu$", log.read_text())) == compiled

    (work,) = project.work.glob("rehearsal/ww/hello-*")
    made = [*work.glob("t/b/**/*.cu.obj"), work / "t/b/hello.dll", work / "t/b/hidden.lib"]
    assert len(made) == 4
    with wine.windows(environment.bare(project.root, project.root)) as windows:
        for path in made:
            (facts,) = project.run("inspect", path, "--json").json["files"][0]["binaries"].values()
            theirs = nvidia.targets_by_cuobjdump(windows, path)
            assert set(facts["gpu"]["targets"]) == theirs == TARGETS, path


WITH_SETUPTOOLS = {
    "LICENSE": "Free to use.\n",
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "setuptools.build_meta"\n',
    "setup.py": """\
import os, subprocess
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

class WithKernel(build_ext):
    def run(self):
        subprocess.check_call(["nvcc", "-c", os.path.abspath("kernel.cu"), "-o", "kernel.obj", "-arch=sm_86", "-Xcompiler", "/MD"])
        super().run()

headers = [os.path.join(os.environ["CUDA_PATH"], "include")]
module = Extension("hello._jpeg", ["jpeg.c"], headers, libraries=["cudart", "nvjpeg"], extra_objects=["kernel.obj"])
setup(name="hello", version="1.0", packages=["hello"], ext_modules=[module], cmdclass={"build_ext": WithKernel})
""",
    "hello/__init__.py": '"""Says hello."""\nfrom __future__ import annotations\nfrom ._jpeg import major\n',
    "kernel.cu": '#include <cassert>\nnamespace { __global__ void nothing() { assert(!threadIdx.x); } }\nextern "C" __declspec(dllexport) const char *launch() { nothing<<<1, 1>>>(); return __FILE__; }\n',
    "jpeg.c": """\
#include <Python.h>
#include <nvjpeg.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_jpeg"};
PyMODINIT_FUNC PyInit__jpeg(void) {
  int major = 0;
  nvjpegGetProperty(MAJOR_VERSION, &major);
  PyObject *module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "major", major);
  return module;
}
""",
}


def test_a_module_that_links_a_library_depends_on_nvidias_wheel_and_finds_its_dll(project):
    project.recipe(WITH_SETUPTOOLS, top='[[when]]\ncuda = true\ncuda-libraries = ["nvjpeg"]')
    check = "import hello\nassert (hello.major, hello.__doc__) == (13, 'Says hello.')\n"
    project.write("recipes/hello/smoke/test_library.py", check)
    flags = ["--cuda", "13.0", "--cuda-arch", "8.6", "--out", "out", "--json"]
    manifest = project.ok("rehearse:hello", *flags).json
    with zipfile.ZipFile(project.folder / "out" / manifest["wheel"]["name"]) as wheel:
        (metadata,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        assert b"Requires-Dist: nvidia-nvjpeg<14,>=13.0.1.86\n" in wheel.read(metadata)
        (module,) = (name for name in wheel.namelist() if name.endswith(".pyd"))
        assert b"w\\t\\src\\kernel.cu\0" in wheel.read(module)  # so the launcher has run
        assert not [name for name in wheel.namelist() if "nvjpeg" in name]


WITH_A_LIBRARY = {
    "LICENSE": "Free to use.\n",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.26)
project(hello CXX CUDA)
find_package(CUDAToolkit REQUIRED)
add_library(hello SHARED major.cu)
target_link_libraries(hello PRIVATE CUDA::nvjpeg)
install(TARGETS hello RUNTIME DESTINATION bin)
""",
    "major.cu": """\
#include <nvjpeg.h>
__global__ void nothing() {}
extern "C" __declspec(dllexport) int major() { int n = 0; nvjpegGetProperty(MAJOR_VERSION, &n); return n; }
""",
}


def test_a_toolkit_that_pip_laid_out_in_a_folder_with_a_space(project):
    sets, site = tool_lock("cuda").sets, project.root / "site packages"
    wheels = [*sets["13.0"].sources(), *sets["13.0 nvjpeg"].sources()]
    gather(wheels, offline=False)
    for wheel in wheels:
        with zipfile.ZipFile(store.path_of(wheel.sha256)) as archive:
            archive.extractall(site)
    accept = '{ code = "missing-dll", about = "nvjpeg64_*", reason = "in the toolkit" }'
    project.recipe(
        WITH_A_LIBRARY, top=f'build = "cmake"\n[[when]]\ncuda = true\naccept = [{accept}]'
    )
    check = (
        "import ctypes, hello\nassert ctypes.CDLL(str(hello.dll_dir / 'hello.dll')).major() == 13\n"
    )
    project.write("recipes/hello/smoke/test_library.py", check)
    flags = ["--cuda", site / "nvidia/cu13", "--cuda-arch", "8.6", "--json"]
    tools = project.ok("rehearse:hello", *flags).json["tools"]
    assert (tools["cuda"], tools["cuda_toolkit"]) == ("13.0", "installed")

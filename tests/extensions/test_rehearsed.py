"""Extensions of torch, rehearsed: against the official wheel, and against a stand-in for ours."""

import email
import zipfile

import pytest
from support.project import tar

pytestmark = pytest.mark.builds

STABLE = {
    "LICENSE": "Free to use.\n",
    "setup.py": """\
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

module = CppExtension("axpy._C", ["axpy.cpp"], py_limited_api=True)
setup(name="axpy", version="1.0", packages=["axpy"], ext_modules=[module], cmdclass={"build_ext": BuildExtension})
""",
    "axpy.cpp": """\
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>
using torch::stable::Tensor;

Tensor axpy(double a, Tensor x, Tensor y) {
  STD_TORCH_CHECK(x.numel() == y.numel(), "the sizes differ");
  Tensor result = torch::stable::empty_like(x);
  auto data = [](const Tensor &tensor) { return static_cast<float *>(tensor.data_ptr()); };
  for (int64_t i = 0; i < x.numel(); i++) data(result)[i] = a * data(x)[i] + data(y)[i];
  return result;
}

STABLE_TORCH_LIBRARY(axpy, m) { m.def("axpy(float a, Tensor x, Tensor y) -> Tensor"); }
STABLE_TORCH_LIBRARY_IMPL(axpy, CPU, m) { m.impl("axpy", TORCH_BOX(&axpy)); }
extern "C" void *PyInit__C() { return nullptr; }
""",
    "axpy/__init__.py": """\
import pathlib, torch
torch.ops.load_library(next(pathlib.Path(__file__).parent.glob("_C*.pyd")))
axpy = torch.ops.axpy.axpy
""",
    "tests/test_axpy.py": """\
import axpy, torch
def test_it():
    assert torch.__version__ == "2.14.1+cpu"
    assert axpy.axpy(2.0, torch.tensor([1.0, 2.0, 3.0]), torch.tensor([0.5, 0.0, -7.0])).tolist() == [2.5, 4.0, -1.0]
""",
}


def rehearse(project, name):
    """What it said, the wheel's version and requirements, and the result of each test."""
    result = project.ok(f"rehearse:{name}", "--quick", "--out", "artifacts", "--json")
    with zipfile.ZipFile(project.folder / "artifacts" / result.json["wheel"]["name"]) as wheel:
        (member,) = (one for one in wheel.namelist() if one.endswith("/METADATA"))
        metadata = email.message_from_bytes(wheel.read(member))
    tests = {test["name"]: test["result"] for test in result.json["checks"]["smoke"]["tests"]}
    return (
        " ".join(result.err.split()),
        metadata["Version"],
        metadata.get_all("Requires-Dist"),
        tests,
    )


def test_an_operator_on_the_stable_abi_runs_in_the_official_torch(project):
    project.ok("new", project.write("axpy-1.0.tar.gz", tar(STABLE)), "--torch", "2.14.1")
    said, version, requires, tests = rehearse(project, "axpy")
    assert "linked and run against the official torch 2.14.1" in said
    assert version == "1.0+clangcl.cpu.torch2.14.stable.quick.rehearsal"
    assert requires == ["torch>=2.14"]
    assert tests == {"tests/test_axpy.py::test_it": "passed"}


# As in the real one, a function with a std:: type in its name, which only one C++ library has.
STAND_IN_FOR_OUR_TORCH = {
    "LICENSE": "Free to use.\n",
    "pyproject.toml": """\
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "torch"
version = "0.1"
dependencies = ["six"]
""",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.26)
project(torch CXX)
add_library(c10 SHARED c10.cpp)
install(TARGETS c10 DESTINATION torch/lib)
""",
    "c10.cpp": "#include <string>\n__declspec(dllexport) int size(const std::string &text) { return text.size(); }\n",
    "torch/__init__.py": """\
import ctypes, pathlib
lib = pathlib.Path(__file__).with_name("lib")
ctypes.CDLL(str(lib / "c10.dll"))
""",
}
ON_THE_CXX_ABI = {
    "LICENSE": "Free to use.\n",
    "setup.py": """\
import torch
from setuptools import Extension, setup

module = Extension("sized._C", ["sized.cpp"], libraries=["c10"], library_dirs=[str(torch.lib)])
setup(name="sized", version="1.0", packages=["sized"], ext_modules=[module])
""",
    "sized.cpp": """\
#include <string>
__declspec(dllimport) int size(const std::string &text);
extern "C" __declspec(dllexport) int answer() { return size("seven.."); }
extern "C" void *PyInit__C() { return nullptr; }
""",
    "sized/__init__.py": """\
import ctypes, pathlib, torch
answer = ctypes.CDLL(str(next(pathlib.Path(__file__).parent.glob("_C*.pyd")))).answer
""",
}


def test_one_on_the_cxx_abi_is_linked_and_run_against_our_torch(project):
    project.recipe(STAND_IN_FOR_OUR_TORCH, name="torch", version="0.1")
    project.ok("pin:torch", "--toolchain", "msvc")
    project.recipe(ON_THE_CXX_ABI, name="sized", top='torch-version = "2.14.1"')
    project.write(
        "recipes/sized/smoke/test_it.py",
        "import sized\ndef test_it():\n    assert sized.answer() == 7\n",
    )
    said, version, requires, tests = rehearse(project, "sized")
    assert "run against our rehearsed torch, and not the official torch 2.14.1" in said
    assert version == "1.0+clangcl.quick.rehearsal"
    assert requires == ["torch", "torch==0.1+clangcl.quick.rehearsal"]
    assert set(tests.values()) == {"passed"}

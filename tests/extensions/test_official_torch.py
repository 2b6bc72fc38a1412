"""`new`, `pin`, `plan` and `release` for an extension of an official torch. Nothing is compiled."""

import re
import sys
import tomllib
from types import SimpleNamespace

import pytest
from support.binaries import Workshop
from support.project import tar

from winwheels.cli import rehearse, torch_flags
from winwheels.cli.verb import Arguments, Parser, RunOptions, Step
from winwheels.errors import SmokeError
from winwheels.fetch import torch_index
from winwheels.fetch.gather import gather
from winwheels.formats.lock import read_lock
from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.system.machine import this_machine

SETUP = """\
import os
from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
FORCE_BUILD = os.getenv("HELLO_FORCE_BUILD", "FALSE") == "TRUE"
if os.getenv('FORCE_CUDA', '0') == '1': pass
setup(name="hello", install_requires=["einops"], ext_modules=[CUDAExtension("hello", ["a.cu"])])
"""
SOURCE = {
    "setup.py": SETUP,
    "a.cu": "#include <ATen/cuda/CUDAContext.h>\n",
    "hello/testing.py": "x = 1\n",
}
MSVC, CU130 = ("--toolchain", "msvc"), ("--torch", "2.14.1+cu130")


def new(project, *words, source=SOURCE):
    project.ok("new", project.write("hello-1.0.tar.gz", tar(source)), *words)
    return project.folder / "recipes/hello/recipe.toml"


def sets(project):
    return read_lock(project.folder / "recipes/hello/1.0.lock").sets


def plan(**asked):
    return make_plan(Request(**{"recipe": "hello", "toolchain": "msvc", **asked}), this_machine())


def fetch_torch(planned):
    gather([one for one in planned.smoke.packages if one.name.startswith("torch-")], offline=False)


def test_new_takes_the_newest_torch_for_windows_and_runs_no_setup_script(project, indexes):
    recipe = tomllib.loads(new(project).read_text())
    del recipe["versions"]
    assert recipe == {
        "torch-version": "2.14.1",
        "memory-per-job": 2,
        "env": {"HELLO_FORCE_BUILD": "TRUE"},
        "when": [
            {
                "cuda": True,
                "memory-per-job": 4,
                "cuda-libraries": ["cublas", "cusolver", "cusparse"],
                "env": {"FORCE_CUDA": "1"},
            }
        ],
    }
    assert sets(project)["smoke torch=2.14.1"].wants == ("einops", "torch===2.14.1")
    assert [path for path in indexes.asked if "linux" in path or "cu130" in path] == []
    wheel = plan().wheel
    assert wheel.name == "hello-1.0+cpu.torch2.14-cp312-cp312-win_amd64.whl"
    assert wheel.requires == ("torch==2.14.1",)


def test_a_build_adds_its_torch_to_the_lock_and_changes_no_other_pin(project, indexes):
    new(project, "--torch", "2.13.0")
    before = sets(project)
    indexes.add("simple", "sympy", "2.0")
    assert "pin:hello --torch 2.14.1+cu130" in project.fails("plan:hello", *MSVC, *CU130)
    torch_flags.lock_if_new(Request(recipe="hello", toolchain="msvc", torch_version=CU130[1]))
    after = sets(project)
    assert {name: after[name] for name in before} == before
    assert "127.0.0.1" not in (project.folder / "recipes/hello/1.0.lock").read_text()

    for_gpu = plan(torch_version="2.14.1+cu130", cuda_arch="8.9+PTX")
    assert for_gpu.wheel.name == "hello-1.0+cu130.torch2.14-cp312-cp312-win_amd64.whl"
    assert for_gpu.wheel.requires == ("torch==2.14.1+cu130",)
    assert (for_gpu.cuda, for_gpu.env["FORCE_CUDA"]) == ("13.0", "1")
    assert for_gpu.env["TORCH_CUDA_ARCH_LIST"] == "8.9+PTX"
    assert for_gpu.folders != plan().folders
    assert plan(torch_version="2.14.1", cuda="13.0").wheel == for_gpu.wheel
    fetch_torch(for_gpu)
    assert "/whl/cu130/torch-2.14.1%2Bcu130-cp312-cp312-win_amd64.whl" in indexes.asked


def test_one_pin_gives_a_new_requirement_to_each_torch(project, indexes):
    recipe = new(project, *CU130)
    project.ok("pin:hello", "--torch", "2.13.0")
    recipe.write_text('build-requires = ["einops"]\n' + recipe.read_text())
    project.ok("pin:hello")
    assert [name for name, one in sets(project).items() if "einops" not in one.wants] == []
    assert len(sets(project)) == 4


def test_a_recipe_names_another_index(project, indexes):
    indexes.add("mirror/cu128", "torch", "2.14.1+cu128", ["cp312-cp312-win_amd64"])
    recipe = new(project)
    assert "`torch-index` names a mirror" in project.fails("pin:hello", "--torch", "2.14.1+cu128")
    assert "It has 2.14.1+cu130." in project.fails("pin:hello", "--torch", "2.9.0+cu130")
    recipe.write_text(f'torch-index = "{indexes.url}/mirror/"\n' + recipe.read_text())
    project.ok("pin:hello", "--torch", "2.14.1+cu128")
    fetch_torch(plan(torch_version="2.14.1+cu128"))
    assert "/mirror/cu128/torch-2.14.1%2Bcu128-cp312-cp312-win_amd64.whl" in indexes.asked


def test_what_cannot_work_is_refused_when_planning(project, indexes):
    new(project, "--torch", "2.13.0")
    project.recipe({"a": ""}, name="other")
    refusals = {
        ("--toolchain", "mingw-cross"): "which is Microsoft's, and mingw-cross has MinGW's",
        (*MSVC, *CU130, "--cuda", "12.8"): "or use --torch 2.14.1+cu128",
        (*MSVC, "--torch", "2.14.1+cpu", "--cuda", "13.0"): "torch 2.14.1+cpu has no CUDA",
        (*MSVC, "--python", "3.13"): "no Windows wheel for Python 3.13.\nGive --python one of 3.12",
        (*MSVC, "--torch", "2.14"): "not a whole version",
        (*MSVC, "--torch", "latest"): "not a version of torch",
        (*MSVC, "--torch", "2.14.1+rocm7.0"): "not an official build",
    }
    for words, said in refusals.items():
        assert " ".join(said.split()) in " ".join(project.fails("plan:hello", *words).split())
    assert 'add torch-version = "2.14.1+cu130"' in project.fails("plan:other", *CU130)


def test_a_rehearsal_with_cuda_can_only_compile_which_is_no_pass(project, indexes, monkeypatch):
    new(project, *CU130)
    monkeypatch.setattr(rehearse, "places", SimpleNamespace(HOST="windows", variable=bool))
    goals = []
    verb = rehearse.verb(lambda plan, goal, always: goals.append(goal) or [Step("stages", list)])
    verb.declare(parser := Parser())
    arguments = parser.parse_args([], Arguments(recipe="hello", run_options=RunOptions()))
    with pytest.raises(SmokeError, match="this is no pass"):
        verb.steps(arguments)[-1].action()
    assert goals == ["audit"]


def test_the_stable_abi_needs_only_a_lower_bound_and_any_compiler(project, indexes):
    new(project, source=SOURCE | {"a.cu": "#include <torch/csrc/stable/ops.h>\n"})
    wheel = plan(toolchain="mingw-cross").wheel
    assert wheel.name.startswith("hello-1.0+mingw.cpu.torch2.14.stable-")
    assert wheel.requires == ("torch>=2.14",)


def test_new_fails_and_keeps_the_recipe_if_only_the_script_knows_the_dependencies(project, indexes):
    source = SOURCE | {"setup.py": SETUP.replace('["einops"]', "computed()")}
    said = project.fails("new", project.write("hello-1.0.tar.gz", tar(source)))
    assert "did not say what the package depends on" in said and "`requires`" in said
    recipe = project.folder / "recipes/hello/recipe.toml"
    recipe.write_text('requires = ["einops"]\n' + recipe.read_text())
    project.ok("pin:hello")
    assert "einops-1.0-py3-none-any.whl" in [one.name for one in plan().smoke.packages]


def test_an_sdist_has_the_dependencies_that_its_script_computes(project, indexes):
    recorded = {
        "setup.py": SETUP.replace('["einops"]', "computed()"),
        "PKG-INFO": "Metadata-Version: 2.1\nName: hello\nVersion: 1.0\n",
        "hello.egg-info/PKG-INFO": "Name: hello\n",
        "hello.egg-info/requires.txt": "einops\n\n[test]\nabsent\n",
    }
    new(project, source=SOURCE | recorded)
    assert sets(project)["smoke torch=2.14.1"].wants == ("einops", "torch===2.14.1")


def test_variants_have_their_own_sets_only_where_they_differ(project, indexes):
    indexes.add("simple", "sympy", "2.0")
    blocks = "".join(
        f'[[when]]\nvariant = "{name}"\nsmoke-requires = ["sympy=={version}"]\n'
        for name, version in (("old", "1.0"), ("new", "2.0"))
    )
    project.recipe({"setup.py": "setup()"}, top=f'variants = ["old", "new"]\n{blocks}')
    project.ok("pin:hello", "--toolchain", "msvc" if sys.platform == "linux" else "mingw-cross")
    assert list(sets(project)) == ["build win-64", "smoke variant=new", "smoke variant=old"]
    assert [one.name for one in plan(variant="new").smoke.packages] == [
        "sympy-2.0-py3-none-any.whl"
    ]


def test_a_release_set_lists_torches_with_pythons_and_toolkits(project, indexes):
    new(project)
    project.write(
        "release.toml",
        '[[wheels]]\nrecipe = "hello"\ntoolchains = ["msvc"]\ntorches = ["2.13.0", "2.14.1"]\n'
        'pythons = ["3.12", "3.13"]\ncuda = ["cpu", "13.0"]\ncuda-arch = "8.9"\n',
    )

    def names(*words):
        return [job["name"] for job in project.ok("release", "--matrix", *words).json["include"]]

    assert names() == [
        f"hello-msvc-py{python}-torch{torch}-{toolkit}"
        for python in ("3.12", "3.13")
        for torch in ("2.13.0", "2.14.1")
        for toolkit in ("cpu", "cu13.0")
    ]
    assert names(*CU130, "--python", "3.13") == ["hello-msvc-py3.13-torch2.14.1-cu13.0"]
    assert len(names("--torch", "2.13.0")) == 4


@pytest.mark.builds
def test_for_env_reads_an_embedded_python_and_the_gpu(project, indexes, llvm, monkeypatch):
    make = Workshop(llvm, project.root / "workshop")
    project.write("embedded/python.exe", make.dll("python.exe"))
    project.write("embedded/python313.dll", make.dll("python313.dll"))
    project.write(
        "embedded/python313._pth", "python313.zip\r\n.\r\n..\\packages\r\nimport site\r\n"
    )
    (project.folder / "packages").mkdir()
    new(project, *CU130)
    words = ("plan:hello", *MSVC, "--for-env", "embedded", "--json")
    assert "embedded has no torch" in project.fails(*words)

    project.write("packages/torch-2.14.1+cu130.dist-info/INSTALLER", "pip\n")
    project.write("bin/nvidia-smi", "#!/bin/sh\nprintf '8.9\\n8.6\\n8.9\\n'\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.folder / "bin"), prepend=":")
    result = project.ok(*words)
    assert "--python 3.13 --torch 2.14.1+cu130 --cuda 13.0 --cuda-arch '8.6;8.9'" in result.err
    assert result.json["wheel"] == "hello-1.0+cu130.torch2.14-cp313-cp313-win_amd64.whl"
    assert project.ok(*words, "--cuda-arch", "9.0").json["env"]["TORCH_CUDA_ARCH_LIST"] == "9.0"
    project.recipe({"a": ""}, name="other")
    assert project.ok("plan:other", "--for-env=embedded", "--json").json["python"] == "3.13"


def test_uv_says_where_the_makers_index_is_without_asking_it():
    assert re.fullmatch(r"https://[\w.]+/\w+/cu130", torch_index.url_of("cu130"))
    assert torch_index.url_of("http://127.0.0.1/cu130/") == "http://127.0.0.1/cu130"

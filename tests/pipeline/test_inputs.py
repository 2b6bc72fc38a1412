"""Changes each key of a recipe and of a toolchain in turn, and sees which stage would run again."""

import pytest
import tomlkit
from msgspec.structs import fields

from winwheels.cli.graph import STAGES
from winwheels.formats.lock import set_name
from winwheels.formats.recipe import Recipe
from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.formats.toolchain import ToolchainFile
from winwheels.pipeline.execution import plan_for
from winwheels.planning import official_torch
from winwheels.workdir import stage

ARCHIVE = {"url": "a.tar.gz", "sha256": "a" * 64}
GIT = {"git": "https://a.invalid/a", "commit": "a" * 40}
LOCK = f"""\
[sets.smoke]
kind = "pypi"
platform = "win-64"
wants = ["six"]
files = ["{"b" * 64} six-1-py3-none-any.whl"]
""" + "".join(
    f"""\
[sets."{use} {platform}"]
kind = "{kind}"
platform = "{platform}"
wants = ["six"]
files = ["{"b" * 64} {file}"]
"""
    for platform in ("linux-64", "win-64")
    for use, kind, file in (
        ("build", "pypi", "six-1-py3-none-any.whl"),
        ("tools", "conda", "noarch/six-1-0.conda"),
    )
)

# A new value for each key, and the first stage that must notice it. "build" only writes the
# manifest, which has the hash of the recipe: those keys change nothing in the wheel. Another work
# folder is noticed by "patch" with msvc, where the length of its path matters.
RECIPE_KEYS = {
    "sources": ([{"url": "b.tar.gz", "sha256": "b" * 64}], "fetch"),
    "without": (["a.tar.gz"], "fetch"),
    "submodules": (["third_party/a"], "fetch"),
    "based-on": ("base", "fetch"),
    "exclude": (["docs"], "patch"),
    "patches": (["more"], "patch"),
    "also": (["named"], "compile"),
    "when": ([{"quick": True, "env": {"B": "1"}}], "compile"),
    "needs": ([{"recipe": "base"}], "compile"),
    "build": ("cmake", "patch compile"),
    "subdirectory": ("inner", "compile"),
    "options": ({"A": "1"}, "compile"),
    "config-settings": ({"a": "1"}, "compile"),
    "env": ({"A": "1"}, "compile"),
    "cmake-include": (["more.cmake"], "compile"),
    "build-requires": (["six"], "compile"),
    "tools": (["six"], "compile"),
    "abi3": ("3.10", "patch compile"),
    "python-tag": ("py3", "patch compile"),
    "variants": (["static"], "patch compile"),
    "distribution": ("other", "wheel"),
    "summary": ("Other.", "wheel"),
    "packages": (["hello"], "wheel"),
    "requires": (["six"], "wheel"),
    "label": ("ours", "wheel"),
    "local-label": (False, "wheel"),
    "licenses": (["COPYING"], "wheel"),
    "runtime": (["{source}/a.dll"], "wheel"),
    "wheel-holds": (["a.pyd"], "wheel"),
    "accept": ([{"code": "missing-dll", "reason": "a"}], "audit"),
    "smoke-requires": (["six"], "audit"),
    "smoke-tests": (["tests"], "smoke"),
    "smoke-deselect": (["tests/a.py"], "smoke"),
    "smoke-options": (["-x"], "smoke"),
    "smoke-must-run": (["*"], "smoke"),
    "smoke-limit": (9, "smoke"),
    "memory-per-job": (9, "build"),
    "step-costs": ({"*.obj": 9}, "build"),
    "disk": (9, "build"),
    "longest-path": (9, "build"),
    "oldest-cuda": ("12.0", "build"),
    "refused": ("", "build"),
    "notes": (["A note."], "build"),
    "cuda-arch": ("8.6", "compile"),
    "cuda-libraries": (["nvjpeg"], "compile"),
    "libraries": (["six"], "compile"),
    "torch-version": ("2.14.1", "patch compile"),
    "torch-stable-abi": (True, "patch compile wheel"),
    "torch-index": ("https://a.invalid", "build"),
}
SOURCE_KEYS = {
    "git": (GIT, {"git": "https://a.invalid/b"}, "fetch"),
    "url": (ARCHIVE, {"url": "b.tar.gz"}, "fetch"),
    "pypi": ({"pypi": "a-1.tar.gz", "sha256": "a" * 64}, {"pypi": "a-2.tar.gz"}, "fetch"),
    "debian": ({"debian": "a_1.tar.gz", "sha256": "a" * 64}, {"debian": "a_2.tar.gz"}, "fetch"),
    "conda": ({"conda": "noarch/a-1-0.conda", "sha256": "a" * 64}, {"conda": "noarch/a-2-0.conda"}, "fetch"),
    "sha256": (ARCHIVE, {"sha256": "a" * 63 + "b"}, "fetch"),
    "sha256-from": ({"url": "a.zip", "sha256-from": "pins.json#a"}, {"sha256-from": "pins.json#b"}, "fetch"),
    "commit": (GIT, {"commit": "a" * 39 + "b"}, "fetch"),
    "tag": (GIT, {"tag": "v1"}, "fetch"),
    "submodules": (GIT, {"submodules": False}, "fetch"),
    "into": (ARCHIVE, {"into": "inner"}, "patch"),
    "member": (ARCHIVE, {"member": "inner"}, "patch"),
    "unpack": (ARCHIVE, {"unpack": False}, "patch"),
    "exclude": (ARCHIVE, {"exclude": ["docs"]}, "patch"),
    "index": ({"pypi": "a-1.tar.gz", "sha256": "a" * 64}, {"index": "https://a.invalid"}, "build"),
    "size-limit": (ARCHIVE, {"size-limit": 9}, "build"),
}  # fmt: skip
TOOLCHAIN_KEYS = {
    "extends": ("icx-cl", "patch compile"),
    "host": (None, "patch compile"),
    "abi": (None, "smoke"),
    "compiler-id": ("Other", "compile"),
    "toolset": ("14.38", "compile"),
    "sdk": ("10.0.22621.0", "compile"),
    "scripts": (["C:/more.bat"], "compile"),
    "path": (["/more"], "compile"),
    "env": ({"A": "1"}, "compile"),
    "options": ({"A": "1"}, "compile"),
    "flags": (["-DA"], "compile"),
    "quick-flags": (["-DA"], "compile"),
    "link-flags": (["-La"], "compile"),
    "debug-flags": (["-DA"], "compile"),
    "debug-link-flags": (["-La"], "compile"),
    "compiler-cache": ("/other/ccache", "compile"),
    "label": ("ours", "wheel"),
    "runtime": (["/more/a.dll"], "wheel"),
    "licenses": (["/more/COPYING"], "wheel"),
    "runtime-licenses": ({"a.dll": "/more/COPYING"}, "wheel"),
    "summary": ("Other.", "build"),
    "components": (["VC.ATL"], "build"),
    "install": ("winget install other", "build"),
}


@pytest.fixture
def inputs(project, monkeypatch):
    """Gives a function that writes a recipe and a toolchain, and gives each stage's inputs."""
    monkeypatch.setattr(stage, "finished", lambda plan, name: stage.Outcome(digest=plan.recipe))
    project.recipe({"a": ""}, name="base")
    project.write("recipes/hello/cmake/more.cmake", "")
    project.write(
        "patches/hello/1.0/more/0001-a.patch", "--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+b\n"
    )

    def of(toolchain, recipe=(), source=ARCHIVE, **flags):
        blocks = [{"name": "named", "rehearsal": True, "env": {"C": "1"}}]
        blocks += [{"rehearsal": True, "patches": ["more"]}, {"cuda": True}]
        version = {"sources": [GIT | {"into": "first"}, source], "when": blocks}
        project.write(
            "recipes/hello/recipe.toml",
            tomlkit.dumps({**dict(recipe), "versions": {"1.0": version}}),
        )
        project.write("toolchains/ours.toml", tomlkit.dumps({"label": "a"} | toolchain))
        locked = {
            "requires": "smoke",
            "smoke-requires": "smoke",
            "build-requires": "build",
            "tools": "tools",
        }
        wanted = tuple(locked[key] for key in dict(recipe) if key in locked)
        sets = {n: one for n, one in tomlkit.loads(LOCK)["sets"].items() if n.startswith(wanted)}
        like = tomlkit.loads(LOCK)["sets"]
        sets["libraries"] = like["tools win-64"]
        if "torch-version" in dict(recipe):
            for use in ("smoke", "build win-64"):
                sets[set_name(use, "", f"{official_torch.KEY}2.14.1")] = like[use]
        project.write("recipes/hello/1.0.lock", tomlkit.dumps({"sets": sets}))
        request = Request(recipe="hello", toolchain="ours", quick=True, debug_info=True, **flags)
        plan = plan_for(request)
        return {one.name: one.inputs(plan, stage.Outcome()) for one in STAGES}

    return of


def first_change(before, after):
    return next((name for name in before if before[name] != after[name]), None)


@pytest.fixture(params=["mingw-cross", "msvc"])
def toolchain(request):
    return {"extends": request.param}


def test_every_key_is_tried():
    def keys(model):
        return {field.encode_name for field in fields(model)}

    assert keys(Recipe) == {*RECIPE_KEYS, "versions"}
    assert keys(Source) == {*SOURCE_KEYS}
    # tests/windows changes the installation, which only a Windows host has.
    assert keys(ToolchainFile) == {*TOOLCHAIN_KEYS, "visual-studio"}


@pytest.mark.parametrize("key", RECIPE_KEYS)
def test_a_key_of_a_recipe(inputs, toolchain, key):
    value, expected = RECIPE_KEYS[key]
    start, flags = {}, {}
    if key == "packages":
        start = {"build": "cmake"}
    elif key in ("smoke-deselect", "smoke-options"):
        start = {"smoke-tests": ["tests"]}
    elif key == "cuda-arch":
        toolchain, flags = {"extends": "msvc"}, {"cuda": "12.8"}
        start = {"options": {"ARCHS": "{cuda_arch}"}}
    elif key == "cuda-libraries":
        toolchain, flags = {"extends": "msvc"}, {"cuda": "13.0"}
    elif key.startswith("torch-"):
        toolchain, start = {"extends": "msvc"}, {"torch-version": "2.14.1"}
        start.pop(key, None)
    before = inputs(toolchain, start, **flags)
    assert (
        first_change(before, inputs(toolchain, start | {key: value}, **flags)) in expected.split()
    )


@pytest.mark.parametrize("key", SOURCE_KEYS)
def test_a_key_of_a_source(inputs, toolchain, key):
    source, change, expected = SOURCE_KEYS[key]
    before = inputs(toolchain, source=source)
    assert first_change(before, inputs(toolchain, source=source | change)) == expected


@pytest.mark.parametrize("key", TOOLCHAIN_KEYS)
def test_a_key_of_a_toolchain(inputs, toolchain, key):
    value, expected = TOOLCHAIN_KEYS[key]
    is_msvc = toolchain["extends"] == "msvc"
    if key == "host":
        value = "linux" if is_msvc else "windows"
    elif key == "abi":
        value = "mingw" if is_msvc else "msvc"
    elif key == "toolset":
        toolchain = toolchain | {"sdk": "10.0.26100.0"}
    changed = inputs(toolchain | {key: value})
    assert first_change(inputs(toolchain), changed) in expected.split()

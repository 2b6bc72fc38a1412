"""Locking `libraries` against a small channel, and what a plan makes of the lock."""

import gc
import json

import pytest
from support import sources
from support.project import sha256, tar

from winwheels.formats.lock import read_lock
from winwheels.formats.request import Request
from winwheels.pipeline.execution import plan_for
from winwheels.tools import kits

RUNTIME = ["vc >=14", "vc14_runtime >=14.44", "ucrt"]
PACKAGES = {
    "win-64/ucrt-10.0": [],
    "win-64/vc-14.5": ["vc14_runtime"],
    "win-64/vc14_runtime-14.44": ["ucrt"],
    "win-64/vc14_runtime-99.0": ["ucrt"],
    "win-64/python-3.12": ["tk", *RUNTIME],
    "win-64/python_abi-3.12": [],
    "win-64/tk-8.6": [],
    "win-64/numpy-2.0": ["python", "python_abi"],
    "win-64/zip-1.0": RUNTIME,
    "win-64/zip-2.0": RUNTIME,
    "win-64/zip-3.0": ["vc14_runtime >=99"],
    "win-64/image-1.0": ["zip >=2", "python", "numpy", *RUNTIME],
    "win-64/archive-1.0": ["zip <2"],
    "linux-64/udev-1.0": [],
}
BUILT_IN = "D:/bld/_h_env"
DESCRIPTIONS = {
    "Library/lib/pkgconfig/a.pc": f"prefix={BUILT_IN}/Library\n",
    "Library/cmake/a.cmake": f'set(top "{BUILT_IN}/Library")\n',
}


@pytest.fixture(autouse=True)
def channel(project, monkeypatch):
    listing = [{"_path": name, "prefix_placeholder": BUILT_IN} for name in DESCRIPTIONS]
    members = DESCRIPTIONS | {"info/paths.json": json.dumps({"paths": listing})}
    indexes = {"win-64": {}, "linux-64": {}, "noarch": {}}
    for package, depends in PACKAGES.items():
        subdir, _, stem = package.partition("/")
        name, version = stem.split("-")
        data = tar(members | {"info/name": stem}, top="", mode="w:bz2")
        project.write(f"../conda-forge/{package}-0.tar.bz2", data)
        record = {"name": name, "version": version, "build": "0", "build_number": 0}
        record |= {"subdir": subdir, "depends": depends, "sha256": sha256(data)}
        indexes[subdir][f"{stem}-0.tar.bz2"] = record
    for subdir, records in indexes.items():
        index = {"info": {"subdir": subdir}, "packages": records}
        project.write(f"../conda-forge/{subdir}/repodata.json", json.dumps(index))
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", project.root.as_uri())
    yield
    gc.collect()  # rattler has the listings open, and Windows would not let them be deleted


def recipe(project, *libraries, more=""):
    top = f'build = "cmake"\nlibraries = {json.dumps(libraries)}\n{more}'
    project.recipe(sources.PLAIN, top=top)


def locked(project, *flags):
    packages = project.ok("plan:hello", "--json", *flags).json["packages"]
    return [file.removesuffix("-0.tar.bz2") for file in packages.get("libraries", ())]


def test_the_lock_has_the_dependencies_but_no_runtime_and_nothing_of_python(project):
    recipe(project, "Image")
    assert "doit pin:hello" in project.fails("plan:hello")
    project.ok("pin:hello")
    assert locked(project) == ["image-1.0", "zip-2.0"]  # zip 3 needs a newer runtime than ours

    recipe(project)
    assert locked(project) == []
    project.ok("pin:hello")
    assert read_lock(project.folder / "recipes/hello/1.0.lock").sets == {}


def test_a_library_that_is_taken_out_is_not_linked_from_the_old_lock(project):
    recipe(project, "image", "zip")
    project.ok("pin:hello")
    recipe(project, "zip", "image", "zip")
    assert locked(project) == ["image-1.0", "zip-2.0"]
    recipe(project, "zip")
    assert "doit pin:hello" in project.fails("plan:hello")


def test_each_build_gets_only_the_libraries_of_its_own_blocks(project):
    blocks = '[[when]]\nabi = "msvc"\nlibraries = ["image"]\n[[when]]\nabi = "mingw"\nlibraries = ["archive"]'
    recipe(project, "zip", more=blocks)
    project.ok("pin:hello")
    assert locked(project, "--toolchain", "msvc") == ["image-1.0", "zip-2.0"]
    assert locked(project, "--toolchain", "mingw-cross") == ["archive-1.0", "zip-1.0"]


@pytest.mark.parametrize(
    ("libraries", "said"),
    [
        (["zip", "nothing"], "names nothing, and conda-forge has no such package"),
        (["libzip"], "Did you mean 'zip'?"),
        (["udev"], "udev, which conda-forge has for Linux and not for Windows"),
        (["zip 4.1"], "no such version for Windows.\nIts newest are 1.0, 2.0, 3.0."),
        (["image", "archive"], "In `libraries`, loosen a version"),
        (["numpy"], "belongs in `build-requires`"),
        (["vc14_runtime"], "every build has Python and the C runtime"),
        (["zip >>1"], "'zip >>1' does not name a conda package"),
        (["other::zip"], "from conda-forge alone"),
    ],
)
def test_what_cannot_be_locked_is_named_and_changes_nothing(project, libraries, said):
    recipe(project, *libraries)
    assert said in project.fails("pin:hello")
    assert not list(project.folder.glob("recipes/hello/*.lock"))


def test_with_msvc_the_folders_follow_the_recipes_and_precede_those_of_vcvars(project):
    recipe(project, "zip", more='env = { INCLUDE = "C:/own", ZIP_DIR = "{libraries}" }')
    project.ok("pin:hello")
    plan = plan_for(Request(recipe="hello", toolchain="msvc"))
    root = (plan.kits.libraries.prefix / "Library").as_posix()
    assert plan.env["INCLUDE"] == f"C:/own;{root}/include;{{env:INCLUDE}}"
    assert plan.env["LIB"] == f"{root}/lib;{{env:LIB}}"
    assert plan.env["ZIP_DIR"] == plan.env["CMAKE_PREFIX_PATH"] == root
    assert any(flag.endswith("=libraries") for flag in plan.compile_flags)


def test_installed_cmake_and_pkg_config_files_lose_their_packagers_folder(project):
    recipe(project, "zip")
    project.ok("pin:hello")
    kit = plan_for(Request(recipe="hello")).kits.libraries
    kits.fetch([kit], offline=False)
    kits.install(kit)
    assert [(kit.prefix / name).read_text() for name in DESCRIPTIONS] == [
        "prefix=${pcfiledir}/../../../Library\n",
        'set(top "${CMAKE_CURRENT_LIST_DIR}/../../Library")\n',
    ]

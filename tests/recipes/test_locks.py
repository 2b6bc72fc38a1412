"""Each built-in lock has what its recipe asks for, and nothing else."""

import pytest
from support.project import CHECKOUT

from winwheels.formats.lock import read_lock
from winwheels.formats.recipe import find_recipe
from winwheels.formats.request import Request
from winwheels.pin.requirements import wanted_sets
from winwheels.planning.choice import choose
from winwheels.planning.locked_tools import recipe_lock

VERSIONS = [
    (folder.name, version)
    for folder in sorted(CHECKOUT.glob("recipes/*/"))
    for version in find_recipe(folder.name)[1].versions
]
# What a source asks for by itself, to build and to run, beyond what its recipe says.
OF_THE_SOURCE = {
    ("tvm-ffi", "0.1.16"): (["scikit-build-core>=0.10.0,!=1.1.0", "cython>=3.2.8", "setuptools-scm"], ["typing-extensions>=4.13"]),
    ("tvm-ffi", "0.1.14.post1"): (["scikit-build-core>=0.10.0", "cython>=3.2.8", "setuptools-scm"], ["typing-extensions>=4.13"]),
    ("torchvision", "0.21.0"): (["setuptools", "wheel"], []),
}  # fmt: skip


@pytest.mark.parametrize(("recipe", "version"), VERSIONS)
def test_a_lock_wants_exactly_what_its_recipe_does(project, recipe, version):
    choice = choose(Request(recipe=recipe, version=version, toolchain="msvc"))
    to_build, to_run = OF_THE_SOURCE.get((recipe, version), ([], []))
    wanted = {
        name: set(one.wants) for name, one in wanted_sets(choice, to_build, to_run, {}) if one.wants
    }
    locked = read_lock(recipe_lock(choice.folder, version)).sets
    assert {name: set(one.wants) for name, one in locked.items()} == wanted

"""`packages` and `requires`: a CMake project that installs Python packages of its own."""

import shutil
import zipfile

import pytest
from support.project import CHECKOUT
from support.sources import WITH_BACKEND, with_cmake

SOURCE = with_cmake("install(DIRECTORY hello DESTINATION .)\n", WITH_BACKEND)
REQUIRES = 'requires = ["typing-extensions>=4.13"]\n'


@pytest.mark.builds
def test_the_wheel_has_those_packages_and_dependencies(project):
    project.recipe(SOURCE, top=f'build = "cmake"\npackages = ["helo"]\n{REQUIRES}')
    assert "doit pin:hello" in project.fails("plan:hello")
    shutil.copyfile(CHECKOUT / "recipes/tvm-ffi/0.1.16.lock", "recipes/hello/1.0.lock")
    assert "Did you mean 'hello'?" in project.fails("wheel:hello")
    project.recipe(SOURCE, top=f'build = "cmake"\npackages = ["hello"]\n{REQUIRES}')
    with zipfile.ZipFile(project.ok("wheel:hello").out.strip()) as wheel:
        assert wheel.read("hello/__init__.py").decode() == SOURCE["hello/__init__.py"]
        metadata = wheel.read("hello-1.0+mingw.dist-info/METADATA")
    assert b"Requires-Dist: typing-extensions>=4.13" in metadata


@pytest.mark.parametrize("line", ['packages = ["hello"]', REQUIRES])
def test_they_are_refused_for_a_source_with_its_own_backend(project, line):
    project.recipe(SOURCE, top=line)
    assert 'needs build = "cmake"' in project.fails("plan:hello")

"""`packages` and `requires`: a CMake project that installs Python packages of its own."""

import email
import shutil
import zipfile

import pytest
from support.project import CHECKOUT
from support.sources import WITH_BACKEND, with_cmake

from winwheels.wheel.dependencies import add_dependencies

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
    assert metadata.count(b"Requires-Dist: typing-extensions>=4.13") == 1


@pytest.mark.parametrize("description", ["", "\nA paragraph.\n\nRequires-Dist: only text\n"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_requires_joins_the_dependencies_that_a_backend_declared(tmp_path, description, line_end):
    text = f"Name: hello\nRequires-Dist: a>=1\nRequires-Dist: b\n{description}"
    (path := tmp_path / "METADATA").write_text(text, newline=line_end)
    add_dependencies(path, ["b", "a < 2"])
    message = email.message_from_bytes(path.read_bytes())
    assert message.get_all("Requires-Dist") == ["a>=1", "b", "a<2"]
    assert message.get_payload() == description.removeprefix("\n")


def test_packages_is_refused_for_a_source_with_its_own_backend(project):
    project.recipe(SOURCE, top='packages = ["hello"]')
    assert 'needs build = "cmake"' in project.fails("plan:hello")

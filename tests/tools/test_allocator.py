import pytest
from support.sources import with_cmake

pytestmark = pytest.mark.builds

# Each launcher starts a program that lists its own libraries. The loader and jemalloc only warn of
# a missing library or an unknown setting, so their output must be empty too.
RECORD = """\
separate_arguments(compiler UNIX_COMMAND "$ENV{CCACHE_PREFIX}")
set(linker ${CMAKE_C_LINKER_LAUNCHER})
foreach(tool compiler linker)
  execute_process(COMMAND ${${tool}} /bin/cat /proc/self/maps
                  OUTPUT_FILE ${CMAKE_BINARY_DIR}/${tool}.maps
                  ERROR_FILE ${CMAKE_BINARY_DIR}/${tool}.warnings)
endforeach()
"""


def test_the_launchers_of_compiler_and_linker_load_jemalloc(project):
    project.recipe(with_cmake(RECORD), top='build = "cmake"')
    project.ok("compile:hello")
    build_folder = project.tree.parent / "b"
    for tool in ("compiler", "linker"):
        assert "libjemalloc" in (build_folder / f"{tool}.maps").read_text()
        assert (build_folder / f"{tool}.warnings").read_text() == ""

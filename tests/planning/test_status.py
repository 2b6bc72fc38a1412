import pytest
from support import sources

from winwheels.formats.recipe import find_recipe
from winwheels.formats.toolchain import toolchain_files
from winwheels.planning import status

NEAREST = "The nearest build that has passed is --version 2.6.0 --toolchain"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("libtorch --toolchain mingw-cross", ""),
        ("libtorch --rehearsal", ""),
        ("libtorch --rehearsal --cuda 13.0", ""),
        ("libtorch --toolchain msvc --cuda 13.0", f"libtorch 2.14.1 has never been built with msvc and CUDA 13.0. {NEAREST} clang-cl --cuda 13.0, in a rehearsal under Wine."),
        ("libtorch --toolchain msvc", f"libtorch 2.14.1 has never been built with msvc. {NEAREST} clang-cl, in a rehearsal under Wine."),
        ("libtorch --toolchain clang-cl --version 2.6", f"libtorch 2.6.0 has never been built with clang-cl. {NEAREST} clang-cl, in a rehearsal under Wine."),
        ("torch --toolchain msvc --cuda 12.8", f"torch 2.14.1 has never been built with msvc and CUDA 12.8. {NEAREST} clang-cl, in a rehearsal under Wine."),
        ("fbgemm --toolchain mingw-cross", "fbgemm 1.6.0 has never been built with mingw-cross. No version has been compiled from its real source, with any toolchain."),
    ],
)  # fmt: skip
def test_a_plan_says_what_was_never_built(project, words, said):
    words = f"plan:{words}".split()
    assert project.ok(*words, "--json").json["unproved"] == said
    assert said in project.ok(*words).out


def test_a_build_says_so_before_it_fetches(project):
    said = project.run("fetch:fbgemm", "--toolchain", "msvc", "--offline").err
    assert "fbgemm 1.6.0 has never been built with msvc." in said.splitlines()[1]


def test_nothing_is_claimed_about_a_users_recipe_of_a_built_in_name(project):
    project.recipe(sources.PLAIN, name="fbgemm")
    assert project.ok("plan:fbgemm", "--json").json["unproved"] == ""


def test_every_run_is_of_a_version_and_a_toolchain_that_exist(project):
    for run in status.runs():
        assert set(run.versions) <= find_recipe(run.recipe)[1].versions.keys()
        assert run.toolchain in toolchain_files()

import re

import pytest
from support.project import CHECKOUT

from winwheels.formats.recipe import find_recipe

RECIPES = sorted(path.parent.name for path in CHECKOUT.glob("recipes/*/recipe.toml"))
ONLY_FOR_MSVC = {("libtorch", "2.14.1"), ("torch", "2.14.1")}


@pytest.mark.parametrize("toolchain", ["msvc", "clang-cl", "icx-cl", "mingw-cross"])
@pytest.mark.parametrize("name", RECIPES)
def test_every_version_and_variant_has_a_complete_plan(project, name, toolchain):
    recipe = find_recipe(name)[1]
    for version in recipe.versions:
        for variant in recipe.variants or [""]:
            result = project.run(
                f"plan:{name}",
                "--toolchain",
                toolchain,
                "--version",
                version,
                "--variant",
                variant,
                "--json",
            )
            if toolchain == "mingw-cross" and (name, version) in ONLY_FOR_MSVC:
                assert "has no sources for the mingw-cross toolchain" in result.err
                continue
            assert result.code == 0, result.err
            plan = result.json
            assert plan["sources"] and plan["commands"] and plan["smoke"]
            assert any('vcvarsall.bat" x64' in call for call in plan["vcvars"]) == (
                toolchain != "mingw-cross"
            )


def test_every_patch_says_why_and_its_upstream_status():
    patches = list(CHECKOUT.glob("patches/**/*.patch"))
    assert (
        patches
        and [
            p.name
            for p in patches
            if not re.match(r"Why: .+?\nUpstream: [^\n]+\n\n", p.read_text(), re.DOTALL)
        ]
        == []
    )


def test_the_engine_names_no_recipe():
    # In capitals, LLVM is also the maker of a compiler and of a file format. A rehearsal runs
    # that compiler's programs, such as llvm-lib.
    of_a_compiler = r"(?-i:LLVM|Llvm)|llvm-(?:ar|cl|openmp|ranlib|strip|windres)\b"
    names = re.compile(rf"\b(?!{of_a_compiler})({'|'.join(RECIPES)})\b", re.IGNORECASE)
    assert [
        path.name
        for path in CHECKOUT.glob("src/**/*.py")
        if {*names.findall(path.read_text(encoding="utf-8"))}
        - ({"llvm"} if path.parent.name == "rehearsal" else set())
        # The official torch is no recipe. A module that knows it has that in its name.
        - ({"torch", "Torch"} if "torch" in path.name else set())
    ] == []

import pytest
from support.sources import PLAIN

pytestmark = pytest.mark.builds

NEEDS = 'needs = [{ recipe = "base" }]'


def test_one_error_names_the_missing_sources_of_a_recipe_and_of_its_needs(project):
    for name, top in (("base", ""), ("hello", NEEDS)):
        project.recipe(
            f'url = "{name}-gone.zip", sha256 = "{name.encode().hex():064}"', "", name, top
        )
    said = project.fails("compile:hello")
    assert "base-gone.zip" in said and "hello-gone.zip" in said


def test_a_stale_patch_shows_before_a_need_is_built(project):
    project.recipe(PLAIN, name="base", top='build = "cmake"')
    project.recipe(PLAIN, top=NEEDS)
    project.patch("--- a/add.c\n+++ b/add.c\n@@ -2 +2 @@\n-not there\n+new\n")
    assert "0001-fix.patch does not apply" in project.fails("compile:hello")
    assert not list(project.work.glob("base-*/t"))

import pytest

BASE = """
    variants = ["shared", "static"]
    build = "cmake"
    wheel-holds = ["*.h"]
    options = { A = 1, B = 1 }

    [[when]]
    variant = "static"
    options = { STATIC = 1 }

    [[when]]
    variant = "shared"
    quick = true
    options = { QUICK = 1 }
"""


def change(old, new):
    return f"--- a/f.txt\n+++ b/f.txt\n@@ -1 +1 @@\n-{old}\n+{new}\n"


def test_a_recipe_takes_its_bases_sources_patches_and_options(project):
    project.recipe({"f.txt": "stock\n"}, name="base", top=BASE)
    project.write("patches/base/1.0/0009-first.patch", change("stock", "base"))
    project.patch(change("base", "own"), "0001-second.patch")
    project.write(
        "recipes/hello/recipe.toml", 'based-on = "Base"\noptions = { B = 2 }\n[versions."1.0"]'
    )
    project.ok("patch:hello")
    assert project.files() == {"f.txt": b"own\n"}

    plan = project.ok("plan:hello", "--quick", "--json").json
    chosen = {name: plan["options"].get(name) for name in ("A", "B", "QUICK", "STATIC")}
    assert chosen == {"A": "1", "B": "2", "QUICK": "1", "STATIC": None}
    assert "build" in plan["commands"][0]  # the source's own backend, not the base's plain CMake
    assert "QUICK" not in project.ok("plan:hello", "--json").json["options"]


@pytest.mark.parametrize(
    ("base", "version", "message"),
    [
        ("bsae", "1.0", "Did you mean 'base'?"),
        ("hello", "1.0", "is itself based on a recipe"),
        ("base", "2.0", "doit pin:base --to 2.0"),
    ],
)
def test_a_base_that_cannot_serve_is_refused(project, base, version, message):
    project.recipe({"f.txt": ""}, name="base")
    project.write("recipes/hello/recipe.toml", f'based-on = "{base}"\n[versions."{version}"]')
    assert message in project.fails("plan:hello")

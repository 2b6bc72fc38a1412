import pytest
from support.project import tar
from support.sources import PLAIN


@pytest.mark.parametrize(
    ("typed", "meant"), [("1.0", "1.0"), ("v1.1", "1.1.3"), ("2", "2.0.post1"), ("1", None)]
)
def test_the_start_of_a_version_is_enough_where_only_one_has_it(project, typed, meant):
    path = project.recipe(PLAIN)
    table = path.read_text()
    path.write_text(
        "".join(
            table.replace('"1.0"', f'"{v}"')
            for v in ("1.0", "1.0.1", "1.1.3", "1.10.0", "2.0.post1")
        )
    )
    if meant:
        assert project.ok("plan:hello", "--version", typed, "--json").json["version"] == meant
    else:
        assert "has no version 1;" in project.fails("plan:hello", "--version", typed)


def test_an_alias_selects_its_version_and_keeps_its_patches(project):
    project.recipe(PLAIN, 'aliases = ["0.1"]')
    project.write(
        "patches/hello/0.1/0001-old.patch", "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+x\n"
    )
    for words in ((), ("--version", "0.1")):
        plan = project.ok("plan:hello", *words, "--json").json
        assert plan["version"] == "1.0"
        assert [patch["name"] for patch in plan["patches"]] == ["0001-old.patch"]


def test_an_alias_stays_with_its_version_when_another_is_added(project):
    project.recipe(PLAIN, 'aliases = ["first"]')
    project.write("recipes/hello/hello-2.0.tar.gz", tar(PLAIN))
    project.ok("pin:hello", "--to", "2.0")
    assert project.ok("plan:hello", "--version", "first", "--json").json["version"] == "1.0"

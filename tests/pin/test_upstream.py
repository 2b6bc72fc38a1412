"""`outdated` and `pin:R --to latest`."""

import tomllib

import pytest
from support.project import git, sha256, tar

from winwheels.fetch import git as fetch_git
from winwheels.fetch import registries

CMAKE = 'build = "cmake"'
DATA = tar({"a": "a\n"})
PIN = f'sha256 = "{sha256(DATA)}"'


def page(server, path, *links):
    server.serve(path, "".join(f"<a href={link}>" for link in links).encode())


def latest(project):
    return {
        one["recipe"]: one["latest"] for one in project.ok("outdated", "--json").json["outdated"]
    }


def test_the_latest_sdist_is_neither_yanked_nor_a_preview(project, server, monkeypatch):
    monkeypatch.setattr(registries, "pypi_indexes", lambda: [f"{server.url}/simple"])
    others = [
        "/hello-2.0rc1.tar.gz",
        "/hello-1.12.tar.gz data-yanked",
        "/hello-1.11-py3-none-any.whl",
    ]
    page(server, "/simple/hello/", "/hello-1.10.tar.gz", "/Hello-1.9.tar.gz", *others)
    server.serve("/hello-1.10.tar.gz", DATA)
    recipe = project.recipe(f'pypi = "Hello-1.0.tar.gz", {PIN}', top=CMAKE)
    project.patch("--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n")
    assert project.ok("outdated").out == "hello 1.0 -> 1.10\n"
    assert project.ok("pin:hello", "--to", "latest").out == "applies  0001-fix.patch\n"
    assert project.ok("outdated", "Hello", "--json").json == {"outdated": [], "not_checked": []}
    project.ok("pin:hello", "--to", "latest")
    assert list(tomllib.loads(recipe.read_text())["versions"]) == ["1.0", "1.10"]


@pytest.mark.git
def test_only_tags_like_the_pinned_one_count(project):
    folder, commit = project.repository("top", {"a": ""})
    for tag in (
        "v1.0",
        "v1.2",
        "v2.0rc1",
        "other-v3.0",
        "v1.0-win.post1",
        "v1.3-win.post2",
        "v4-x",
    ):
        git(folder, "tag", tag)
    source = f"git = '{folder}', commit = '{commit}'"
    project.recipe(f"{source}, tag = 'v1.0'")
    project.recipe(source, name="untagged")
    project.recipe(f"{source}, tag = 'v1.0-win.post1'", name="fork", version="1.0.post1")
    project.recipe("git = '../..', commit = 'HEAD'", name="own", version="checkout")
    assert latest(project) == {"hello": "1.2", "untagged": "1.2", "fork": "1.3.post2"}


def test_a_file_is_compared_with_its_neighbours_or_its_forges_tags(project, server, monkeypatch):
    page(server, "/files/", "a-1.0.tar.gz", "a-1.1.tar.gz", "a-doc-2.0.tar.gz", "1.0/", "1.2/")
    project.recipe(f'url = "{server.url}/files/a-1.0.tar.gz", {PIN}', name="a")
    project.recipe(f'url = "{server.url}/files/1.0/b.tar.gz", {PIN}', name="b")
    project.recipe(DATA, name="c")
    project.write("recipes/c/c-1.3.tar.gz", "")
    monkeypatch.setattr(fetch_git, "tags", {f"{server.url}/us/d": ["v1.0", "v1.4"]}.get)
    project.recipe(f'url = "{server.url}/us/d/archive/refs/tags/v1.0.tar.gz", {PIN}', name="d")
    project.recipe(f'url = "{server.url}/us/d/releases/download/v1.0/e.zip", {PIN}', name="e")
    assert latest(project) == {"a": "1.1", "b": "1.2", "c": "1.3", "d": "1.4", "e": "1.4"}


def test_a_recipe_that_cannot_be_checked_is_named_and_hides_no_other(project, server):
    project.recipe(DATA, name="behind")
    project.write("recipes/behind/behind-2.0.tar.gz", "")
    project.recipe(f'url = "{server.url}/nightly.zip", {PIN}', name="fixed")
    project.write("recipes/broken/recipe.toml", "[")
    assert "fixed was not checked" in project.ok("outdated").err
    assert "give it to --to" in project.fails("pin:fixed", "--to", "latest")
    project.recipe(f'url = "{server.url}/gone/hello-1.0.zip", {PIN}')
    result = project.run("outdated", "--json")
    assert result.code == 1 and len(result.json["outdated"]) == 1
    assert [one["recipe"] for one in result.json["not_checked"]] == ["broken", "fixed", "hello"]


def test_an_old_releases_exact_test_requirements_do_not_bind_the_new_one(project, monkeypatch):
    monkeypatch.setattr("winwheels.pin.requirements.resolve", lambda wanted, held: wanted)
    wants = ["pytest==7.4.4", "six>=1"]
    recipe = project.recipe(DATA, f"smoke-requires = {wants}", top=CMAKE)
    project.write("recipes/hello/hello-2.0.tar.gz", DATA)
    project.ok("pin:hello", "--to", "latest")
    versions = tomllib.loads(recipe.read_text())["versions"].values()
    assert [one["smoke-requires"] for one in versions] == [wants, ["pytest", "six>=1"]]

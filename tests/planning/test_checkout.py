"""A recipe in its project's own repository."""

import tomllib

import pytest
from support.project import git

from winwheels.formats.stated import Stated
from winwheels.system import places

pytestmark = pytest.mark.git
# With the other host's toolchain the backend cannot be asked, so no compiler is downloaded.
UNASKED = ("--toolchain", "msvc" if places.HOST == "linux" else "mingw-cross")
BACKEND = '[build-system]\nrequires = []\nbuild-backend = "own"\n'
STATIC = BACKEND + '[project]\nname = "hello"\nversion = "1.0"\n'
DYNAMIC = BACKEND + '[project]\nname = "hello"\ndynamic = ["version"]\n'
RECIPE = '[versions.checkout]\nsources = [{ git = "../..", commit = "HEAD" }]\n'


def commit(project, *tags):
    git(project.folder, "add", "-A")
    git(project.folder, "commit", "--allow-empty", "-m", "more")
    for tag in tags:
        git(project.folder, "tag", "-a", "-m", "a release", tag)
    return git(project.folder, "rev-parse", "HEAD")


def start(project, pyproject, *tags, recipe=RECIPE):
    git(project.folder, "init")
    project.write("pyproject.toml", pyproject)
    if recipe:
        project.write("recipes/hello/recipe.toml", recipe)
    return commit(project, *tags)


def planned(project, *words):
    return project.ok("plan:hello", "--json", "--toolchain", "msvc", *words).json


def version(project, *words):
    return planned(project, *words)["wheel"].split("-")[1]


def test_new_writes_a_recipe_that_follows_the_tags(project):
    first = start(project, STATIC, "v1.0", recipe="")
    assert "Leave out --version" in project.fails("new", ".", "--version", "1.0")
    project.ok("new", ".", *UNASKED)
    written = tomllib.loads((project.folder / "recipes/hello/recipe.toml").read_text())
    assert written == tomllib.loads(RECIPE)
    assert project.ok("release", "--list").out.split() == ["hello"]
    assert (version(project), planned(project)["sources"][0]["commit"]) == ("1.0", first)

    project.write("pyproject.toml", STATIC.replace("1.0", "1.1"))
    assert version(project) == "1.1+dev"
    assert "pyproject.toml is not committed" in planned(project)["remark"]
    second = commit(project)
    assert (version(project), planned(project)["sources"][0]["commit"]) == ("1.1+dev", second)
    git(project.folder, "tag", "v1.1")
    assert version(project) == version(project, "--version", "1.1") == "1.1"
    assert version(project, "--source", ".") == "1.1+dev"
    assert "has no version 1.0" in project.fails("plan:hello", "--version", "1.0")

    commit(project, "v1.2")
    assert "tag v1.2, and its pyproject.toml has the version 1.1" in project.fails("plan:hello")


def test_new_finds_the_top_of_the_repository_or_says_that_there_is_none(project, monkeypatch):
    project.write("python/setup.cfg", "[metadata]\nname = Hello\n")
    project.write("python/pyproject.toml", BACKEND)
    monkeypatch.chdir(project.folder / "python")
    assert "not in a git checkout" in project.fails("new", ".")
    git(project.folder, "init")  # and no commit yet
    project.ok("new", ".", *UNASKED)
    written = tomllib.loads((project.folder / "python/recipes/hello/recipe.toml").read_text())
    assert written["subdirectory"] == "python"
    assert written["versions"]["checkout"]["sources"][0]["git"] == "../../.."
    assert version(project) == "0.0.dev0+dev"


def test_only_what_may_be_source_makes_a_checkout_a_changed_one(project):
    project.write(".gitignore", "*.log\n")
    start(project, STATIC, "v1.0")
    for name in (
        "a.log",
        "artifacts/a",
        "old/a.manifest.json",
        "old/simple/a",
        "recipes/hello/smoke/a.py",
    ):
        project.write(name, "")
    assert version(project) == "1.0"
    project.write("new.c", "")
    assert version(project) == "1.0+dev"
    project.ok("patch:hello")
    assert set(project.files()) == {".gitignore", "new.c", "pyproject.toml"}


@pytest.mark.parametrize(
    ("tags", "settings", "released", "next_one"),
    [
        (["v1", "v1.4rc1", "v1.4"], "", "1.4", "1.5.dev1+dev"),
        (["hello-2.0rc1", "other-3.0"], "", "2.0rc1", "2.0rc2.dev1+dev"),
        (["py3/v1.2.3"], '[tool.versioneer]\ntag_prefix = "py3/v"', "1.2.3", "1.2.4.dev1+dev"),
        (["other-3.0", "nightly"], "", "0.0.dev0+dev", "0.0.dev0+dev"),
    ],
)
def test_a_version_that_comes_from_git(project, tags, settings, released, next_one):
    start(project, DYNAMIC + settings, *tags)
    assert version(project) == released
    assert planned(project)["env"]["SETUPTOOLS_SCM_PRETEND_VERSION"] == released.split("+")[0]
    commit(project)
    assert version(project) == next_one


def test_a_shallow_clone_has_its_submodules_and_gives_versioneer_the_version(project, monkeypatch):
    project.repository("inner", {"inner.c": ""})
    members = {
        "pyproject.toml": DYNAMIC,
        "setup.cfg": "[versioneer]\nversionfile_source = hello/_version.py\n",
        "hello/_version.py": "asks git",
        "recipes/hello/recipe.toml": RECIPE,
    }
    origin, _ = project.repository("hello", members, {"lib": "inner"})
    git(origin, "commit", "--allow-empty", "-m", "more")
    git(origin, "tag", "v2.1")
    git(project.folder, "clone", "--depth=1", "--branch=v2.1", origin.as_uri(), ".")
    project.ok("patch:hello")
    assert "lib/inner.c" in project.files() and "no edits" in project.ok("refresh:hello").err
    exec(project.files()["hello/_version.py"], module := {})
    facts = module["get_versions"]()
    assert (facts["version"], facts["full-revisionid"]) == ("2.1", git(origin, "rev-parse", "HEAD"))


@pytest.mark.parametrize("address", ["../..", "https://example.invalid/Us/hello.git"])
def test_a_recipe_that_pins_an_older_tag_says_so_and_its_hint_mends_it(project, address):
    first = start(project, DYNAMIC, "v1.0", recipe="")
    git(project.folder, "remote", "add", "origin", "git@example.invalid:us/hello")
    project.recipe(f'git = "{address}", tag = "v1.0", commit = "{first}", exclude = ["docs"]')
    commit(project)
    assert planned(project)["remark"] == ""
    commit(project, "v1.1")
    said = project.ok("plan:hello").out
    assert "pins v1.0 of its own repository, and this checkout has the newer tag v1.1" in said
    assert "pin:hello --to checkout`" in said
    project.ok("pin:hello", "--to", "checkout", *UNASKED)
    commit(project, "v1.2")
    assert (version(project), version(project, "--version", "1.0")) == ("1.2", "1.0")
    assert "docs" in planned(project)["sources"][0]["exclude"]


def test_only_a_first_source_on_this_machine_can_be_a_checkout(project):
    project.recipe('git = "https://example.invalid/a.git", commit = "HEAD"')
    assert "only for a checkout on this machine" in project.fails("plan:hello")
    project.recipe('git = "a", commit = "HEAD" }, { git = "b", commit = "HEAD"')
    assert "only the first source" in project.fails("plan:hello")
    project.recipe('git = "gone", commit = "HEAD"')
    assert "which is not a folder" in project.fails("plan:hello")


@pytest.mark.parametrize(
    "members",
    [
        {"setup.py": 'import setuptools\r\nsetuptools.setup(name="a", version="1.2")'},
        {"setup.py": "\ufeffV = '1.2'  # ours\nsetup(version=V)"},
        {"setup.cfg": "[metadata]\nversion = attr: a.V", "src/a/__init__.py": "V: str = '1.2'"},
        {"pyproject.toml": "tool.setuptools.dynamic.version.file = ['V']", "V": "1.2\n"},
        {"pyproject.toml": "tool.hatch.version.path = 'a.py'", "a.py": '__version__ = "1.2"'},
        {
            "pyproject.toml": "build-system.build-backend = 'mesonpy'",
            "meson.build": "project('a', meson_version: '>=1', version: '1.2')",
        },
        {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.26)\nproject(a VERSION 1.2)"},
    ],
)
def test_a_version_is_read_where_backends_read_it(project, members):
    for name, text in members.items():
        project.write(name, text)
    assert str(Stated(project.folder).likely_version) == "1.2"

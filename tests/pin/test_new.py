"""`new`, on an index, archives and repositories of the tests' own."""

import tomllib

import pytest
from support import sources
from support.project import git, sha256, tar

from winwheels.errors import FetchError
from winwheels.fetch import registries
from winwheels.formats.lock import read_lock
from winwheels.pin import new
from winwheels.system import credentials, places

# With the other host's toolchain the backend cannot be asked, so no compiler is downloaded.
UNASKED = ("--toolchain", "msvc" if places.HOST == "linux" else "mingw-cross")
BACKEND = '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]\n'


def sdist(version, **more):
    facts = f"Metadata-Version: 2.4\nName: Say_Hello\nVersion: {version}\n"
    return tar({"PKG-INFO": facts, "pyproject.toml": BACKEND, "tests/test_a.py": ""} | more)


def written(project, name):
    return tomllib.loads((project.folder / "recipes" / name / "recipe.toml").read_text())


@pytest.fixture
def index(project, server, monkeypatch):
    releases = {"1.0": "", "1.1": "", "1.2": "data-yanked", "2.0rc1": ""}
    links = ['<a href="/say_hello-0.9-py3-none-any.whl">', '<a href="/say_hello-0.1.egg">']
    for version, marks in releases.items():
        url = server.serve(f"/say_hello-{version}.tar.gz", data := sdist(version))
        links.append(f'<a href="{url}#sha256={sha256(data)}" {marks}>')
    server.serve("/simple/say-hello/", "".join(links).encode())
    monkeypatch.setattr(registries, "pypi_indexes", lambda: [f"{server.url}/simple"])
    return server


@pytest.mark.parametrize(
    ("typed", "version"),
    [("say.Hello", "1.1"), ("say_hello<1.1", "1.0"), ("say-hello==1.2", "1.2")],
)
def test_a_requirement_gives_the_release_that_pip_would_take(project, index, typed, version):
    assert project.ok("new", typed, *UNASKED).out.strip().endswith("recipe.toml")
    file = f"say_hello-{version}.tar.gz"
    assert written(project, "say-hello") == {
        "smoke-tests": ["tests"],
        "versions": {
            version: {"sources": [{"pypi": file, "sha256": sha256(index.files[f"/{file}"])}]}
        },
    }
    assert project.ok("plan:Say_Hello", "--json").json["smoke_tests"] == ["tests"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["say-hello==3"], "There are 2.0rc1, 1.2, 1.1, 1.0, 0.9."),
        (["say-hello==0.9"], "only wheels"),
        (["say-helo"], "No index lists a file of the project 'say-helo'"),
        (["say hello"], "not a requirement or an address"),
        (["hello-1.0-py3-none-any.whl"], "is a wheel"),
        (["git+https://example.invalid/hello.git"], "names no tag"),
        (["say-hello", "--name", "../up"], "cannot be a recipe's name"),
        (["say-hello", "--name", "TVM_ffi"], "already a recipe tvm-ffi"),
        (["say-hello", "--version", "latest"], "not a version"),
        (["say-hello", "--subdirectory", ".."], "leaves its folder"),
        (["say-hello", "--subdirectory", "tests"], "no pyproject.toml, setup.py or CMakeLists.txt"),
    ],
)
def test_what_cannot_be_pinned_is_refused_and_nothing_is_written(project, index, words, said):
    assert said in project.fails("new", *words, *UNASKED)
    assert list(project.folder.iterdir()) == []


@pytest.mark.parametrize(
    "form",
    [
        "http://me:SECRET@HOST/hello-1.0.tar.gz",
        "http://SECRET@HOST/hello-1.0.tar.gz",
        "hello @ git+http://SECRET@HOST/hello.git@v1.0",
        "http://HOST/hello-1.0.tar.gz?private_token=SECRET",
        "http://HOST/hello-1.0.tar.gz?ref=v1&X-Amz-Signature=SECRET",
        "http://HOST/hello-1.0.tar.gz?k=SECRET0123456789",
        "http://HOST/hello-1.0.tar.gz#access%5Ftoken=SECRET",
        "http://HOST/glpat-SECRETSECRETSECRET/hello-1.0.tar.gz",
        "http://HOST/t/ab-SECRET-0123456789/hello-1.0.tar.gz",
        "http://HOST/SECRET-of-a-variable/hello-1.0.tar.gz",
    ],
)
def test_an_address_with_a_credential_is_refused_and_not_repeated(
    project, server, monkeypatch, form
):
    monkeypatch.setenv("REGISTRY_TOKEN", "SECRET-of-a-variable")
    said = project.fails("new", form.replace("HOST", server.url.removeprefix("http://")))
    assert "which the recipe would show to all" in said and "SECRET" not in said
    assert list(project.folder.iterdir()) == server.requests == []


@pytest.mark.parametrize(
    "address",
    [
        "https://a.invalid/archive.tar.gz?sha=1f82c0f4a2b11f82c0f4a2b1&format=tgz",
        "https://a.invalid/?p=hello.git;a=snapshot;h=1f82c0f4a2b11f82c0f4a2b1;sf=tgz",
        "https://a.invalid/packages/source/t/tokenizers/tokenizers-1.0.tar.gz",
        "https://a.invalid/files/1f/82/c0f4a2b11f82c0f4a2b1/hello-1.0.tar.gz#sha256=1f82c0f4a2b11f82c0f4",
        "git+ssh://git@a.invalid/hello.git@v1.0",
        "git@a.invalid:us/hello.git@v1.0",
    ],
)
def test_a_commit_or_the_user_of_ssh_is_no_credential(address):
    assert credentials.kind_in(address) == ""


def test_a_recipe_does_not_show_the_way_to_the_users_home(project, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(project.root / "anna"))
    project.ok("new", project.write(project.root / "anna/hello-1.0.tar.gz", tar(sources.PLAIN)))
    (source,) = written(project, "hello")["versions"]["1.0"]["sources"]
    assert source["url"] == "hello-1.0.tar.gz"
    assert (
        sha256((project.folder / "recipes/hello" / source["url"]).read_bytes()) == source["sha256"]
    )


@pytest.mark.parametrize("name", ["recipe.toml", "smoke/test_mine.py"])
def test_a_failure_takes_nothing_away_that_was_saved_meanwhile(project, monkeypatch, name):
    def failing(*_):
        project.write(f"recipes/hello/{name}", "mine")
        raise FetchError("No network.", "")

    monkeypatch.setattr(new, "lock_source", failing)
    project.fails("new", project.write("hello-1.0.tar.gz", tar(sources.PLAIN)))
    left = [path for path in (project.folder / "recipes").rglob("*") if path.is_file()]
    assert [path.read_text() for path in left] == ["mine"]


def test_a_failure_while_locking_leaves_nothing(project, index):
    needy = sdist("1.0", **{"pyproject.toml": BACKEND.replace("[]", '["absent"]')})
    assert "absent" in project.fails("new", index.serve("/a.tar.gz", needy), *UNASKED)
    assert list(project.folder.iterdir()) == []


def test_it_never_overwrites(project, index):
    notes = project.write("recipes/say-hello/notes.txt", "mine")
    assert "is already there" in project.fails("new", "say-hello", *UNASKED)
    project.ok("new", "say-hello==1.0", "--name", "other", *UNASKED)
    before = written(project, "other")
    assert before["distribution"] == "say-hello"
    assert "pin:other --to 1.1" in project.fails("new", "say-hello", "--name", "other", *UNASKED)
    assert written(project, "other") == before and notes.read_text() == "mine"


def test_an_archive_is_pinned_by_hash_and_named_by_its_address(project, server):
    url = server.serve("/me/hello/archive/refs/tags/v1.0.tar.gz", data := tar(sources.PLAIN))
    project.ok("new", url)
    assert written(project, "hello") == {
        "build": "cmake",
        "versions": {"1.0": {"sources": [{"url": url, "sha256": sha256(data)}]}},
    }
    project.ok("new", project.write("my files/b64-2.5.tar.gz", data))
    (source,) = written(project, "b64")["versions"]["2.5"]["sources"]
    assert source["url"] == "../../my files/b64-2.5.tar.gz"


@pytest.mark.git
def test_a_tag_is_pinned_by_commit(project):
    folder, commit = project.repository("hello", {"python/pyproject.toml": BACKEND})
    git(folder, "tag", "-a", "-m", "a release", "release/v1.0")
    assert "no tag main" in project.fails("new", folder, "--tag", "main")
    typed = f"git+{folder.as_uri()}@release/v1.0"
    assert "`--subdirectory python`" in project.fails("new", typed)
    project.ok("new", typed, "--subdirectory", "python", *UNASKED)
    (source,) = written(project, "hello")["versions"]["1.0"]["sources"]
    assert source == {"git": "../../../repositories/hello", "commit": commit, "tag": "release/v1.0"}


OWN_BACKEND = """\
import pathlib

def get_requires_for_build_wheel(config_settings=None):
    return ["ninja", "iniconfig"]

def prepare_metadata_for_build_wheel(folder, config_settings=None):
    import iniconfig
    (info := pathlib.Path(folder, "hello-1.0.dist-info")).mkdir()
    (info / "METADATA").write_text("Requires-Dist: six\\nRequires-Dist: absent; extra == 'a'\\n")
    return info.name
"""


@pytest.mark.builds
def test_the_backend_is_asked_for_what_only_it_knows(project):
    source = tar({"pyproject.toml": BACKEND, "own.py": OWN_BACKEND})
    project.ok("new", project.write("hello-1.0.tar.gz", source))
    lock = project.folder / "recipes/hello/1.0.lock"
    assert {name: one.wants for name, one in read_lock(lock).sets.items()} == {
        "build win-64": ("iniconfig",),
        "smoke": ("six",),
    }
    before = lock.read_bytes()
    assert "wrote" not in project.ok("pin:hello").err
    assert "did not say" in project.ok("pin:hello", *UNASKED).err
    assert lock.read_bytes() == before

    source = tar({"pyproject.toml": BACKEND, "own.py": "import absent"})
    said = project.fails("new", project.write("broken-1.0.tar.gz", source))
    assert "did not say what else it needs" in said and "absent" in said
    assert written(project, "broken")["versions"]


def test_new_does_not_promise_a_build_while_the_backend_is_unasked(project, index):
    said = " ".join(project.ok("new", "say-hello", *UNASKED).err.split())
    assert "not complete until `doit pin:say-hello`" in said and "builds it" not in said

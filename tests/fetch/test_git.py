import json
import shutil
import subprocess

import pytest
from support.project import git

from winwheels.fetch import git as git_sources
from winwheels.fetch.download import Unavailable
from winwheels.system import files

pytestmark = pytest.mark.git
WHOLE = {"top.c", "third/mid.c", "third/deep/leaf.c", ".gitmodules", "third/.gitmodules"}


@pytest.fixture
def nested(project):
    project.repository("leaf", {"leaf.c": "leaf\n"})
    project.repository("mid", {"mid.c": "mid\n"}, {"deep": "leaf"})
    folder, commit = project.repository("top", {"top.c": "top\n"}, {"third": "mid"})
    git(folder, "tag", "-a", "v1.0", "-m", "one")
    project.top, project.commit = folder, commit
    project.pin = f"git = '{folder}', commit = \"{commit}\""
    project.recipe(project.pin)
    return project


def test_the_pinned_commit_comes_with_its_submodules_whatever_came_later(nested):
    nested.write(nested.top / "top.c", "later\n")
    git(nested.top, "commit", "-am", "later")
    report = nested.ok("patch:hello", "--json").json
    assert set(nested.files()) == WHOLE and nested.files()["top.c"] == b"top\n"
    assert list(report["submodules"]) == ["top/third", "top/third/deep"]


def test_submodules_can_be_chosen(nested):
    nested.recipe(f"{nested.pin}, submodules = false")
    nested.ok("patch:hello")
    assert set(nested.files()) == {"top.c", ".gitmodules"}
    nested.recipe(f'{nested.pin}, submodules = ["thrid"]')
    assert "Did you mean 'third'?" in nested.fails("patch:hello")


@pytest.mark.parametrize(
    ("wanted", "taken"),
    [
        (["lib/mid"], "mid a b deep"),
        (["lib/mid/."], "mid"),
        (["lib/mid/ext/a"], "mid a deep"),
        (["lib/mid/ext/a/.", "other"], "mid a other"),
        (["lib/mid", "lib/mid/ext/b"], "mid b"),
        (["lib\\mid\\ext\\a\\deep\\"], "mid a deep"),
    ],
)
def test_only_the_named_nested_submodules_are_downloaded(project, wanted, taken):
    inner = {"a": {"deep": "deep"}, "mid": {"ext/a": "a", "ext/b": "b"}}
    for name in ("deep", "a", "b", "other", "mid"):
        project.repository(name, {f"{name}.c": name}, inner.get(name, ()))
    folder, commit = project.repository("top", {}, {"lib/mid": "mid", "other": "other"})
    pin = f"git = '{folder}', commit = '{commit}', submodules = "
    project.recipe(pin + json.dumps(wanted))
    project.ok("patch:hello")
    assert {path.stem for path in project.tree.rglob("*.c")} == set(taken.split())
    assert len(list(project.root.glob("cache/git/[0-9a-f]*"))) == 1 + len(taken.split())

    project.recipe(pin + '["lib/mid/ext/c"]')
    message = project.fails("patch:hello")
    assert "names lib/mid/ext/c" in message and "Did you mean 'lib/mid/ext/" in message


def test_an_emptied_submodule_is_repaired(nested):
    nested.ok("patch:hello")
    shutil.rmtree(nested.tree / "third")
    assert "third/deep/leaf.c" in nested.ok("patch:hello").err
    assert set(nested.files()) == WHOLE


def test_a_damaged_cache_and_a_killed_fetch_are_repaired(nested):
    leaf = nested.ok("patch:hello", "--json").json["submodules"]["top/third/deep"]
    for pack in git_sources.packs(leaf):
        files.remove(pack)
    nested.write(nested.root / "cache" / "git" / f".{leaf}.partial" / "objects" / "half", "x")
    files.remove(nested.tree)
    nested.ok("patch:hello")
    assert set(nested.files()) == WHOLE


def test_fetch_is_not_done_while_a_submodule_is_missing(nested):
    leaf = nested.root / "repositories" / "leaf"
    leaf.rename(leaf.with_name("away"))
    assert "repositories/leaf at" in nested.fails("patch:hello")
    leaf.with_name("away").rename(leaf)
    nested.ok("patch:hello")
    assert set(nested.files()) == WHOLE


def test_a_tag_must_agree_with_the_commit(nested):
    nested.recipe(f'{nested.pin}, tag = "v1.0"')
    nested.ok("patch:hello")
    git(nested.top, "commit", "--allow-empty", "-m", "later")
    git(nested.top, "tag", "-f", "v1.0")
    message = nested.fails("patch:hello", "--quick")
    assert (
        f"pinned {nested.commit}" in message
        and f"tagged {git(nested.top, 'rev-parse', 'HEAD')}" in message
    )


def test_the_users_git_settings_change_nothing(project, monkeypatch):
    folder, _ = project.repository(
        "top", {"real.h": "a\nb\n", ".gitattributes": "*.h export-ignore\n"}
    )
    blob = subprocess.run(
        ["git", "hash-object", "-w", "--stdin"],
        cwd=folder,
        input="real.h",
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    git(folder, "update-index", "--add", "--cacheinfo", f"120000,{blob.strip()},api.h")
    git(folder, "commit", "-m", "a link")
    monkeypatch.setenv(
        "GIT_CONFIG_GLOBAL", str(project.write("config", "[core]\nautocrlf=true\nsymlinks=false\n"))
    )
    project.recipe(f"git = '{folder}', commit = \"{git(folder, 'rev-parse', 'HEAD')}\"")
    project.ok("patch:hello")
    assert project.files()["api.h"] == project.files()["real.h"] == b"a\nb\n"


def test_a_file_in_lfs_is_refused_by_name_until_it_is_excluded(project):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
    members = {"model.bin": pointer, "sample.txt": pointer, ".gitattributes": "*.bin filter=lfs\n"}
    folder, commit = project.repository("top", members)
    project.recipe(f"git = '{folder}', commit = '{commit}'")
    assert "Git LFS, so its commit has only pointers to them: model.bin." in project.fails(
        "patch:hello"
    )
    project.recipe(f"git = '{folder}', commit = '{commit}', exclude = ['*.bin']")
    project.ok("patch:hello")
    assert set(project.files()) == {"sample.txt", ".gitattributes"}


def test_the_commits_own_attributes_give_what_git_checks_out(project):
    rules = "*.bat text eol=crlf\n*.auto text=auto eol=crlf\n*.id ident\n"
    rules += "*.rc working-tree-encoding=UTF-16LE-BOM\n"
    members = {"a.bat": "a\nb\n", "t.auto": "a\n", "b.auto": "\0\n", "v.id": "$Id$\n", "c": "c\n"}
    members |= {"r.rc": "\ufeffé\n".encode("utf-16-le"), "d/.gitattributes": "*.bat -text\n"}
    members |= {"d/a.bat": "a\n", ".gitattributes": rules, "._kept": ""}
    folder, commit = project.repository("top", members)
    git(project.root, "clone", folder, "clone")
    project.recipe(f"git = '{folder}', commit = '{commit}'")
    project.ok("patch:hello")
    assert project.files() == {n: (project.root / "clone" / n).read_bytes() for n in members}
    assert project.files()["a.bat"] == b"a\r\nb\r\n"


def test_a_local_clone_stands_in_for_a_server_that_cannot_be_reached(nested, server, monkeypatch):
    git(nested.root, "clone", "--recurse-submodules", nested.top, "clone")
    nested.recipe(f'git = "{server.url}/top", commit = "{nested.commit}"')
    message = nested.fails("patch:hello")
    assert f"{server.url}/top at {nested.commit}" in message and "local clone" in message
    monkeypatch.setenv("WINWHEELS_MIRROR", str(nested.root / "clone"))
    nested.ok("patch:hello", "--offline")
    assert set(nested.files()) == WHOLE


def test_an_exported_mirror_stands_in_too(nested, server, monkeypatch):
    commits = nested.ok("patch:hello", "--json").json["submodules"].values()
    for commit in (nested.commit, *commits):
        git_sources.export(commit, nested.root / "mirror")
    for gone in ("cache", "repositories", "w"):
        files.remove(nested.root / gone)
    monkeypatch.setenv("WINWHEELS_MIRROR", str(nested.root / "mirror"))
    nested.ok("patch:hello", "--offline")
    assert set(nested.files()) == WHOLE


@pytest.fixture
def plain(project, monkeypatch):
    monkeypatch.setattr(git_sources, "_WAITS", (0, 0))
    project.top, commit = project.repository("top", {"top.c": "top\n"})
    project.recipe(f"git = '{project.top}', commit = \"{commit}\"")
    return project


def test_the_refs_of_pull_requests_are_never_downloaded(plain, monkeypatch):
    git(plain.top, "update-ref", "refs/pull/1/head", "HEAD")
    monkeypatch.setenv("GIT_TRACE_PACKET", str(trace := plain.root / "packets"))
    plain.ok("patch:hello")
    assert "ls-refs" in trace.read_text() and "refs/pull/1" not in trace.read_text()


@pytest.mark.parametrize(
    ("errors", "depths", "passes"),
    [
        (["fatal: early EOF"], [True, True], True),
        (["fatal: early EOF"] * 3, [True, True, True], False),
        (["error: Server does not allow request for unadvertised object"], [True, False], True),
    ],
)
def test_all_history_is_fetched_only_from_a_server_that_refuses_less(
    plain, monkeypatch, errors, depths, passes
):
    real, fetches = git_sources.run, []

    def failing(repository, *words, **options):
        if words[0] == "fetch":
            fetches.append("--depth=1" in words)
            if len(fetches) <= len(errors):
                raise Unavailable(errors[len(fetches) - 1])
        return real(repository, *words, **options)

    monkeypatch.setattr(git_sources, "run", failing)
    assert (plain.run("patch:hello").code == 0, fetches) == (passes, depths)

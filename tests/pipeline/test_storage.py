"""`doit cache`, always on a cache and a work root of the test's own."""

import os
import shutil
import time

import pytest
from support import sources

from winwheels.system import files, places
from winwheels.workdir import leases


@pytest.fixture
def stocked(project):
    """A real work tree and download. The kit and the cached objects are stand-ins."""
    project.recipe(sources.PLAIN)
    project.ok("patch:hello")
    for name in ("ccache/a/b/oldR", "ccache/a/b/newR"):
        project.write(places.cache() / name, "x" * 1000)
    project.write(places.tools() / "compiler-0123456789/bin/clang", "x" * 1000)
    return project


def held(project, *words):
    return {one["name"]: one for one in project.ok("cache", *words, "--json").json["holdings"]}


def kinds(project):
    return {one["kind"] for one in held(project).values()}


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def test_it_lists_what_is_held_and_removes_nothing(stocked):
    assert kinds(stocked) == {"work", "tools", "downloads", "ccache"}
    assert held(stocked)["ccache"]["size"] == 2000
    row = next(line for line in stocked.ok("cache").out.splitlines() if line.startswith("ccache"))
    assert row.split() == ["ccache", "ccache", "2", "KiB", "today"]
    assert "would prune 2 KiB" in stocked.ok("cache", "--prune", "ccache", "--dry-run").out
    assert kinds(stocked) == {"work", "tools", "downloads", "ccache"}


def test_it_prunes_by_kind_or_name_and_the_next_build_starts_afresh(stocked):
    stocked.ok("cache", "--prune", "Downloads", "compiler-0123456789")
    assert kinds(stocked) == {"work", "ccache"}
    stocked.ok("cache", "--prune", "all")
    assert not kinds(stocked)
    assert "4 files written" in stocked.ok("patch:hello").err


def test_by_default_only_what_lay_unused_for_a_month_goes(stocked):
    root = stocked.tree.parents[1]
    age(places.cache() / "ccache/a/b/oldR", 31)
    age(root, 31)
    stocked.ok("patch:hello")  # up to date, and yet a use
    assert [(n, h["pruned"]) for n, h in held(stocked, "--prune").items() if h["pruned"]] == [
        ("ccache", 1000)
    ]
    age(root, 8)
    stocked.ok("cache", "--prune", "--older-than", "9 days")
    assert root.exists()
    stocked.ok("cache", "--prune", "--older-than", "7d")
    assert not root.exists() and (places.cache() / "ccache/a/b/newR").exists()


@pytest.mark.parametrize(
    "where", ["t/src/add.c", "t/src/new.c", "replaced/then/add.c", "t/src/.git", "t/notes.txt"]
)
@pytest.mark.parametrize("hidden", [False, True], ids=["", "killed in its smoke test"])
def test_hand_edits_go_only_when_asked(stocked, where, hidden):
    root = stocked.tree.parents[1]
    edit = stocked.write(root / where, "mine")
    if hidden:
        files.move(root / "t", root / "t-hidden")
    said = stocked.ok("cache", "--prune", "all").out
    assert "edits in" in said and edit.name in said and edit.read_text() == "mine"
    stocked.ok("cache", "--prune", "work", "--discard-edits")
    assert not root.exists()


def test_a_copy_with_other_times_has_no_edits(stocked, monkeypatch):
    copy = shutil.copytree(stocked.work, stocked.root / "copy", copy_function=shutil.copyfile)
    monkeypatch.setenv("WINWHEELS_WORK", str(copy))
    stocked.ok("cache", "--prune", "work")
    assert not list(copy.glob("hello-*")) and stocked.tree.exists()


def test_nothing_goes_that_a_build_holds_even_one_in_another_work_root(stocked, monkeypatch):
    root = stocked.tree.parents[1]
    with files.locked(root):  # as a running build has it; its lease is there since `patch:hello`
        everything = held(stocked, "--prune", "all", "--discard-edits")
        assert {(one["kept"], one["pruned"]) for one in everything.values()} == {("in use", 0)}
        monkeypatch.setenv("WINWHEELS_WORK", str(stocked.root / "other"))
        stocked.ok("cache", "--prune", "all")
        assert {"downloads", "ccache"} <= kinds(stocked)
    stocked.ok("cache", "--prune", "all")
    assert not kinds(stocked)


def test_tools_stay_while_a_smoke_test_or_a_download_has_no_work_tree(stocked):
    for held_thing in (stocked.work / "only-smoke", places.cache() / "incoming" / ("0" * 64)):
        with files.locked(held_thing):
            assert not stocked.ok("cache", "--prune", "tools", "--json").json["pruned"]


def test_the_work_tree_of_a_needed_recipe_stays(stocked):
    root = stocked.tree.parents[1]
    with files.locked(stocked.work / "user"):
        leases.take(stocked.work / "user", [root])
        assert held(stocked, "--prune", "work")[root.name]["kept"] == "in use"
    assert root.exists()


def test_what_is_not_ours_is_left_alone(stocked):
    theirs = [stocked.work / "notes/stamps/penny.png", places.tools() / "mine/x"]
    theirs += [places.cache() / name for name in ("files/letter.txt", "ccache/ccache.conf", "x")]
    for path in theirs:
        stocked.write(path, "theirs")
    stocked.ok("cache", "--prune", "all", "--discard-edits")
    assert all(path.exists() for path in theirs) and not kinds(stocked)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--prune", "tools", "wrok"], "Did you mean 'work'?"),
        (["--prune", "../project"], "Nothing that `doit cache` lists"),
        (["--prune", "all", "--older-than", "30"], "Write 30d"),
        (["--prune", "all", "--older-than", ""], "Write 30d"),
        (["--older-than", "30d"], "Add --prune."),
    ],
)
def test_a_wrong_word_prunes_nothing(stocked, words, said):
    assert said in stocked.fails("cache", *words)
    assert len(kinds(stocked)) == 4

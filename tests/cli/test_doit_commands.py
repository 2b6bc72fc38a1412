"""doit's own commands and options, which work on the stages' stamps."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.sources import FIX, PLAIN

CMAKE = 'build = "cmake"\n'
STALE = "--- a/add.c\n+++ b/add.c\n@@ -2 +2 @@\n-not there\n+new\n"


@pytest.fixture
def hello(project):
    project.recipe(PLAIN, top=CMAKE)
    return project


def test_list_has_a_row_for_each_command_and_with_all_for_each_recipe(hello):
    names = hello.ok("list", "--quiet").out.split()
    assert {"build", "doctor"} <= set(names) and not any(":" in name for name in names)
    assert "build:hello" in hello.ok("list", "--all", "build").out


def test_list_shows_dependencies_and_what_is_up_to_date(hello):
    hello.recipe(PLAIN, name="top", top=CMAKE + 'needs = [{ recipe = "hello" }]')
    listed = hello.ok("list", "--quiet", "--deps", "compile:top").out
    assert listed.split("\n")[1:3] == [" -  patch:top", " -  build:hello --version 1.0"]
    hello.ok("patch:hello")
    rows = hello.ok("list", "--quiet", "--status").out.splitlines()
    assert [row.split()[1] for row in rows if row[0] == "U"] == ["fetch:hello", "patch:hello"]


def test_info_says_whether_a_stage_would_run_and_why(hello):
    before = hello.run("info", "patch:hello")
    assert before.code == 1 and "it has not run" in before.out
    assert not hello.work.exists()
    hello.ok("patch:hello")
    assert re.search(r"status +: up-to-date", hello.ok("info", "patch:hello").out)
    assert hello.run("info", "patch:hello", "--quick").code == 1
    hello.patch(FIX)
    assert "0001-fix.patch is new" in hello.run("info", "patch:hello").out
    assert "patch:hello is not up to date" in hello.run("info", "wheel:hello").out
    assert b"a - b" in hello.files()["add.c"]


def test_forget_makes_that_stage_run_again(hello):
    hello.ok("patch:hello")
    hello.ok("forget", "patch:hello")
    said = hello.ok("patch:hello").err
    assert "fetch   up to date" in said and "0 patches applied" in said
    hello.ok("forget", "--follow-sub", "patch:hello")
    assert "up to date" not in hello.ok("patch:hello").err


def test_always_runs_stages_that_are_up_to_date(hello):
    hello.ok("patch:hello")
    assert hello.ok("-a", "patch:hello").err.count("again, because -a was given") == 2


def test_clean_removes_the_source_tree_unless_it_has_hand_edits(hello):
    hello.ok("patch:hello")
    tree, untouched = hello.tree, hello.files()
    assert f"would remove {tree}" in hello.ok("clean", "--dry-run", "patch:hello").out
    assert hello.files() == untouched
    hello.ok("clean", "patch:hello")
    assert not tree.exists()
    hello.ok("patch:hello")
    assert hello.files() == untouched

    hello.write(tree / "add.c", "mine")
    assert "hand edits: add.c" in hello.ok("clean", "--clean-dep", "build:hello").out
    assert hello.files() == untouched | {"add.c": b"mine"}


@pytest.mark.builds
def test_after_clean_a_build_makes_the_same_wheel_again(hello):
    wheel = Path(hello.ok("build:hello").out.strip())
    first, build_tree = wheel.read_bytes(), hello.tree.with_name("b")
    hello.ok("info", "build:hello")
    hello.ok("clean", "build:hello")
    assert not hello.artifacts and build_tree.exists()
    hello.ok("clean", "compile:hello", "wheel:hello")
    assert not build_tree.exists() and hello.tree.exists()
    hello.ok("build:hello")
    assert wheel.read_bytes() == first

    wheel.write_bytes(b"another build's")
    hello.ok("clean", "build:hello")
    assert hello.artifacts == [wheel]


def test_continue_goes_on_with_the_other_goals(hello):
    hello.recipe(PLAIN, name="other", top=CMAKE)
    hello.patch(STALE)
    assert hello.run("patch:hello", "patch:other").code == 1
    assert not list(hello.work.glob("other-*"))
    result = hello.run("--continue", "patch:hello", "patch:other")
    assert result.code == 1 and list(hello.work.glob("other-*/t/src/add.c"))
    assert result.err.endswith("1 of 2 goals not reached: patch:hello\n")


@pytest.mark.parametrize(
    "words",
    [
        "forget",
        "forget --all",
        "forget doctor",
        "clean",
        "clean --clean-all",
        "clean verify:hello",
        "dumpdb",
        "ignore patch:hello",
        "reset-dep",
        "strace patch:hello",
        "-s patch:hello",
        "-n 2 -P thread patch:hello",
        "-n 2 rehearse:hello",
        "-a doctor",
    ],
)
def test_what_cannot_work_is_refused_in_one_line(hello, words):
    result = hello.run(*words.split())
    assert (result.code, result.out) == (2, "")
    assert re.fullmatch("error: .+\n", result.err)
    assert not hello.work.exists()


@pytest.mark.skipif(not shutil.which("bash") or sys.platform == "win32", reason="not run: no bash")
def test_bash_completes_commands_and_recipes(hello, monkeypatch):
    monkeypatch.setenv("WINWHEELS_PROGRAM", "winwheels")
    monkeypatch.setattr(sys, "argv", ["__main__.py"])
    stand_ins = f"""
        winwheels() {{ "{sys.executable}" -m winwheels "$@"; }}
        # Two functions of the bash-completion package, which need not be installed.
        _get_comp_words_by_ref() {{ words=("${{typed[@]}}"); cword=$((${{#typed[@]}} - 1)); cur=${{typed[-1]}}; }}
        __ltrim_colon_completions() {{ :; }}
        tab() {{ typed=(winwheels "$@"); _winwheels; echo "${{COMPREPLY[@]}}"; }}
    """
    script = f"{stand_ins}\n{hello.ok('tabcompletion').out}\ntab fo; tab bu; tab clean build:he"
    said = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    assert said.stdout.splitlines() == ["forget", "build", "build:hello"]


@pytest.mark.builds
def test_verbose_shows_the_tools_output_inside_each_stages_fold(hello, monkeypatch):
    assert "Building C object" not in hello.ok("compile:hello").err
    hello.patch(FIX)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    said = hello.ok("compile:hello", "--verbose").err
    folds = dict(
        re.findall(r"^::group::(\w+) hello 1.0.*?\n(.*?)^::endgroup::$", said, re.S | re.M)
    )
    assert list(folds) == ["patch", "compile"]
    assert re.search(r"\| \[1/\d\] Building C object", folds["compile"])


def test_list_ends_with_the_recipes(hello):
    hello.write("recipes/broken/recipe.toml", "not TOML")
    recipes = hello.ok("list").out.partition("build:RECIPE")[2]
    assert re.search(r"(?m)^hello +1\.0$", recipes) and re.search(r"(?m)^libtorch +2\.14", recipes)
    assert re.search(r"(?m)^broken +\(it cannot be read\)$", recipes)

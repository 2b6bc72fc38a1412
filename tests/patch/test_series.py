import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.project import git, link

from winwheels.patch import diff, hunks

FILE = "one\n\ntwo é\nthree\n"
PATCH = (
    "Why: to count.\n\n--- a/f.c\n+++ b/f.c\n@@ -1,4 +1,5 @@\n one\n \n-two é\n+2 é\n+2.5\n three\n"
)
PATCHED = "one\n\n2 é\n2.5\nthree\n"
LINK = "diff --git a/l b/l\nnew file mode 120000\n--- /dev/null\n+++ b/l\n@@ -0,0 +1 @@\n+{}\n\\ No newline\n"
FORMS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last newline": lambda text: text.rstrip("\n").encode(),
}


@pytest.mark.parametrize("target", FORMS)
@pytest.mark.parametrize("saved", FORMS)
def test_however_either_was_saved_the_target_keeps_its_form(project, saved, target):
    project.recipe({"f.c": FORMS[target](FILE)})
    project.patch(FORMS[saved](PATCH))
    project.ok("patch:hello")
    assert project.files() == {"f.c": FORMS[target](PATCHED)}


@pytest.mark.parametrize(
    "patch",
    [
        PATCH.replace("\n \n", "\n\n"),
        PATCH.replace("a/f.c", "old\\f.c\t2026-01-01").replace("b/f.c", "new\\f.c\t2026-01-01"),
        PATCH.replace("a/f.c", "f.c.orig").replace("b/f.c", "f.c"),
        PATCH.replace("-1,4 +1,5", "-90,4 +90,5"),
        f"From 0 Mon\nSubject: x\n---\n f.c | 2 +-\n\ndiff --git a/f.c b/f.c\nindex 1..2 100644\n{PATCH[16:]}-- \n2.39\n",
    ],
    ids=["stripped", "backslashes", "no prefix", "moved", "mail"],
)
def test_a_patch_as_tools_write_it_applies(project, patch):
    project.recipe({"f.c": FILE})
    project.patch(patch, "0001-FIX.PATCH")
    project.ok("patch:hello")
    assert project.files() == {"f.c": PATCHED.encode()}


def test_a_crlf_patch_leaves_no_cr_in_a_file_that_it_adds(project):
    project.recipe({"old.c": "x\n", "gone.c": "y\n"})
    patch = "--- /dev/null\n+++ b/d/new.c\n@@ -0,0 +1,2 @@\n+a\n+b\n--- a/gone.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-y\n"
    patch += "diff --git a/old.c b/moved.c\nsimilarity index 100%\nrename from old.c\nrename to moved.c\n"
    project.patch(patch.replace("\n", "\r\n"))
    project.ok("patch:hello")
    assert project.files() == {"d/new.c": b"a\nb\n", "moved.c": b"x\n"}


@pytest.mark.git
def test_a_patch_applies_below_another_repository(project):
    git(project.root, "init")
    project.recipe({"f.c": FILE})
    project.patch(f"diff --git a/f.c b/f.c\n{PATCH[16:]}")
    project.ok("patch:hello")
    assert project.files() == {"f.c": PATCHED.encode()}


@pytest.mark.parametrize(
    ("patch", "said"),
    [
        ("--- a/f.c\n+++ b/f.c\n@@ -1 +1 @@\n-one\n+one\n", "it changes nothing"),
        ("--- a/f.c\n+++ b/f.c\n@@ -1 +1 @@\n-zero\n+one\n", "is already applied"),
        (
            PATCH + "@@ -9 +9 @@\n-thre\n+3\n",
            "in f.c, hunk 2 (@@ -9 +9 @@) needs a line that the file lacks: thre\n  the nearest is: three",
        ),
        (PATCH.replace("f.c", "F.c"), "the source has no file F.c. Did you mean 'f.c'?"),
        (PATCH.replace("/f.c", "/../f.c"), "outside the source tree"),
        (PATCH.replace(" one", " one "), "only in white space, at 'one '"),
        (PATCH[:-12], "it is cut off, or was edited by hand"),
        (PATCH + "+one more\n", "it is cut off, or was edited by hand"),
        ("", "holds no unified diff"),
        ("@@ -1 +1 @@\n-a\n+b\n", "no --- and +++ lines name its file"),
        ("diff --git a/f.c b/f.c\nGIT binary patch\n", "binary file (b/f.c)"),
        ("diff --git a/sub b/sub\nindex 1..2 160000\n", "the submodule b/sub"),
        ("diff --cc f.c\n", "the diff of a merge"),
        (LINK.format("../out"), "would point outside the tree"),
        ("--- /dev/null\n+++ b/f.c\n@@ -0,0 +1 @@\n+a\n", "which the source already has"),
        ("--- a/twice\n+++ b/twice\n@@ -9 +9 @@\n-x\n+y\n", "fits at lines 1, 2"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_bad_patch_is_named_and_nothing_of_the_series_lands(project, patch, said):
    project.recipe({"f.c": FILE, "twice": "x\nx\n", "g.c": "g\n"})
    project.ok("patch:hello")
    before = project.files()
    project.patch("--- a/g.c\n+++ b/g.c\n@@ -1 +1 @@\n-g\n+G\n", "0001-good.patch")
    project.patch(patch, "0002-bad.patch")
    message = project.fails("patch:hello")
    assert "0002-bad.patch" in message and said in message
    assert project.files() == before


@pytest.mark.parametrize("git_headers", [False, True])
def test_a_patch_without_prefixes_changes_the_files_that_it_names(project, git_headers):
    project.recipe({"f": "old\n", "lib/f": "old\n"})
    parts = {
        "lib/f": "--- lib/f\n+++ lib/f\n@@ -1 +1 @@\n-old\n+new\n",
        "lib/g": "--- /dev/null\n+++ lib/g\n@@ -0,0 +1 @@\n+g\n",
    }
    project.patch("".join(f"diff --git {n} {n}\n" * git_headers + t for n, t in parts.items()))
    project.ok("patch:hello")
    assert project.files() == {"f": b"old\n", "lib/f": b"new\n", "lib/g": b"g\n"}


def test_a_patch_reaches_the_links_to_its_file_and_one_to_a_copy_stays_there(project):
    links = {"inc/v.h": link("../src/v.h"), "own.h": link("src/v.h"), "other": link("src")}
    project.recipe({"src/v.h": "old\n"} | links)
    edit = "--- a/{0}\n+++ b/{0}\n@@ -1 +1 @@\n-{1}\n+{2}\n".format
    project.patch(edit("src/v.h", "old", "new"))
    project.patch(edit("own.h", "new", "own") + edit("other/v.h", "new", "other"), "0002.patch")
    project.ok("patch:hello")
    wanted = {"src/v.h": b"new\n", "inc/v.h": b"new\n", "own.h": b"own\n", "other/v.h": b"other\n"}
    assert project.files() == wanted


def test_a_toolchains_patches_join_the_series_in_name_order(project):
    project.recipe({"f": "0\n"})
    for number, folder in ((1, ""), (2, "msvc/"), (3, "")):
        project.patch(
            f"--- a/f\n+++ b/f\n@@ -1 +1 @@\n-{number - 1}\n+{number}\n",
            f"{folder}000{number}-step.patch",
        )
    project.ok("patch:hello", "--toolchain", "clang-cl")
    assert project.files() == {"f": b"3\n"}
    assert "0003-step.patch does not apply" in project.fails(
        "patch:hello", "--toolchain", "mingw-cross"
    )


TEXTS = st.lists(
    st.sampled_from(["a\n", "b\n", "\n", "-- x\n", "++ y\n", "@@\n", "\\\n", "c"]), max_size=14
).map("".join)


@given(TEXTS, TEXTS)
def test_what_we_write_we_can_apply(old, new):
    text = "".join(hunks.write("f", old.encode(), new.encode()))
    parsed = diff.parse(text)[0].hunks if old != new else []
    assert hunks.apply(old.encode(), parsed) == new.encode()


@given(
    st.integers(0, len(PATCH)), st.integers(0, 9), st.text('@-+ \n\\,0123456789ab/"', max_size=6)
)
def test_a_mangled_patch_applies_or_is_refused(at, length, junk):
    try:
        results = [
            hunks.apply(FILE.encode(), change.hunks)
            for change in diff.parse(PATCH[:at] + junk + PATCH[at + length :])
        ]
    except hunks.BadPatch as error:
        assert str(error)
    else:
        assert all(result.decode() is not None for result in results)


def test_a_patch_is_never_passed_over_in_silence(project):
    project.recipe({"f.c": FILE})
    stray = project.write("patches/hello/1.0.0/0001-fix.patch", PATCH)
    assert "is in no folder of a version" in project.fails("patch:hello")
    stray.unlink()
    project.patch(PATCH, "0001-fix.patch.txt")
    project.ok("patch:hello")
    assert project.files() == {"f.c": PATCHED.encode()}

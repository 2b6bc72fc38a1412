"""From `pin --to` with patches that no longer fit, through the marked tree, to `refresh`."""

import re

from support.project import tar

from winwheels.patch import hunks
from winwheels.system import files, places

LINES = "".join(f"line {number}\n" for number in range(1, 31))
WHY = "Why: a reason\nUpstream: no\n\n"


def diff(name, old, new):
    return "".join(hunks.write(name, old and old.encode(), new and new.encode()))


def edited(text, **lines):
    for name, line in lines.items():
        text = text.replace(f"line {name[1:]}\n", f"{line}\n")
    return text


def move_on(project, old, new, patches):
    project.recipe(old, top='build = "cmake"')
    project.write("recipes/hello/hello-2.0.tar.gz", tar(new))
    for name, text in patches.items():
        project.patch(WHY + text, name)
    return project.ok("pin:hello", "--to", "2.0")


def mend(project, name, *texts):
    """Put the texts in the place of a file's marked blocks."""
    path, replacements = project.tree / name, iter(texts)
    block = re.compile(rb"<{7}.*?>{7}.*?\n", re.DOTALL)
    path.write_bytes(block.sub(lambda _: next(replacements).encode(), path.read_bytes()))


def patches(project):
    return {path.name: path.read_text() for path in project.folder.glob("patches/hello/2.0/*")}


def check_from_nothing(project):
    mended = project.files()
    assert "no edits" in project.ok("refresh:hello").err
    files.remove(project.work)
    project.ok("patch:hello")
    assert project.files() == mended


def test_what_fits_is_applied_and_the_rest_is_marked_where_it_belongs(project):
    upstream = "new\n" * 3 + edited(LINES, _15="renamed 15", _27="fixed 27")
    result = move_on(
        project,
        {"a": LINES, "b": "b\n"},
        {"a": upstream.replace("\n", "\r\n"), "b": "b\n"},
        {
            "0001-a.patch": diff("a", LINES, edited(LINES, _3="ours", _15="ours", _27="fixed 27")),
            "0002-b.patch": diff("b", "b\n", "B\n"),
        },
    )
    assert result.out.endswith(f"applies  0002-b.patch\n{project.tree}\n")
    marks = (
        "<<<<<<< the source\nrenamed 15\n||||||| what 0001-a.patch expects\nline 15\n"
        "=======\nours\n>>>>>>> 0001-a.patch"
    )
    marked = edited(upstream, _3="ours").replace("renamed 15", marks)
    assert project.files() == {"a": marked.replace("\n", "\r\n").encode(), "b": b"B\n"}

    before = patches(project)
    assert "0001-a.patch does not apply" in project.fails("patch:hello")
    assert "still has the marks of stale patches in a." in project.fails("refresh:hello")
    mend(project, "a", "ours, renamed\r\n")
    assert "It stays as it is" in project.ok("pin:hello", "--to", "2.0").err
    assert patches(project) == before

    assert project.ok("refresh:hello").out.strip().endswith("0001-a.patch")
    wanted = edited(upstream, _3="ours").replace("renamed 15", "ours, renamed")
    assert patches(project) == before | {"0001-a.patch": WHY + diff("a", upstream, wanted)}
    assert not list(project.work.glob("*/replaced"))
    check_from_nothing(project)


def test_files_that_upstream_moved_added_or_deleted(project):
    move_on(
        project,
        {"moved": "a\n", "deleted": "d\n", "grown": "g\n"},
        {"lib/moved": "a\n", "same": "s\n", "other": "theirs\n", "grown": "g\nmore\n"},
        {
            "0001-upstream.patch": diff("deleted", "d\n", None) + diff("same", None, "s\n"),
            "0002-moved.patch": diff("moved", "a\n", "A\n") + diff("ours", None, "o\n"),
            "0003-clash.patch": diff("other", None, "ours\n") + diff("grown", "g\n", None),
        },
    )
    marked = [name for name, data in project.files().items() if b"<<<<<<<" in data]
    assert sorted(marked) == ["grown", "moved", "other"]
    (project.tree / "moved").unlink()
    (project.tree / "grown").unlink()
    project.write(project.tree / "lib/moved", "A\n")
    mend(project, "other", "ours\n")
    assert "nothing is left of 0001-upstream.patch" in project.ok("refresh:hello").err
    assert sorted(patches(project))[:2] == ["0002-moved.patch", "0003-clash.patch"]
    assert project.files() == {
        "lib/moved": b"A\n",
        "same": b"s\n",
        "other": b"ours\ntheirs\n",
        "ours": b"o\n",
    }
    check_from_nothing(project)


def test_several_patches_to_one_file(project):
    steps = [LINES]
    for lines in ({"_2": "one", "_10": "two"}, {"_18": "three"}, {"_28": "four"}):
        steps.append(edited(steps[-1], **lines))
    series = {f"000{n}-a.patch": diff("a", steps[n - 1], steps[n]) for n in (1, 2, 3)}
    move_on(project, {"a": LINES}, {"a": edited(LINES, _10="x", _18="y")}, series)
    mend(project, "a", "two\n", "three\n")
    project.ok("refresh:hello")
    assert project.files() == {"a": steps[-1].encode()}
    check_from_nothing(project)


def test_a_patch_that_exists_nowhere_else_is_kept_and_a_built_in_one_stays(project, monkeypatch):
    project.recipe({"a": "new\n", "b": "new\n"}, top='build = "cmake"')
    builtin = project.root / "builtin"
    theirs = project.write(builtin / "patches/hello/1.0/0001-a.patch", diff("a", "old\n", "A\n"))
    mine = project.patch(diff("b", "old\n", "B\n"), "0002-b.patch").read_text()
    monkeypatch.setattr(places, "roots", lambda: [places.BUILTIN, builtin, project.folder])
    project.ok("pin:hello", "--to", "1.0")
    mend(project, "a", "A\n")
    mend(project, "b", "B\n")
    project.ok("refresh:hello")
    assert "-old" in theirs.read_text()
    assert [path.read_text() for path in project.work.glob("*/replaced/**/*.patch")] == [mine]
    check_from_nothing(project)

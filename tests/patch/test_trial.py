"""What the user saves while a build runs reaches no wheel, and is not lost."""

import os
import time

import pytest
from support import sources

from winwheels.compile.run import Run
from winwheels.errors import CommandError, DeadlineReached, EditsError
from winwheels.formats.request import Request
from winwheels.patch.trial import build_without_edits
from winwheels.pipeline.cleaning import hand_edits
from winwheels.pipeline.execution import plan_for
from winwheels.planning.folders import Folders
from winwheels.wheel import pack
from winwheels.workdir import build_logs, source_tree
from winwheels.workdir.stage import Outcome

SOURCE = {"a.c": b"a\n", "b.c": b"b\n"}


class Builds:
    """A stand-in for the compile stage. Each run does the next of `deeds`, and then the last."""

    def __init__(self, project):
        project.recipe(SOURCE)
        project.ok("patch:hello")
        self.project, self.plan = project, plan_for(Request(recipe="hello"))

    def run(self, *deeds):
        self.saw = []

        def build():
            source_tree.take_back(self.plan.folders)
            with source_tree.building(self.plan.folders):
                deeds[min(len(self.saw), len(deeds) - 1)]()
                self.saw.append(self.project.files())
            return Outcome(report={"compile": {}})

        build_without_edits(self.plan, build)

    def saving(self, name, text, then=None):
        def save():
            path = self.project.write(self.project.tree / name, text)
            os.utime(path, ns=(time.time_ns(),) * 2)  # the file system's own clock is coarse
            if then:
                raise then("It ends here.", "")

        return save

    @property
    def shelved(self):
        return sorted(path.read_text() for path in self.project.work.glob("*/replaced/*/*.*"))


@pytest.fixture
def builds(project):
    return Builds(project)


def nothing():
    pass


def test_an_edit_stops_the_build_and_stays_for_refresh(project, builds):
    for _ in range(2):  # the same edit again is no proof that the build makes it
        with pytest.raises(EditsError, match=r"no patch holds: a\.c"):
            builds.run(builds.saving("a.c", "mine\n"), nothing)
        assert builds.saw[-1] == SOURCE and project.files()["a.c"] == b"mine\n"
        project.write(project.tree / "a.c", "a\n")
    project.write(project.tree / "a.c", "mine\n")
    project.ok("refresh:hello")
    builds.plan = plan_for(Request(recipe="hello"))
    builds.run(nothing)
    assert builds.saw == [SOURCE | {"a.c": b"mine\n"}]


@pytest.mark.parametrize("ending", [CommandError, DeadlineReached])
def test_an_edit_during_a_build_that_did_not_finish_is_not_in_the_next(project, builds, ending):
    with pytest.raises(ending):
        builds.run(builds.saving("a.c", "mine\n", then=ending))
    assert "left out a.c" in project.ok("refresh:hello").err
    with pytest.raises(EditsError, match=r"no patch holds: a\.c"):
        builds.run(nothing)
    assert project.files()["a.c"] == b"mine\n"


def test_a_file_that_is_added_deleted_or_edited_and_restored_is_not_built(project, builds):
    builds.run(builds.saving("new.py", "one"), builds.saving("new.py", "two"), nothing)
    assert builds.saw[-1] == SOURCE and builds.shelved == ["one", "two"]
    for deed in ((project.tree / "b.c").unlink, builds.saving("a.c", "a\n")):
        builds.run(deed, nothing)
        assert builds.saw[1:] == [SOURCE]


def test_a_user_who_goes_on_saving_loses_no_version(project, builds):
    with pytest.raises(EditsError, match="during each of 3 builds"):
        builds.run(*(builds.saving("a.c", text) for text in "123"))
    assert builds.shelved == ["1", "2"] and project.files()["a.c"] == b"3"


@pytest.mark.parametrize("name", ["a.c", "made.h"])
def test_what_a_build_does_each_time_is_tried_once(builds, name):
    for runs in (2, 1):
        builds.run(builds.saving(name, "made"))
        assert len(builds.saw) == runs and builds.saw[-1][name] == b"made"
    assert builds.shelved == []


def test_a_file_that_every_build_adds_may_differ_each_time(builds):
    builds.run(*(builds.saving("time.h", text) for text in "123"))
    assert builds.saw[-1]["time.h"] == b"3"


@pytest.mark.parametrize("seconds_later", [0, 60])
def test_pythons_log_explains_a_file_until_it_is_saved_again(project, builds, seconds_later):
    def cythonize():
        builds.saving("a.c", "made")()
        line = f"{time.time_ns() - seconds_later * 10**9}\tX:\\t\\src\\a.c\r\n"
        project.write(build_logs.python_log(builds.plan.folders), line)

    if seconds_later:
        with pytest.raises(EditsError):
            builds.run(cythonize, nothing)
    else:
        builds.run(cythonize)
        assert len(builds.saw) == 1


DATA = {
    "LICENSE": "Free.\n",
    "data.txt": "pinned\n",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.26)\nproject(data NONE)\n"
    "install(FILES data.txt DESTINATION share)\n",
}
CMAKE = 'build = "cmake"\n'


def saving_before(monkeypatch, owner, name, save):
    real = getattr(owner, name)

    def once(*arguments, **options):
        monkeypatch.setattr(owner, name, real)
        save()
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, once)


@pytest.mark.builds
def test_a_real_build_makes_no_wheel_of_what_is_saved_meanwhile(project, monkeypatch):
    project.recipe(DATA, top=CMAKE)
    for owner, step, name in ((Run, "until_done", "data.txt"), (pack, "pack", "LICENSE")):
        save = lambda name=name: project.write(project.tree / name, "mine\n")  # noqa: E731
        saving_before(monkeypatch, owner, step, save)
        assert f"no patch holds: {name}." in project.fails("wheel:hello", "--discard-edits")
        assert project.files()[name] == b"mine\n"


@pytest.mark.builds
def test_what_a_backends_python_writes_takes_no_second_build(project):
    setup = """\
import os, pathlib, subprocess, sys, setuptools
pathlib.Path("hello.py").write_text("version = 1")
pathlib.Path("draft").write_text("")
os.replace("draft", "made.h")
os.makedirs("generated", exist_ok=True)
subprocess.check_call("cmd /c echo 1 > generated\\\\table.txt")
subprocess.check_call([sys.executable, "-c", "open('child.h', 'w').close()"])
setuptools.setup(name="hello", version="1.0", py_modules=["hello"])
"""
    project.recipe({"setup.py": setup, "hello.py": "", "LICENSE": sources.LIBRARY["LICENSE"]})
    result = project.ok("compile:hello", "--json")
    assert "during a build" not in result.err
    assert result.json["compile"]["source_files_overwritten"] == ["hello.py"]
    assert {"child.h", "generated/table.txt", "made.h"} < set(
        result.json["compile"]["source_files_added"]
    )


@pytest.mark.builds
def test_edits_of_a_needed_wheel_are_neither_built_nor_lost(project, monkeypatch):
    project.recipe(DATA, name="base", top=CMAKE)
    lines = "install(DIRECTORY ../needs/base/base/share DESTINATION theirs)\n"
    project.recipe(sources.with_cmake(lines, DATA), top=CMAKE + 'needs = [{ recipe = "base" }]')
    project.ok("compile:hello")
    folder = project.tree.with_name("needs") / "base/base/share"
    installed = project.tree.with_name("install")

    status = (folder / "data.txt").stat()
    project.write(folder / "data.txt", "edited\n")
    os.utime(folder / "data.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    project.write(folder / "added.txt", "added\n")
    said = project.fails("compile:hello")
    assert "share/added.txt, needs/base/base/share/data.txt" in said and "refresh:base" in said
    assert "hand edits" in project.ok("clean", "compile:hello").out
    assert "needs/base/base/share/data.txt" in hand_edits(Folders(project.tree.parents[1]))

    project.ok("compile:hello", "--discard-edits")
    assert sorted(p.read_text() for p in project.work.glob("*/replaced/**/*.txt")) == [
        "added\n",
        "edited\n",
    ]
    assert "compile up to date" in project.ok("compile:hello").err

    (folder / "data.txt").unlink()
    saving_before(monkeypatch, Run, "until_done", lambda: project.write(folder / "late.txt", ""))
    assert "share/late.txt" in project.fails("compile:hello")
    (folder / "late.txt").unlink()
    project.ok("compile:hello")
    assert [path.read_text() for path in installed.rglob("*.txt")] == ["pinned\n"] * 2

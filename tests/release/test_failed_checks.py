"""One wheel for two Pythons, which is released only while it has failed on neither."""

import shutil

import pytest
from support.binaries import wheel
from support.manifests import write_manifest
from support.project import sha256

from winwheels.errors import SmokeError
from winwheels.formats.request import Request
from winwheels.pipeline import preflight
from winwheels.planning.planner import make_plan
from winwheels.release import provenance, results
from winwheels.release.wheels import parameters, released
from winwheels.smoke import session
from winwheels.system import files
from winwheels.system.machine import this_machine
from winwheels.wheel import failed_checks

OLD, NEW = "3.12", "3.13"


class Release:
    def __init__(self, project):
        self.project, self.out, self.fails_on = project, project.folder / "artifacts", set()
        project.recipe({"a": ""}, top='build = "cmake"')
        project.write("release.toml", f'wheels = [{{ recipe = "hello", pythons = {[OLD, NEW]} }}]')
        self.out.mkdir()
        self.make({"hello.py": ""})

    def make(self, members, **facts):
        self.wheel = wheel(self.out, members, self.plan(OLD).wheel.name)
        self.sha256 = sha256(self.wheel.read_bytes())
        write_manifest(self.plan(OLD), self.wheel, **facts)
        stand_in = {
            "subject": [{"name": self.wheel.name, "digest": {"sha256": self.sha256}}],
            "predicate": {"buildDefinition": {"externalParameters": parameters(self.plan(OLD))}},
        }
        self.wheel.with_suffix(".intoto.jsonl").write_bytes(provenance.envelope(stand_in))

    def plan(self, python):
        return make_plan(Request(recipe="hello", python=python, out=self.out), this_machine())

    def stand_in_smoke(self, plan, path, others, prebuilt=None):
        """For the run of the tests, which would start a Windows Python."""
        with failed_checks.recorded(plan, path, self.sha256, "retest" if prebuilt else "smoke"):
            if plan.python in self.fails_on:
                raise SmokeError("It fails.", "Mend it.")
        return {"result": "passed", "platform": f"CPython {plan.python}", "tests": []}

    def run(self, *words):
        """The result of each build, and how many wheels are listed."""
        said = self.project.run("release", *words, "--json").json
        return [row["result"] for row in said["builds"]], len(said["wheels"])

    def collect(self, *words):
        files.remove(site := self.project.folder / "site")
        outcome = self.run("--collect", self.out, "--out", site, *words)
        assert len(list(site.glob("*.whl"))) == outcome[1]
        return outcome


@pytest.fixture
def release(project, monkeypatch):
    made = Release(project)
    monkeypatch.setattr(session, "smoke", made.stand_in_smoke)
    monkeypatch.setattr(preflight, "check", lambda *_: None)
    return made


def test_it_is_collected_only_after_a_retest_on_each_python(release):
    assert release.run("--retest", "--python", OLD) == (["done"], 1)
    assert release.collect() == (["failed", "failed"], 0)
    release.run("--retest", "--python", NEW)
    assert release.collect() == (["done", "done"], 1)


@pytest.mark.parametrize("is_signed", [False, True])
def test_passes_add_up_only_for_bytes_that_are_the_same_but_for_signatures(release, is_signed):
    for python in (OLD, NEW):
        release.make({"a.dll": python}, signed={"a.dll": "ab"} if is_signed else {})
        release.run("--retest", "--python", python)
        shutil.copytree(release.out, release.project.folder / "arrived" / python)
    outcome = release.run("--collect", "arrived", "--out", "site")
    assert outcome == ((["done", "done"], 1) if is_signed else (["failed", "failed"], 0))


def test_it_is_not_collected_if_it_has_lost_a_module_of_the_last_release(release):
    release.make({"hello.py": "", "more.py": ""})
    last = shutil.copytree(release.out, release.project.folder / "last")
    release.make({"hello.py": ""})
    release.run("--retest")
    assert release.collect() == (["done", "done"], 1)
    assert release.collect("--compare", last) == (["failed", "failed"], 0)


def test_a_failed_retest_stands_until_that_python_passes(release):
    release.fails_on = {OLD}
    assert release.run("--retest") == (["failed", "failed"], 0)
    assert release.run("--retest", "--python", NEW) == (["failed"], 0)
    files.remove(release.project.work)  # another machine collects
    assert release.collect("--python", NEW) == (["failed"], 0)

    release.fails_on = set()
    assert release.run("--retest", "--python", OLD) == (["done"], 1)
    assert release.collect() == (["done", "done"], 1)
    assert not (release.out / failed_checks.FOLDER).exists()


def test_a_failure_outside_a_release_takes_it_out_of_this_and_earlier_ones(release):
    release.run("--retest")
    shutil.copytree(release.out, release.project.folder / "earlier" / "v1")
    release.fails_on = {NEW}
    with pytest.raises(SmokeError):
        release.stand_in_smoke(release.plan(NEW), release.wheel, [])
    earlier = ("--earlier", "earlier", "--base-url", "https://example.org/v2")
    assert release.run("--retest", "--python", OLD, *earlier) == (["failed"], 0)
    assert not (release.out / "simple" / "hello").exists()


def test_it_is_withdrawn_if_its_build_for_another_python_is_lost(release):
    done = results.Item(None, results.Row("a", "done", wheel=release.wheel), release.plan(OLD))
    lost = results.Item(None, results.Row("b", "unfinished"), release.plan(NEW))
    results.withdraw_stale([done, lost], release.out)
    assert (done.row.result, done.row.wheel, released(release.out)) == ("unfinished", None, [])

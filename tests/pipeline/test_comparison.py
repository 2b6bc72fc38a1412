"""A wheel that has lost a module or a feature is not delivered. The wheels are made by hand."""

import pytest
from support.binaries import wheel
from support.manifests import report

from winwheels.errors import UsageError, WheelError
from winwheels.formats.manifest import read_manifest
from winwheels.formats.request import Request
from winwheels.pipeline import publish
from winwheels.planning.planner import make_plan
from winwheels.smoke import skips
from winwheels.smoke.results import not_run
from winwheels.system import files
from winwheels.system.machine import Machine
from winwheels.workdir.stage import Outcome

BASE = ["a/__init__.py", "a/fast.py"]
WHOLE = [*BASE, "a/fast.cp312-win_amd64.pyd", "a/sub/__init__.py", "a/sub/b/c.py", "a/test_a.py"]
TESTS = ["t/test_tiff.py::TestTiff::test_reads[1]", "t/test_webp.py::test_reads", "t/test_x.py::a"]


def passed(*names):
    return [{"name": name, "result": "passed", "detail": ""} for name in names]


@pytest.fixture
def deliver(project):
    """Runs the last stage on a wheel with these files and results. Gives the comparison's."""

    def run(members, tests=(), version="1.0", top="", **flags):
        project.recipe({"a": ""}, top=top, version=version)
        request = Request(recipe="hello", out=project.folder / "out", **flags)
        plan = make_plan(request, Machine(1, 8))
        folder = files.fresh_folder(project.root / "built")
        content = dict.fromkeys(members, "") | {"results.txt": str(tests)}
        built = wheel(folder, content, plan.wheel.name)
        before = Outcome(
            digest=files.sha256_of(built), outputs=(str(built),), report=report(built, tests)
        )
        return read_manifest(publish.STAGE.run(plan, before).wheel).checks.comparison

    return run


def accept(code, *subjects):
    entries = [f'{{ code = "{code}", about = "{one}", reason = "meant" }}' for one in subjects]
    return f"accept = [{', '.join(entries)}]"


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_lost_module_fails_every_time_until_it_is_accepted(project, deliver, version):
    assert deliver(WHOLE).result == "not run"
    before = {path: path.read_bytes() for path in project.folder.glob("out/*")}
    for _ in range(2):
        with pytest.raises(WheelError, match=r"2 modules gone: a\.fast, a\.sub\n"):
            deliver(BASE, version=version)
    with pytest.raises(WheelError, match=r'code = "lost-module", about = "a\.sub"'):
        deliver(BASE, version=version, top=accept("lost-module", "a.fast"))
    assert {path: path.read_bytes() for path in project.folder.glob("out/*")} == before

    done = deliver(BASE, version=version, top=accept("lost-module", "a.fast", "a.sub"))
    assert (done.result, list(done.accepted)) == ("passed", ["a.fast", "a.sub", "a.sub.b.c"])


def test_a_test_that_ran_and_now_skips_fails_until_it_is_accepted(deliver):
    deliver(BASE, [*passed(*TESTS, "import a"), not_run("t/test_gpu.py::test_it", "no GPU")])
    now = [
        not_run(TESTS[0], 'no "libtiff" [4]'),
        not_run("t/test_webp.py", "no webp"),
        not_run(TESTS[2], skips.NO_SKIPS[0]),
        not_run("t/test_gpu.py::test_it", "no GPU"),
        not_run("import a", "the recipe accepts that it fails: meant"),
        not_run("t/test_new.py::test_it", "no GPU"),
    ]
    with pytest.raises(WheelError) as raised:
        deliver(BASE, now)
    assert raised.value.cause.splitlines()[1:] == [
        f'  now skipped (no "libtiff" [4]): {TESTS[0]}',
        "  now skipped (no webp): t/test_webp.py",
    ]
    assert 'about = "no ?libtiff? ?4]"' in raised.value.fix
    done = deliver(BASE, now, top=accept("skipped-test", "no ?libtiff? ?4]", "t/test_webp.py"))
    assert done.accepted == {TESTS[0]: "meant", "t/test_webp.py": "meant"}


def test_a_skip_counts_if_it_takes_the_place_of_a_parameter_that_ran(deliver):
    same = [*passed("a.py::t[py]"), not_run("a.py::t[gpu]", "no GPU")]
    deliver(BASE, [*same, *passed("a.py::t[c]", "a.py::u[1]")])
    now = [
        *same,
        *passed("a.py::u[1]"),
        not_run("a.py::u[2]", "new"),
        not_run("a.py::t[None]", "no C"),
    ]
    with pytest.raises(WheelError, match=r"has\.\n  now skipped \(no C\): a.py::t\[None\]\nGive"):
        deliver(BASE, now)


@pytest.mark.parametrize(
    "other",
    [{"version": "2.0"}, {"quick": True}, {"python": "3.13"}, {"defines": {"A": "1"}}],
    ids=str,
)
def test_a_later_version_or_another_build_is_not_the_earlier_wheel(deliver, other):
    deliver(WHOLE, **other)
    assert deliver(BASE).result == "not run"


def test_the_last_earlier_version_counts_and_a_wheel_is_not_compared_with_itself(deliver):
    deliver(BASE, version="1.9")
    deliver(WHOLE, version="1.10")
    for _ in range(2):
        assert deliver(WHOLE, version="1.11").earlier.startswith("hello-1.10")


def test_a_named_wheel_or_folder_takes_the_place_of_the_output_folder(project, deliver):
    folder = files.fresh_folder(project.root / "makers")
    assert deliver(BASE, compare=folder).result == "not run"
    makers = wheel(folder, dict.fromkeys(WHOLE, ""), "Hello-1.0-cp312-cp312-win_amd64.whl")
    for named in (makers, folder):
        with pytest.raises(WheelError, match=r"Hello-1\.0-cp312.* has\.\n  2 modules"):
            deliver(BASE, compare=named)
    assert deliver(WHOLE, compare=makers) == deliver(WHOLE)  # as `verify` does afterwards
    for_linux = wheel(folder, {}, "hello-1.0-cp312-cp312-linux_x86_64.whl")
    for wrong in (for_linux, folder / "absent-1-py3-none-any.whl"):
        with pytest.raises(UsageError, match="neither a wheel for Windows nor a folder"):
            deliver(BASE, compare=wrong)


@pytest.mark.builds
def test_a_wheel_with_no_manifest_is_tested_to_learn_what_it_skips(project, deliver):
    script = "import hello, pytest\n"
    for name in ("tiff", "avif"):
        script += f"@pytest.mark.skipif(not hello.{name}, reason='no')\ndef test_{name}(): ...\n"
    project.write("recipes/hello/smoke/test_a.py", script)
    name = "hello-1.0-py3-none-any.whl"
    makers = wheel(project.folder, {"hello.py": "tiff, avif = True, False"}, name)
    ours = [not_run("test_a.py::test_avif", "no"), not_run("test_a.py::test_tiff", "no")]
    with pytest.raises(WheelError, match=r"now skipped \(no\): test_a.py::test_tiff\n"):
        deliver(["hello.py"], ours, compare=makers)

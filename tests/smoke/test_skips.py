import pytest

from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.smoke import skips
from winwheels.smoke.results import PLUGIN, not_run
from winwheels.system.machine import Machine

TIFF, WEBP = "t/test_a.py::TestIt::test_tiff[1]", "t/test_webp.py"
RESULTS = [
    {"name": "t/test_a.py::test_png", "result": "passed", "detail": ""},
    not_run(TIFF, "no libtiff"),
    not_run(WEBP, "no webp"),
    *(not_run(f"t/test_b.py::test_{n}", detail) for n, detail in enumerate(skips.NO_SKIPS)),
]


@pytest.mark.parametrize(
    ("entry", "about", "failures"),
    [
        ("*", "", [TIFF, WEBP]),
        ("t/", "no web*", [TIFF]),
        (r"T\test_a.py", "", [TIFF]),
        (TIFF, "", [TIFF]),
        ("t/test_a.py::TestIt::test_tiff", "t/test_a.py", []),
        ("t/test_a.py::test_png", "", []),
        ("t/test_b.py", "", ["t/test_b.py"]),
        (f"{WEBP}::test_reads", "", [f"{WEBP}::test_reads"]),
    ],
)
def test_a_test_that_must_run_fails_if_it_skips_or_is_not_there(project, entry, about, failures):
    accept = f'accept = [{{ code = "skipped-test", about = "{about}", reason = "meant" }}]'
    project.recipe({"a": ""}, top=f"smoke-must-run = ['{entry}']\n{accept}")
    plan = make_plan(Request(recipe="hello"), Machine(1, 8))
    assert [test["name"] for test in skips.that_must_run(plan, RESULTS)] == failures


def test_the_plugin_words_these_results_in_the_same_way():
    source = PLUGIN.read_text(encoding="utf-8")
    assert all(f'"{detail}"' in source for detail in (*skips.NO_SKIPS, skips.NEVER_STARTED))

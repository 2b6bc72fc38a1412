import re

BOTH = ("--python", "3.11", "--python=3.13", "--python", "3.11")


def test_each_python_is_a_goal(project):
    project.recipe({"a": ""})
    assert re.findall(r"Python ([\d.]+)\)", project.ok("plan:hello", *BOTH).out) == ["3.11", "3.13"]
    assert len(set(project.ok("patch:hello", *BOTH).out.splitlines())) == 2
    assert "3.99" in project.fails("patch:hello", "--python", "3.99", "--python", "3.12")
    assert "Give --python once" in project.fails("clean", "patch:hello", *BOTH)


def test_a_release_takes_the_builds_of_each(project):
    project.recipe({"a": ""})
    project.write(
        "release.toml", '[[wheels]]\nrecipe = "hello"\npythons = ["3.11", "3.12", "3.13"]'
    )
    assert project.ok("release", "--list", *BOTH).out.split() == ["hello-py3.11", "hello-py3.13"]

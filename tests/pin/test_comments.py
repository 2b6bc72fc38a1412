import tomllib

import pytest
from msgspec.structs import replace

from winwheels.pin import requirements

OLD, NEW = "0" * 64, "1" * 64
LOCK = f"""\
# Why this lock is ours.
format = 1  # as ever

[sets.smoke]  # for the tests
kind = "pypi"
platform = "win-64"
wants = [
  "a<3",  # 3 is broken
  "b#c",
]
# Checked by hand.
files = [
  # The first.
  "{OLD} a-1.0-py3-none-any.whl",  # of a
  "{OLD} gone-1.0-py3-none-any.whl",  # of gone
  # The last.
]  # all of them

# Ours alone.
[sets."tools linux-64"]
kind = "conda"
platform = "linux-64"
wants = ["m4"]  # for the parser
files = []
# The end."""
FILES = (f"{NEW} _new-1.0-py3-none-any.whl", f"{NEW} a-2.0-py3-none-any.whl")


@pytest.fixture(autouse=True)
def resolver(monkeypatch):
    def stand_in(wanted, held=()):
        return replace(wanted, files=FILES, pythons=("3.12",))

    monkeypatch.setattr(requirements, "resolve", stand_in)


def comments(text):
    return sorted(line.partition("# ")[2] for line in text.splitlines() if "# " in line)


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_lock_keeps_each_comment_beside_its_subject(project, newline, encoding):
    path = project.write("mine.lock", LOCK.replace("\n", newline).encode(encoding))
    project.ok("lock", path)
    text = path.read_text()
    assert comments(text) == comments(LOCK)
    assert text.startswith(LOCK[: LOCK.index("  # The first")])
    assert f'  # The first.\n  "{FILES[1]}",  # of a\n  # The last.\n]  # all of them' in text
    sets = tomllib.loads(text)["sets"].values()
    assert [(one["files"], one["pythons"]) for one in sets] == [(list(FILES), ["3.12"])] * 2
    project.ok("lock", path)
    assert path.read_text() == text


def test_pin_keeps_the_comments_of_what_it_changes_and_drops(project):
    project.recipe(
        {"a": ""}, top='build = "cmake"\nsmoke-requires = ["a<4"]\nbuild-requires = ["z"]'
    )
    path = project.write("recipes/hello/1.0.lock", LOCK)
    project.ok("pin:hello")
    text = path.read_text()
    assert comments(text) == comments(LOCK) and '"a<4",  # 3 is broken' in text
    assert set(tomllib.loads(text)["sets"]) == {"smoke", "build linux-64", "build win-64"}

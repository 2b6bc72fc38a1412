"""Follows docs/tutorial.md, on the real MarkupSafe, and compares what its commands print."""

import re
import shlex
from pathlib import Path

import pytest
from support.project import CHECKOUT

PAGE = (CHECKOUT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def run_as_shown(project, shown):
    command, *lines = shown.splitlines()
    result = project.run(*shlex.split(command)[1:])
    said = result.err + result.out
    assert bool(result.code) == lines[0].startswith("error: "), said
    for line in lines:
        assert re.search(re.escape(line).replace(r"\.\.\.", ".*"), said), said
    return result.out.strip()


@pytest.mark.builds
def test_every_step_works_as_the_page_shows(project):
    printed, commands = "", 0
    for prose, kind, text in re.findall(r"(.*?)```(\w+)\n(.*?)```", PAGE, re.DOTALL):
        files = re.findall(r"`(\S+\.py)`", prose)
        if kind == "python":
            project.write(files[-1], text)
        elif kind == "diff":
            old, new = (line[1:] for line in text.splitlines())
            path = Path(printed, files[-1])
            path.write_text(path.read_text().replace(old, new))
        elif kind == "console":
            for shown in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                printed, commands = run_as_shown(project, shown), commands + 1
    assert commands == PAGE.count("\n$ winwheels ") > 0

"""Gives every command line of the manual, the workflows and the messages to the real parser."""

import re
import runpy
import shlex

import pytest
from doit.doit_cmd import DoitMain
from support.project import CHECKOUT

from winwheels.cli.doit import loader

PROGRAM = r"""(?:winwheels|doit|(?:\./|\.\\|\.winwheels/)?doitw(?:\.cmd)?|"\$DOITW")"""
PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]
WORKFLOWS = list(CHECKOUT.glob(".github/workflows/*.yml"))
WITH_MESSAGES = [*CHECKOUT.glob("src/**/*.toml"), *CHECKOUT.glob("recipes/*/recipe.toml")]


def command_lines():
    for path in (*PAGES, *WITH_MESSAGES):
        text = path.read_text(encoding="utf-8")
        for line in re.findall(rf"`{PROGRAM} ([^`]+)`", text):
            yield path.name, " ".join(line.split())
        for block in re.findall(r"(?s)```(?:sh|bat|console)\n(.*?)```", text):
            for line in re.findall(rf"(?m)^(?:\$ |\w+=\S+ )*{PROGRAM} (.+)", block):
                yield path.name, line
    for path in WORKFLOWS:
        text = path.read_text(encoding="utf-8")
        for line in re.findall(rf"(?m)(?:run: |^ +|\$\(){PROGRAM} (?!\$env)(.+)", text):
            yield path.name, line
        for line in re.findall(r"- command: (.+)", text):
            yield path.name, line


def words_of(line):
    line = re.split(r" +(?:#|& rem |\||>)|; Get-", line)[0]
    words = shlex.split(line.replace("\\", "/"))
    is_only_named = len(words) == 1 and not words[0].startswith("-")
    return [*words, "--help"] if is_only_named else words


class Parsed(BaseException):
    """Ends a command as soon as its words have been accepted."""


def stop(*arguments):
    raise Parsed


class OnlyParsing(loader.Loader):
    def verbs(self):
        verbs = runpy.run_path(str(CHECKOUT / "dodo.py"))["VERBS"]
        return [
            verb._replace(
                steps=stop, with_recipe=verb.with_recipe and verb.with_recipe._replace(steps=stop)
            )
            for verb in verbs
        ]


def is_accepted(line):
    try:
        return not DoitMain(OnlyParsing("doit"), config_filenames=()).run(words_of(line))
    except Parsed:
        return True
    except SystemExit as end:
        return not end.code


@pytest.fixture(autouse=True)
def nothing_is_planned(project, monkeypatch):
    monkeypatch.setattr(loader, "plan_for", stop)


def test_every_command_line_is_one_that_the_product_takes():
    lines = sorted(
        {(name, line) for name, line in command_lines() if "COMMAND" not in line.split()[0]}
    )
    assert {name for name, _ in lines} >= {"README.md", *(path.name for path in WORKFLOWS)}
    assert [
        (name, line) for name, line in lines if not is_accepted(line.replace("STAGE:", "compile:"))
    ] == []


def test_every_command_in_the_tables_of_the_reference_exists():
    page = (CHECKOUT / "docs/commands.md").read_text(encoding="utf-8")
    tables = re.findall(r"\| Command \|.*\n((?:\|.*\n)+)", page)
    names = [name for table in tables for name in re.findall(r"(?m)^\| `([a-z]+(?::R)?)", table)]
    assert "report" in names
    assert [name for name in names if not is_accepted(name)] == []


@pytest.mark.parametrize(
    "line", ["repport", "report --output x", "build:R --statik", "info compile:R --x"]
)
def test_a_wrong_line_is_noticed(line):
    assert not is_accepted(line)

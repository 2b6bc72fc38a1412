"""Finds and reads a project's pytest settings, as pytest would."""

import configparser
import shlex
import tomllib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

# In pytest's order, each with the section that makes it count.
_FILES = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}


class PytestSettings(NamedTuple):
    file: str = ""
    values: dict[str, Any] = {}

    def words(self, key: str) -> list[str]:
        """A setting that is a list, or a string which pytest splits as a shell would."""
        value = self.values.get(key, [])
        if not isinstance(value, str):
            return list(value)
        try:
            return shlex.split(value, comments=True)
        except ValueError:  # an unclosed quote, which pytest will report
            return []


def pytest_settings(read: Callable[[str], str]) -> PytestSettings:
    """`read` gives the text of one of the project's files, or '' if it has no such file."""
    for name, section in _FILES.items():
        if name.endswith(".toml"):
            values = _of_toml(read(name), section)
        else:
            values = ini_section(read(name), section)
        if values is not None:
            return PytestSettings(name, values)
    return PytestSettings()


def _of_toml(text: str, section: str) -> dict[str, Any] | None:
    try:
        table = tomllib.loads(text)
        for key in section.split("."):
            table = table[key]
        return dict(table.get("ini_options", table))
    except (tomllib.TOMLDecodeError, KeyError, TypeError, AttributeError):
        return None


def ini_section(text: str, section: str) -> dict[str, Any] | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    with suppress(configparser.Error):  # what stands before the faulty line has been read
        parser.read_string(text)
    if section not in parser:
        return None
    return {key: value or "" for key, value in parser[section].items()}

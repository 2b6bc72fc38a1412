"""What a project's files say of its name and version, as far as that shows without a build."""

import ast
import configparser
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.version import InvalidVersion, Version

from winwheels.formats.document import SIZE_LIMIT
from winwheels.system.text import read_text

_IN_MESON = re.compile(r"\bproject\s*\([^)]*?\bversion\s*:\s*'([^']+)'")
_IN_CMAKE = re.compile(r"""^\s*project\s*\([^)]*?\bVERSION\s+"?([\d.]+)""", re.I | re.M)


class Stated:
    """A file that cannot be parsed states nothing. The build will say what is wrong with it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pyproject: dict[str, Any] = {}
        self._setup_cfg = configparser.ConfigParser(interpolation=None)
        with suppress(tomllib.TOMLDecodeError):
            self._pyproject = tomllib.loads(self._text("pyproject.toml"))
        with suppress(configparser.Error):
            self._setup_cfg.read_string(self._text("setup.cfg"))

    @property
    def name(self) -> str:
        return (
            self._setting("project.name")
            or self._setting("tool.poetry.name")
            or self._setup_argument("name")
            or self._setup_cfg.get("metadata", "name", fallback="")
        )

    @property
    def static_version(self) -> Version | None:
        """`project.version`, which no backend may change."""
        return _parsed(self._setting("project.version"))

    @property
    def likely_version(self) -> Version | None:
        """Build code may still change it. 0.0.0 stands in for one that a plugin takes from git."""
        found = (_parsed(text) for text in self._versions())
        return next((one for one in found if one and one != Version("0")), None)

    @property
    def versioneer_file(self) -> str:
        in_cfg = self._setup_cfg.get("versioneer", "versionfile_source", fallback="")
        return self._setting("tool.versioneer.versionfile_source") or in_cfg

    def names_tag_prefix(self, prefix: str) -> bool:
        """As in versioneer's `tag_prefix`, or setuptools-scm's `tag_regex`."""
        lines = (self._text("pyproject.toml") + "\n" + self._text("setup.cfg")).splitlines()
        return any(prefix in line for line in lines if "tag" in line or "describe" in line)

    def _versions(self) -> Iterator[str]:
        yield self._setting("project.version")
        yield self._setting("tool.poetry.version")
        yield self._setup_argument("version")
        in_cfg = self._setup_cfg.get("metadata", "version", fallback="")
        yield in_cfg
        kind, _, reference = (part.strip() for part in in_cfg.partition(":"))
        dynamic = {kind: reference}
        for key in ("file", "attr"):
            dynamic.setdefault(key, self._setting(f"tool.setuptools.dynamic.version.{key}"))
        yield self._text(dynamic["file"])
        module, _, variable = dynamic["attr"].rpartition(".")
        for stem in (module.replace(".", "/"), "src/" + module.replace(".", "/")):
            for file in (f"{stem}.py", f"{stem}/__init__.py"):
                yield self._assigned(file, variable) if module else ""
        for key in ("tool.hatch.version.path", "tool.scikit-build.metadata.version.input"):
            yield self._assigned(self._setting(key), "__version__")
        if self._setting("build-system.build-backend") == "mesonpy":
            yield from _IN_MESON.findall(self._text("meson.build"))
        elif not (self._pyproject or self._text("setup.py")):
            yield from _IN_CMAKE.findall(self._text("CMakeLists.txt"))

    def _text(self, name: str) -> str:
        path = self._folder / name
        return read_text(path, SIZE_LIMIT, stray_bytes="replace") if path.is_file() else ""

    def _setting(self, key: str) -> str:
        """Of a list, the first item."""
        value: Any = self._pyproject
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        if value and isinstance(value, list):
            value = value[0]
        return value if isinstance(value, str) else ""

    def _assigned(self, file: str, variable: str) -> str:
        pattern = rf"""^{re.escape(variable)}\b[^=\n]*=\s*["']([^"'\n]+)["']\s*(#.*)?$"""
        found = re.search(pattern, self._text(file), re.MULTILINE)
        return found[1] if found else ""

    def _setup_argument(self, name: str) -> str:
        try:
            nodes = ast.walk(ast.parse(self._text("setup.py")))
        except (SyntaxError, ValueError):
            return ""
        for node in nodes:
            if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "setup":
                match {keyword.arg: keyword.value for keyword in node.keywords}.get(name):
                    case ast.Constant(value=str(text)):
                        return text
                    case ast.Name(id=variable):
                        return self._assigned("setup.py", variable)
        return ""


def _parsed(text: str) -> Version | None:
    try:
        return Version(Version(text).public)
    except InvalidVersion:
        return None

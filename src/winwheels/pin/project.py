"""What a source says of itself, in pyproject.toml and in the PKG-INFO of an sdist."""

import re
import tomllib
from email.message import Message
from email.parser import HeaderParser
from functools import cached_property
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from winwheels.errors import RecipeError
from winwheels.fetch.unpack import Tree
from winwheels.system.text import decode

_WITHOUT_BUILD_SYSTEM = "setuptools>=40.8.0"  # what PEP 517's front ends take then


class Project:
    def __init__(self, tree: Tree, subdirectory: str = "") -> None:
        self.tree, self.subdirectory = tree, subdirectory
        self._prefix = f"{subdirectory}/" if subdirectory else ""
        inside = (name for name in tree.files if name.startswith(self._prefix))
        self.names = sorted(name.removeprefix(self._prefix) for name in inside)
        self.metadata: Message = HeaderParser().parsestr(self.read("PKG-INFO"))

    def read(self, name: str) -> str:
        """A file's text, or '' if there is no such file."""
        content = self.tree.files.get(self._prefix + name)
        data = self.tree.read(content) if content else b""
        return decode(data).replace("\r\n", "\n")

    @cached_property
    def _pyproject(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.read("pyproject.toml"))
        except tomllib.TOMLDecodeError as error:
            raise RecipeError(
                f"The source's {self._prefix}pyproject.toml is not valid TOML: {error}.",
                "Patch it.",
            ) from None

    def setting(self, key: str) -> Any:
        """The value at a dotted key of pyproject.toml, or None."""
        value: Any = self._pyproject
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value

    def table(self, key: str) -> dict[str, Any]:
        return value if isinstance(value := self.setting(key), dict) else {}

    def texts(self, key: str) -> list[str]:
        return texts_of(self.setting(key))

    def stated(self, field: str) -> str:
        """The name or the version, if it can be had without running the backend."""
        return str(self.metadata.get(field) or self.setting(f"project.{field}") or "").strip()

    @property
    def has_backend(self) -> bool:
        return bool(self.table("build-system") or self.table("project") or self.read("setup.py"))

    @property
    def to_build(self) -> list[str]:
        if self.table("build-system"):
            return self.texts("build-system.requires")
        return [_WITHOUT_BUILD_SYSTEM] if self.has_backend else []

    @property
    def states_dependencies(self) -> bool:
        """If not, only the backend knows them."""
        return self._has_static_dependencies or bool(
            self.metadata.get_all("Requires-Dist")
            or (
                self.metadata.get("Metadata-Version", "0") >= "2.2"
                and "requires-dist" not in map(str.lower, self.metadata.get_all("Dynamic", []))
            )
        )

    @property
    def _has_static_dependencies(self) -> bool:
        return bool(self.table("project")) and "dependencies" not in self.texts("project.dynamic")

    @property
    def to_run(self) -> list[str]:
        if self._has_static_dependencies:
            return self.texts("project.dependencies")
        return self._by_extra().get("", [])

    @property
    def extras(self) -> dict[str, list[str]]:
        stated = self.table("project.optional-dependencies")
        listed = {extra: wants for extra, wants in self._by_extra().items() if extra}
        return listed | {extra: texts_of(wants) for extra, wants in stated.items()}

    def _by_extra(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for line in self.metadata.get_all("Requires-Dist", []):
            clause = re.search(r"""(;|\band)\s*extra\s*==\s*["']([^"']+)["']\s*$""", line)
            if clause or not re.search(r";.*\bextra\b", line):
                want = line[: clause.start()] if clause else line
                found.setdefault(clause[2] if clause else "", []).append(want.strip())
        return found


def texts_of(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str)]


def parsed(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None

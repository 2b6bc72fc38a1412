"""What a source says of itself, in pyproject.toml and in the PKG-INFO of an sdist."""

import tomllib
from functools import cached_property
from typing import Any, Literal

import msgspec
from packaging.markers import InvalidMarker, Marker
from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement

from winwheels.errors import RecipeError
from winwheels.fetch.unpack import Tree
from winwheels.formats.pyproject import build_requires
from winwheels.system.text import decode


class Project:
    """The project in one folder of an unpacked source. File names are relative to that folder."""

    def __init__(self, tree: Tree, subdirectory: str = "") -> None:
        self.tree, self.subdirectory = tree, subdirectory
        self._prefix = f"{subdirectory}/" if subdirectory else ""
        inside = (name for name in tree.files if name.startswith(self._prefix))
        self.names = sorted(name.removeprefix(self._prefix) for name in inside)
        self.metadata, _ = parse_email(self.read("PKG-INFO"))

    def read(self, name: str) -> str:
        """A file's text, or '' if there is no such file."""
        content = self.tree.files.get(self._prefix + name)
        if not content:
            return ""
        return decode(self.tree.read(content)).replace("\r\n", "\n")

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
            if not isinstance(value, dict):
                return None
            value = value.get(part)
        return value

    def table(self, key: str) -> dict[str, Any]:
        value = self.setting(key)
        return value if isinstance(value, dict) else {}

    def texts(self, key: str) -> list[str]:
        return texts_of(self.setting(key))

    def stated(self, field: Literal["name", "version"]) -> str:
        """The name or the version, if it can be had without running the backend."""
        return str(self.metadata.get(field) or self.setting(f"project.{field}") or "").strip()

    @property
    def has_backend(self) -> bool:
        return bool(self.table("build-system") or self.table("project") or self.read("setup.py"))

    @property
    def to_build(self) -> list[str]:
        if not self.has_backend:
            return []
        try:
            return build_requires(self._pyproject)
        except msgspec.ValidationError:  # a build refuses it, once there is a recipe to patch
            return []

    @property
    def states_dependencies(self) -> bool:
        """If not, only the backend knows them."""
        if self._has_static_dependencies or self.metadata.get("requires_dist"):
            return True
        # Since metadata 2.2, a field that an sdist does not call dynamic is final, even if absent.
        dynamic = [field.lower() for field in self.metadata.get("dynamic", [])]
        is_final = self.metadata.get("metadata_version", "0") >= "2.2"
        return is_final and "requires-dist" not in dynamic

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
        extras = self._by_extra()
        extras.pop("", None)
        for extra, wants in self.table("project.optional-dependencies").items():
            extras[extra] = texts_of(wants)
        return extras

    def _by_extra(self) -> dict[str, list[str]]:
        """The metadata's requirements. Those of no extra are under ''."""
        found: dict[str, list[str]] = {}
        for line in self.metadata.get("requires_dist", []):
            if split := _split_extra(line.strip()):
                extra, want = split
                found.setdefault(extra, []).append(want)
        return found


def _split_extra(line: str) -> tuple[str, str] | None:
    """The extra that a requirement belongs to, or '', and the requirement without that clause.

    Backends put the clause last. None is for a marker that uses `extra` in any other way.
    """
    want, _, marker = line.partition(";")
    try:
        # The marker is not evaluated, because a lock serves several Pythons and hosts.
        words = str(Marker(marker)).split()
    except InvalidMarker:  # there is none
        return "", line
    match words:
        case ["extra", "==", extra]:
            return extra.strip('"'), want.strip()
        case [*condition, "and", "extra", "==", extra]:
            return extra.strip('"'), f"{want.strip()}; {' '.join(condition)}"
    if any(word.strip("()") == "extra" for word in words):
        return None
    return "", line


def texts_of(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str)]


def parsed(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def is_exact(requirement: Requirement) -> bool:
    return any(
        one.operator in ("==", "===") and "*" not in one.version for one in requirement.specifier
    )

"""Lock files: sets of packages, each file by name and hash, with no registry's address."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta
from packaging.utils import canonicalize_name

from winwheels.formats import document, target
from winwheels.formats.document import Table
from winwheels.formats.source import Source
from winwheels.system.places import Host

Platform = Literal["linux-64", "win-64"]
PLATFORMS: dict[Host, Platform] = {"linux": "linux-64", "windows": target.CONDA}

_FIRST_PYTHONS = ("3.11", "3.12", "3.13")  # which a set that does not name its own was resolved for


class LockedSet(Table, frozen=True):
    kind: Literal["conda", "pypi"]
    platform: Platform
    wants: tuple[str, ...]
    # "SHA256 FILE", then the Python versions that it is for, unless it is for all.
    files: tuple[Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{64} +\S")], ...] = ()
    pythons: tuple[str, ...] = ()  # those that a PyPI set serves; the first locks do not say
    index: str = ""  # to ask beside pip's own. The recipe names it, and it is never written here.

    def sources(self, python: str = "") -> tuple[Source, ...]:
        found = []
        for line in self.files:
            sha256, file, *pythons = line.split()
            if pythons and python not in pythons:
                continue
            if self.kind == "conda":
                found.append(Source(conda=file, sha256=sha256))
            else:
                found.append(Source(pypi=file, sha256=sha256, index=self.index))
        return tuple(found)

    def lacking(self, python: str) -> list[str]:
        """The requirements that the set cannot give this Python.

        Without `pythons`, those are projects with a file of their own for several Pythons, while no
        line names this one. A project that a marker keeps to older Pythons has one file for them.
        """
        if self.pythons:
            return [] if python in self.pythons else list(self.wants)
        rows = [line.split() for line in self.files]
        if any(python in pythons for _, _, *pythons in rows):
            return []
        counts = Counter(project_of(file) for _, file, *pythons in rows if pythons)
        return [project for project, number in counts.items() if number > 1]

    @property
    def served(self) -> list[str]:
        """The Pythons for which a PyPI set is known to have been resolved."""
        named = [python for line in self.files for python in line.split()[2:]]
        return list(self.pythons or dict.fromkeys([*_FIRST_PYTHONS, *named]))


class Lock(Table, frozen=True):
    format: Literal[1] = 1
    sets: dict[str, LockedSet] = {}

    def sources(self) -> tuple[Source, ...]:
        """Those of all its sets, for a lock of conda packages."""
        return tuple(source for locked in self.sets.values() for source in locked.sources())


def set_name(use: str, variant: str = "", key: str = "") -> str:
    """Such as "smoke variant=static". `key` tells what else a set is for, in the same form."""
    return " ".join(filter(None, [use, variant and f"variant={variant}", key]))


def read_lock(path: Path) -> Lock:
    return document.load(path, Lock) if path.is_file() else Lock()


def project_named(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip())[0])


def project_of(file: str) -> str:
    """The normalised PyPI project of a wheel or source archive."""
    if file.endswith(".whl"):
        return canonicalize_name(file.partition("-")[0])
    return canonicalize_name(file.rpartition("-")[0])  # an old sdist's name may have hyphens

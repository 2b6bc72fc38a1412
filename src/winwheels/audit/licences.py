"""Checks that each well-known library in a wheel comes with its licence."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from winwheels.audit.findings import Finding, finding
from winwheels.audit.package import Package
from winwheels.formats import document
from winwheels.formats.document import Table
from winwheels.system.text import decode
from winwheels.wording import some


class Library(Table, frozen=True):
    name: str
    files: str
    licence: tuple[tuple[str, ...], ...]
    where: str


class Libraries(Table, frozen=True):
    library: tuple[Library, ...]


@cache
def libraries() -> tuple[Library, ...]:
    return document.load(Path(__file__).with_name("licences.toml"), Libraries).library


def _texts(package: Package) -> Iterator[str]:
    """Each begins with its file's name. Case, line ends and indents make no difference."""
    for member, data in package.licences.items():
        if not member.endswith("/RECORD"):
            words = decode(data).split()
            yield " ".join([member.partition("/")[2] or member, *words]).lower()


def check(package: Package) -> Iterator[Finding]:
    names = {}  # of the members that hold a library's code, which an import library does not
    for member, binary in package.binaries.items():
        if binary.kind == "DLL" or (binary.is_static and not binary.stubs_for):
            names[member] = posixpath.basename(member).lower()
    for library in libraries():
        members = [member for member, name in names.items() if re.fullmatch(library.files, name)]
        if members and not _has_licence(package, library):
            message = f"the wheel has {some(members)}, and not the licence of {library.name}"
            detail = f"It is {library.where}."
            yield finding("missing-licence", package.name, names[members[0]], message, detail)


def _has_licence(package: Package, library: Library) -> bool:
    """Whether one file has all the marks of one form of the licence."""
    for text in _texts(package):
        for marks in library.licence:
            if all(re.search(mark, text) for mark in marks):
                return True
    return False

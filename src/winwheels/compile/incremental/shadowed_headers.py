"""Finds objects that may have missed a header which now comes first on the include path.

Ninja and ccache know the files that a compiler read, and not those that it looked for in vain. So
each `#include` is looked up again here. Conditions are not evaluated, so a header that is found
this way is only a suspect. Compiling one object settles it for all objects that share it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from winwheels.compile.incremental import ninja
from winwheels.planning.plan import Plan
from winwheels.system import files

# It starts with a plain word, which `re` finds quickly, and looks back for the rest.
_DIRECTIVE = re.compile(
    rb"""
    include
    (?: (?<=__has_include) \s* (?P<probe>\() )?
    \s* (?P<opening>["<]) (?P<name>[^"<>\n]{1,260}) [">]
    """,
    re.VERBOSE,
)
_INCLUDE_FLAG = re.compile(
    r"(?<!\S)[-/](?P<flag>I|iquote|isystem|external:I|imsvc) ?"
    r'(?:"(?P<quoted>[^"]*)"|(?P<bare>\S+))'
)
_LEADING_DOTS = re.compile(r"^(\.\.?[/\\])+")

# The objects that may have missed a header, by a digest of the include path, includer and header.
Suspects = dict[str, list[str]]


class _Include(NamedTuple):
    name: str
    is_quoted: bool
    is_probe: bool  # in __has_include


class _IncludePath(NamedTuple):
    quoted: tuple[str, ...]  # only for "name"
    folders: tuple[str, ...]


class _Resolved(NamedTuple):
    """What one include finds now."""

    header: str
    is_probe: bool
    namesakes: list[str]  # the files that it may have found before

    def was_missed(self, read: set[str]) -> bool:
        """Whether a compile that read these files seems not to have found the header."""
        if self.header in read:
            return False
        return self.is_probe or not read.isdisjoint(self.namesakes)


def _harmless_path(plan: Plan) -> Path:
    return plan.folders.build / "winwheels-headers.json"


def _read_harmless(plan: Plan) -> set[str]:
    return files.read_json(_harmless_path(plan), set[str]) or set()


def mark_harmless(plan: Plan, digests: Iterable[str]) -> None:
    """Keep these suspects out of later searches: a new compile did not read the header either."""
    harmless = _read_harmless(plan).union(digests)
    files.write(_harmless_path(plan), msgspec.json.encode(sorted(harmless)))


def find_suspects(plan: Plan, steps: list[ninja.Step]) -> Suspects:
    """Those that are not yet known to be harmless."""
    suspects = _all_suspects(plan.folders.tree, plan.folders.build, steps)
    for digest in _read_harmless(plan):
        suspects.pop(digest, None)
    return suspects


def _all_suspects(tree: Path, build: Path, steps: list[ninja.Step]) -> Suspects:
    headers_of = ninja.read_headers(build)
    present = {os.path.normcase(entry.path) for _, entry in files.walk(tree)}
    resolver = _Resolver(present.union(*headers_of.values()))
    suspects: Suspects = {}
    for step in steps:
        is_object = step.output in headers_of and ninja.OBJECT.search(step.output)
        if not is_object or ninja.full_path(build, step.output) not in present:
            continue
        include_path = _include_path(build, step.command)
        read = {ninja.full_path(build, step.file), *headers_of[step.output]}
        for includer, header in resolver.missed(read, include_path):
            digest = files.digest(include_path, includer, header)[:16]
            suspects.setdefault(digest, []).append(step.output)
    return suspects


def _include_path(build: Path, command: str) -> _IncludePath:
    """A compiler searches every -I folder before any system folder, whatever the flags' order."""
    quoted, ordinary, system = [], [], []
    for found in _INCLUDE_FLAG.finditer(command):
        folder = ninja.full_path(build, found["quoted"] or found["bare"] or "")
        if found["flag"] == "iquote":
            quoted.append(folder)
        elif found["flag"] == "I":
            ordinary.append(folder)
        else:
            system.append(folder)
    return _IncludePath(tuple(quoted), (*ordinary, *system))


class _Resolver:
    """Looks includes up among a fixed set of files, as a compiler would."""

    def __init__(self, paths: set[str]) -> None:
        self._paths = paths
        by_name: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            by_name[_file_name(path)].append(path)
        self._namesakes = {name: alike for name, alike in by_name.items() if len(alike) > 1}
        # Thousands of objects share their headers and their include path.
        self._includes = cache(self._read_includes)
        self._resolved = cache(self._resolve)

    def missed(self, read: set[str], include_path: _IncludePath) -> Iterator[tuple[str, str]]:
        """Each header that a compile of the files `read` may have missed, after its includer."""
        for includer in read:
            if not self._includes(includer):  # most files; this keeps them out of the larger cache
                continue
            for resolved in self._resolved(includer, include_path):
                if resolved.was_missed(read):
                    yield includer, resolved.header

    def _read_includes(self, path: str) -> list[_Include]:
        """The includes of a file that could mean more than one file, or none."""
        try:
            text = Path(path).read_bytes()
        except OSError:
            return []
        includes = []
        for probe, opening, written in _DIRECTIVE.findall(text):
            name = os.path.normcase(written.decode(errors="replace"))
            if probe or _file_name(name) in self._namesakes:
                includes.append(_Include(name, is_quoted=opening == b'"', is_probe=bool(probe)))
        return includes

    def _resolve(self, includer: str, include_path: _IncludePath) -> list[_Resolved]:
        resolved = []
        for include in self._includes(includer):
            folders = include_path.folders
            if include.is_quoted:
                folders = (str(Path(includer).parent), *include_path.quoted, *folders)
            if header := self._first_in(folders, include.name):
                resolved.append(_Resolved(header, include.is_probe, self._ending_in(include.name)))
        return resolved

    def _first_in(self, folders: tuple[str, ...], name: str) -> str | None:
        for folder in folders:
            path = ninja.full_path(folder, name)
            if path in self._paths:
                return path
        return None

    def _ending_in(self, name: str) -> list[str]:
        """The files that an include of this name could find through some folder."""
        ending = os.sep + _LEADING_DOTS.sub("", name)
        namesakes = self._namesakes.get(_file_name(name), [])
        return [path for path in namesakes if path.endswith(ending)]


def _file_name(path: str) -> str:
    return path.rpartition(os.sep)[2]

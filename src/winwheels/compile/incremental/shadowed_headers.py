"""Finds objects that may have missed a header which now comes first on the include path.

Ninja and ccache know the files that a compiler read, and not those that it looked for in vain. So
each `#include` is looked up again here. Conditions are not evaluated, which is why what comes of
it is only a doubt: compiling one object settles it for all that share it.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from winwheels.compile.incremental import ninja
from winwheels.planning.plan import Plan
from winwheels.system import files

_DIRECTIVE = re.compile(rb'include(?:(?<=__has_include)\s*(\()|)\s*(["<])([^"<>\n]{1,260})[">]')
_FOLDER = re.compile(
    r"""(?<!\S)(?:[-/](?P<flag>I|iquote|isystem|external:I|imsvc) ?(?:"([^"]*)"|(\S+)))"""
)


class _Include(NamedTuple):
    name: str
    is_quoted: bool
    is_probe: bool  # in __has_include


class _Search(NamedTuple):
    quoted: tuple[str, ...]  # only for "name"
    folders: tuple[str, ...]


def _cleared_path(plan: Plan) -> Path:
    return plan.folders.build / "winwheels-headers.json"


def _cleared(plan: Plan) -> set[str]:
    return files.read_json(_cleared_path(plan), set[str]) or set()


def clear(plan: Plan, settled: Iterable[str]) -> None:
    files.write(_cleared_path(plan), msgspec.json.encode(sorted({*_cleared(plan), *settled})))


def doubts(plan: Plan, steps: list[ninja.Step]) -> dict[str, list[str]]:
    """Each doubt that is not cleared, by a digest, with the objects that it is about."""
    cleared = _cleared(plan)
    found = doubts_in(plan.folders.tree, plan.folders.build, steps)
    return {doubt: objects for doubt, objects in found.items() if doubt not in cleared}


def doubts_in(tree: Path, build: Path, steps: list[ninja.Step]) -> dict[str, list[str]]:
    headers = ninja.read_headers(build)
    present = {os.path.normcase(entry.path) for _, entry in files.walk(tree)}
    lookup, found = _Lookup(present.union(*headers.values())), defaultdict(list)
    for step in steps:
        is_object = step.output in headers and ninja.OBJECT.search(step.output)
        if not (is_object and ninja.whole(build, step.output) in present):
            continue
        search = _search(build, step.command)
        read = {ninja.whole(build, step.file), *headers[step.output]}
        for includer in filter(lookup.includes, read):
            for rival, others in lookup.rivals(includer, search):
                if rival not in read and (others is None or not read.isdisjoint(others)):
                    found[files.digest(search, includer, rival)[:16]].append(step.output)
    return found


def _search(build: Path, command: str) -> _Search:
    kinds: dict[str, list[str]] = {"iquote": [], "I": [], "system": []}
    for flag, quoted, bare in _FOLDER.findall(command):
        kinds.get(flag, kinds["system"]).append(ninja.whole(build, quoted or bare))
    return _Search(tuple(kinds["iquote"]), (*kinds["I"], *kinds["system"]))


class _Lookup:
    def __init__(self, paths: set[str]) -> None:
        self._paths = paths
        counts = Counter(map(_last, paths))
        self._namesakes: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            if counts[last := _last(path)] > 1:
                self._namesakes[last].append(path)
        self.includes, self.rivals = cache(self._includes), cache(self._rivals)

    def _includes(self, path: str) -> list[_Include]:
        """Those of a file that could mean more than one file, or none."""
        try:
            text = Path(path).read_bytes()
        except OSError:
            return []
        found = (
            _Include(os.path.normcase(name.decode(errors="replace")), mark == b'"', bool(probe))
            for probe, mark, name in _DIRECTIVE.findall(text)
        )
        return [one for one in found if one.is_probe or _last(one.name) in self._namesakes]

    def _rivals(self, includer: str, search: _Search) -> list[tuple[str, list[str] | None]]:
        """What each include finds now, with the files that it may have found before."""
        return list(self._resolved(includer, search))

    def _resolved(self, includer: str, search: _Search) -> Iterator[tuple[str, list[str] | None]]:
        for name, is_quoted, is_probe in self.includes(includer):
            near = (str(Path(includer).parent), *search.quoted) if is_quoted else ()
            places = (ninja.whole(folder, name) for folder in (*near, *search.folders))
            if first := next((path for path in places if path in self._paths), None):
                ending = os.sep + re.sub(r"^(\.\.?[/\\])+", "", name)
                others = [p for p in self._namesakes.get(_last(name), ()) if p.endswith(ending)]
                yield first, None if is_probe else others


def _last(name: str) -> str:
    return name.rpartition(os.sep)[2]

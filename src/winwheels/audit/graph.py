"""Which binary satisfies which import."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from winwheels.audit.package import Package
from winwheels.binary.model import Binary

_DEEPEST_INDENT = 200


class Place(NamedTuple):
    """A binary, by its package's name and its path in that package."""

    package: str
    member: str

    def label(self, within: str) -> str:
        """Its name in a message about the package `within`."""
        return self.member if self.package == within else f"{self.member} ({self.package})"


def places_of(package: Package, members: Iterable[str]) -> set[Place]:
    """Those of the members that are sound binaries."""
    return {Place(package.name, member) for member in members if member in package.binaries}


class Graph:
    """Like Windows, it goes by file name alone, and takes the first that it finds.

    That is a DLL which is `loaded` already, then one beside the importer, one `beside_python`, one
    of the importer's package, and last one of the other packages, in their order.
    """

    def __init__(
        self,
        packages: Sequence[Package],
        loaded: Collection[Place] = (),
        beside_python: Collection[Place] = (),
    ) -> None:
        self._loaded, self._beside_python = loaded, beside_python
        self.binaries: dict[Place, Binary] = {}
        for package in packages:
            for member, binary in package.binaries.items():
                self.binaries[Place(package.name, member)] = binary
        self._by_name: dict[str, list[Place]] = defaultdict(list)
        for place, binary in self.binaries.items():
            if binary.kind in ("DLL", "program"):
                self._by_name[posixpath.basename(place.member).lower()].append(place)
        self._importers: dict[Place, list[Place]] = defaultdict(list)
        for place, binary in self.binaries.items():
            for needed in binary.imports:
                if provider := self.provider(place, needed.dll):
                    self._importers[provider].append(place)

    def copies(self, importer: Place, dll: str) -> list[Place]:
        """Every binary that could satisfy an import, the first choice first."""
        machine, folder = self.binaries[importer].machine, posixpath.dirname(importer.member)

        def rank(place: Place) -> tuple[bool, ...]:
            is_own = place.package == importer.package
            is_beside = posixpath.dirname(place.member) == folder
            ways = (place in self._loaded, is_own and is_beside, place in self._beside_python)
            return (*ways, is_own, is_beside)

        named = self._by_name.get(dll.lower(), ())
        fitting = (place for place in named if self.binaries[place].machine == machine)
        return sorted(fitting, key=rank, reverse=True)

    def provider(self, importer: Place, dll: str) -> Place | None:
        copies = self.copies(importer, dll)
        return copies[0] if copies else None

    def is_imported(self, place: Place) -> bool:
        return bool(self._importers[place])

    def loaded_with(self, starts: Iterable[Place]) -> set[Place]:
        """All that Windows loads with these binaries. Delay imports wait for their first call."""
        waiting = list(starts)
        seen = set(waiting)
        for place in waiting:
            for needed in self.binaries[place].imports:
                if needed.delayed:
                    continue
                provider = self.provider(place, needed.dll)
                if provider and provider not in seen:
                    seen.add(provider)
                    waiting.append(provider)
        return seen

    def chain(self, place: Place) -> tuple[Place, ...]:
        """The shortest way to a binary from one that Python or the user loads."""
        chains: list[tuple[Place, ...]] = [(place,)]
        seen = {place}
        for chain in chains:  # breadth first: the list grows
            top = chain[0]
            if top.member.lower().endswith(".pyd") or not self.is_imported(top):
                return chain
            for importer in self._importers[top]:
                if importer not in seen:
                    chains.append((importer, *chain))
            seen.update(self._importers[top])
        return chains[-1]  # they import each other in a circle

    def import_tree(self, ends: Iterable[tuple[Place, str]]) -> Iterator[str]:
        """A tree of the chains to some importers, each with a last line below it."""
        chains = []
        for place, last_line in ends:
            labels = [link.label(place.package) for link in self.chain(place)]
            chains.append([*labels, last_line])
        return _tree(chains)


def _tree(chains: list[list[str]]) -> Iterator[str]:
    for root, below in _branches(chains).items():
        yield root
        yield from _subtree(below, "")


def _subtree(chains: list[list[str]], indent: str) -> Iterator[str]:
    branches = _branches(chains)
    for number, (name, below) in enumerate(branches.items(), 1):
        if number == len(branches):
            fork, stem = "`-- ", "    "
        else:
            fork, stem = "|-- ", "|   "
        yield indent + fork + name
        if len(indent) < _DEEPEST_INDENT:
            yield from _subtree(below, indent + stem)


def _branches(chains: list[list[str]]) -> dict[str, list[list[str]]]:
    """The first link of each chain, with all that follows it."""
    branches: dict[str, list[list[str]]] = {}
    for first, *rest in chains:
        below = branches.setdefault(first, [])
        if rest:
            below.append(rest)
    return branches

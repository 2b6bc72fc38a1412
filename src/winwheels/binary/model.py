"""What is known of a binary once it has been read."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from winwheels.formats.cuda import Arch

MACHINES = {0x8664: "x64", 0x14C: "x86", 0xAA64: "ARM64", 0xA641: "ARM64EC", 0x1C4: "ARM"}


class Import(NamedTuple):
    dll: str
    symbols: tuple[str | int, ...]  # names, or ordinals
    delayed: bool


class Binary(Struct, frozen=True, kw_only=True):
    kind: str
    machine: str  # "" if it suits any
    size: int
    imports: tuple[Import, ...] = ()
    exports: frozenset[str] = frozenset()
    ordinals: range = range(0)
    linker: tuple[int, int] = (0, 0)
    version: tuple[int, ...] = ()
    runtimes: dict[str, list[str]] = {}  # /MD, /MT, /MDd or /MTd -> the members built so
    gpu: frozenset[Arch] = frozenset()
    # What an object or a library brings to a link, and asks of it.
    is_static: bool = False  # it has code or data of its own, not just stubs for a DLL
    stubs_for: frozenset[str] = frozenset()  # the DLLs of an import library, in lower case
    defines: Sequence[int] = ()  # the hash() of each name
    dllimports: frozenset[str] = frozenset()
    default_libraries: frozenset[str] = frozenset()  # in lower case, without .lib

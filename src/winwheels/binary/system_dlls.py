"""What Windows itself has, from mingw-w64's import libraries and never from this machine."""

from functools import cache
from pathlib import Path

LISTS = Path(__file__).with_name("from_toolchain")
# Windows 10 and 11 have these too, although mingw-w64 has no import library for them.
WITHOUT_IMPORT_LIBRARY = (
    "amsi bcryptprimitives combase d3d10_1 dbgcore icuin icuuc kernelbase mscoree msvcp_win "
    "sechost wldp"
)


@cache
def _listed(name: str) -> frozenset[str]:
    words = []
    for line in (LISTS / name).read_text("ascii").splitlines():
        if not line.startswith("#"):
            words += line.split()
    return frozenset(words)


def c_runtime() -> frozenset[str]:
    """The names that the C runtime's DLLs export, except those that begin with an underscore."""
    return _listed("c-runtime.txt")


def on_every_windows(dll: str) -> bool:
    dll = dll.lower()
    return (
        dll.startswith(("api-ms-", "ext-ms-"))
        or dll in _listed("dlls.txt")
        or dll.removesuffix(".dll") in WITHOUT_IMPORT_LIBRARY.split()
    )

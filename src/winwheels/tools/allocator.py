"""Gives the Linux compiler and linker jemalloc with huge pages, which saves them CPU time.

mimalloc 3 gets no huge pages from a kernel that gives them only on request, as most do.
"""

from winwheels.planning.plan import Kit


def launcher(allocator: Kit) -> list[str]:
    """The words to put in front of a command. None has a space, since a kit's path is plain."""
    if not allocator.packages:
        return []
    library = allocator.prefix / "lib" / "libjemalloc.so.2"
    return ["/usr/bin/env", f"LD_PRELOAD={library}", "MALLOC_CONF=thp:always"]


def environment(allocator: Kit, *, for_cmake: bool = True) -> dict[str, str]:
    """For a cross build. No compile command changes, so Ninja and ccache keep what they have."""
    words = launcher(allocator)
    if not words:
        return {}
    env = {"CCACHE_PREFIX": " ".join(words)}
    if for_cmake:  # one on Linux; from Wine, the handover starts the linker
        env |= {f"CMAKE_{language}_LINKER_LAUNCHER": ";".join(words) for language in ("C", "CXX")}
    return env

"""Settings under which ccache hits across work folders, and with precompiled headers."""

from winwheels import places
from winwheels.model.plan import Plan


def environment(plan: Plan) -> dict[str, str]:
    if not plan.toolchain.compiler_cache:
        return {}
    return {
        "CCACHE_DIR": str(places.cache() / "ccache"),
        "CCACHE_TEMPDIR": str(plan.folders.temp),
        "CCACHE_MAXSIZE": "20G",
        "CCACHE_BASEDIR": str(plan.folders.root),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_COMPILERCHECK": f"string:{plan.kits.toolchain.prefix.name}",
        # Take the list of headers from the compiler: a miss then costs no second preprocessing.
        "CCACHE_DEPEND": "1",
        "CCACHE_PCH_EXTSUM": "1",
        # Without pch_defines, so that a precompiled header is never cached: it holds the absolute
        # paths of its own work folder. What is compiled with one is cached.
        "CCACHE_SLOPPINESS": "time_macros,include_file_mtime,include_file_ctime",
    }

"""Settings under which ccache hits across work folders and machines, and what came of them."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, unquote

from winwheels import console
from winwheels.errors import UsageError
from winwheels.planning.plan import Plan
from winwheels.system import files, places
from winwheels.wording import count

_REDIS = re.compile(
    r"(?:redis://)?(?:(?P<login>.*)@)?(?P<host>[a-z0-9_.-]+|\[[0-9a-f:.]+\])"
    r"(?::(?P<port>[0-9]{1,5}))?(?:/(?P<database>[0-9]{0,5}))?",
    re.IGNORECASE | re.DOTALL,
)
_SCHEME = re.compile(r"[a-z+]+(?=://)")
_PATH_MAP_VALUE = re.compile(r"(?<=map[:=]).*")


def folder() -> Path:
    return places.cache() / "ccache"


def is_on(plan: Plan) -> bool:
    is_disabled = "CCACHE_DISABLE" in plan.toolchain.env or "CCACHE_DISABLE" in plan.env
    return bool(plan.toolchain.compiler_cache) and not is_disabled


def is_shared(plan: Plan) -> bool:
    """A build that is told to compile everything anew, as a check, relies on no other machine."""
    return is_on(plan) and "CCACHE_RECACHE" not in plan.env


def _journal(plan: Plan) -> Path:
    return plan.folders.temp / "ccache-results"


def environment(plan: Plan) -> dict[str, str]:
    if not is_on(plan):
        return {}
    env = {
        "CCACHE_DIR": str(folder()),
        "CCACHE_TEMPDIR": str(plan.folders.temp),
        "CCACHE_STATSLOG": str(_journal(plan)),
        "CCACHE_MAXSIZE": "20G",
        "CCACHE_BASEDIR": str(plan.folders.root),
        "CCACHE_NOHASHDIR": "1",
        # Without pch_defines, so that a precompiled header is never cached: it holds the absolute
        # paths of its own work folder. What is compiled with one is cached.
        "CCACHE_SLOPPINESS": "time_macros,include_file_mtime,include_file_ctime",
    }
    env |= namespace(plan.toolchain.env | plan.env)
    if plan.toolchain.abi == "msvc":
        return env | {"CCACHE_COMPILERCHECK": "content", "CCACHE_IGNOREOPTIONS": _path_maps(plan)}
    return env | {
        "CCACHE_COMPILERCHECK": f"string:{plan.kits.toolchain.prefix.name}",
        # Take the list of headers from the compiler: a miss then costs no second preprocessing.
        "CCACHE_DEPEND": "1",
        "CCACHE_PCH_EXTSUM": "1",
    }


def namespace(env: Mapping[str, str]) -> dict[str, str]:
    """clang takes flags from this variable, which ccache does not hash by itself."""
    flags = env.get("CCC_OVERRIDE_OPTIONS")
    return {"CCACHE_NAMESPACE": files.digest(flags)[:16]} if flags else {}


def _path_maps(plan: Plan) -> str:
    """Patterns of flags that ccache does not know as path maps. It would hash their work folder."""
    patterns = []
    for flag in plan.toolchain.flags:
        if "pathmap:" in flag or "prefix-map=" in flag:
            patterns.append(_PATH_MAP_VALUE.sub("*", flag))
    return " ".join(dict.fromkeys(patterns))


def redis_url() -> str:
    """WINWHEELS_REDIS as ccache must have it. No message repeats it: it may hold a password."""
    typed = places.variable("WINWHEELS_REDIS")
    if not typed:
        return ""
    given = _SCHEME.match(typed.lower())
    scheme = given[0] if given else "redis"
    found = _REDIS.fullmatch(typed)
    if not found or scheme != "redis" or not 0 < int(found["port"] or 6379) <= 65535:
        fix = "Write redis://HOST:PORT, or redis://USER:PASSWORD@HOST:PORT/DATABASE."
        if scheme == "rediss":
            fix += " ccache has no TLS: reach that server through a tunnel."
        raise UsageError("WINWHEELS_REDIS is not the address of one Redis server.", fix)
    server = f"{found['host']}:{found['port'] or 6379}/{found['database'] or 0}"
    if found["login"]:
        return f"redis://{_redis_login(found['login'])}@{server}"
    return f"redis://{server}"


def _redis_login(typed: str) -> str:
    user, colon, password = typed.partition(":")
    if not colon:
        user, password = "", typed
    # ccache does not log in at all for ":PASSWORD", which is how most clients write it.
    user = user or "default"
    return f"{quote(unquote(user), safe='')}:{quote(unquote(password), safe='')}"


@contextmanager
def sharing(plan: Plan) -> Iterator[dict[str, str]]:
    """Gives the variables that add Redis.

    The address goes in a file, because builds print their environment into logs. And that file is
    in neither the work folder nor the cache, because those are archived.
    """
    url = redis_url() if is_shared(plan) else ""
    if not url:
        yield {}
        return
    own = folder() / "ccache.conf"
    with tempfile.TemporaryDirectory(prefix="winwheels-") as private:
        settings = Path(private, "ccache.conf")
        start = own.read_bytes() if own.is_file() else b""
        # ccache allows 100 ms to connect, which only a server in the same room can keep to.
        files.write(settings, start + f"\nremote_storage = {url}|connect-timeout=1000\n".encode())
        yield {"CCACHE_CONFIGPATH": os.fspath(settings)}


def results(plan: Plan) -> dict[str, int]:
    """For the manifest. Also says if Redis failed, which ccache passes over in silence."""
    journal = _journal(plan)
    seen: Counter[str] = Counter()
    if journal.is_file():
        seen.update(journal.read_text(errors="replace").splitlines())
    failures = seen["remote_storage_error"] + seen["remote_storage_timeout"]
    if failures:
        console.say(
            f"Redis failed {count(failures, 'request')}, which only cost time; check that the "
            "server of WINWHEELS_REDIS is up, and its password",
            "compile",
        )
    return {
        "hits": seen["direct_cache_hit"] + seen["preprocessed_cache_hit"],
        "misses": seen["cache_miss"],
        "redis_hits": seen["remote_storage_hit"],
        "redis_failures": failures,
    }

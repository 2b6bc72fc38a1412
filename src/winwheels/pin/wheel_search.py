"""Asks uv for the wheels that meet a set of requirements, for one Python on one platform."""

import os
import sys
import tempfile
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from packaging import tags
from packaging.pylock import Package, PackageWheel, Pylock
from packaging.utils import parse_wheel_filename
from uv import find_uv_bin

from winwheels.errors import FetchError
from winwheels.fetch import registries, store
from winwheels.fetch.download import certificates
from winwheels.formats import cpython, target
from winwheels.formats.lock import LockedSet, Platform
from winwheels.formats.source import Source
from winwheels.system import process
from winwheels.system.credentials import public

GLIBC_MINOR = 28  # the oldest that a Linux host may have: 2.28, as in Debian 10
FIX = "Check the names and versions, and that this machine reaches the registry."
_UV_PLATFORMS = {"linux-64": f"x86_64-manylinux_2_{GLIBC_MINOR}", target.CONDA: target.TRIPLE}

_uv = cache(find_uv_bin)


def prepare_for_threads() -> None:
    """Make the first calls that are not safe in several threads."""
    _uv()
    registries.pypi_indexes()


def solve(wanted: LockedSet, held: Sequence[str], python: str) -> Sequence[Package]:
    """The projects and versions that meet the set's wants within the constraints `held`."""
    main, *extra = registries.indexes_with(wanted.index)
    options = ["--python-platform", _UV_PLATFORMS[wanted.platform]]
    return _pip_compile(wanted.wants, held, python, wanted.platform, options, [*extra, main])


def best_wheels(packages: Sequence[Package], python: str, wanted: LockedSet) -> list[str]:
    """A lock's line for each package: the hash and name of the wheel that pip would choose."""
    listed = packages
    if cpython.is_free_threaded(python) or len(registries.indexes_with(wanted.index)) > 1:
        listed = _on_every_index(packages, python, wanted)
    wheels: dict[str, list[PackageWheel]] = defaultdict(list)
    for package in listed:
        wheels[package.name] += package.wheels or ()
    return [_best_wheel(package, wheels[package.name], python, wanted) for package in packages]


def _on_every_index(packages: Sequence[Package], python: str, wanted: LockedSet) -> list[Package]:
    """List the same versions again, with the wheels that solving leaves out.

    uv takes a version's files from the first index that has any, so each index leads once.
    """
    options = ["--no-deps", "--python-platform", _UV_PLATFORMS[wanted.platform]]
    if cpython.is_free_threaded(python):
        # --python-version takes no "t". Only a universal lock has the free-threaded wheels too.
        options = ["--no-deps", "--universal"]
    pins = [f"{package.name}==={package.version}" for package in packages]
    indexes = registries.indexes_with(wanted.index)
    listed: list[Package] = []
    for leader in indexes:
        others = [index for index in indexes if index != leader]
        listed += _pip_compile(pins, (), python, wanted.platform, options, [leader, *others])
    return listed


def _pip_compile(
    wants: Sequence[str],
    held: Sequence[str],
    python: str,
    platform: Platform,
    options: list[str],
    indexes: list[str],
) -> Sequence[Package]:
    command = [_uv(), "pip", "compile", "wants", "-c", "held", "--format", "pylock.toml"]
    command += ["--no-config", "--quiet", "--no-header", "--only-binary=:all:", "--no-cache"]
    command += ["--python", sys.executable, "--python-version", python.removesuffix("t")]
    command += ["--index-strategy", "unsafe-best-match", *options]
    env = _environment(indexes)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "wants").write_text("\n".join(wants), encoding="utf-8")
        Path(folder, "held").write_text("\n".join(held), encoding="utf-8")
        code, output, errors = process.capture(command, env=env, cwd=folder, limit=900)
    if code != 0:
        cause = f"Cannot resolve for Python {python} on {platform}:\n{errors.strip()}"
        raise FetchError(public(cause), FIX)
    return _read_pylock(output)


def _environment(indexes: list[str]) -> dict[str, str]:
    """uv reads none of pip's settings, so it is given the indexes and the certificates."""
    *others, last = indexes  # uv asks its default index last
    env = os.environ | {"UV_DEFAULT_INDEX": last, "UV_INDEX": " ".join(others)}
    env["UV_SYSTEM_CERTS"] = "1"
    bundle = certificates()
    if isinstance(bundle, str):
        env["SSL_CERT_FILE"] = bundle
    return env


def _read_pylock(text: str) -> Sequence[Package]:
    pylock = tomllib.loads(text)
    # The format requires a list of packages and a hash of each file. uv may leave out an empty
    # list, and an index may give no SHA-256.
    for package in pylock.setdefault("packages", []):
        package.pop("sdist", None)
        for wheel in package.get("wheels", []):
            wheel.setdefault("hashes", {}).setdefault("sha256", "")
    return Pylock.from_dict(pylock).packages


def _best_wheel(
    package: Package, wheels: list[PackageWheel], python: str, wanted: LockedSet
) -> str:
    platform, by_tag = wanted.platform, {}
    for wheel in reversed(wheels):  # of two with one tag, the first counts
        *_, offered = parse_wheel_filename(wheel.filename)
        by_tag.update(dict.fromkeys(offered, wheel))
    for tag in _supported_tags(python, platform):
        if tag in by_tag:
            name, sha256 = by_tag[tag].filename, by_tag[tag].hashes["sha256"]
            if not sha256:
                sha256 = store.download_unpinned(
                    Source(pypi=name, sha256="0" * 64, index=wanted.index)
                )
            return f"{sha256} {name}"
    raise FetchError(
        f"{package.name} {package.version} has no wheel for Python {python} on {platform}.", FIX
    )


def _supported_tags(python: str, platform: Platform) -> list[tags.Tag]:
    """The most specific comes first."""
    platforms = [str(target.WHEEL_TAG)]
    if platform == "linux-64":
        names = [f"_2_{minor}" for minor in range(GLIBC_MINOR, 4, -1)]
        names += ["2014", "2010", "1"]  # from before PEP 600
        platforms = [f"manylinux{name}_x86_64" for name in names]
    numbers, abi = cpython.numbers(python), cpython.abi_tag(python)
    return [
        *tags.cpython_tags(numbers, [abi], platforms),
        *tags.compatible_tags(numbers, abi.removesuffix("t"), platforms),
    ]

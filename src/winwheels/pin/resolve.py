"""Resolves what a lock's sets want into files and hashes: conda by rattler, PyPI by uv."""

import asyncio
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import tomlkit
from msgspec.structs import replace
from packaging import tags
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from winwheels import console
from winwheels.errors import FetchError
from winwheels.fetch import registries, store
from winwheels.fetch.download import Unavailable, certificates, public
from winwheels.fetch.parallel import fetch_all
from winwheels.fetch.registries import Link
from winwheels.formats import cpython, target
from winwheels.formats.lock import Lock, LockedSet
from winwheels.formats.source import Source
from winwheels.formats.tool_locks import DEFAULT_PYTHON, pythons
from winwheels.system import files, process

_GLIBC = 28  # the oldest that a Linux host may have: 2.28, as in Debian 10
_UV_PLATFORMS = {"linux-64": f"x86_64-manylinux_2_{_GLIBC}", target.CONDA: target.TRIPLE}
_FIX = "Check the names and versions, and that this machine reaches the registry."


def resolve(wanted: LockedSet, held: tuple[str, ...] = ()) -> LockedSet:
    """`held` are PyPI constraints: versions to keep to, should those projects be needed."""
    if wanted.kind == "conda":
        return _with_lines(wanted, _conda(wanted))
    return _pypi(wanted, held, {})


def extend(locked: LockedSet, held: tuple[str, ...] = ()) -> LockedSet:
    """Resolve a PyPI set for the Pythons that it lacks. The others keep their files."""
    kept = {python: locked.sources(python) for python in locked.served}
    lines = {python: [f"{s.sha256} {s.pypi}" for s in some] for python, some in kept.items()}
    return _pypi(locked, held, lines)


def can_resolve(wanted: LockedSet, python: str) -> bool:
    try:
        _versions(wanted, (), python)
    except FetchError:
        return False
    return True


def _with_lines(locked: LockedSet, lines: Iterable[str]) -> LockedSet:
    return replace(locked, files=tuple(sorted(lines, key=lambda line: line.split()[1].lower())))


def write_lock(path: Path, lock: Lock) -> None:
    lines = [
        "# Written by winwheels: the hash and name of every file, and no address.",
        "format = 1",
    ]
    for name, locked in lock.sets.items():
        lines += ["", f'[sets."{name}"]', f'kind = "{locked.kind}"']
        lines += [f'platform = "{locked.platform}"', tomlkit.dumps({"wants": locked.wants}).strip()]
        lines += [tomlkit.dumps({"pythons": locked.pythons}).strip()] if locked.pythons else []
        lines += ["files = [", *(f'  "{line}",' for line in locked.files), "]"]
    files.write(path, "\n".join(lines) + "\n")


def _conda(wanted: LockedSet) -> list[str]:
    import rattler
    from rattler import GenericVirtualPackage, PackageName

    system = {"__win": "10"}
    if wanted.platform == "linux-64":
        system = {"__unix": "0", "__linux": "4.18", "__glibc": f"2.{_GLIBC}"}
    virtual = [
        GenericVirtualPackage(PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in system.items()
    ]
    solving = rattler.solve(
        [registries.conda_channel()],
        wanted.wants,
        platforms=[wanted.platform, "noarch"],
        virtual_packages=virtual,
    )
    try:
        records = asyncio.run(solving)
    except Exception as error:  # rattler's errors share no base class
        raise FetchError(
            public(f"Cannot resolve {', '.join(wanted.wants)}: {error}"), _FIX
        ) from None
    return [f"{(r.sha256 or b'').hex()} {r.subdir}/{r.file_name}" for r in records]


def _pypi(wanted: LockedSet, held: tuple[str, ...], found: dict[str, list[str]]) -> LockedSet:
    """`found` has each Python's lines so far. A Python that cannot be served is left out."""
    wheels = (parse_wheel_filename(line.split()[1]) for some in found.values() for line in some)
    alike = tuple({project: f"{project}=={version}" for project, version, *_ in wheels}.values())
    links, failures = cache(_links), {}

    def add(python: str) -> None:
        try:
            versions = None
            with suppress(FetchError):  # the versions that the other Pythons have, if they will do
                versions = _versions(wanted, alike, python) if alike else None
            versions = versions or _versions(wanted, held, python)
            found[python] = [_best_wheel(links(p), p, v, python, wanted) for p, v in versions]
        except FetchError as error:
            failures[python] = error

    _uv(), registries.pypi_indexes()  # their first calls are not safe in several threads
    fetch_all(add, [python for python in pythons() if python not in found], at_once=6)
    if not found:
        raise failures.get(DEFAULT_PYTHON) or failures[min(failures)]
    for python in sorted(failures):
        cause = failures[python].cause
        reason = " ".join(cause.rpartition("cause:")[2].partition("hint:")[0].split())
        console.say(f"Python {python} is left out on {wanted.platform}. {reason}", "pin")
    served = sorted(found, key=lambda python: (cpython.numbers(python), python))
    serves: dict[str, list[str]] = defaultdict(list)
    for python in served:
        for line in found[python]:
            serves[line].append(python)
    lines = (line if some == served else " ".join([line, *some]) for line, some in serves.items())
    return _with_lines(replace(wanted, pythons=tuple(served)), lines)


@cache
def _uv() -> str:
    from uv import find_uv_bin

    return find_uv_bin()


def _versions(wanted: LockedSet, held: tuple[str, ...], python: str) -> list[tuple[str, str]]:
    first, *others = registries.pypi_indexes()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "wants").write_text("\n".join(wanted.wants), encoding="utf-8")
        Path(folder, "held").write_text("\n".join(held), encoding="utf-8")
        command = [_uv(), "pip", "compile", "wants", "-c", "held", "--no-config", "--quiet"]
        command += ["--no-header", "--no-annotate", "--only-binary=:all:", "--no-cache"]
        command += ["--python-version", python.removesuffix("t")]
        command += ["--python-platform", _UV_PLATFORMS[wanted.platform]]
        command += ["--python", sys.executable, "--index-strategy", "unsafe-best-match"]
        env = os.environ | {"UV_DEFAULT_INDEX": first, "UV_INDEX": " ".join(others)}
        env["UV_SYSTEM_CERTS"] = "1"
        if isinstance(bundle := certificates(), str):
            env["SSL_CERT_FILE"] = bundle
        code, output, errors = process.capture(command, env=env, cwd=folder, limit=900)
    if code != 0:
        cause = f"Cannot resolve for Python {python} on {wanted.platform}:\n{errors.strip()}"
        raise FetchError(public(cause), _FIX)
    pairs = (line.partition("==") for line in output.split())
    return [(project, version) for project, _, version in pairs]


def _links(project: str) -> list[Link]:
    links = []
    for index in registries.pypi_indexes():
        with suppress(Unavailable):
            links += registries.project_files(index, canonicalize_name(project))
    return links


def _best_wheel(links: list[Link], project: str, version: str, python: str, of: LockedSet) -> str:
    platform, platforms = of.platform, [str(target.WHEEL_TAG)]
    if platform == "linux-64":
        names = [f"_2_{minor}" for minor in range(_GLIBC, 4, -1)] + ["2014", "2010", "1"]
        platforms = [f"manylinux{name}_x86_64" for name in names]
    numbers, abi = cpython.numbers(python), cpython.abi_tag(python)
    ranked = [
        *tags.cpython_tags(numbers, [abi], platforms),
        *tags.compatible_tags(numbers, abi.removesuffix("t"), platforms),
    ]
    fitting = []
    for link in links:
        with suppress(InvalidWheelFilename):
            _, found, _, offered = parse_wheel_filename(link.file)
            if found == Version(version) and not offered.isdisjoint(ranked):
                fitting.append((min(ranked.index(tag) for tag in offered if tag in ranked), link))
    if not fitting:
        raise FetchError(
            f"{project} {version} has no wheel for Python {python} on {platform}.", _FIX
        )
    link = min(fitting, key=lambda pair: pair[0])[1]
    sha256 = link.sha256 or store.download_unpinned(Source(pypi=link.file, sha256="0" * 64))
    return f"{sha256} {link.file}"

"""Asks conda-forge, through rattler, what it has and which packages fit together."""

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar

import rattler
from rattler.exceptions import InvalidMatchSpecError, SolverError

from winwheels.errors import FetchError, RecipeError
from winwheels.fetch import registries
from winwheels.formats.lock import LockedSet, Platform
from winwheels.pin import wheel_search
from winwheels.system.credentials import public

T = TypeVar("T")


class Unsolvable(FetchError):
    """The channel has answered, and no packages of it meet all that is wanted."""


def spec(want: str) -> rattler.MatchSpec:
    """As conda reads it. A channel or an address is refused: a lock could not name it."""
    try:
        if "::" not in want and "/" not in want:
            return rattler.MatchSpec(want)
        reason = "packages come from conda-forge alone"
    except InvalidMatchSpecError as error:
        reason = str(error).rstrip(".")
    raise RecipeError(
        f"'{want}' does not name a conda package: {reason}.",
        "Write one like 'libtiff' or 'libtiff >=4.6,<5'.",
    )


def solve(wanted: LockedSet, held: Sequence[str] = ()) -> list[rattler.RepoDataRecord]:
    """`held` are versions to keep to, should those packages be needed."""
    # conda's virtual packages describe the oldest system on which the files must run.
    system = {"__win": "10"}
    if wanted.platform == "linux-64":
        system = {"__unix": "0", "__linux": "4.18", "__glibc": f"2.{wheel_search.GLIBC_MINOR}"}
    virtual = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in system.items()
    ]
    solving = rattler.solve(
        [registries.conda_channel()],
        list(map(spec, wanted.wants)),
        platforms=[wanted.platform, "noarch"],
        virtual_packages=virtual,
        constraints=held,
    )
    return _answer(solving, ", ".join(wanted.wants))


def builds_of(name: str, platform: Platform) -> list[rattler.RepoDataRecord]:
    query = rattler.Gateway().query(
        [registries.conda_channel()], [platform, "noarch"], [name], recursive=False
    )
    return [record for records in _answer(query, name) for record in records]


def lock_line(record: rattler.RepoDataRecord) -> str:
    return f"{(record.sha256 or b'').hex()} {record.subdir}/{record.file_name}"


class _Loop(asyncio.SelectorEventLoop):
    """It closes only once rattler's thread has left it. Python aborts if it exits before that."""

    _visited = threading.RLock()  # the handler of Ctrl+C comes in too, on the thread that closes

    def call_soon_threadsafe(self, *args: Any, **options: Any) -> Any:  # type: ignore[override]
        with self._visited:
            return super().call_soon_threadsafe(*args, **options)

    def close(self) -> None:
        with self._visited:
            super().close()


def _answer(question: Coroutine[Any, Any, T], about: str) -> T:
    try:
        with asyncio.Runner(loop_factory=_Loop) as runner:
            return runner.run(question)
    except Exception as error:  # rattler's errors share no base class
        kind = Unsolvable if isinstance(error, SolverError) else FetchError
        raise kind(public(f"Cannot resolve {about}: {error}".strip()), wheel_search.FIX) from None

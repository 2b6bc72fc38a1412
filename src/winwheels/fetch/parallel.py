"""Runs fetches side by side. Not with an executor, which would hold Ctrl-C until they all end."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

from winwheels.errors import FetchError

T = TypeVar("T")
R = TypeVar("R")


def fetch_all(fetch: Callable[[T], R], items: Sequence[T], at_once: int) -> list[R]:
    """Each item's result, in order. One error names all that cannot be had, not just the first."""
    waiting = deque(enumerate(items))
    results: dict[int, R] = {}
    errors: dict[int, Exception] = {}

    def work() -> None:
        while True:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = fetch(item)
            except Exception as error:
                errors[index] = error

    workers = [threading.Thread(target=work, daemon=True) for _ in items[:at_once]]
    for worker in workers:
        worker.start()
    for worker in workers:
        while worker.is_alive():
            worker.join(0.2)  # on Windows, Ctrl-C does not end a wait without a limit

    failures = []
    for _, error in sorted(errors.items()):
        if not isinstance(error, FetchError):
            raise error
        failures.append(error)
    if failures:
        raise joined(failures)
    return [results[index] for index in range(len(items))]


def joined(failures: Sequence[FetchError]) -> FetchError:
    """Every cause, and each fix once."""
    lines = "\n".join(failure.fix for failure in failures).split("\n")
    fixes = dict.fromkeys(lines)
    return FetchError("\n".join(failure.cause for failure in failures), "\n".join(fixes))

"""How long a run of Ninja will still take. Steps differ a hundredfold, and slow ones come late."""

import time
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

_USUAL_COST = 1.0


class Estimate:
    """It is made early in a run, and is told of each step that ends from then on.

    `costs` is a recipe's `step-costs`. `missing` names the files that the run has yet to make.
    """

    def __init__(self, costs: Mapping[str, float], missing: Iterable[str]) -> None:
        self._costs, self._started, self._spent = costs, time.monotonic(), 0.0
        known = {name: self._cost(name) for name in map(_with_slashes, missing)}
        self._pending = {name: cost for name, cost in known.items() if cost is not None}

    def _cost(self, name: str) -> float | None:
        globs = (glob for glob in reversed(list(self._costs)) if fnmatchcase(name, glob))
        return next((self._costs[glob] for glob in globs), None)

    def seconds_left(self, made: str, steps_left: int) -> float:
        """After the step that has made this file."""
        name = _with_slashes(made)
        self._pending.pop(name, None)
        self._spent += self._cost(name) or _USUAL_COST
        # A run may make only some of what is missing, as when a project first builds its own tools.
        known = min(steps_left, len(self._pending))
        mean_cost = sum(self._pending.values()) / max(len(self._pending), 1)
        to_spend = known * mean_cost + (steps_left - known) * _USUAL_COST
        return self.seconds_taken * to_spend / self._spent

    @property
    def seconds_taken(self) -> float:
        return time.monotonic() - self._started


def _with_slashes(name: str) -> str:
    return name.replace("\\", "/")

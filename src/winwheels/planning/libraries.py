"""Chooses the locked packages for a recipe's `libraries`, and the tools that go with them."""

from pathlib import Path

from winwheels.errors import RecipeError
from winwheels.formats.lock import Lock, LockedSet, Platform, read_lock
from winwheels.formats.recipe import Settings
from winwheels.formats.source import Source
from winwheels.formats.tool_locks import tool_lock
from winwheels.planning.choice import Choice
from winwheels.planning.plan import Kit

SET = "libraries"  # a lock's further sets are "libraries 2" and so on
FOLDER = "Library"  # conda's Windows packages have their bin/, include/ and lib/ below it


def conda_name(package: Source) -> str:
    """A conda file is named NAME-VERSION-BUILD."""
    return package.name.rsplit("-", 2)[0]


def is_set(name: str) -> bool:
    return name.partition(" ")[0] == SET


def sets_in(lock: Lock) -> list[LockedSet]:
    return [locked for name, locked in lock.sets.items() if is_set(name)]


def wants_of(settings: Settings) -> tuple[str, ...]:
    return tuple(sorted(set(settings.libraries)))


def kit(choice: Choice, lock: Path) -> Kit:
    """From the set for exactly these libraries: a project links whatever it finds."""
    wants, host = wants_of(choice.settings), choice.toolchain.host
    if not wants:
        return Kit.named("libraries", (), host)
    for locked in sets_in(read_lock(lock)):
        if locked.wants == wants:
            return Kit.named("libraries", locked.sources(), host)
    recipe = choice.request.recipe
    raise RecipeError(
        f"The `libraries` of {recipe} are {', '.join(wants)}, and {lock} does not pin that list.",
        f"Run `doit pin:{recipe}` with the same flags.",
    )


def pkgconf(choice: Choice, platform: Platform) -> tuple[Source, ...]:
    """The wheel with pkg-config, for the build's virtual environment."""
    return _tool(choice, f"pkgconf {platform}")


def delvewheel(choice: Choice) -> Kit:
    """It changes the names in import tables. It is pure Python, and runs in that of winwheels."""
    return Kit.named("delvewheel", _tool(choice, "delvewheel"), choice.toolchain.host)


def _tool(choice: Choice, name: str) -> tuple[Source, ...]:
    return tool_lock("libraries").sets[name].sources() if choice.settings.libraries else ()

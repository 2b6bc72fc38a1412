"""What differs between the ways of building a source. A recipe chooses one with `build`."""

from typing import Final

from winwheels.formats.recipe import Settings
from winwheels.planning.backends import cmake, pep517
from winwheels.planning.backends.protocol import Backend
from winwheels.planning.plan import Plan

DEFAULT: Final = "pep517"
_BY_NAME: dict[str, Backend] = {"cmake": cmake, "pep517": pep517}


def of(chosen: Plan | Settings) -> Backend:
    return _BY_NAME[chosen.build or DEFAULT]

"""The verdict on two wheels, and what to do about a difference."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from winwheels.errors import DifferenceError
from winwheels.system import files
from winwheels.verify.compare import differences
from winwheels.wording import count

MEMBERS_SHOWN, SPOTS_SHOWN = 20, 20
# What the list of differences shows -> what to do about it.
_CURES = {
    r"\d\d:\d\d:\d\d|[A-Z][a-z]{2} [ \d]\d \d{4}|\d{4}-\d\d-\d\d": (
        "A time is built in: patch out __DATE__, __TIME__ or string(TIMESTAMP)."
    ),
    "TimeDateStamp|field time": "Pass /Brepro to each tool, or to MinGW's --no-insert-timestamp.",
    "PDB path": "Link with /PDBALTPATH:%_PDB%.",
    "order of members": "Sort the list of files that the build globs.",
}


class Built(Struct):
    path: Path
    sha256: str


class Difference(Struct):
    member: str
    place: str  # "" for the member as a whole
    first: str
    second: str


class Verdict(Struct):
    identical: bool  # but for the signatures of `signed`
    wheels: list[Built]
    members: list[str] = []  # all that differ
    differences: list[Difference] = []  # the first few in each of the first few
    complete: bool = True  # whether those are all
    signed: list[str] = []  # the members that differ only in their signatures


def judge(first: Path, second: Path, *, scratch: Path) -> Verdict:
    """Members that differ are unpacked in the folder `scratch`."""
    wheels = [Built(path, files.sha256_of(path)) for path in (first, second)]
    verdict = Verdict(wheels[0].sha256 == wheels[1].sha256, wheels)
    if verdict.identical:
        return verdict
    for member, spots in differences(first, second, scratch, verdict.signed):
        verdict.members.append(member)
        if len(verdict.members) > MEMBERS_SHOWN:
            verdict.complete = False
            continue
        found = list(islice(spots, SPOTS_SHOWN + 1))  # one more tells whether any are left out
        for spot in found[:SPOTS_SHOWN]:
            verdict.differences.append(Difference(member, *spot))
        if len(found) > SPOTS_SHOWN:
            verdict.complete = False
    verdict.identical = not verdict.members
    return verdict


def failure(verdict: Verdict, folders: Sequence[Path]) -> DifferenceError:
    """`folders` are the work folders of the two builds."""
    lines = [f"The two builds differ, in {count(len(verdict.members), 'member')}."]
    for one in verdict.differences:
        heading = one.member
        if one.place:
            heading += f": {one.place}"
        lines += [f"  {heading}", f"    first:  {one.first}", f"    second: {one.second}"]
    if not verdict.complete:
        lines.append("  and more")
    listing = "\n".join(lines)
    cures = [cure for pattern, cure in _CURES.items() if re.search(pattern, listing)]
    if any(folder.name in listing for folder in folders):
        cures.append("The work folder's path is built in: patch the source to use a relative one.")
    wheels = " and ".join(str(built.path) for built in verdict.wheels)
    return DifferenceError(listing, "\n".join([*cures, f"The wheels are {wheels}."]))

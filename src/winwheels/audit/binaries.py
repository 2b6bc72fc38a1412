"""Checks each binary on its own: machine, Python, C runtime and the formats' limits."""

import re
from collections.abc import Iterable, Iterator

from winwheels.audit.findings import Finding, finding
from winwheels.audit.layout import tags_of
from winwheels.audit.package import Package
from winwheels.binary.model import Binary
from winwheels.formats import target
from winwheels.wording import size_text, some

EXPORT_LIMIT, ARCHIVE_LIMIT = 65_535, 1 << 32
_NEAR = 0.9
PLATFORMS = {"win_amd64": "x64", "win32": "x86", "win_arm64": "ARM64"}


def check(package: Package) -> Iterator[Finding]:
    python, abi, platform = tags_of(package)
    wanted = None if platform == "any" else PLATFORMS.get(platform, target.MACHINE)
    for member, why in sorted(package.corrupt.items()):
        yield finding("corrupt-binary", package.name, member, f"{member}: {why}")
    for member, binary in package.binaries.items():
        if wanted and binary.machine not in (wanted, "GPU", ""):
            is_foreign = "Linux" in binary.machine and binary.kind in ("object", "library")
            message = f"{member}: {binary.kind} for {binary.machine}, not for {wanted} Windows"
            yield finding(
                "foreign-object" if is_foreign else "wrong-machine", package.name, member, message
            )
        if python and (other := _other_python(member, binary, python, abi)):
            message = f"{member} is for {other}, and the wheel's tag is {python}-{abi}"
            yield finding("python-mismatch", package.name, member, message)
        if len(binary.ordinals) > _NEAR * EXPORT_LIMIT:
            yield finding("export-limit", package.name, member, f"{member} uses {room(binary)}")
        if binary.kind == "library" and binary.size > _NEAR * ARCHIVE_LIMIT:
            yield finding("archive-limit", package.name, member, f"{member} uses {room(binary)}")


def unloadable(findings: Iterable[Finding]) -> set[str]:
    """The members that this machine or Python cannot load."""
    return {one.subject for one in findings if one.code in ("wrong-machine", "python-mismatch")}


def room(binary: Binary) -> str:
    if binary.kind == "library":
        return f"{size_text(binary.size)} of {size_text(ARCHIVE_LIMIT)}"
    used = len(binary.ordinals)
    return f"{used:,} of {EXPORT_LIMIT:,} exports, {max(0, EXPORT_LIMIT - used):,} left"


def _other_python(member: str, binary: Binary, python: str, abi: str) -> str:
    """The Python that a binary insists on, unless the tag promises that very one."""
    promised = {abi[2:].rstrip("dmu")} if abi.startswith("cp") else set()
    if abi == "none":
        promised = {tag[2:] for tag in python.split(".")}
    marks = [re.fullmatch(r"python(3\d+t?)\.dll", i.dll.lower()) for i in binary.imports]
    marks.append(re.search(r"\.cp(?:ython-)?(3\d+t?)-[\w-]+\.pyd$", member))
    return next((f"Python 3.{m[1][1:]}" for m in marks if m and m[1] not in promised), "")


def check_runtimes(packages: list[Package]) -> Iterator[Finding]:
    """Static libraries given together are linked together, and then share one C runtime."""
    users: dict[str, list[tuple[str, str]]] = {}
    for package in packages:
        for member, binary in package.binaries.items():
            for flag, objects in binary.runtimes.items():
                names = [f"{member}({name})" if name else member for name in objects]
                users.setdefault(flag, []).extend((package.name, name) for name in names)
    usual, *odd = sorted(users, key=lambda flag: (-len(users[flag]), flag)) or [""]
    for flag in odd:
        file, names = users[flag][0][0], [name for _, name in users[flag]]
        others = some([name for _, name in users[usual]], 1)
        message = f"{some(names)}: built with {flag}, against {usual} in {others}"
        yield finding("mixed-runtimes", file, names[0], message)

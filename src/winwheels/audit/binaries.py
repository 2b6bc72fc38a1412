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
PYTHON_DLL = re.compile(r"python(?P<digits>3\d+t?)\.dll")  # not python3.dll, the stable ABI
_MODULE_SUFFIX = re.compile(r"\.cp(?:ython-)?(?P<digits>3\d+t?)-[\w-]+\.pyd$")


def check(package: Package) -> Iterator[Finding]:
    python, abi, platform = tags_of(package)
    machine = PLATFORMS.get(platform, target.MACHINE)
    for member, why in sorted(package.corrupt.items()):
        yield finding("corrupt-binary", package.name, member, f"{member}: {why}")
    for member, binary in package.binaries.items():
        if platform != "any" and binary.machine not in (machine, "GPU", ""):
            is_foreign = "Linux" in binary.machine and binary.kind in ("object", "library")
            code = "foreign-object" if is_foreign else "wrong-machine"
            message = f"{member}: {binary.kind} for {binary.machine}, not for {machine} Windows"
            yield finding(code, package.name, member, message)
        if other := _other_python(member, binary, python, abi):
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
    """How much it uses of its format's limit: a library's size, or a DLL's number of exports."""
    if binary.kind == "library":
        return f"{size_text(binary.size)} of {size_text(ARCHIVE_LIMIT)}"
    used = len(binary.ordinals)
    return f"{used:,} of {EXPORT_LIMIT:,} exports, {max(0, EXPORT_LIMIT - used):,} left"


def _other_python(member: str, binary: Binary, python: str, abi: str) -> str:
    """The Python that a binary insists on, unless the tag promises that very one."""
    if not python:
        return ""
    promised = set()
    if abi.startswith("cp"):
        promised = {abi.removeprefix("cp").rstrip("dmu")}  # less the ABI flags, as in cp37m
    elif abi == "none":
        promised = {tag[2:] for tag in python.split(".")}
    marks = [PYTHON_DLL.fullmatch(needed.dll.lower()) for needed in binary.imports]
    marks.append(_MODULE_SUFFIX.search(member))
    for mark in marks:
        if mark and mark["digits"] not in promised:
            return f"Python 3.{mark['digits'].removeprefix('3')}"
    return ""


def check_runtimes(packages: list[Package]) -> Iterator[Finding]:
    """Static libraries given together are linked together, and then share one C runtime."""
    users: dict[str, list[str]] = {}  # /MD, say -> the objects built so
    first_file: dict[str, str] = {}
    for package in packages:
        for member, binary in package.binaries.items():
            for flag, objects in binary.runtimes.items():
                first_file.setdefault(flag, package.name)
                for name in objects:
                    label = f"{member}({name})" if name else member
                    users.setdefault(flag, []).append(label)
    if not users:
        return
    usual, *odd = sorted(users, key=lambda flag: (-len(users[flag]), flag))
    for flag in odd:
        names = users[flag]
        message = f"{some(names)}: built with {flag}, against {usual} in {some(users[usual], 1)}"
        yield finding("mixed-runtimes", first_file[flag], names[0], message)

"""Checks of a wheel as an archive: metadata, RECORD, names, path lengths and CMake files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from email.parser import HeaderParser

from packaging.utils import canonicalize_name, canonicalize_version

from winwheels.audit.findings import Finding, finding
from winwheels.audit.package import Package
from winwheels.formats.lock import project_named
from winwheels.system import windows_names
from winwheels.wording import some

_DEFAULT_SITE_PACKAGES, _COMFORTABLE = 72, 100  # C:\Users\NAME\AppData\Local\Programs\Python\...
_WHEEL_NAME = re.compile(
    r"([^-]+)-([^-]+)(?:-\d[^-]*)?-([^-]+)-([^-]+)-([\w.]+?)(?: ?\(\d+\))?\.whl", re.IGNORECASE
)
_PROPERTY = re.compile(r"\b(INTERFACE|IMPORTED)_[A-Z_]+\s+(.*)")
_ABSOLUTE = re.compile(
    r'(?:^|[";,]|LINK_ONLY:|-[LI]|PATH:|ARCHIVE:)([A-Za-z]:[/\\][^";>]*|/[\w.-]+/[^";>]*)'
)


def tags_of(package: Package) -> tuple[str, str, str]:
    """Python, ABI and platform. A binary on its own has none."""
    if package.tags:
        return package.tags
    name = _WHEEL_NAME.fullmatch(package.name)
    return (name[3], name[4], name[5]) if name and package.is_wheel else ("", "", "")


def _dist_infos(package: Package) -> list[str]:
    tops = (re.split(r"[/\\]", member)[0] for member in package.members if ".dist-info" in member)
    return sorted({top for top in tops if top.endswith(".dist-info")})


def metadata(package: Package, file: str, key: str) -> list[str]:
    folder = next(iter(_dist_infos(package)), "")
    headers = HeaderParser().parsestr(package.texts.get(f"{folder}/{file}", ""))
    return [str(value).strip() for value in headers.get_all(key, [])]


def project(package: Package) -> str:
    return canonicalize_name(package.name.partition("-")[0])


def dependencies(package: Package) -> list[str]:
    """The projects that it requires without any extra."""
    lines = metadata(package, "METADATA", "Requires-Dist")
    always = (line for line in lines if "extra" not in line.partition(";")[2])
    return list(map(project_named, always))


def longest_member(package: Package) -> tuple[str, int]:
    """The member, and how many characters it leaves for the path of site-packages."""
    member = max(package.members, key=len, default="")
    return member, windows_names.MAX_PATH - 1 - len(member)


def check(package: Package) -> Iterator[Finding]:
    for code, subject, message in (
        *_metadata(package),
        *_record(package),
        *_names(package),
        *_cmake_files(package),
    ):
        yield finding(code, package.name, subject, message)


Problems = Iterator[tuple[str, str, str]]


def _metadata(package: Package) -> Problems:
    name, folders = _WHEEL_NAME.fullmatch(package.name), _dist_infos(package)
    if not name:
        yield "bad-metadata", package.name, "its name is not NAME-VERSION-PYTHON-ABI-PLATFORM.whl"
    if len(folders) != 1:
        yield "bad-metadata", ".dist-info", f"it has {len(folders)} .dist-info folders, not one"
        return
    for file in ("METADATA", "WHEEL", "RECORD"):
        if f"{folders[0]}/{file}" not in package.texts:
            yield "bad-metadata", file, f"{folders[0]}/{file} is missing"
    if not name:
        return
    for key, given, same in (
        ("Name", name[1], canonicalize_name),
        ("Version", name[2], canonicalize_version),
    ):
        for value in metadata(package, "METADATA", key)[:1]:
            if same(value) != same(given):
                yield "bad-metadata", key, f"METADATA has {key} {value}, and the file name {given}"
    tags = metadata(package, "WHEEL", "Tag")
    if tags and not {tag.rpartition("-")[2] for tag in tags} & {name[5], *name[5].split(".")}:
        yield "bad-metadata", "Tag", f"WHEEL has the tag {some(tags)}, and the file name {name[5]}"


def _record(package: Package) -> Problems:
    path = f"{next(iter(_dist_infos(package)), '')}/RECORD"
    if path not in package.texts:
        return
    try:
        rows = [row for row in csv.reader(io.StringIO(package.texts[path], newline="")) if row]
    except csv.Error as error:
        yield "record-mismatch", path, f"{path} is not CSV: {error}"
        return
    listed = {row[0]: [*row[1:], "", ""][:2] for row in rows if not row[0].endswith("/")}
    unsigned = {path, f"{path}.jws", f"{path}.p7s"}
    kinds: dict[str, list[str]] = {}
    for member in sorted((listed.keys() | package.digests.keys()) - unsigned):
        if member not in listed:
            kinds.setdefault("in the wheel and not in RECORD", []).append(member)
        elif member not in package.digests:
            kinds.setdefault("in RECORD and not in the wheel", []).append(member)
        else:
            (digest, size), (actual, actual_size) = listed[member], package.digests[member]
            is_stronger = digest.startswith(("sha384=", "sha512="))  # allowed; only sizes compare
            if (digest != actual and not is_stronger) or size not in ("", str(actual_size)):
                kinds.setdefault("with another hash or size than in RECORD", []).append(member)
    for kind, members in kinds.items():
        yield "record-mismatch", members[0], f"{kind}: {some(members, 5)}"


def _names(package: Package) -> Problems:
    bad = dict(windows_names.unfit_for_windows(package.members))
    for member, times in Counter(package.members).items():
        if windows_names.escapes(member):
            bad[member] = "it would be installed outside its folder"
        elif "\\" in member:
            bad[member] = "a zip file separates folders with /, not a backslash"
        elif times > 1:
            bad[member] = f"it is there {times} times"
    for member, why in list(bad.items())[:20]:
        yield "bad-name", member, f"{member}: {why}"
    if len(bad) > 20:
        yield "bad-name", "", f"and {len(bad) - 20:,} more names"
    member, room = longest_member(package)
    if room < _COMFORTABLE:
        message = (
            f"{member} has {len(member)} characters, and leaves {max(room, 0)} for site-packages"
        )
        yield "path-too-long" if room < _DEFAULT_SITE_PACKAGES else "path-long", member, message


def _cmake_files(package: Package) -> Problems:
    for member, text in sorted(package.texts.items()):
        for number, line in enumerate(
            text.splitlines() if member.lower().endswith(".cmake") else (), 1
        ):
            if (value := _PROPERTY.search(line.partition("#")[0])) and (
                path := _ABSOLUTE.search(value[2])
            ):
                yield "builder-path", member, f"{member}, line {number}: {path[1]}"

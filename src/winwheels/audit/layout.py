"""Checks of a wheel as an archive: metadata, RECORD, names, path lengths and CMake files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from packaging.utils import canonicalize_name, canonicalize_version

from winwheels.audit import metadata
from winwheels.audit.findings import Finding, finding
from winwheels.audit.package import Package
from winwheels.system import windows_names
from winwheels.wording import some

_DEFAULT_SITE_PACKAGES, _COMFORTABLE = 72, 100  # C:\Users\NAME\AppData\Local\Programs\Python\...
_WHEEL_NAME = re.compile(
    r"(?P<project>[^-]+)-(?P<version>[^-]+)(?:-\d[^-]*)?"
    r"-(?P<python>[^-]+)-(?P<abi>[^-]+)-(?P<platform>[\w.]+?)"
    r"(?: ?\(\d+\))?\.whl",  # a browser numbers a second download
    re.IGNORECASE,
)
_PROPERTY = re.compile(r"\b(?:INTERFACE|IMPORTED)_[A-Z_]+\s+(?P<value>.*)")
_ABSOLUTE = re.compile(
    r'(?:^|[";,]|LINK_ONLY:|-[LI]|PATH:|ARCHIVE:)(?P<path>[A-Za-z]:[/\\][^";>]*|/[\w.-]+/[^";>]*)'
)
_NAMES_LISTED = 20
Problems = Iterator[tuple[str, str, str]]  # each a code, a subject and a message


def tags_of(package: Package) -> tuple[str, str, str]:
    """Python, ABI and platform. A binary on its own has none."""
    if package.tags:
        return package.tags
    name = _WHEEL_NAME.fullmatch(package.name)
    if name and package.is_wheel:
        return name["python"], name["abi"], name["platform"]
    return "", "", ""


def longest_member(package: Package) -> tuple[str, int]:
    """The member, and how many characters it leaves for the path of site-packages."""
    member = max(package.members, key=len, default="")
    return member, windows_names.MAX_PATH - 1 - len(member)


def check(package: Package) -> Iterator[Finding]:
    for find_problems in (_metadata, _record, _names, _path_length, _cmake_files):
        for code, subject, message in find_problems(package):
            yield finding(code, package.name, subject, message)


def _metadata(package: Package) -> Problems:
    name = _WHEEL_NAME.fullmatch(package.name)
    if not name:
        yield "bad-metadata", package.name, "its name is not NAME-VERSION-PYTHON-ABI-PLATFORM.whl"
    folders = metadata.dist_infos(package)
    if len(folders) != 1:
        yield "bad-metadata", ".dist-info", f"it has {len(folders)} .dist-info folders, not one"
        return
    for file in ("METADATA", "WHEEL", "RECORD"):
        if f"{folders[0]}/{file}" not in package.texts:
            yield "bad-metadata", file, f"{folders[0]}/{file} is missing"
    if name:
        yield from _against_file_name(package, name)


def _against_file_name(package: Package, name: re.Match[str]) -> Problems:
    project, version = metadata.name_and_version(package)
    for key, stated, named, canonical in (
        ("Name", project, name["project"], canonicalize_name),
        ("Version", version, name["version"], canonicalize_version),
    ):
        if stated is not None and canonical(stated) != canonical(named):
            yield "bad-metadata", key, f"METADATA has {key} {stated}, and the file name {named}"

    tags, platform = metadata.wheel_tags(package), name["platform"]
    stated_platforms = {tag.rpartition("-")[2] for tag in tags}
    if tags and stated_platforms.isdisjoint([platform, *platform.split(".")]):
        yield "bad-metadata", "Tag", f"WHEEL has the tag {some(tags)}, and the file name {platform}"


def _record(package: Package) -> Problems:
    path = metadata.member_name(package, "RECORD")
    if path not in package.texts:
        return
    try:
        listed = _parse_record(package.texts[path])
    except csv.Error as error:
        yield "record-mismatch", path, f"{path} is not CSV: {error}"
        return
    unhashed = {path, f"{path}.jws", f"{path}.p7s"}  # RECORD cannot list itself or its signatures
    mismatches: dict[str, list[str]] = {}
    for member in sorted((listed.keys() | package.digests.keys()) - unhashed):
        if kind := _mismatch(listed.get(member), package.digests.get(member)):
            mismatches.setdefault(kind, []).append(member)
    for kind, members in mismatches.items():
        yield "record-mismatch", members[0], f"{kind}: {some(members, 5)}"


def _parse_record(text: str) -> dict[str, tuple[str, str]]:
    """The hash and the size of each file. Either may be empty."""
    listed = {}
    for row in csv.reader(io.StringIO(text, newline="")):
        if row and not row[0].endswith("/"):
            member, digest, size, *_ = *row, "", ""
            listed[member] = digest, size
    return listed


def _mismatch(listed: tuple[str, str] | None, actual: tuple[str, int] | None) -> str:
    if listed is None:
        return "in the wheel and not in RECORD"
    if actual is None:
        return "in RECORD and not in the wheel"
    digest, size = listed
    actual_digest, actual_size = actual
    # Stronger hashes than SHA-256 are allowed, and then only the sizes are compared.
    digest_fits = digest == actual_digest or digest.startswith(("sha384=", "sha512="))
    if digest_fits and size in ("", str(actual_size)):
        return ""
    return "with another hash or size than in RECORD"


def _names(package: Package) -> Problems:
    bad = dict(windows_names.unfit_for_windows(package.members))
    for member, times in Counter(package.members).items():
        if windows_names.escapes(member):
            bad[member] = "it would be installed outside its folder"
        elif "\\" in member:
            bad[member] = "a zip file separates folders with /, not a backslash"
        elif times > 1:
            bad[member] = f"it is there {times} times"
    for member, why in list(bad.items())[:_NAMES_LISTED]:
        yield "bad-name", member, f"{member}: {why}"
    if len(bad) > _NAMES_LISTED:
        yield "bad-name", "", f"and {len(bad) - _NAMES_LISTED:,} more names"


def _path_length(package: Package) -> Problems:
    member, room = longest_member(package)
    message = f"{member} has {len(member)} characters, and leaves {max(room, 0)} for site-packages"
    if room < _DEFAULT_SITE_PACKAGES:
        yield "path-too-long", member, message
    elif room < _COMFORTABLE:
        yield "path-long", member, message


def _cmake_files(package: Package) -> Problems:
    for member, text in sorted(package.texts.items()):
        if not member.lower().endswith(".cmake"):
            continue
        for number, line in enumerate(text.splitlines(), 1):
            if path := _absolute_path(line):
                yield "builder-path", member, f"{member}, line {number}: {path}"


def _absolute_path(line: str) -> str:
    """The absolute path, if any, that a line of CMake puts in a property of an exported target."""
    code = line.partition("#")[0]
    setting = _PROPERTY.search(code)
    if not setting:
        return ""
    absolute = _ABSOLUTE.search(setting["value"])
    return absolute["path"] if absolute else ""

"""What a package says about itself in its .dist-info folder."""

from email.parser import HeaderParser
from functools import cache

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from winwheels.audit.package import Package
from winwheels.formats.lock import project_named

# A wheel may be for any of these, so what one of them would install counts as a dependency.
_PYTHONS = tuple(f"3.{minor}" for minor in range(7, 20))
_MACHINES = ("AMD64", "ARM64", "x86")
_ON_WINDOWS = {
    "os_name": "nt",
    "sys_platform": "win32",
    "platform_system": "Windows",
    "platform_release": "10",
    "platform_version": "10.0",
    "implementation_name": "cpython",
    "platform_python_implementation": "CPython",
    "extra": "",
}


def project(package: Package) -> str:
    return canonicalize_name(package.name.partition("-")[0])


def dist_infos(package: Package) -> list[str]:
    """The names of its .dist-info folders. A sound wheel has one."""
    folders = set()
    for member in package.members:
        if ".dist-info" in member:
            top = member.replace("\\", "/").partition("/")[0]
            if top.endswith(".dist-info"):
                folders.add(top)
    return sorted(folders)


def member_name(package: Package, file: str) -> str:
    """Where METADATA, WHEEL or RECORD belongs."""
    folder = min(dist_infos(package), default="")
    return f"{folder}/{file}"


def _text(package: Package, file: str) -> str:
    return package.texts.get(member_name(package, file), "")


def name_and_version(package: Package) -> tuple[str | None, str | None]:
    """As METADATA has them. Of a field that is repeated, the first counts."""
    fields, repeated = parse_email(_text(package, "METADATA"))
    name, version = fields.get("name"), fields.get("version")
    if "name" in repeated:
        name = repeated["name"][0]
    if "version" in repeated:
        version = repeated["version"][0]
    return name and name.strip(), version and version.strip()


def wheel_tags(package: Package) -> list[str]:
    """The tags in WHEEL, which is not core metadata."""
    headers = HeaderParser().parsestr(_text(package, "WHEEL"))
    return [str(tag).strip() for tag in headers.get_all("Tag", [])]


def dependencies(package: Package) -> list[str]:
    """The projects that it requires on Windows, without any extra."""
    fields, _ = parse_email(_text(package, "METADATA"))
    lines = fields.get("requires_dist", [])
    return [project_named(line) for line in lines if _applies(line)]


@cache
def _applies(requirement: str) -> bool:
    if ";" not in requirement:  # unparsed, as old wheels have invalid versions such as ">=1.0.*"
        return True
    unfolded = " ".join(requirement.split())
    try:
        marker = Requirement(unfolded).marker
        return marker is None or _holds_on_windows(marker)
    except (InvalidRequirement, UndefinedComparison, UndefinedEnvironmentName):
        return False


@cache
def _holds_on_windows(marker: Marker) -> bool:
    return any(map(marker.evaluate, _windows_environments()))


@cache
def _windows_environments() -> list[dict[str, str]]:
    """Every variable has a value, or packaging would take that of the machine which inspects."""
    environments = []
    for machine in _MACHINES:
        for python in _PYTHONS:
            versions = {
                "python_version": python,
                "python_full_version": f"{python}.0",
                "implementation_version": f"{python}.0",
            }
            environments.append(_ON_WINDOWS | versions | {"platform_machine": machine})
    return environments

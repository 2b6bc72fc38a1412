"""SHA256SUMS and a static pip index (PEP 503, 658 and 714) for a folder's released wheels."""

from collections import defaultdict
from collections.abc import Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from packaging.utils import parse_wheel_filename

from winwheels import console
from winwheels.errors import UsageError
from winwheels.release.earlier import Link, requires_python
from winwheels.release.wheels import CHECKSUMS, COMPANIONS, METADATA, Released, dist_info, released
from winwheels.system import files
from winwheels.system.text import read_text
from winwheels.wheel import failed_checks
from winwheels.wording import some

INDEX = "simple"
_OURS = '<meta name="generator" content="winwheels">'
_PAGE = f"""\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="pypi:repository-version" content="1.0">
{_OURS}
<title>{{title}}</title>
</head>
<body>
{{links}}</body>
</html>
"""


def write(folder: Path, base_url: str = "", earlier: Sequence[Link] = ()) -> list[Released]:
    """`base_url` is where the wheels will be, if not in the folder above the index."""
    wheels = []
    for wheel in released(folder):
        if wheel.failed_checks:
            console.say(
                f"not listing {wheel.path.name}: it failed {some(wheel.failed_checks)}", "release"
            )
        elif wheel.is_dev:  # pip would rank 1.1+mingw.dev above 1.1+mingw
            console.say(f"not listing {wheel.path.name}: it is a dev build", "release")
        else:
            wheels.append(wheel)
    url = base_url.rstrip("/") or "../.."
    sums, links = {}, {}
    for wheel in wheels:
        name, metadata = wheel.path.name, wheel.path.with_suffix(METADATA)
        files.write(metadata, dist_info(wheel.path, "METADATA"))
        sums[name] = wheel.sha256
        for path in wheel.companions:
            sums[path.name] = files.sha256_of(path)
        links[name] = Link(name, url, wheel.sha256, sums[metadata.name], requires_python(metadata))
    for link in earlier:
        if failed_checks.of(folder, link.sha256):
            console.say(
                f"not listing {link.folder_url}/{link.name}: it has failed since", "release"
            )
            continue
        kept = links.setdefault(link.name, link)  # an index can have only one file of each name
        if kept.sha256 != link.sha256:
            console.say(f"{kept.folder_url} replaces {link.folder_url}/{link.name}", "release")
    _check_checksums_are_ours(folder / CHECKSUMS)
    _write_index(folder / INDEX, links)
    files.write(folder / CHECKSUMS, "".join(f"{sums[name]}  {name}\n" for name in sorted(sums)))
    return wheels


def _check_checksums_are_ours(path: Path) -> None:
    if path.is_file():
        lines = read_text(path, 1 << 20, stray_bytes="replace").splitlines()
        if not all(line.strip().endswith((".whl", *COMPANIONS)) for line in lines if line.strip()):
            raise _in_the_way(path)


def _in_the_way(path: Path) -> UsageError:
    return UsageError(
        f"{path} was not written by winwheels, and the release would replace it.",
        "Move it away, or choose another folder with --out.",
    )


def _write_index(index: Path, links: dict[str, Link]) -> None:
    projects: dict[str, list[str]] = defaultdict(list)
    for name, link in sorted(links.items()):
        project, *_ = parse_wheel_filename(name)
        projects[project].append(_wheel_anchor(link))
    for name, anchors in projects.items():
        _write_page(index / name, f"Wheels of {name}", anchors)
    _write_page(index, "Projects", [_anchor(n, {"href": f"{n}/"}) for n in sorted(projects)])
    for page in index.glob("*/index.html"):
        if page.parent.name not in projects and _OURS.encode() in page.read_bytes():
            files.remove(page)
            if not any(page.parent.iterdir()):
                files.remove(page.parent)


def _wheel_anchor(link: Link) -> str:
    metadata = link.metadata_sha256 and f"sha256={link.metadata_sha256}"
    attributes = {
        "href": f"{link.folder_url}/{quote(link.name)}#sha256={link.sha256}",
        "data-requires-python": link.requires_python,
        "data-core-metadata": metadata,
        "data-dist-info-metadata": metadata,  # its name before PEP 714
    }
    return _anchor(link.name, attributes)


def _anchor(text: str, attributes: dict[str, str]) -> str:
    given = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<a{given}>{escape(text)}</a><br>\n"


def _write_page(folder: Path, title: str, links: list[str]) -> None:
    page = folder / "index.html"
    if page.is_file() and _OURS.encode() not in page.read_bytes():
        raise _in_the_way(page)
    files.write(page, _PAGE.format(title=escape(title), links="".join(links)))

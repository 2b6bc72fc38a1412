"""SHA256SUMS and a static pip index (PEP 503, 658 and 714) for a folder's released wheels."""

from collections import defaultdict
from html import escape
from pathlib import Path
from urllib.parse import quote

from packaging.utils import canonicalize_name

from winwheels import files
from winwheels.release.wheels import METADATA, Released, dist_info, headers, released

CHECKSUMS, INDEX = "SHA256SUMS", "simple"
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


def write(folder: Path, base_url: str = "") -> list[Released]:
    """`base_url` is where the wheels will be, if not in the folder above the index."""
    wheels = released(folder)
    projects: dict[str, list[str]] = defaultdict(list)
    sums = {}
    for wheel in wheels:
        metadata = dist_info(wheel.path, "METADATA")
        files.write(wheel.path.with_suffix(METADATA), metadata)
        sums[wheel.path.name] = wheel.sha256
        sums |= {path.name: files.sha256_of(path) for path in wheel.companions}
        digest = f"sha256={sums[wheel.path.with_suffix(METADATA).name]}"
        url = f"{base_url.rstrip('/') or '../..'}/{quote(wheel.path.name)}#sha256={wheel.sha256}"
        attributes = {
            "href": url,
            "data-requires-python": str(headers(metadata)["Requires-Python"] or ""),
            "data-core-metadata": digest,
            "data-dist-info-metadata": digest,  # its name before PEP 714
        }
        project: str = canonicalize_name(wheel.path.name.split("-")[0])
        projects[project].append(_link(wheel.path.name, attributes))

    index = folder / INDEX
    for project, links in projects.items():
        _write_page(index / project, f"Wheels of {project}", links)
    _write_page(index, "Projects", [_link(name, {"href": f"{name}/"}) for name in sorted(projects)])
    for page in index.glob("*/index.html"):
        if page.parent.name not in projects and _OURS.encode() in page.read_bytes():
            files.remove(page if len(list(page.parent.iterdir())) > 1 else page.parent)
    files.write(folder / CHECKSUMS, "".join(f"{sums[name]}  {name}\n" for name in sorted(sums)))
    return wheels


def _link(text: str, attributes: dict[str, str]) -> str:
    given = "".join(f' {name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<a{given}>{escape(text)}</a><br>\n"


def _write_page(folder: Path, title: str, links: list[str]) -> None:
    files.write(folder / "index.html", _PAGE.format(title=escape(title), links="".join(links)))

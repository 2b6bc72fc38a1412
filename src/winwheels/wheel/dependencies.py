"""Adds to the dependencies that a wheel declares."""

from collections.abc import Sequence
from pathlib import Path

from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename


def add_dependencies(
    metadata: Path, requires: Sequence[str], imported: Sequence[Path] = ()
) -> None:
    """pip must satisfy every line, so a second line for one package narrows its versions.

    A dependency whose wheel the build has imported is narrowed to exactly that wheel's version.
    """
    if not (requires or imported):
        return
    text = metadata.read_bytes().replace(b"\r\n", b"\n")
    fields, _ = parse_email(text)
    declared = set(map(Requirement, fields.get("requires_dist", [])))
    wanted = list(map(Requirement, requires))
    always = {canonicalize_name(one.name) for one in (*declared, *wanted) if not one.marker}
    for wheel in imported:
        project, version, *_ = parse_wheel_filename(wheel.name)
        if project in always:
            wanted.append(Requirement(f"{project}=={version}"))
    lines = "".join(f"Requires-Dist: {one}\n" for one in wanted if one not in declared)
    if lines:
        # The lines are put in as text, so that all else stays as the backend wrote it.
        headers, _, description = text.partition(b"\n\n")
        metadata.write_bytes(b"%s\n%s\n%s" % (headers.rstrip(b"\n"), lines.encode(), description))

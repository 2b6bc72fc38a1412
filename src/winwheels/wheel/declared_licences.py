"""The licences in an SBOM, in CycloneDX's form. Each is what a package says of itself."""

import base64
import json
import re
import tarfile
import zipfile
from pathlib import Path
from typing import Any

import zstandard
from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from packaging.metadata import RawMetadata, parse_email

Licences = list[dict[str, Any]]
_LICENCE_FILE = re.compile(
    r"[^/]+\.dist-info/(?P<name>licenses/.*[^/]|(LICEN[CS]E|COPYING|NOTICE)[^/]*)"
)


def named(text: str | None) -> Licences:
    if not text:
        return []
    try:
        return [{"expression": str(canonicalize_license_expression(text))}]
    except InvalidLicenseExpression:
        return [{"license": {"name": text}}]


def declared(metadata: RawMetadata) -> Licences:
    """Before metadata 2.4, `License` holds an expression, a name or the whole text."""
    field = (metadata.get("license_expression") or metadata.get("license", "")).strip()
    if field and field != "UNKNOWN" and "\n" not in field:
        return named(field)
    found = []
    for classifier in metadata.get("classifiers", []):
        parts = classifier.split(" :: ")
        if parts[0] == "License":
            found.append({"license": {"name": parts[-1]}})
    return found


def of_package(name: str, path: Path) -> Licences:
    """For a wheel or a .conda package. Any other file, or one that is gone, declares none."""
    if not name.endswith((".whl", ".conda")) or not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            top, _, inner = member.partition("/")
            if top.endswith(".dist-info") and inner == "METADATA":
                metadata, _ = parse_email(archive.read(member))
                return declared(metadata)
            if member.startswith("info-") and member.endswith(".tar.zst"):
                with zstandard.ZstdDecompressor().stream_reader(archive.open(member)) as stream:
                    return _of_conda(tarfile.open(fileobj=stream, mode="r|"))
    return []


def _of_conda(info: tarfile.TarFile) -> Licences:
    for member in info:
        if member.name != "info/index.json":
            continue
        index = info.extractfile(member)
        if index:
            return named(json.load(index).get("license"))
    return []


def texts(wheel: Path) -> Licences:
    """Every licence file of a wheel, whole."""
    contents = {}
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.namelist():
            if found := _LICENCE_FILE.fullmatch(member):
                contents[found["name"]] = archive.read(member)
    return [
        {"license": {"name": name.removeprefix("licenses/"), "text": _attachment(data)}}
        for name, data in contents.items()
    ]


def _attachment(data: bytes) -> dict[str, str]:
    return {"encoding": "base64", "content": base64.b64encode(data).decode()}

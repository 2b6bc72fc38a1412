"""The parts of a CycloneDX 1.6 document. It has no time in it: one build gives one document."""

import json
import uuid
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from winwheels.system import files
from winwheels.wheel.declared_licences import Licences
from winwheels.wheel.purls import Named

IN_DIST_INFO = "sboms/winwheels.cdx.json"  # PEP 770
Component = dict[str, Any]
Origin = Literal["", "source", "needed", "compiled-against", "vendored"]


def hashes(sha256: str) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": sha256}] if sha256 else []


def properties(values: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": f"winwheels:{name}", "value": text} for name, text in values.items() if text]


def library(
    named: Named,
    reference: str,
    origin: Origin = "",
    sha256: str = "",
    licences: Licences | None = None,
    **facts: str,
) -> Component:
    component = {
        "type": "library",
        "bom-ref": reference,
        **named._asdict(),
        "hashes": hashes(sha256),
        "licenses": licences,
        "properties": properties({"origin": origin, **facts}),
    }
    return {key: value for key, value in component.items() if value}


def origin_of(component: Component) -> str:
    return str(component["properties"][0]["value"])


def unique(components: Iterable[Component]) -> list[Component]:
    """One archive can fill several folders, and one package serve several kits."""
    found: dict[str, Component] = {}
    for component in components:
        found.setdefault(component["bom-ref"], component)
    return list(found.values())


def document(
    subject: Component, components: Iterable[Component], tool: Component, **more: object
) -> dict[str, Any]:
    listed = unique(components)
    body = {
        "metadata": {
            "lifecycles": [{"phase": "build"}],
            "tools": {"components": [{"type": "application", **tool}]},
            "component": subject,
        },
        "components": listed,
        "dependencies": [
            {"ref": subject["bom-ref"], "dependsOn": [one["bom-ref"] for one in listed]}
        ],
        **more,
    }
    serial = uuid.uuid5(uuid.NAMESPACE_URL, files.digest(body)).urn
    head = {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial, "version": 1}
    return head | body


def in_wheel(wheel: Path) -> Any:
    """The document of one of our wheels."""
    project, version = wheel.name.split("-")[:2]
    with zipfile.ZipFile(wheel) as archive:
        return json.loads(archive.read(f"{project}-{version}.dist-info/{IN_DIST_INFO}"))

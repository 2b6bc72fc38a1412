"""A wheel's SLSA provenance, version 1, as an unsigned in-toto statement."""

import base64
import os
from collections.abc import Iterator
from typing import Any

from winwheels.formats.manifest import Inputs, Manifest
from winwheels.release.wheels import Parameters
from winwheels.system import files
from winwheels.wheel import purls
from winwheels.wheel.cyclonedx import Component

BUILD_TYPE, LOCAL_BUILDER = "urn:winwheels:build:1", "urn:winwheels:builder:local"
_GITHUB = ("SERVER_URL", "REPOSITORY", "WORKFLOW_REF", "REF", "SHA", "RUN_ID", "RUN_ATTEMPT")

Resource = dict[str, Any]


def provenance(
    manifest: Manifest, asked: Parameters, components: list[Component], byproducts: dict[str, str]
) -> dict[str, Any]:
    """`components` are the SBOM's, and `byproducts` the hashes of the build's other files."""
    dependencies = list(_dependencies(manifest.inputs, components))
    builder = {"id": LOCAL_BUILDER, "version": {"winwheels": manifest.winwheels}}
    details: dict[str, Any] = {"builder": builder}
    github = [os.environ.get(f"GITHUB_{name}", "") for name in _GITHUB]
    if all(github):
        server, repository, workflow, ref, commit, run, attempt = github
        home = f"{server}/{repository}"
        builder["id"] = f"{server}/{workflow}"
        details["metadata"] = {"invocationId": f"{home}/actions/runs/{run}/attempts/{attempt}"}
        dependencies.insert(0, {"uri": f"git+{home}@{ref}", "digest": {"gitCommit": commit}})
    details["byproducts"] = [_file(name, sha256) for name, sha256 in byproducts.items()]
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [_file(manifest.wheel.name, manifest.wheel.sha256)],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": BUILD_TYPE,
                "externalParameters": asked,
                "internalParameters": {"tools": manifest.tools},
                "resolvedDependencies": dependencies,
            },
            "runDetails": details,
        },
    }


def envelope(statement: dict[str, Any]) -> bytes:
    """One line of an .intoto.jsonl file, which in-toto's readers skip unless it is a DSSE envelope.

    They ignore other keys, so the statement's own stand there too, for readers of plain JSON.
    """
    payload = base64.b64encode(files.to_json(statement)).decode()
    wrapped = {"payloadType": "application/vnd.in-toto+json", "payload": payload, "signatures": []}
    return files.to_json(statement | wrapped)


def _file(name: str, sha256: str) -> Resource:
    return {"name": name, "digest": {"sha256": sha256}}


def _dependencies(inputs: Inputs, components: list[Component]) -> Iterator[Resource]:
    by_reference = {component["bom-ref"]: component for component in components}
    # One archive can fill several folders.
    distinct = {(pin.name, pin.commit): pin for pin in inputs.sources}
    for pin in distinct.values():
        digest = {"gitCommit": pin.commit} if pin.commit else {"sha256": pin.sha256}
        component = by_reference[f"source:{pin.commit or pin.sha256}"]
        is_a_folder = pin.commit and "://" not in pin.name
        name = component["name"] if is_a_folder else pin.name
        yield {"name": name, "uri": component["purl"], "digest": digest}
    for path, commit in inputs.submodules.items():
        yield {"name": path, "digest": {"gitCommit": commit}}
    for group in (inputs.definitions, inputs.patches, inputs.files):
        for name, sha256 in group.items():
            yield _file(name, sha256)
    packages = {need.name: need.sha256 for need in inputs.needs}
    for use, some in inputs.packages.items():
        if not use.startswith("smoke"):
            packages |= some
    for name, sha256 in packages.items():
        yield _file(name, sha256) | {"uri": purls.of_package(name, sha256).purl}

"""The SBOM beside a released wheel: the one inside it, with hashes, licence texts and the tools."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from winwheels import binary
from winwheels.fetch import store
from winwheels.formats.manifest import Inputs, Manifest
from winwheels.release.wheels import member_hashes
from winwheels.wheel import cyclonedx, declared_licences, purls
from winwheels.wheel.cyclonedx import Component


def sbom(wheel: Path, manifest: Manifest) -> dict[str, Any]:
    inner = cyclonedx.in_wheel(wheel)
    subject, components = inner["metadata"]["component"], inner["components"]
    built = {f"wheel:{one.name}": one.sha256 for one in (manifest.wheel, *manifest.inputs.needs)}
    for component in (subject, *components):
        if sha256 := built.get(component["bom-ref"]):
            component["hashes"] = cyclonedx.hashes(sha256)
    if texts := declared_licences.texts(wheel):
        subject["evidence"] = {"licenses": texts}
        # A wheel made from a CMake project declares no licence, and so its files stand for one.
        names = [{"license": {"name": text["license"]["name"]}} for text in texts]
        subject.setdefault("licenses", names)
    versions = {f"tool:{name}": text for name, text in manifest.tools.items()}
    tools = cyclonedx.unique(_build_tools(manifest.inputs))
    return cyclonedx.document(
        subject,
        [*components, *_binaries(wheel, manifest)],
        {"name": "winwheels", "version": manifest.winwheels},
        formulation=[{"components": tools, "properties": cyclonedx.properties(versions)}],
    )


def _build_tools(inputs: Inputs) -> Iterator[Component]:
    for use, packages in inputs.packages.items():
        if not use.startswith("smoke"):
            for file, sha256 in packages.items():
                licences = declared_licences.of_package(file, store.path_of(sha256))
                named = purls.of_package(file, sha256)
                yield cyclonedx.library(named, f"tool:{file}", sha256=sha256, licences=licences)


def _binaries(wheel: Path, manifest: Manifest) -> Iterator[Component]:
    for name, sha256 in member_hashes(wheel).items():
        if name.lower().endswith(binary.SUFFIXES):
            origin = "vendored" if PurePosixPath(name).name in manifest.wheel.vendored else "build"
            yield {
                "type": "file",
                "bom-ref": f"file:{name}",
                "name": name,
                "hashes": cyclonedx.hashes(sha256),
                "properties": cyclonedx.properties({"origin": origin}),
            }

"""A wheel's CycloneDX bill of materials. It has no time in it: one build gives one document."""

import base64
import csv
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from winwheels import binary
from winwheels.fetch import store
from winwheels.formats.manifest import Inputs, Manifest
from winwheels.release import licences, purls
from winwheels.release.wheels import dist_info
from winwheels.system import files

Component = dict[str, Any]


def sbom(wheel: Path, manifest: Manifest) -> dict[str, Any]:
    inputs = manifest.inputs
    subject = _wheel(wheel, manifest)
    needs = (_package(n.name, n.sha256, wheel.with_name(n.name)) for n in inputs.needs)
    components = _unique([*_sources(inputs), *needs, *_binaries(wheel, manifest)])
    tools = _unique(_build_tools(inputs))
    ours = {"type": "application", "name": "winwheels", "version": manifest.winwheels}
    versions = _properties({f"tool:{name}": text for name, text in manifest.tools.items()})
    body = {
        "metadata": {
            "lifecycles": [{"phase": "build"}],
            "tools": {"components": [ours]},
            "component": subject,
        },
        "components": components,
        "dependencies": [
            {"ref": subject["bom-ref"], "dependsOn": [one["bom-ref"] for one in components]}
        ],
        "formulation": [{"components": tools, "properties": versions}],
    }
    serial = uuid.uuid5(uuid.NAMESPACE_URL, files.digest(body)).urn
    head = {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial, "version": 1}
    return head | body


def _build_tools(inputs: Inputs) -> Iterator[Component]:
    for use, packages in inputs.packages.items():
        if not use.startswith("smoke"):
            for file, sha256 in packages.items():
                yield _package(file, sha256) | {"bom-ref": f"tool:{file}"}


def _unique(components: Iterable[Component]) -> list[Component]:
    """One archive can fill several folders, and one package serve several kits."""
    return list({one["bom-ref"]: one for one in components}.values())


def _hashes(sha256: str) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": sha256}]


def _properties(values: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": f"winwheels:{name}", "value": text} for name, text in values.items() if text]


def _library(named: purls.Named, reference: str, sha256: str = "") -> Component:
    component: Component = {"type": "library", "bom-ref": reference, **named._asdict()}
    if sha256:
        component["hashes"] = _hashes(sha256)
    return {key: value for key, value in component.items() if value}


def _licences(name: str, path: Path) -> Component:
    found = licences.of_package(name, path)
    return {"licenses": found} if found else {}


def _package(file: str, sha256: str, path: Path | None = None) -> Component:
    """Without a `path`, the package is read from the download cache."""
    component = _library(purls.of_package(file, sha256), f"wheel:{file}", sha256)
    return component | _licences(file, path or store.path_of(sha256))


def _wheel(wheel: Path, manifest: Manifest) -> Component:
    component = _package(wheel.name, manifest.wheel.sha256, wheel)
    texts = licences.texts(wheel)
    if texts:
        component["evidence"] = {"licenses": texts}
        # A wheel made from a CMake project declares no licence, and so its files stand for one.
        names = [{"license": {"name": text["license"]["name"]}} for text in texts]
        component.setdefault("licenses", names)
    patches = manifest.inputs.patches
    if patches:
        listed = [{"type": "unofficial", "diff": {"url": quote(name)}} for name in patches]
        component["pedigree"] = {"patches": listed}
    facts = {
        "recipe": manifest.recipe,
        "variant": manifest.variant,
        "toolchain": manifest.toolchain,
        "cuda": manifest.cuda,
    }
    for name, sha256 in patches.items():
        facts[f"patch:{name}"] = f"sha256:{sha256}"
    return component | {"properties": _properties(facts)}


def _sources(inputs: Inputs) -> Iterator[Component]:
    for pin in inputs.sources:
        component = _library(purls.of_source(pin), f"source:{pin.sha256 or pin.commit}", pin.sha256)
        component |= _licences(pin.name, store.path_of(pin.sha256))
        if "://" in pin.name:
            kind = "vcs" if pin.kind == "git" else "source-distribution"
            component["externalReferences"] = [{"type": kind, "url": pin.name}]
        yield component
    for path, commit in inputs.submodules.items():
        component = _library(purls.of_commit(path, commit), f"submodule:{path}")
        yield component | {"properties": _properties({"submodule": path})}


def _binaries(wheel: Path, manifest: Manifest) -> Iterator[Component]:
    vendored = manifest.wheel.vendored
    for name, digest, _ in csv.reader(dist_info(wheel, "RECORD").decode().splitlines()):
        if name.lower().endswith(binary.SUFFIXES):
            # RECORD has base64 without its padding.
            sha256 = base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=").hex()
            component = {"type": "file", "bom-ref": f"file:{name}", "name": name}
            origin = "vendored" if vendored.get(PurePosixPath(name).name) == sha256 else "build"
            more = {"hashes": _hashes(sha256), "properties": _properties({"origin": origin})}
            yield component | more

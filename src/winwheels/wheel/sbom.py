"""The SBOM inside a wheel (PEP 770): its sources, and what was compiled in or vendored.

It must not make two builds differ. So it has no path, no version of winwheels, and no hash of a
file that signing changes. release/sbom.py adds to it for the copy beside the wheel.
"""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import msgspec
from packaging.metadata import RawMetadata, parse_email
from packaging.version import Version

from winwheels.fetch import store, submodules
from winwheels.fetch.hashes import with_hashes
from winwheels.formats.lock import project_named, project_of
from winwheels.formats.manifest import Hashes
from winwheels.formats.source import Source
from winwheels.planning import backends
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wheel import cyclonedx, declared_licences, ingredients, purls
from winwheels.wheel.cyclonedx import Component
from winwheels.workdir import stage

# The labels of a Project-URL that leads to the repository, as PEP 753 normalises them.
_REPOSITORY = ("source", "repository", "sourcecode", "github")


def add(plan: Plan, content: Path, name: str, vendored: Hashes, commits: dict[str, str]) -> None:
    """`name` is the wheel's, and `commits` are those of the submodules."""
    info = next(content.glob("*.dist-info"))
    metadata, _ = parse_email((info / "METADATA").read_bytes())
    components = [
        *_sources(plan, metadata, commits),
        *ingredients.of_wheel(plan, vendored),
        *_needs(plan, metadata),
    ]
    document = cyclonedx.document(_subject(plan, name, metadata), components, {"name": "winwheels"})
    files.write(info / cyclonedx.IN_DIST_INFO, msgspec.json.format(files.to_json(document)) + b"\n")


def _subject(plan: Plan, name: str, metadata: RawMetadata) -> Component:
    facts = {
        "recipe": plan.recipe,
        "variant": plan.variant,
        "toolchain": plan.toolchain.name,
        "cuda": plan.cuda,
    }
    for patch in plan.patches:
        facts[f"patch:{patch.name}"] = f"sha256:{patch.sha256}"
    licences = declared_licences.declared(metadata)
    subject = cyclonedx.library(purls.of_package(name, ""), f"wheel:{name}", licences=licences)
    if plan.patches:
        listed = [{"type": "unofficial", "diff": {"url": quote(one.name)}} for one in plan.patches]
        subject["pedigree"] = {"patches": listed}
    return subject | {"properties": cyclonedx.properties(facts)}


def _sources(plan: Plan, metadata: RawMetadata, commits: dict[str, str]) -> Iterator[Component]:
    sources = with_hashes(plan.sources)
    for source in sources:
        named = purls.of_source(source)
        if source is sources[0] and named.is_generic:
            named = _as_the_project(plan, source, metadata) or named
        licences = declared_licences.of_package(source.name, store.path_of(source.sha256))
        component = cyclonedx.library(
            named, f"source:{source.pin}", "source", source.sha256, licences, commit=source.commit
        )
        if url := purls.remote(source.address):
            kind = "vcs" if source.git else "source-distribution"
            component["externalReferences"] = [{"type": kind, "url": url}]
        yield component
        if source.git:
            yield from _submodules(source, commits)


def _as_the_project(plan: Plan, source: Source, metadata: RawMetadata) -> purls.Named | None:
    """A folder has another name on each machine, and a clone another remote. Metadata has not."""
    is_local = not purls.remote(source.address)
    url = _repository(metadata) if is_local else source.address
    if source.commit and (named := purls.on_github(url, source.commit)):
        return named
    version = Version(metadata["version"]).public
    where = purls.location(url if source.commit else source.address, source.commit, source.sha256)
    if backends.of(plan).MAKES_WHEEL:
        return purls.named("pypi", project_named(metadata["name"]), version, **where)
    return purls.named("generic", metadata["name"], version, **where) if is_local else None


def _repository(metadata: RawMetadata) -> str:
    urls = {"homepage": metadata.get("home_page", "")}
    for label, url in metadata.get("project_urls", {}).items():
        urls["".join(filter(str.isalnum, label.lower()))] = url
    for label in _REPOSITORY:
        if label in urls:
            return urls[label]
    return urls["homepage"] if purls.on_github(urls["homepage"], "") else ""


def _submodules(source: Source, commits: dict[str, str]) -> Iterator[Component]:
    own = {}
    for name, commit in sorted(commits.items()):  # each comes before those inside it
        top, _, path = name.partition("/")
        if top == source.name:
            own[path] = commit
    urls = submodules.urls(source.git, source.commit) if own else {}
    for path, commit in own.items():
        url = urls.get(path, "")
        for inner, inner_url in submodules.urls(url, commit).items():
            urls[f"{path}/{inner}"] = inner_url
        named = purls.of_commit(url if purls.remote(url) else path, commit)
        place = posixpath.join(source.into, path)
        yield cyclonedx.library(named, f"submodule:{commit}", "source", submodule=place)


def _needs(plan: Plan, metadata: RawMetadata) -> Iterator[Component]:
    """A needed wheel that is not installed with this one is linked in, with all that it holds."""
    required = set(map(project_named, metadata.get("requires_dist", [])))
    for need in plan.all_needs:
        wheel = stage.finished(need, "wheel").wheel
        licences = declared_licences.of_package(wheel.name, wheel)
        named = purls.of_package(wheel.name, "")
        yield cyclonedx.library(named, f"wheel:{wheel.name}", "needed", licences=licences)
        if project_of(wheel.name) not in required:
            for component in cyclonedx.in_wheel(wheel)["components"]:
                if cyclonedx.origin_of(component) != "vendored":
                    yield component

"""Inspects wheels and binaries together, for both the audit stage and `inspect`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from winwheels import binary
from winwheels.audit import binaries, gpu, imports, layout, licences, severity, static_libraries
from winwheels.audit.findings import Finding
from winwheels.audit.graph import Graph
from winwheels.audit.package import Package, read_package
from winwheels.binary.model import Binary
from winwheels.binary.span import Corrupt
from winwheels.binary.system_dlls import on_every_windows
from winwheels.formats import cuda
from winwheels.formats.cuda import Arch
from winwheels.wording import count, size_text

_LISTED = 12  # binaries in the text; the JSON has all


class Inspection(NamedTuple):
    packages: list[Package]
    findings: list[Finding]

    @property
    def errors(self) -> list[Finding]:
        return [f for f in self.findings if f.severity == "error" and not f.accepted]


def read_with_neighbours(path: Path) -> Package:
    """A binary on its own finds DLLs in its folder, as it would on Windows."""
    package = read_package(path)
    if not package.is_wheel:
        beside = {file.name.lower(): file for file in path.parent.iterdir() if file.is_file()}
        waiting = list(package.binaries.values())
        for needed in (one for found in waiting for one in found.imports):
            file = beside.pop(needed.dll.lower(), None)
            if file and file.name not in package.binaries and not on_every_windows(file.name):
                with suppress(Corrupt):
                    package.binaries[file.name] = binary.read_path(file)
                    waiting.append(package.binaries[file.name])
    return package


def inspect(
    packages: list[Package],
    providers: Sequence[Package] = (),
    archs: Sequence[Arch] = (),
    *,
    strict: bool = False,
) -> Inspection:
    """`providers` may satisfy imports, and are not checked themselves. A build is `strict`."""
    everything = [*packages, *providers]
    graph, given = Graph(everything), set(map(layout.project, everything))
    together = [*binaries.check_runtimes(packages), *imports.check_openmp(packages)]
    findings: list[Finding] = []
    for package in packages:
        found = list(binaries.check(package))
        use = severity.Usage(is_strict=strict)
        if package.is_wheel and not strict:
            starts = severity.entry_points(package, graph, binaries.unloadable(found))
            unchecked = tuple(name for name in layout.dependencies(package) if name not in given)
            use = severity.Usage(severity.loaded_members(package, graph, starts), unchecked)
        if package.is_wheel:
            found = [*layout.check(package), *licences.check(package), *found]
        found += [*imports.check(package, graph, use), *imports.check_old_runtime(package)]
        found += static_libraries.check(package, everything)
        found += [one for one in together if one.file == package.name]
        findings += (severity.adjusted(one, package, use) for one in found)
    return from_findings(packages, [*findings, *gpu.check(packages, archs)], strict=strict)


def from_findings(
    packages: list[Package], findings: list[Finding], *, strict: bool = False
) -> Inspection:
    """Errors come first. A strict list keeps every subject apart, as `accept` goes by subject."""
    crashing = {found.file for found in findings if found.code == "runtime-too-old"}
    findings = [f for f in findings if f.code != "old-runtime-shipped" or f.file not in crashing]
    findings = findings if strict else list(severity.merged_by_cause(findings))
    return Inspection(packages, sorted(findings, key=lambda found: found.severity != "error"))


def as_json(inspection: Inspection) -> dict[str, Any]:
    def described(found: Binary) -> dict[str, Any]:
        facts: dict[str, Any] = {"kind": found.kind, "machine": found.machine, "size": found.size}
        facts["exports"] = len(found.ordinals)
        for key, delayed in (("imports", False), ("delay_imports", True)):
            facts[key] = sorted({one.dll for one in found.imports if one.delayed == delayed})
        facts["runtimes"] = sorted(found.runtimes)
        if found.gpu:
            facts["gpu"] = {"targets": [a.code for a in sorted(found.gpu)], **gpu.cards(found.gpu)}
        return facts

    files = []
    for package in inspection.packages:
        file: dict[str, Any] = {"name": package.name}
        if package.is_wheel and not package.tags:
            file["longest_member"], file["room_for_site_packages"] = layout.longest_member(package)
        files.append(file | {"binaries": {n: described(b) for n, b in package.binaries.items()}})
    findings = msgspec.to_builtins(inspection.findings)
    return {"ok": not inspection.errors, "files": files, "findings": findings}


def describe(package: Package) -> Iterator[str]:
    yield package.name
    if package.is_wheel:
        files, room = count(len(package.members), "file"), layout.longest_member(package)[1]
        yield f"  {files}; the longest name leaves {room} characters for site-packages"
    by_size = sorted(package.binaries.items(), key=lambda item: (not item[1].gpu, -item[1].size))
    for member, found in by_size[:_LISTED]:
        facts = [f"{found.machine} {found.kind}".strip(), *sorted(found.runtimes)]
        facts += [] if found.kind == "library" else [size_text(found.size)]
        facts += (
            [binaries.room(found)] if found.kind == "library" or len(found.ordinals) > 1 else []
        )
        yield f"  {member}: {', '.join(facts)}"
        if found.gpu:
            yield f"    GPU code:      {' '.join(arch.code for arch in sorted(found.gpu))}"
            titles = {"native": "runs natively", "ptx": "runs by PTX", "none": "does not run"}
            for support, cards in gpu.cards(found.gpu).items():
                named = "; ".join(f"{card} {cuda.facts().gpus[card].cards}" for card in cards)
                yield f"    {titles[support] + ':':<15}{named or '-'}"
    if len(by_size) > _LISTED:
        yield f"  and {len(by_size) - _LISTED:,} smaller binaries"


def describe_finding(found: Finding, *, with_file: bool = False) -> str:
    state = "accepted" if found.accepted else found.severity
    lines = [f"{state} [{found.code}] {f'{found.file}: ' * with_file}{found.message}"]
    lines += [f"    {line}" for line in found.detail[:24]] + ["    ..."] * (len(found.detail) > 24)
    lines.append(f"  reason: {found.accepted}" if found.accepted else f"  fix: {found.fix}")
    return "\n".join(lines)

"""From the GPU code that is really embedded, to the cards that can run it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from winwheels.audit.findings import Finding, finding
from winwheels.audit.package import Package
from winwheels.formats import cuda
from winwheels.formats.cuda import Arch

Support = Literal["native", "ptx", "none"]


def _serves(code: Arch, card: tuple[int, ...]) -> bool:
    built_for = (code.major, code.minor)
    if code.suffix == "a":
        return card == built_for
    # Plain PTX serves every later card; machine code and `f` PTX only those of its generation.
    return card >= built_for and (card[0] == code.major or (code.ptx and not code.suffix))


def cards(embedded: Iterable[Arch]) -> dict[Support, list[str]]:
    """Compute capabilities of the cards that Windows runs on, by how each is served."""
    result: dict[Support, list[str]] = {"native": [], "ptx": [], "none": []}
    for capability, gpu in cuda.facts().gpus.items():
        if not gpu.embedded:
            result[_support(embedded, cuda.numbers(capability))].append(capability)
    return result


def _support(embedded: Iterable[Arch], card: tuple[int, ...]) -> Support:
    best: Support = "none"
    for code in embedded:
        if _serves(code, card):
            if not code.ptx:
                return "native"
            best = "ptx"
    return best


def check(packages: Sequence[Package], wanted: Sequence[Arch]) -> Iterator[Finding]:
    """Each binary that has GPU code needs every target, and at least one must have some."""
    with_code = []
    for package in packages:
        for member, binary in package.binaries.items():
            if binary.gpu:
                with_code.append((package.name, f"{member} holds", binary.gpu))
    for package_name, subject, embedded in with_code or [
        (packages[0].name, "the binaries hold", frozenset())
    ]:
        present = ", ".join(arch.code for arch in sorted(embedded)) or "no GPU code"
        for arch in wanted:
            if arch not in embedded:
                message = f"{arch.code} was asked for, and {subject} {present}"
                yield finding("gpu-target-missing", package_name, arch.code, message)

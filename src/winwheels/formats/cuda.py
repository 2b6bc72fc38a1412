"""CUDA toolkits, and the one parser of GPU architecture lists."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from winwheels.errors import UsageError, suggest
from winwheels.formats import document
from winwheels.formats.document import Table
from winwheels.formats.toolchain import Toolchain


class Toolkit(Table, frozen=True):
    toolsets: tuple[str, str]


class Gpu(Table, frozen=True, kw_only=True):
    family: str
    cards: str = ""
    embedded: bool = False
    since: str
    until: str = "999"
    renamed: str = ""  # its number in the toolkits after `until`
    a: str = ""
    f: str = ""


class Facts(Table, frozen=True):
    toolkits: dict[str, Toolkit]
    gpus: dict[str, Gpu]


class Arch(NamedTuple):
    """One target: machine code (SASS) for a compute capability, or its portable PTX."""

    ptx: bool
    major: int
    minor: int
    suffix: str = ""  # "a": this very GPU only; "f": its family from here on

    @property
    def capability(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def code(self) -> str:
        return f"{'compute' if self.ptx else 'sm'}_{self.major}{self.minor}{self.suffix}"


@cache
def facts() -> Facts:
    return document.load(Path(__file__).with_name("cuda.toml"), Facts)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def toolkit_version(typed: str) -> str:
    """X.Y from 12.8, 12.8.1, v12.8 or cu128."""
    form = re.fullmatch(
        r"(?:v|cuda|cu)?[- ]?(\d\d)[.,_]?(\d|(?<=\.)[1-9]\d)(?:\.\d+)?", typed.strip().lower()
    )
    version = f"{form[1]}.{form[2]}" if form else typed
    if not form or known_as(version) not in facts().toolkits:
        known = ", ".join(facts().toolkits)
        raise UsageError(f"CUDA '{typed}' is not a known toolkit.", f"Choose from: {known}.")
    return version


def known_as(version: str) -> str:
    """A later minor release than the last known one is taken as that one."""
    last = max(facts().toolkits, key=numbers)
    is_later = numbers(version)[:1] == numbers(last)[:1] and numbers(version) > numbers(last)
    return last if is_later else version


def check_toolset(cuda: str, toolchain: Toolchain) -> None:
    if not (toolset := toolchain.toolset):
        raise UsageError(
            f"CUDA for Windows needs MSVC as its host compiler, and {toolchain.name} has none.",
            "Use --toolchain msvc, on Windows.",
        )

    def fits(toolkit: Toolkit) -> bool:
        low, high = map(numbers, toolkit.toolsets)
        return low <= numbers(toolset)[:2] <= high

    if not fits(facts().toolkits[known_as(cuda)]):
        low, high = facts().toolkits[known_as(cuda)].toolsets
        working = [name for name, toolkit in facts().toolkits.items() if fits(toolkit)]
        nearest = min(working, key=lambda name: abs(float(name) - float(cuda)), default="")
        other = f"Use --cuda {nearest} with toolset {toolset}, or keep" if nearest else "Keep"
        raise UsageError(
            f"CUDA {cuda} cannot be used with MSVC toolset {toolset}; it takes {low} to {high}.",
            f"{other} CUDA {cuda} and choose a toolset in that range with --toolset.",
        )


def parse_archs(typed: str, cuda: str) -> tuple[Arch, ...]:
    """Every target in a list as people type it, in order of age, each valid for the toolkit."""
    text = re.sub(r"""["'`\[\]\u2018\u2019\u201c\u201d]""", " ", typed)
    text = re.sub(r"\s*\+\s*", "+", text)
    entries = re.findall(r"[^\s,;]+", text)
    if not entries:
        raise UsageError("The list of GPU architectures is empty.", _how(cuda))
    archs = {arch for entry in entries for arch in _entry(entry, cuda)}
    # nvcc names the output of 12.0f `sm_120` too, and refuses to make it twice.
    for arch in archs:
        if arch.suffix == "f" and not arch.ptx and arch._replace(suffix="") in archs:
            raise UsageError(
                f"{arch.capability} and {arch.capability}f cannot be in one binary.",
                f"Keep {arch.capability}f, which runs on the same cards.",
            )
    return tuple(sorted(archs))


def _entry(entry: str, cuda: str) -> list[Arch]:
    if newer := re.fullmatch(r"([^+]+)\+newer(?:\+ptx)?", entry, re.IGNORECASE):
        return _with_newer(_entry(newer[1], cuda), cuda)
    name = entry.lower().removesuffix("+ptx")
    with_ptx = name != entry.lower()
    form = re.fullmatch(
        r"(sm|compute)?[_-]?(\d\d?)\.?(\d)([af]?)(?:-(real|virtual)|\(([\d.]+[af]?)\))?", name
    )
    if name in ("all-major", "all_major"):
        return _all_major(cuda)
    if form is None:
        members = [Arch(False, *_pair(member)) for member in _family(entry, name, cuda)]
        return [*members, members[-1]._replace(ptx=True)] if with_ptx else members

    prefix, major, minor, suffix, part, via = form.groups()
    arch = Arch(prefix == "compute" or part == "virtual", int(major), int(minor), suffix)
    _check(entry, arch, cuda)
    if via and via.replace(".", "").removesuffix(suffix) != f"{major}{minor}":
        raise UsageError(
            f"'{entry}' asks for {arch.capability} code compiled through {via}, which not every "
            "build system can say.",
            f"Write {arch.capability}{suffix}.",
        )
    return [arch, arch._replace(ptx=True)] if with_ptx else [arch]


def _with_newer(named: list[Arch], cuda: str) -> list[Arch]:
    """Adds the first card of each later generation, whose code also runs on the rest, and PTX."""
    cards = (
        Arch(False, *_pair(name)) for name, gpu in _supported(cuda).items() if not gpu.embedded
    )
    later = [card for card in cards if card.major > named[-1].major and card.minor == 0]
    archs = [*named, *later]
    return [*archs, archs[-1]._replace(ptx=True, suffix="")]


def _all_major(cuda: str) -> list[Arch]:
    """As nvcc has it: the oldest target, the first of each generation, and PTX for the last."""
    oldest, *others = (Arch(False, *_pair(capability)) for capability in _supported(cuda))
    firsts = [oldest, *(arch for arch in others if arch.minor == 0)]
    return [*firsts, firsts[-1]._replace(ptx=True)]


def _pair(capability: str) -> tuple[int, int, str]:
    major, minor = numbers(capability)
    return major, minor, ""


def _supported(cuda: str) -> dict[str, Gpu]:
    gpus = facts().gpus.items()
    return {n: g for n, g in gpus if numbers(g.since) <= numbers(cuda) <= numbers(g.until)}


def _how(cuda: str) -> str:
    return f'CUDA {cuda} has {", ".join(_supported(cuda))}. A list looks like "7.5;8.0+PTX".'


def _family(entry: str, name: str, cuda: str) -> list[str]:
    families = dict.fromkeys([*(gpu.family for gpu in facts().gpus.values()), "All"])
    if name in ("auto", "native", "common"):
        raise UsageError(
            f"'{entry}' depends on the machine that builds.", f"Name the targets. {_how(cuda)}"
        )
    if name.capitalize() not in families:
        hint = suggest(name, families)
        raise UsageError(
            f"'{entry}' is not a GPU architecture.", hint if "Did you" in hint else _how(cuda)
        )
    gpus = _supported(cuda).items()
    members = [n for n, gpu in gpus if name in ("all", gpu.family.lower()) and not gpu.embedded]
    if not members:
        raise UsageError(f"CUDA {cuda} cannot compile for {name.capitalize()}.", _how(cuda))
    return members


def _check(entry: str, arch: Arch, cuda: str) -> None:
    gpu = facts().gpus.get(arch.capability)
    since = gpu and (getattr(gpu, arch.suffix) if arch.suffix else gpu.since)
    if not gpu or not since:
        raise UsageError(f"'{entry}' names {arch.code}, which does not exist.", _how(cuda))
    if numbers(cuda) < numbers(since):
        raise UsageError(
            f"'{entry}' needs CUDA {since} or later, not {cuda}.",
            f"Use --cuda {since}, or take it out of the list.",
        )
    if numbers(cuda) > numbers(gpu.until) and gpu.renamed:
        raise UsageError(
            f"'{entry}' was last in CUDA {gpu.until}: {arch.capability} is now called "
            f"{gpu.renamed}.",
            f"Write {gpu.renamed}{arch.suffix} in its place.",
        )
    if numbers(cuda) > numbers(gpu.until):
        raise UsageError(
            f"'{entry}' was last in CUDA {gpu.until}, and {cuda} cannot compile for it.",
            f"Use --cuda {gpu.until}, or take it out of the list.",
        )


def gencode_flags(archs: tuple[Arch, ...]) -> list[str]:
    return [f"-gencode=arch={arch._replace(ptx=True).code},code={arch.code}" for arch in archs]


def cmake_list(archs: tuple[Arch, ...]) -> str:
    """For CMAKE_CUDA_ARCHITECTURES."""
    return ";".join(f"{a.code.split('_')[1]}-{'virtual' if a.ptx else 'real'}" for a in archs)


def dotted_list(archs: tuple[Arch, ...]) -> str:
    """The form 8.6;9.0+PTX, which has no way to ask for PTX alone."""
    for arch in archs:
        if arch.ptx and arch._replace(ptx=False) not in archs:
            raise UsageError(
                f"This recipe cannot build {arch.code} without its machine code.",
                f"Write {arch.capability}{arch.suffix}+PTX.",
            )
    return ";".join(
        arch.capability + arch.suffix + ("+PTX" if arch._replace(ptx=True) in archs else "")
        for arch in archs
        if not arch.ptx
    )

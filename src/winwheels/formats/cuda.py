"""CUDA toolkits, and the one parser of GPU architecture lists."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from winwheels.errors import UsageError, suggest
from winwheels.formats import document
from winwheels.formats.document import Table
from winwheels.formats.toolchain import Toolchain

_NUMBER = re.compile(r"\d+")
_DEFINED_VERSION = re.compile(rb"#define CUDA_VERSION +(?P<number>\d+)")  # 12080 for 12.8
# A minor version has two digits only after a dot, as cu128 is 12.8.
_TOOLKIT = re.compile(
    r"(?:v|cuda|cu)?[- ]?(?P<major>\d\d)[.,_]?(?P<minor>\d|(?<=\.)[1-9]\d)(?:\.\d+)?"
)
_QUOTE_OR_BRACKET = re.compile(r"""["'`\[\]\u2018\u2019\u201c\u201d]""")
_WITH_NEWER = re.compile(r"(?P<oldest>[^+]+)\+newer(?:\+ptx)?", re.IGNORECASE)
# 8.6, 9.0a, sm_86, compute_86, CMake's 86-real and 86-virtual, and PyTorch's 8.6(8.0).
_TARGET = re.compile(
    r"(?P<prefix>sm|compute)?[_-]?(?P<major>\d\d?)\.?(?P<minor>\d)(?P<suffix>[af]?)"
    r"(?:-(?P<part>real|virtual)|\((?P<via>[\d.]+[af]?)\))?"
)


class Toolkit(Table, frozen=True):
    toolsets: tuple[str, str]  # the oldest and the newest of MSVC that it takes

    def takes(self, toolset: str) -> bool:
        oldest, newest = self.toolsets
        return numbers(oldest) <= numbers(toolset)[:2] <= numbers(newest)


class Gpu(Table, frozen=True, kw_only=True):
    family: str
    cards: str = ""
    embedded: bool = False
    since: str
    until: str = "999"
    renamed: str = ""  # its number in the toolkits after `until`
    a: str = ""  # the first toolkit that has it with this suffix
    f: str = ""

    def first_toolkit(self, suffix: str) -> str:
        """Empty if it has no target with this suffix."""
        return {"": self.since, "a": self.a, "f": self.f}[suffix]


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
    def number(self) -> str:
        return f"{self.major}{self.minor}{self.suffix}"

    @property
    def code(self) -> str:
        prefix = "compute" if self.ptx else "sm"
        return f"{prefix}_{self.number}"


@cache
def facts() -> Facts:
    return document.load(Path(__file__).with_name("cuda.toml"), Facts)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, _NUMBER.findall(version)))


def toolkit_version(typed: str) -> str:
    """X.Y from 12.8, 12.8.1, v12.8 or cu128."""
    if form := _TOOLKIT.fullmatch(typed.strip().lower()):
        version = f"{form['major']}.{form['minor']}"
        if known_as(version) in facts().toolkits:
            return version
    known = ", ".join(facts().toolkits)
    raise UsageError(f"CUDA '{typed}' is not a known toolkit.", f"Choose from: {known}.")


def version_in(folder: Path) -> str | None:
    """X.Y, if the folder holds a whole toolkit for Windows."""
    header = folder / "include" / "cuda.h"
    if not (header.is_file() and (folder / "bin" / "nvcc.exe").is_file()):
        return None
    defined = _DEFINED_VERSION.search(header.read_bytes())
    if not defined:
        return None
    major, rest = divmod(int(defined["number"]), 1000)
    return f"{major}.{rest // 10}"


def known_as(version: str) -> str:
    """A later minor release than the last known one is taken as that one."""
    last = max(facts().toolkits, key=numbers)
    has_same_major = numbers(version)[:1] == numbers(last)[:1]
    if has_same_major and numbers(version) > numbers(last):
        return last
    return version


def check_toolset(cuda: str, toolchain: Toolchain) -> None:
    toolset = toolchain.toolset
    if not toolset:
        raise UsageError(
            f"CUDA for Windows needs MSVC as its host compiler, and {toolchain.name} has none.",
            "Use --toolchain msvc on Windows, or rehearse:R here.",
        )
    toolkit = facts().toolkits[known_as(cuda)]
    if toolkit.takes(toolset):
        return
    keep = f"CUDA {cuda} and choose a toolset in that range with --toolset."
    fix = f"Keep {keep}"
    working = [name for name, other in facts().toolkits.items() if other.takes(toolset)]
    if working:
        nearest = min(working, key=lambda name: abs(float(name) - float(cuda)))
        fix = f"Use --cuda {nearest} with toolset {toolset}, or keep {keep}"
    low, high = toolkit.toolsets
    raise UsageError(
        f"CUDA {cuda} cannot be used with MSVC toolset {toolset}; it takes {low} to {high}.", fix
    )


def parse_archs(typed: str, cuda: str) -> tuple[Arch, ...]:
    """Every target in a list as people type it, in order of age, each valid for the toolkit."""
    entries = _split(typed)
    if not entries:
        raise UsageError("The list of GPU architectures is empty.", _how(cuda))
    archs: set[Arch] = set()
    for entry in entries:
        archs.update(_entry(entry, cuda))
    # nvcc names the output of 12.0f `sm_120` too, and refuses to make it twice.
    for arch in archs:
        if arch.suffix == "f" and not arch.ptx and arch._replace(suffix="") in archs:
            raise UsageError(
                f"{arch.capability} and {arch.capability}f cannot be in one binary.",
                f"Keep {arch.capability}f, which runs on the same cards.",
            )
    return tuple(sorted(archs))


def _split(typed: str) -> list[str]:
    """Spaces, commas and semicolons separate entries, but "8.6 + PTX" is one."""
    text = _QUOTE_OR_BRACKET.sub(" ", typed)
    text = "+".join(map(str.strip, text.split("+")))
    return text.replace(",", " ").replace(";", " ").split()


def _entry(entry: str, cuda: str) -> list[Arch]:
    if newer := _WITH_NEWER.fullmatch(entry):
        return _with_newer(_entry(newer["oldest"], cuda), cuda)
    name = entry.lower().removesuffix("+ptx")
    if name in ("all-major", "all_major"):
        return _all_major(cuda)
    if form := _TARGET.fullmatch(name):
        archs = [_target(entry, form, cuda)]
    else:
        archs = _family(entry, name, cuda)
    if entry.lower().endswith("+ptx"):
        archs.append(archs[-1]._replace(ptx=True))
    return archs


def _target(entry: str, form: re.Match[str], cuda: str) -> Arch:
    is_ptx = form["prefix"] == "compute" or form["part"] == "virtual"
    arch = Arch(is_ptx, int(form["major"]), int(form["minor"]), form["suffix"])
    _check(entry, arch, cuda)
    via = form["via"]
    if via and via.replace(".", "").removesuffix(arch.suffix) != form["major"] + form["minor"]:
        raise UsageError(
            f"'{entry}' asks for {arch.capability} code compiled through {via}, which not every "
            "build system can say.",
            f"Write {arch.capability}{arch.suffix}.",
        )
    return arch


def _with_newer(named: list[Arch], cuda: str) -> list[Arch]:
    """Adds the first card of each later generation, whose code also runs on the rest, and PTX."""
    archs = list(named)
    for capability, gpu in _supported(cuda).items():
        card = _machine_code(capability)
        if not gpu.embedded and card.major > named[-1].major and card.minor == 0:
            archs.append(card)
    return [*archs, archs[-1]._replace(ptx=True, suffix="")]


def _all_major(cuda: str) -> list[Arch]:
    """As nvcc has it: the oldest target, the first of each generation, and PTX for the last."""
    oldest, *others = map(_machine_code, _supported(cuda))
    archs = [oldest] + [arch for arch in others if arch.minor == 0]
    return [*archs, archs[-1]._replace(ptx=True)]


def _machine_code(capability: str) -> Arch:
    major, minor = numbers(capability)
    return Arch(ptx=False, major=major, minor=minor)


def _supported(cuda: str) -> dict[str, Gpu]:
    """The compute capabilities that a toolkit can compile for."""
    supported = {}
    for capability, gpu in facts().gpus.items():
        if numbers(gpu.since) <= numbers(cuda) <= numbers(gpu.until):
            supported[capability] = gpu
    return supported


def _how(cuda: str) -> str:
    return f'CUDA {cuda} has {", ".join(_supported(cuda))}. A list looks like "7.5;8.0+PTX".'


def _family(entry: str, name: str, cuda: str) -> list[Arch]:
    if name in ("auto", "native", "common"):
        raise UsageError(
            f"'{entry}' depends on the machine that builds.", f"Name the targets. {_how(cuda)}"
        )
    families = [gpu.family for gpu in facts().gpus.values()] + ["All"]
    if name.capitalize() not in families:
        raise UsageError(
            f"'{entry}' is not a GPU architecture.", suggest(name, families, otherwise=_how(cuda))
        )
    members = []
    for capability, gpu in _supported(cuda).items():
        if name in ("all", gpu.family.lower()) and not gpu.embedded:
            members.append(_machine_code(capability))
    if not members:
        raise UsageError(f"CUDA {cuda} cannot compile for {name.capitalize()}.", _how(cuda))
    return members


def _check(entry: str, arch: Arch, cuda: str) -> None:
    gpu = facts().gpus.get(arch.capability)
    if not gpu or not gpu.first_toolkit(arch.suffix):
        raise UsageError(f"'{entry}' names {arch.code}, which does not exist.", _how(cuda))
    since = gpu.first_toolkit(arch.suffix)
    if numbers(cuda) < numbers(since):
        raise UsageError(
            f"'{entry}' needs CUDA {since} or later, not {cuda}.",
            f"Use --cuda {since}, or take it out of the list.",
        )
    if numbers(cuda) <= numbers(gpu.until):
        return
    if gpu.renamed:
        raise UsageError(
            f"'{entry}' was last in CUDA {gpu.until}: {arch.capability} is now called "
            f"{gpu.renamed}.",
            f"Write {gpu.renamed}{arch.suffix} in its place.",
        )
    raise UsageError(
        f"'{entry}' was last in CUDA {gpu.until}, and {cuda} cannot compile for it.",
        f"Use --cuda {gpu.until}, or take it out of the list.",
    )


def gencode_flags(archs: tuple[Arch, ...]) -> list[str]:
    return [f"-gencode=arch={arch._replace(ptx=True).code},code={arch.code}" for arch in archs]


def cmake_list(archs: tuple[Arch, ...]) -> str:
    """For CMAKE_CUDA_ARCHITECTURES."""
    entries = []
    for arch in archs:
        part = "virtual" if arch.ptx else "real"
        entries.append(f"{arch.number}-{part}")
    return ";".join(entries)


def dotted_list(archs: tuple[Arch, ...]) -> str:
    """The form 8.6;9.0+PTX, which has no way to ask for PTX alone."""
    entries = []
    for arch in archs:
        entry = arch.capability + arch.suffix
        if not arch.ptx:
            if arch._replace(ptx=True) in archs:
                entry += "+PTX"
            entries.append(entry)
        elif arch._replace(ptx=False) not in archs:
            raise UsageError(
                f"This recipe cannot build {arch.code} without its machine code.",
                f"Write {entry}+PTX.",
            )
    return ";".join(entries)

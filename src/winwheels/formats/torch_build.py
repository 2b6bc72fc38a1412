"""An official build of torch, such as 2.14.1+cu130, and how an extension is made for one."""

import re
from typing import Literal, NamedTuple

from packaging.version import InvalidVersion, Version

from winwheels.errors import UsageError
from winwheels.formats import cuda

PROJECT = "torch"  # on an index, and as a recipe

Use = Literal[
    "",  # it is no extension for an official torch
    "c++",  # it fits one release alone
    "stable",  # it keeps to the stable ABI, and fits later releases too
    "own",  # the wheel of the recipe `torch` takes the official one's place
    "headers",  # a rehearsal that can compile it, and cannot run it
]


class TorchBuild(NamedTuple):
    release: str
    label: str  # "" is the wheel of pip's own index, which on Windows is for the CPU

    def __str__(self) -> str:
        return f"{self.release}+{self.label}" if self.label else self.release

    @property
    def series(self) -> str:
        return ".".join(self.release.split(".")[:2])

    @property
    def cuda(self) -> str:
        return cuda.toolkit_version(self.label) if self.label.startswith("cu") else ""

    def index_below(self, root: str | None) -> str:
        """The simple index with this build. `root` has one for each label, as PyTorch's own has."""
        return f"{root.rstrip('/')}/{self.label}" if root and self.label else self.label

    def for_cuda(self, toolkit: str) -> "TorchBuild":
        """A release without a label gets that of the toolkit."""
        if not toolkit or toolkit == self.cuda:
            return self
        fitting = self._replace(label=f"cu{toolkit.replace('.', '')}")
        if self.label:
            has = f"CUDA {self.cuda}" if self.cuda else "no CUDA"
            raise UsageError(
                f"torch {self} has {has}, and an extension with CUDA {toolkit} does not fit it.",
                f"Leave out --cuda, or use --torch {fitting}.",
            )
        return fitting


def parse(typed: str) -> TorchBuild:
    how = "Write one like 2.14.1 or 2.14.1+cu130, as `pip show torch` prints it."
    try:
        version = Version(typed)
    except InvalidVersion:
        raise UsageError(f"'{typed}' is not a version of torch.", how) from None
    if len(version.release) != 3:
        raise UsageError(f"'{typed}' is not a whole version of torch.", how)
    if not re.fullmatch(r"|cpu|cu\d{3}", version.local or ""):
        raise UsageError(f"torch {typed} is not an official build for the CPU or for CUDA.", how)
    return TorchBuild(version.public, version.local or "")

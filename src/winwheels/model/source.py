"""A pinned input: one of five kinds, each with a hash or a commit."""

import re
from pathlib import PurePosixPath, PureWindowsPath
from typing import Annotated, Literal
from urllib.parse import unquote

from msgspec.structs import force_setattr

from winwheels.model.document import Table, says

Kind = Literal["git", "url", "pypi", "debian", "conda"]
KINDS: tuple[Kind, ...] = ("git", "url", "pypi", "debian", "conda")


def inner_path(path: str, key: str) -> str:
    """A path that stays inside its folder, with forward slashes. The folder itself is ''."""
    pure = PureWindowsPath(path)
    if pure.anchor or ".." in pure.parts:
        raise ValueError(f"`{key}` is '{path}', which leaves its folder\nGive a relative path.")
    return "/".join(pure.parts)


class Source(Table, frozen=True, omit_defaults=True):
    """One download. It has exactly one of `git`, `url`, `pypi`, `debian` and `conda`."""

    git: Annotated[str, says("A repository's URL, or a path from the recipe.")] = ""
    url: Annotated[str, says("A file's URL, or a path from the recipe.")] = ""
    pypi: Annotated[str, says("The name of a source archive or wheel on PyPI.")] = ""
    debian: Annotated[str, says("The name of a file of a Debian source package.")] = ""
    conda: Annotated[str, says("A conda-forge file, as `win-64/NAME.conda`.")] = ""
    sha256: Annotated[str, says("The file's hash. Every kind but git needs it.")] = ""
    commit: Annotated[str, says("The whole commit id. git needs it.")] = ""
    tag: Annotated[str, says("A tag that must point at `commit`.")] = ""
    submodules: Annotated[
        bool | tuple[str, ...],
        says("Take all submodules, none, or these paths with all inside them."),
    ] = True
    into: Annotated[str, says("The folder of the source tree that it fills.")] = ""
    member: Annotated[
        str, says("Take only this folder or file, named from the archive's very top.")
    ] = ""
    unpack: Annotated[bool, says("`false` copies the file as it is.")] = True
    exclude: Annotated[tuple[str, ...], says("Globs for files of the source to leave out.")] = ()
    size_limit: Annotated[float, says("GiB that it may unpack to.")] = 8

    def __post_init__(self) -> None:
        given = [kind for kind in KINDS if getattr(self, kind)]
        if len(given) != 1:
            raise ValueError(
                f"a source has {' and '.join(given) or 'no kind'}\n"
                f"Give exactly one of: {', '.join(KINDS)}."
            )
        key, digits = ("commit", 40) if self.git else ("sha256", 64)
        pin = getattr(self, key).strip().lower().removeprefix("sha256:")
        if not re.fullmatch(f"[0-9a-f]{{{digits}}}", pin):
            how = "git ls-remote URL TAG" if self.git else "sha256sum FILE (or Get-FileHash FILE)"
            state = f"has '{pin}' for its {key}" if pin else f"has no {key}"
            raise ValueError(
                f"{self.address} {state}, so it is not pinned\n"
                f"Give `{key}` all {digits} hex digits; `{how}` prints them."
            )
        foreign = ("sha256",) if self.git else ("commit", "tag")
        if stray := next((name for name in foreign if getattr(self, name)), None):
            raise ValueError(f"`{stray}` means nothing for a {self.kind} source\nRemove it.")
        force_setattr(self, key, pin)
        force_setattr(self, "into", inner_path(self.into, "into"))
        force_setattr(self, "member", inner_path(self.member, "member"))

    @property
    def kind(self) -> Kind:
        return next(kind for kind in KINDS if getattr(self, kind))

    @property
    def address(self) -> str:
        return str(getattr(self, self.kind))

    @property
    def pin(self) -> str:
        return self.commit or self.sha256

    @property
    def name(self) -> str:
        path = re.split("[?#]", self.address)[0].replace("\\", "/")
        return PurePosixPath(unquote(path).replace("\\", "/")).name

"""A pinned input: one of five kinds, each with a hash or a commit."""

import re
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Annotated, Literal
from urllib.parse import unquote, urlsplit

from msgspec.structs import force_setattr

from winwheels.formats.document import Table, doc

Kind = Literal["git", "url", "pypi", "debian", "conda"]
KINDS: tuple[Kind, ...] = ("git", "url", "pypi", "debian", "conda")
HEAD = "HEAD"  # in place of a commit, which `planning.checkout` fills in


def local_path(url: str) -> Path:
    from urllib.request import url2pathname  # slow to load, and most commands have no such URL

    parts = urlsplit(url)
    server = f"//{parts.netloc}" if parts.netloc not in ("", "localhost") else ""
    return Path(url2pathname(server + parts.path))


def inner_path(path: str, key: str) -> str:
    """A path that stays inside its folder, with forward slashes. The folder itself is ''."""
    pure = PureWindowsPath(path)
    if pure.anchor or ".." in pure.parts:
        raise ValueError(f"`{key}` is '{path}', which leaves its folder\nGive a relative path.")
    return "/".join(pure.parts)


class Source(Table, frozen=True, omit_defaults=True):
    """One download. It has exactly one of `git`, `url`, `pypi`, `debian` and `conda`."""

    git: Annotated[str, doc("A repository's URL, or a path from the recipe.")] = ""
    url: Annotated[str, doc("A file's URL, or a path from the recipe.")] = ""
    pypi: Annotated[str, doc("The name of a source archive or wheel on PyPI.")] = ""
    index: Annotated[str, doc("For `pypi`: one more index, by URL or by PyTorch's label.")] = ""
    debian: Annotated[str, doc("The name of a file of a Debian source package.")] = ""
    conda: Annotated[str, doc("A conda-forge file, as `win-64/NAME.conda`.")] = ""
    sha256: Annotated[str, doc("The file's hash. Every kind but git needs it.")] = ""
    sha256_from: Annotated[
        str, doc("In place of `sha256`: `FILE#KEY.KEY`, a JSON file of the first git source.")
    ] = ""
    commit: Annotated[
        str, doc("git needs it: the whole id, or [`HEAD`](recipes.md#your-own-repository).")
    ] = ""
    tag: Annotated[str, doc("A tag that must point at `commit`.")] = ""
    submodules: Annotated[
        bool | tuple[str, ...],
        doc("All, none, or these paths. A path may be nested, and `PATH/.` takes none inside it."),
    ] = True
    into: Annotated[str, doc("The folder of the source tree that it fills.")] = ""
    member: Annotated[
        str, doc("Take only this folder or file, named from the archive's very top.")
    ] = ""
    unpack: Annotated[bool, doc("`false` copies the file as it is.")] = True
    exclude: Annotated[tuple[str, ...], doc("Globs for files of the source to leave out.")] = ()
    size_limit: Annotated[float, doc("GiB that it may unpack to.")] = 8

    def __post_init__(self) -> None:
        given = [kind for kind in KINDS if getattr(self, kind)]
        if len(given) != 1:
            raise ValueError(
                f"a source has {' and '.join(given) or 'no kind'}\n"
                f"Give exactly one of: {', '.join(KINDS)}."
            )
        if self.sha256_from and not self.git:
            self._check_reference()
        elif self.is_checkout:
            self._check_checkout()
        else:
            self._check_pin()
        foreign = ("sha256", "sha256-from") if self.git else ("commit", "tag")
        for key in foreign:
            if getattr(self, key.replace("-", "_")):
                raise ValueError(f"`{key}` means nothing for a {self.kind} source\nRemove it.")
        force_setattr(self, "into", inner_path(self.into, "into"))
        force_setattr(self, "member", inner_path(self.member, "member"))

    def _check_reference(self) -> None:
        file, _, keys = (part.strip() for part in self.sha256_from.partition("#"))
        if self.sha256:
            raise ValueError(f"{self.address} has both `sha256` and `sha256-from`\nKeep one.")
        if not (file and keys):
            raise ValueError(
                f"`sha256-from` is '{self.sha256_from}'\n"
                "Name a file and a key in it, as in 'pins.json#archive.sha256'."
            )
        force_setattr(self, "sha256_from", f"{inner_path(file, 'sha256-from')}#{keys}")

    def _check_checkout(self) -> None:
        if self.tag or re.match(r"(?!file:)[\w@.+-]{2,}:", self.git):
            raise ValueError(
                f"`commit` is {HEAD}, which is only for a checkout on this machine, with no `tag`\n"
                "Give `git` its path from the recipe, such as '../..', or pin a commit."
            )

    def _check_pin(self) -> None:
        key, digits = ("commit", 40) if self.git else ("sha256", 64)
        pin = getattr(self, key).strip().lower().removeprefix("sha256:")
        if not re.fullmatch(f"[0-9a-f]{{{digits}}}", pin):
            how = "git ls-remote URL TAG" if self.git else "sha256sum FILE (or Get-FileHash FILE)"
            state = f"has '{pin}' for its {key}" if pin else f"has no {key}"
            raise ValueError(
                f"{self.address} {state}, so it is not pinned\n"
                f"Give `{key}` all {digits} hex digits; `{how}` prints them."
            )
        force_setattr(self, key, pin)

    @property
    def kind(self) -> Kind:
        return next(kind for kind in KINDS if getattr(self, kind))

    @property
    def address(self) -> str:
        return str(getattr(self, self.kind))

    @property
    def is_checkout(self) -> bool:
        return bool(self.git) and self.commit == HEAD

    @property
    def is_folder(self) -> bool:
        """Whether it is read as it lies on the disk, as with `--source`."""
        return self.url.startswith("file:") and self.url.endswith("/")

    @property
    def pin(self) -> str:
        return self.commit or self.sha256 or self.sha256_from

    @property
    def name(self) -> str:
        path = re.split("[?#]", self.address)[0].replace("\\", "/")
        return PurePosixPath(unquote(path).replace("\\", "/")).name

"""A source with `commit = "HEAD"`: a checkout as it is now, with the version that it states.

A commit cannot hold its own hash, so the recipe in a project's own repository can pin none.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from winwheels.errors import Failure, RecipeError
from winwheels.formats.recipe import Settings, located, recipe_file, recipe_folders
from winwheels.formats.request import Request
from winwheels.formats.source import Source, local_path
from winwheels.formats.stated import Stated
from winwheels.system import git_command, places
from winwheels.wording import some

VERSION = "checkout"  # the name that `new` and `pin` give to such a version in a recipe
_UNKNOWN = Version("0.0.dev0")
_NUMBER_START = re.compile(r"(?:^|(?<=[-_/@]))v?(?=\d)", re.IGNORECASE)
_USUAL_PREFIXES = ("", "release", "rel", "version")
_OUR_INPUTS = ("recipes", "patches", "toolchains", "release.toml")


class Resolved(NamedTuple):
    request: Request  # with its `number`
    settings: Settings
    remark: str = ""  # why the build may not be the one that the user expects


def chosen_version(request: Request, folder: Path, settings_of: Mapping[str, Settings]) -> str:
    """A recipe's checkout is its default, and its present number selects it too."""
    if request.version in settings_of:
        return request.version
    for name, settings in settings_of.items():
        if settings.sources and settings.sources[0].is_checkout:
            typed = request.version.removeprefix("v")
            if not typed or typed == resolve(request, folder, settings).request.number:
                return name
    return request.version


def resolve(request: Request, folder: Path, settings: Settings) -> Resolved:
    """Pins a clean checkout to its commit. A changed one is built as with `--source`."""
    first, *others = settings.sources
    if any(source.is_checkout for source in others):
        raise RecipeError(
            f'{recipe_file(folder)}: only the first source can have commit = "HEAD".',
            "Pin the others to a commit.",
        )
    if not first.is_checkout:
        remark = ""
        with suppress(Failure):  # a pinned build does not depend on the repository around it
            remark = "" if request.source else _if_behind(request, folder, settings)
        request = replace(request, number=request.version, is_untagged=False, versioneer_file="")
        return Resolved(request, settings, remark)

    top = request.source or local_path(located(first, folder).git)
    if not top.is_dir():
        raise RecipeError(
            f"{recipe_file(folder)} builds the checkout {top}, which is not a folder.",
            "Give `git` the path from the recipe's folder to the top of the repository.",
        )
    checkout = _Checkout(top, request, settings)
    changed, outputs = checkout.changes(folder.parents[1], request.out)
    is_clean = bool(checkout.commit) and not changed and not request.source
    tag, number = checkout.version(is_clean=is_clean)
    request = replace(
        request,
        number=str(number),
        is_untagged=is_clean and not tag,
        versioneer_file=checkout.stated.versioneer_file,
    )
    # setuptools would take a folder of recipes for a second package.
    exclude = (*first.exclude, *outputs, *_inside(top, _recipes_and_patches(folder.parents[1])))
    first = replace(first, exclude=exclude)
    remark = ""
    if is_clean:
        first = replace(first, commit=checkout.commit, tag=tag)
        if not tag:
            remark = "This is a dev build, because the commit has no tag for its version."
    elif not request.source:
        request = replace(request, source=top)
        why = f"{some(changed)} is not committed" if changed else "there is no commit"
        remark = f"This is a dev build, because {why}."
    return Resolved(request, replace(settings, sources=(first, *others)), remark)


def _recipes_and_patches(root: Path) -> Iterable[Path]:
    for name, folder in recipe_folders().items():
        if folder.parents[1] == root:
            yield from (folder, root / "patches" / name)


def _inside(top: Path, paths: Iterable[Path]) -> list[str]:
    return [path.relative_to(top).as_posix() for path in paths if top in path.parents]


class _Checkout:
    def __init__(self, top: Path, request: Request, settings: Settings) -> None:
        self._top = top
        self.stated = Stated(top / settings.sources[0].member / (settings.subdirectory or ""))
        names = (request.recipe, settings.distribution or "", self.stated.name)
        self._prefixes = {*_USUAL_PREFIXES, *map(canonicalize_name, names)}
        self.commit = self._git("rev-parse", "--quiet", "--verify", "HEAD")

    def _git(self, *words: str) -> str:
        """A forge's archive of the repository has no history to ask."""
        return git_command.ask(self._top, *words) if (self._top / ".git").exists() else ""

    def changes(self, root: Path, out: Path) -> tuple[list[str], list[str]]:
        """The files that are not as committed, and the folders of wheels, which do not count."""
        listing = self._git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        entries = [(entry[:2], entry[3:]) for entry in listing.split("\0") if entry]
        untracked = [name for state, name in entries if state == "??"]
        manifests = [self._top / name for name in untracked if name.endswith(".manifest.json")]
        outputs = _inside(self._top, sorted({manifest.parent for manifest in manifests}))
        ours = [out, places.work(), places.cache(), *(root / name for name in _OUR_INPUTS)]
        harmless = tuple(f"{name}/" for name in (*outputs, *_inside(self._top, ours)))
        changed = [name for state, name in entries if state != "??"]
        for name in untracked:
            if not (f"{name}/".startswith(harmless) or "__pycache__/" in name):
                changed.append(name)
        return changed, outputs

    def tags(self, relation: str) -> list[tuple[Version, str]]:
        """The project's releases that are `--points-at` or `--merged` HEAD, the highest first."""
        found = []
        for tag in self._git("tag", relation, "HEAD").split() if self.commit else ():
            if version := self._version_in(tag):
                found.append((version, tag))
        return sorted(found, reverse=True)

    def _version_in(self, tag: str) -> Version | None:
        """Another prefix is that of another project in the same repository."""
        for start in _NUMBER_START.finditer(tag):
            prefix = tag[: start.start()]
            is_usual = canonicalize_name(prefix.rstrip("-_/@")) in self._prefixes
            if is_usual or self.stated.names_tag_prefix(prefix):
                with suppress(InvalidVersion):
                    return Version(Version(tag[start.end() :].replace("_", ".")).public)
        return None

    def version(self, *, is_clean: bool) -> tuple[str, Version]:
        """The tag of a release, or else nothing, and the version."""
        static, tags = self.stated.static_version, self.tags("--points-at")
        if not (is_clean and tags):
            return "", self.stated.likely_version or self._after_last_release()
        for version, tag in tags:
            if static in (None, version):
                return tag, static or version
        _, tag = tags[0]
        raise RecipeError(
            f"{self._top} is at the tag {tag}, and its pyproject.toml has the version {static}.",
            "Commit the right version, and move the tag there. `--source .` builds it as it is.",
        )

    def _after_last_release(self) -> Version:
        """As setuptools-scm counts: two commits after 1.4 come to 1.5.dev2."""
        for version, tag in self.tags("--merged"):
            distance = int(self._git("rev-list", "--count", f"refs/tags/{tag}..HEAD"))
            if not distance:
                return version
            coming, is_dev, _ = str(version).partition(".dev")
            if not is_dev:
                coming = re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), coming)
            return Version(f"{coming}.dev{distance}")
        return _UNKNOWN


def repository_of(folder: Path) -> Path | None:
    """The user's repository that has this recipe in it."""
    return None if folder.parents[1] == places.BUILTIN else git_command.top_of(folder)


def _if_behind(request: Request, folder: Path, settings: Settings) -> str:
    """What to say if a recipe pins another commit of the repository that it is in."""
    pinned = located(settings.sources[0], folder)
    top = repository_of(folder)
    if not (pinned.git and top) or not _is_clone_of(top, pinned):
        return ""
    checkout = _Checkout(top, request, settings)
    tags = [tag for _, tag in checkout.tags("--merged")]
    if checkout.commit in ("", pinned.commit) or tags[:1] == [pinned.tag]:
        return ""
    now = f"has the newer tag {tags[0]}" if tags else "is at another commit"
    return (
        f"The recipe pins {pinned.tag or pinned.commit[:12]} of its own repository, and this "
        f"checkout {now}. To build what is checked out, run `doit pin:{request.recipe} --to "
        f"{VERSION}` once."
    )


def _is_clone_of(top: Path, source: Source) -> bool:
    """`source` is located."""
    if source.git.startswith("file:"):
        return local_path(source.git) == top
    remotes = git_command.ask(top, "config", "--get-regexp", r"^remote\..*\.url$").splitlines()
    return _place(source.git) in [_place(line.partition(" ")[2]) for line in remotes]


def _place(url: str) -> str:
    """The same for a repository's addresses by HTTPS and by SSH."""
    bare = re.sub(r"^(\w+://)?([^/@]*@)?", "", url.lower())
    return bare.replace(":", "/").rstrip("/").removesuffix(".git")

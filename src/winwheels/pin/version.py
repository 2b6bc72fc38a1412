"""Adds a version to a recipe: its table, its pins, and copies of its patches and lock."""

import copy
import os
import re
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import tomlkit
from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from winwheels import console
from winwheels.errors import EditsError, FetchError, RecipeError, UsageError
from winwheels.fetch import git
from winwheels.fetch.download import Unavailable
from winwheels.fetch.gather import gather
from winwheels.formats import document
from winwheels.formats.recipe import Name, When, located, recipe_file, recipe_folders
from winwheels.formats.releases import advice_for_partner_version, read_releases
from winwheels.formats.source import HEAD, KINDS
from winwheels.pin.downloads import follow_commit, record_hash, source_of
from winwheels.pin.origin import as_on_the_index, stem_of
from winwheels.pin.project import is_exact, parsed
from winwheels.planning import checkout
from winwheels.planning.choice import Choice
from winwheels.planning.locked_tools import recipe_lock
from winwheels.planning.patch_files import files_of_version
from winwheels.system import files, user_file
from winwheels.system.credentials import public
from winwheels.system.text import read_text
from winwheels.system.user_file import UserFile
from winwheels.wording import some


class Renumbering(NamedTuple):
    """A fork may put a word inside the number, as in the tag v1.2-windows.post3."""

    old: str
    new: str

    def apply(self, text: str) -> str:
        release, suffix = map(re.escape, _release_and_suffix(self.old))
        new_release, new_suffix = _release_and_suffix(self.new)
        if suffix:
            suffix = f"(?P<word>-[a-z]+)?{suffix}"

        def renumbered(found: re.Match[str]) -> str:
            word = found.groupdict().get("word") or ""
            return new_release + word + new_suffix

        # Only a whole number counts: 1.2 is in neither 11.2 nor 1.2.3.
        return re.sub(rf"(?<![\d.]){release}{suffix}(?!\.?\d)", renumbered, text)

    def changes(self, source: Any) -> bool:
        return any(
            self.apply(source[key]) != source[key] for key in (*KINDS, "tag") if key in source
        )


def _release_and_suffix(version: str) -> tuple[str, str]:
    """1.2.post3 is 1.2 and .post3."""
    try:
        release = Version(version).base_version
    except InvalidVersion:
        return version, ""
    if not version.startswith(release):
        return version, ""
    return release, version.removeprefix(release)


def own_copy(choice: Choice) -> Path:
    """The recipe's folder below the current one: an installed recipe is not ours to change."""
    folder = Path.cwd() / "recipes" / choice.request.recipe
    if recipe_folders()[choice.folder.name].resolve() == folder.resolve():
        return folder
    contents = {name: Path(entry).read_bytes() for name, entry in files.walk(choice.folder)}
    in_the_way = [
        name for name in contents if UserFile(folder / name).content not in (None, contents[name])
    ]
    if in_the_way:
        raise EditsError(
            f"{folder} has no recipe.toml, and a copy of the built-in recipe would replace its "
            f"{some(in_the_way)}.",
            f"Copy the files that you lack from {choice.folder}, and run the command again.",
        )
    # The recipe comes last, since it makes the folder count.
    for name in sorted(contents, key=lambda name: name.lower() == "recipe.toml"):
        user_file.create(folder / name, contents[name])
    return folder


def add_version(choice: Choice, new: str) -> None:
    """Copy the chosen version's table and patches, with the new number in each source's name."""
    try:
        msgspec.convert(new, Name)
    except msgspec.ValidationError:
        raise UsageError(f"'{new}' is not a version.", "Write one like 1.2.3.") from None
    old = choice.request.version
    original = UserFile(recipe_file(choice.folder))
    recipe: Any = tomlkit.parse(read_text(original.path, document.SIZE_LIMIT))
    table = copy.deepcopy(recipe["versions"][old])
    table.pop("aliases", None)
    blocks = [table, *table.get("when", [])]
    if new == checkout.VERSION:
        _move_to_checkout(table, choice)
    else:
        _move_sources(blocks, Renumbering(old, new), choice)
    for block in blocks:
        _move_settings(block, old, new)
        _loosen(block.get("smoke-requires", []))
    recipe["versions"][new] = table

    folder = own_copy(choice)
    file = UserFile(recipe_file(folder))
    file.content = original.content  # a copy of a built-in recipe must not have changed either
    file.refuse_if_changed()
    _copy_patches(choice, new)
    if recipe_lock(folder, old).is_file():
        user_file.create(recipe_lock(folder, new), recipe_lock(folder, old).read_bytes())
    file.write(tomlkit.dumps(recipe))
    console.say(f"added {new} to {file.path}", "pin")


def _copy_patches(choice: Choice, new: str) -> None:
    """One that the new version has already is the user's, who may have rebased it."""
    name = choice.request.recipe
    folder = Path.cwd() / "patches" / name / new
    present = {inner.lower(): Path(entry) for inner, entry in files.walk(folder)}
    kept = []
    for inner, path in files_of_version(name, choice.recipe, choice.request.version).items():
        if not user_file.create(present.get(inner.lower(), folder / inner), path.read_bytes()):
            kept.append(inner)
    if kept:
        console.say(f"kept your {some(kept)} in {folder}", "pin")


def _move_settings(block: Any, old: str, new: str) -> None:
    """A variable may hand the version's suffix to the build. Only a person can judge a need."""
    _, old_suffix = _release_and_suffix(old)
    _, new_suffix = _release_and_suffix(new)
    for variable, value in list(block.get("env", {}).items()):
        if old_suffix and value == old_suffix:
            block["env"][variable] = new_suffix
    for need in block.get("needs", []):
        if "version" in need:
            kept = f"{need['recipe']} {need['version']}"
            console.say(f"`needs` still names {kept}; check that {new} works with it", "pin")


def _loosen(wants: list[str]) -> None:
    """Exact versions were the choice of the old release's tests. The new lock pins its own."""
    loosened = []
    for number, want in enumerate(map(parsed, wants)):
        if want and is_exact(want):
            loosened.append(str(want))
            want.specifier = SpecifierSet()
            wants[number] = str(want)
    if loosened:
        console.say(f"the new `smoke-requires` takes any version for {some(loosened)}", "pin")


def _move_to_checkout(table: Any, choice: Choice) -> None:
    top = checkout.repository_of(choice.folder)
    if not top or not table.get("sources"):
        raise RecipeError(
            f"{recipe_file(choice.folder)} is in no repository of yours, or its version "
            f"{choice.request.version} has no `sources` of its own.",
            "Run `doit new .` in the project's repository.",
        )
    first = table["sources"][0]
    kept = ("into", "exclude", "size-limit", *(("member", "submodules") if "git" in first else ()))
    source = tomlkit.inline_table()
    source.update(git=Path(os.path.relpath(top, choice.folder)).as_posix(), commit=HEAD)
    source.update({key: first[key] for key in kept if key in first})
    table["sources"][0] = source


def _move_sources(blocks: list[Any], renumbering: Renumbering, choice: Choice) -> None:
    sources = []
    for block in blocks:
        own = block.get("sources", [])
        conditions = When(abi=block.get("abi"), toolchain=block.get("toolchain"))
        if conditions.serves(choice.toolchain.abi, choice.toolchain.lineage):
            sources += own
        elif any("git" in source or renumbering.changes(source) for source in own):
            del block["sources"]
            console.say("left out the sources of other toolchains; add them by hand", "pin")

    # `sha256-from` and the URL patterns read the files of the first git source.
    old_commit = _first_commit(choice)
    repositories = [source for source in sources if source.get("commit") == old_commit]
    has_moved = False
    for source in sources:
        has_moved |= _repin(source, renumbering, choice.folder)
    if not has_moved:
        name = choice.request.recipe
        old, new = renumbering
        is_own = choice.folder.is_relative_to(Path.cwd().resolve() / "recipes")
        first = "Add" if is_own else f"Copy {choice.folder} to recipes/{name}, and add"
        raise RecipeError(
            f"No source of {name} {old} has '{old}' in its name or tag, so the place of {new} "
            "cannot be worked out.",
            f'{first} [versions."{new}"] to recipes/{name}/recipe.toml by hand.',
        )
    if repositories and repositories[0]["commit"] != old_commit:
        repository = source_of(repositories[0], choice.folder)
        gather([repository], offline=False)
        for source in sources:
            follow_commit(source, repository, choice.folder)


def _first_commit(choice: Choice) -> str:
    for source in choice.settings.sources:
        if source.git:
            return source.commit
    return ""


def _repin(table: Any, renumbering: Renumbering, folder: Path) -> bool:
    """Point a source's table at the new version. False if it does not follow the version."""
    is_untagged_repository = "git" in table and "tag" not in table
    if not (is_untagged_repository or renumbering.changes(table)):
        return False
    for key in (*KINDS, "tag", "member"):
        if key in table:
            table[key] = renumbering.apply(table[key])
    if "pypi" in table:
        _follow_renaming(table)
    if "git" in table:
        return _find_tag(table, renumbering.new, folder)
    if "sha256-from" not in table:
        record_hash(table, folder)
    return True


def _follow_renaming(table: Any) -> None:
    """An sdist's top folder is named as the file is."""
    guess = str(table["pypi"])
    table["pypi"] = as_on_the_index(guess)
    top, slash, rest = table.get("member", "").partition("/")
    if top == stem_of(guess):
        table["member"] = stem_of(table["pypi"]) + slash + rest


def _find_tag(table: Any, version: str, folder: Path) -> bool:
    """The commit is the one that upstream's tag names now."""
    source = source_of(table, folder)
    addresses = list(dict.fromkeys([str(table["git"]), *read_releases(folder).repositories]))
    tags = [source.tag] if source.tag else [f"v{version}", version]
    for address, tag in product(addresses, tags):
        url = located(replace(source, git=address), folder).git
        try:
            commit = git.commit_of(url, tag)
        except Unavailable as error:
            raise FetchError(f"{public(url)}: {error}", "Check the network.") from None
        if commit:
            table["git"], table["tag"], table["commit"] = address, tag, commit
            console.say(f"{source.name}: {commit}", "pin")
            return True
    if source.tag:
        raise FetchError(
            f"There is no tag {source.tag} in {' or '.join(map(public, addresses))}.",
            f"Check the version. {advice_for_partner_version(folder, version)}".strip(),
        )
    return False

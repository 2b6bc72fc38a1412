"""Fills in a request's defaults, checks it, and picks the recipe's settings that hold for it."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from winwheels.errors import RecipeError, UsageError, suggest
from winwheels.formats import cuda
from winwheels.formats.recipe import (
    BasedRecipe,
    Recipe,
    Settings,
    When,
    find_recipe,
    merge,
    recipe_file,
)
from winwheels.formats.releases import advice_for_missing_version
from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.formats.tool_locks import python_version
from winwheels.formats.toolchain import Toolchain, toolchain_files
from winwheels.planning import checkout, official_torch
from winwheels.planning.cuda_choice import with_cuda_version
from winwheels.planning.toolchain_choice import choose_toolchain
from winwheels.system import places
from winwheels.system.places import Host


class Choice(NamedTuple):
    """A request with every default filled in, and the settings that hold for it."""

    request: Request
    folder: Path
    recipe: Recipe
    toolchain: Toolchain
    settings: Settings
    remark: str = ""  # on a source that is the recipe's own repository

    @property
    def is_under_wine(self) -> bool:
        return self.toolchain.host != python_host(self.toolchain.host, self.settings)


def python_host(host: Host, settings: Settings) -> Host:
    """Whose Python runs a build. A source's own backend always gets that of Windows."""
    return host if settings.build == "cmake" else "windows"


def choose(request: Request) -> Choice:
    folder, recipe = find_recipe(request.recipe)
    toolchain = choose_toolchain(request)
    request = replace(
        with_cuda_version(request),
        recipe=folder.name,
        variant=_variant(folder.name, recipe, request.variant),
        python=python_version(request.python),
    )
    _check_conditions(folder, recipe)

    settings_of = {}
    for version in recipe.versions:
        settings_of[version] = _settings(folder, recipe.blocks(version), request, toolchain)
    buildable = [version for version, settings in settings_of.items() if settings.sources]
    request = replace(request, version=checkout.chosen_version(request, folder, settings_of))
    request = replace(request, version=_version(folder, recipe, request, buildable))
    if request.version not in buildable:
        fix = f"Choose another --toolchain, or add `sources` to {recipe_file(folder)}."
        if buildable:
            fix = f"Use --version {buildable[-1]}."
        raise UsageError(
            f"{folder.name} {request.version} has no sources for the {toolchain.name} toolchain.",
            fix,
        )
    blocks = recipe.blocks(request.version)
    request = official_torch.complete(request, settings_of[request.version], blocks)
    settings = official_torch.with_stand_ins(request, _settings(folder, blocks, request, toolchain))
    _check_cuda(request, recipe, settings.oldest_cuda or "0")
    _check_hash_has_source(folder, settings)
    request, settings, remark = checkout.resolve(request, folder, settings)
    return Choice(request, folder, recipe, toolchain, _for_one_run(settings, request), remark)


def _version(folder: Path, recipe: Recipe, request: Request, buildable: list[str]) -> str:
    version = _in_full(request.version, recipe)
    if not version:
        rehearsed = []
        if request.rehearsal:
            rehearsed = [one for one in buildable if _is_rehearsed(recipe, one)]
        return max(rehearsed or buildable or recipe.versions, key=_rank)
    if version in recipe.versions:
        return version
    fix = advice_for_missing_version(folder, version.removeprefix("v"))
    if not fix:
        fix = suggest(version, recipe.versions)
        fix += f" To add it, run `doit pin:{folder.name} --to {version}`."
    raise UsageError(
        f"{folder.name} has no version {version}; it has {', '.join(recipe.versions)}.", fix
    )


def _for_one_run(settings: Settings, request: Request) -> Settings:
    """With `--source` and `-D`. ON and OFF must take effect, as a recipe's booleans must."""
    booleans = {"ON": True, "TRUE": True, "OFF": False, "FALSE": False}
    options = {name: booleans.get(text.upper(), text) for name, text in request.defines.items()}
    first, *others = settings.sources
    if request.source:
        first = _checkout(request.source, first, request.out)
    return replace(settings, options=settings.options | options, sources=(first, *others))


def _checkout(folder: Path, pinned: Source, out: Path) -> Source:
    """The folder in the place of a pinned source. `fetch.local_source` gives it its hash."""
    if not folder.is_dir():
        raise UsageError(f"--source is {folder}, which is not a folder.", "Give your checkout.")
    if folder.is_relative_to(places.work()):
        raise UsageError(
            f"--source is {folder}, which is in the folder that builds write to.",
            "Give a checkout of your own. `doit refresh:R` keeps edits of the work tree.",
        )
    exclude = list(pinned.exclude)
    for ours in (out, places.work(), places.cache()):
        if folder in ours.parents:
            exclude.append(ours.relative_to(folder).as_posix())
    return Source(
        url=f"{folder.as_uri()}/",
        sha256="0" * 64,
        into=pinned.into,
        member=pinned.member if pinned.git else "",
        exclude=tuple(exclude),
        size_limit=pinned.size_limit,
    )


def select(blocks: Sequence[Settings], holds: Callable[[When], bool]) -> Settings:
    """Merges the blocks that have no conditions, those that hold, and those that they name."""

    def applies(block: Settings) -> bool:
        return not isinstance(block, When) or holds(block)

    named = {name for block in filter(applies, blocks) for name in block.also}
    chosen = []
    for block in blocks:
        if applies(block) or (isinstance(block, When) and block.name in named):
            chosen.append(block)
    return merge(chosen)


def _settings(
    folder: Path, blocks: tuple[Settings, ...], request: Request, toolchain: Toolchain
) -> Settings:
    merged = select(blocks, lambda block: holds(block, request, toolchain))
    block_names = [block.name for block in blocks if isinstance(block, When) and block.name]
    _check_names(folder, "also", merged.also, block_names)
    source_names = [source.name for block in blocks for source in block.sources]
    _check_names(folder, "without", merged.without, source_names)
    sources = [source for source in merged.sources if source.name not in merged.without]
    return replace(merged, sources=tuple(_completed(source, merged) for source in sources))


def _check_names(folder: Path, key: str, given: Sequence[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise RecipeError(
                f"{recipe_file(folder)}: `{key}` names '{name}', which no block has.",
                suggest(name, known),
            )


def _completed(source: Source, settings: Settings) -> Source:
    """With the `exclude` and `submodules` that stand outside any source."""
    source = replace(source, exclude=source.exclude + settings.exclude)
    if not (source.git and settings.submodules) or source.submodules is False:
        return source
    own = () if source.submodules is True else source.submodules
    return replace(source, submodules=own + settings.submodules)


def _rank(version: str) -> tuple[Version, str]:
    """As pip orders versions. One that pip would not take goes by its numbers."""
    try:
        return Version(version), version
    except InvalidVersion:
        return Version(".".join(map(str, cuda.numbers(version))) or "0"), version


def _is_rehearsed(recipe: Recipe, version: str) -> bool:
    """Whether the recipe says what a rehearsal of this version takes."""
    if any(block.rehearsal for block in recipe.versions[version].when):
        return True
    return isinstance(recipe, BasedRecipe) and _is_rehearsed(recipe.base, version)


def _in_full(typed: str, recipe: Recipe) -> str:
    """v1.2.3 is 1.2.3, and so is 1.2 if no other version starts that way."""
    number = typed.removeprefix("v")
    if number in recipe.version_names:
        return recipe.version_names[number]
    longer = [version for version in recipe.versions if version.startswith(f"{number}.")]
    return longer[0] if len(longer) == 1 else typed


def _check_hash_has_source(folder: Path, settings: Settings) -> None:
    """The git source that `sha256-from` reads may stand in any block."""
    if any(source.git for source in settings.sources):
        return
    for source in settings.sources:
        if source.sha256_from:
            raise RecipeError(
                f"{recipe_file(folder)}: {source.name} has `sha256-from`, and there is no git "
                "source to read that file in.",
                "Give it `sha256`.",
            )


def _variant(name: str, recipe: Recipe, variant: str) -> str:
    if variant and variant not in recipe.variants:
        fix = suggest(variant, recipe.variants) if recipe.variants else "Leave that flag out."
        raise UsageError(f"{name} has no {variant} variant.", fix)
    return variant or next(iter(recipe.variants), "")


def _check_conditions(folder: Path, recipe: Recipe) -> None:
    """A block with a mistyped condition would never apply, and nobody would notice."""
    choices = {"variant": list(recipe.variants), "toolchain": list(toolchain_files())}
    for version in recipe.versions:
        for block, (key, known) in product(recipe.blocks(version), choices.items()):
            name = getattr(block, key, None)
            if name is not None and name not in known:
                raise RecipeError(
                    f"{recipe_file(folder)}: a `when` block names the unknown {key} '{name}'.",
                    suggest(name, known),
                )


def holds(block: When, request: Request, toolchain: Toolchain) -> bool:
    return (
        block.serves(toolchain.abi, toolchain.lineage)
        and block.variant in (None, request.variant)
        and block.cuda in (None, bool(request.cuda))
        and block.cudnn in (None, request.cudnn)
        and block.quick in (None, request.quick)
        and block.rehearsal in (None, request.rehearsal)
    )


def _check_cuda(request: Request, recipe: Recipe, oldest: str) -> None:
    if not request.cuda:
        if request.cuda_arch is not None or request.cudnn:
            flag = "--cudnn" if request.cudnn else "--cuda-arch"
            raise UsageError(f"{flag} needs a toolkit.", "Add --cuda X.Y, such as --cuda 13.0.")
        return
    if cuda.numbers(request.cuda) < cuda.numbers(oldest):
        raise UsageError(
            f"{request.recipe} {request.version} needs CUDA {oldest} or later.",
            f"Use --cuda {oldest}, or an older --version.",
        )
    blocks = [block for block in recipe.blocks(request.version) if isinstance(block, When)]
    for flag in ("cuda", "cudnn"):
        if getattr(request, flag) and not any(getattr(block, flag) for block in blocks):
            raise UsageError(
                f"{request.recipe} {request.version} takes no --{flag}.",
                f"Leave it out, or give the recipe a [[when]] block with {flag} = true.",
            )

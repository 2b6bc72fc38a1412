"""The recipe format. The JSON schema and the reference in docs/ are made from these classes."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import asdict, fields, force_setattr, replace
from packaging.utils import canonicalize_name

from winwheels.errors import RecipeError, UsageError, suggest
from winwheels.formats import document
from winwheels.formats.document import Table, doc
from winwheels.formats.source import Source, inner_path
from winwheels.system import places

Abi = Literal["msvc", "mingw"]
Options = dict[Annotated[str, Meta(pattern=r"^[A-Za-z_][\w.+-]*$")], str | bool | int]
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9]([\w.+-]*[A-Za-z0-9])?$")]
Strings = tuple[str, ...]

# What `based-on` takes over besides sources: what decides the objects, and ships with them.
_INHERITED = (
    *("needs", "subdirectory", "options", "env", "build_requires", "tools", "libraries"),
    *("memory_per_job", "disk", "longest_path", "oldest_cuda", "cuda_arch", "cuda_libraries"),
    *("licenses", "runtime", "accept", "without", "patches", "also", "submodules", "exclude"),
    *("refused", "step_costs"),
)
_CONDITIONS = ("abi", "toolchain", "cuda", "cudnn", "quick", "rehearsal", "name")


class Need(Table, frozen=True):
    """Another recipe, built first with the same toolchain and Python."""

    recipe: Annotated[Name, doc("Its wheel is unpacked at `{needs}/RECIPE`.")]
    version: Annotated[str, doc("Default: its highest.")] = ""
    variant: Annotated[str, doc("Default: its first.")] = ""
    imported: Annotated[
        bool, doc("The build imports it, as that of a [PyTorch extension](extensions.md) does.")
    ] = False


class Acceptance(Table, frozen=True):
    """An audit finding that does not stop this recipe."""

    code: Annotated[str, doc("The finding's code.")]
    reason: Annotated[str, Meta(min_length=1, description="Why; it goes into the manifest.")]
    about: Annotated[str, doc("A glob for the finding's subject, such as a DLL's name.")] = "*"


class Settings(Table, frozen=True):
    """Keys that can stand at the top, in a version or in a `when` block."""

    sources: Annotated[tuple[Source, ...], doc("Unpacked in order into one tree.")] = ()
    submodules: Annotated[
        Strings, doc("Paths to add to each git source's `submodules`, in place of all.")
    ] = ()
    exclude: Annotated[Strings, doc("Globs to add to each source's `exclude`.")] = ()
    without: Annotated[Strings, doc("Names of other blocks' sources to leave out.")] = ()
    patches: Annotated[
        tuple[Name, ...], doc("More subfolders of `patches/RECIPE/VERSION` to apply.")
    ] = ()
    also: Annotated[
        tuple[Name, ...], doc("Names of `when` blocks to take, whatever their conditions.")
    ] = ()
    needs: Annotated[tuple[Need, ...], doc("Other recipes to build first.")] = ()
    build: Annotated[
        Literal["pep517", "cmake"] | None,
        doc("The source's own backend (the default), or plain CMake that we wrap."),
    ] = None
    subdirectory: Annotated[str | None, doc("Where in the tree the project is.")] = None
    options: Annotated[Options, doc("CMake cache entries. A boolean must take effect.")] = {}
    config_settings: Annotated[
        dict[str, str | Strings], doc("Settings for the source's backend, as with `build -C`.")
    ] = {}
    env: Annotated[dict[str, str], doc("Variables for the build.")] = {}
    cmake_include: Annotated[
        Strings, doc("Files in the recipe's `cmake/`, run after the top `CMakeLists.txt`.")
    ] = ()
    build_requires: Annotated[Strings, doc("PyPI packages for the build; `pin:R` locks them.")] = ()
    tools: Annotated[Strings, doc("conda-forge packages for the host, at `{tools}`.")] = ()
    libraries: Annotated[
        Strings, doc("conda-forge's [C libraries](libraries.md) to link; `pin:R` locks them.")
    ] = ()
    memory_per_job: Annotated[
        Annotated[float, Meta(gt=0)] | None, doc("GiB that one compiler needs. Default: 1.")
    ] = None
    step_costs: Annotated[
        dict[str, Annotated[float, Meta(gt=0)]],
        doc("For the time left: seconds by globs for Ninja's outputs. The last match counts."),
    ] = {}
    disk: Annotated[float | None, doc("GiB of free disk that a build needs. Default: 0.2.")] = None
    longest_path: Annotated[
        int | None, doc("Characters in the longest name that the build needs.")
    ] = None
    oldest_cuda: Annotated[str | None, doc("The oldest toolkit that `--cuda` may name.")] = None
    cuda_arch: Annotated[str | None, doc("The default for `--cuda-arch`.")] = None
    cuda_libraries: Annotated[
        Strings, doc("What a [pinned toolkit](cuda.md) needs besides nvcc, such as `cublas`.")
    ] = ()
    torch_version: Annotated[
        str | None, doc("Makes it a [PyTorch extension](extensions.md), by default for this one.")
    ] = None
    torch_index: Annotated[
        Annotated[str, Meta(pattern=r"^(https?|file)://")] | None,
        doc("In place of PyTorch's own: the URL with an index for each label, such as `cu130`."),
    ] = None
    torch_stable_abi: Annotated[
        bool | None, doc("It keeps to PyTorch's stable ABI, and so fits later releases too.")
    ] = None
    distribution: Annotated[Name | None, doc("The wheel's name. Default: the recipe's.")] = None
    packages: Annotated[
        tuple[Name, ...], doc("For `cmake`: installed folders that are the wheel's packages.")
    ] = ()
    requires: Annotated[
        Strings, doc("Dependencies to add to the wheel's own; `pin:R` locks them.")
    ] = ()
    label: Annotated[
        Annotated[str, Meta(pattern=r"^[a-z0-9]+(\.[a-z0-9]+)*$")] | None,
        doc("Begins the local version."),
    ] = None
    local_label: Annotated[
        bool | None, doc("`false` leaves out `+mingw` and the like, which PyPI refuses.")
    ] = None
    abi3: Annotated[
        Annotated[str, Meta(pattern=r"^3\.\d+$")] | None,
        doc("The oldest Python of a wheel for the stable ABI, which is built once for all."),
    ] = None
    python_tag: Annotated[
        Literal["cpython", "py3"] | None, doc("Whether a wheel serves one Python or all.")
    ] = None
    licenses: Annotated[Strings, doc("Globs for licence files in the tree; each must match.")] = ()
    runtime: Annotated[Strings, doc("Globs for more DLLs to vendor, where they are imported.")] = ()
    wheel_holds: Annotated[Strings, doc("Globs that must each match a file of the wheel.")] = ()
    accept: Annotated[tuple[Acceptance, ...], doc("Findings and losses to let pass.")] = ()
    smoke_requires: Annotated[Strings, doc("PyPI packages for smoke tests, locked likewise.")] = ()
    smoke_tests: Annotated[
        Strings, doc("The project's own tests, to run with pytest: folders, files or globs.")
    ] = ()
    smoke_deselect: Annotated[
        Strings, doc("Which of those not to run: folders, files, `FILE::TEST` or globs.")
    ] = ()
    smoke_options: Annotated[Strings, doc("More arguments for pytest, for `smoke-tests`.")] = ()
    smoke_must_run: Annotated[
        Strings, doc("Tests for which a skip is an error: folders, files, `FILE::TEST` or globs.")
    ] = ()
    smoke_limit: Annotated[
        Annotated[int, Meta(gt=0)] | None,
        doc("Seconds for each smoke file, and for each of `smoke-tests`' tests. Default: 300."),
    ] = None
    refused: Annotated[
        str | None, doc("Stops this build when planning, with these words on why and what to do.")
    ] = None
    notes: Annotated[Strings, doc("Lines that `plan:R` prints.")] = ()

    def __post_init__(self) -> None:
        if self.subdirectory:
            force_setattr(self, "subdirectory", inner_path(self.subdirectory, "subdirectory"))
        for key in ("cmake_include", "licenses", "wheel_holds", "smoke_tests"):
            paths = tuple(inner_path(path, key.replace("_", "-")) for path in getattr(self, key))
            force_setattr(self, key, paths)


class When(Settings, frozen=True):
    """Settings that hold only if every condition given is met."""

    abi: Annotated[Abi | None, doc("`msvc` covers msvc, clang-cl and icx-cl.")] = None
    toolchain: Annotated[str | None, doc("This toolchain, or one that extends it.")] = None
    variant: Annotated[str | None, doc("One of the recipe's variants.")] = None
    cuda: Annotated[bool | None, doc("Whether `--cuda` is given. `true` enables the flag.")] = None
    cudnn: Annotated[bool | None, doc("The same for `--cudnn`.")] = None
    quick: Annotated[bool | None, doc("Whether `--quick` is given.")] = None
    rehearsal: Annotated[bool | None, doc("Whether this is `rehearse:R`.")] = None
    name: Annotated[Name | None, doc("Not a condition: the block's name, for `also`.")] = None

    def serves(self, abi: Abi, lineage: Strings) -> bool:
        return self.abi in (None, abi) and self.toolchain in (None, *lineage)


class Version(Settings, frozen=True):
    """One pinned version."""

    aliases: Annotated[
        tuple[Name, ...], doc("Earlier names of this version, for `--version` and patch folders.")
    ] = ()
    when: Annotated[tuple[When, ...], doc("Conditional settings for this version.")] = ()


class Recipe(Settings, frozen=True, kw_only=True):
    """recipes/NAME/recipe.toml"""

    versions: Annotated[
        dict[Name, Version],
        Meta(min_length=1, description="The highest that a toolchain can build is its default."),
    ]
    based_on: Annotated[
        str, doc("Another recipe, whose sources, patches and compile settings come first.")
    ] = ""
    summary: Annotated[str, doc("One line, for a wrapped wheel's metadata.")] = ""
    variants: Annotated[tuple[Name, ...], doc("Such as `shared`, `static`; default first.")] = ()
    when: Annotated[tuple[When, ...], doc("Conditional settings for every version.")] = ()

    @property
    def version_names(self) -> dict[str, str]:
        """Each name that selects a version, with that version."""
        aliases = {alias: name for name, one in self.versions.items() for alias in one.aliases}
        return aliases | {name: name for name in self.versions}

    def blocks(self, version: str) -> tuple[Settings, ...]:
        """Every block that can bear on a version. A later one overrides an earlier."""
        own = self.versions[version]
        return (self, *self.when, own, *own.when)


class BasedRecipe(Recipe, frozen=True, kw_only=True):
    """A recipe with `based-on`. It compiles what its base does, and makes another wheel of it."""

    base: Recipe
    base_folder: Path

    def blocks(self, version: str) -> tuple[Settings, ...]:
        """The base's blocks come first, less those for another variant than its default."""
        inherited = []
        for block in self.base.blocks(version):
            if getattr(block, "variant", None) not in (None, *self.base.variants[:1]):
                continue
            values = asdict(block)
            kept = {key: values[key] for key in (*_INHERITED, *_CONDITIONS) if key in values}
            sources = tuple(located(source, self.base_folder) for source in block.sources)
            inherited.append(When(sources=sources, **kept))
        return (*inherited, *Recipe.blocks(self, version))


def located(source: Source, folder: Path) -> Source:
    """A local path counts from the recipe's folder."""
    is_remote = re.match(r"[\w@.+-]{2,}:", source.address)
    if is_remote or source.kind not in ("url", "git"):
        return source
    path = (folder / source.address.replace("\\", "/")).resolve()
    return replace(source, **{source.kind: path.as_uri()})


def merge(blocks: list[Settings]) -> Settings:
    """Lists add up, tables merge by key, and the last single value wins."""
    merged: dict[str, Any] = {}
    for field in fields(Settings):
        for block in blocks:
            value = getattr(block, field.name)
            if isinstance(value, tuple):
                merged[field.name] = merged.get(field.name, ()) + value
            elif isinstance(value, dict):
                merged[field.name] = merged.get(field.name, {}) | value
            elif value is not None:
                merged[field.name] = value
    return Settings(**merged)


def recipe_folders() -> dict[str, Path]:
    """Each recipe by its name. One in the current folder takes the place of a built-in one."""
    found = {}
    for root in places.roots():
        for file in sorted(root.glob("recipes/*/*")):
            if file.name.lower() == "recipe.toml":
                found[file.parent.name] = file.parent
    return found


def recipe_file(folder: Path) -> Path:
    return next(file for file in folder.iterdir() if file.name.lower() == "recipe.toml")


def recipe_folder(name: str) -> Path:
    folders = recipe_folders()
    if name in folders:
        return folders[name]
    # As on PyPI, letter case does not count, and "-", "_" and "." are the same.
    for known, folder in folders.items():
        if canonicalize_name(known) == canonicalize_name(name):
            return folder
    raise UsageError(f"There is no recipe '{name}'.", suggest(name, folders))


def find_recipe(name: str) -> tuple[Path, Recipe]:
    folder = recipe_folder(name)
    recipe = document.load(recipe_file(folder), Recipe)
    return folder, _with_base(recipe_file(folder), recipe) if recipe.based_on else recipe


def _with_base(file: Path, recipe: Recipe) -> BasedRecipe:
    try:
        folder = recipe_folder(recipe.based_on)
    except UsageError as error:
        raise RecipeError(f"{file}, `based-on`: {error.cause}", error.fix) from None
    base = document.load(recipe_file(folder), Recipe)
    if base.based_on:
        raise RecipeError(
            f"{file} is based on {folder.name}, which is itself based on a recipe.",
            "Name a recipe that has no `based-on`.",
        )
    for version in recipe.versions:
        if version not in base.versions:
            raise RecipeError(
                f"{file} has the version {version}, and its base {folder.name} has not.",
                f"Run `doit pin:{folder.name} --to {version}`.",
            )
    own = asdict(replace(recipe, based_on=folder.name))
    return BasedRecipe(**own, base=base, base_folder=folder)

"""What a recipe's `torch-version`, and --torch, mean for a build."""

from collections.abc import Sequence

from msgspec.structs import replace

from winwheels.errors import UsageError
from winwheels.formats import cuda, torch_build
from winwheels.formats.recipe import Need, Settings, When
from winwheels.formats.request import Request
from winwheels.formats.toolchain import Toolchain
from winwheels.formats.torch_build import PROJECT, Use

KEY = "torch="  # the names of a lock's sets for one torch end with this and its version
OWN_KEY = f"{KEY}own"
OWN_NEED = Need(recipe=PROJECT, imported=True)


def own_need(needs: Sequence[Need]) -> Need | None:
    return next((n for n in needs if n.imported and n.recipe.lower() == PROJECT), None)


def takes_cuda(blocks: Sequence[Settings]) -> bool:
    return any(isinstance(block, When) and block.cuda for block in blocks)


def complete(request: Request, settings: Settings, blocks: Sequence[Settings]) -> Request:
    """With the recipe's torch as the default. Its label and --cuda each imply the other."""
    builds_its_own = own_need(settings.needs) and not request.rehearsal
    if settings.torch_version and not builds_its_own:
        build = torch_build.parse(request.torch_version or settings.torch_version)
        build = build.for_cuda(request.cuda)
        toolkit = build.cuda if takes_cuda(blocks) else request.cuda
        return replace(request, torch_version=str(build), cuda=toolkit)
    if not request.torch_version:
        return request
    if builds_its_own:
        raise UsageError(
            f"{request.recipe} builds its own torch, and takes no --torch.",
            "Leave it out, or put `torch-version` in the place of that entry of `needs`.",
        )
    raise UsageError(
        f"{request.recipe} {request.version} takes no --torch.",
        f'If it is an extension of torch, add torch-version = "{request.torch_version}" to the '
        "top of its recipe.",
    )


def use(request: Request, settings: Settings) -> Use:
    """A rehearsal has libc++, and the official torch has Microsoft's C++ library.

    So the two cannot be linked. Our torch stands in, but not with CUDA, which takes many hours to
    rehearse, and no kernel would run.
    """
    if not request.torch_version:
        return ""
    if own_need(settings.needs):
        return "own"
    if settings.torch_stable_abi:
        return "stable"
    if request.rehearsal:
        return "headers" if request.cuda else "own"
    return "c++"


def with_stand_ins(request: Request, settings: Settings) -> Settings:
    """What a rehearsal needs in order to link."""
    how = use(request, settings)
    if how == "own" and not own_need(settings.needs):
        return replace(settings, needs=(*settings.needs, OWN_NEED))
    if how == "headers":  # so that one module's link does not keep the next from compiling
        flags = f"{settings.env.get('LDFLAGS', '')} /FORCE:UNRESOLVED".strip()
        return replace(settings, env=settings.env | {"LDFLAGS": flags})
    return settings


def check_toolchain(request: Request, settings: Settings, toolchain: Toolchain) -> None:
    if use(request, settings) == "c++" and toolchain.abi != "msvc":
        raise UsageError(
            f"{request.recipe} uses the C++ ABI of torch {request.torch_version}, which is "
            f"Microsoft's, and {toolchain.name} has MinGW's.",
            f"Use --toolchain msvc on Windows. `doit rehearse:{request.recipe}` tries that on "
            "Linux. If it keeps to torch's stable ABI, add torch-stable-abi = true to its recipe.",
        )


def lock_key(request: Request, settings: Settings) -> str:
    if use(request, settings) == "own":
        return OWN_KEY
    return request.torch_version and KEY + request.torch_version


def index(key: str, settings: Settings) -> str:
    """The index that has the torch of a lock's key, unless pip's own have it."""
    if key in ("", OWN_KEY):
        return ""
    return torch_build.parse(key.removeprefix(KEY)).index_below(settings.torch_index)


def not_locked(request: Request, key: str, pythons: Sequence[str]) -> UsageError:
    """`pythons` are those that the lock serves with this torch."""
    name = "our own torch" if key == OWN_KEY else f"torch {request.torch_version}"
    if pythons:
        return UsageError(
            f"{name}, or a package that {request.recipe} needs beside it, has no Windows wheel "
            f"for Python {request.python}.",
            f"Give --python one of {', '.join(pythons)}, or choose another --torch.",
        )
    verb = "rehearse" if key == OWN_KEY else "pin"
    return UsageError(
        f"The lock of {request.recipe} {request.version} has no set for {name}.",
        f"Run `doit {verb}:{request.recipe} --torch {request.torch_version}`, which adds one.",
    )


def label_parts(request: Request, settings: Settings) -> list[str]:
    """What follows cu130 in a wheel's local version, or else stands in its place."""
    how = use(request, settings)
    if how in ("", "own"):
        return []
    parts = [] if request.cuda else ["cpu"]
    parts += f"torch{torch_build.parse(request.torch_version).series}".split(".")
    return [*parts, "stable"] if how == "stable" else parts


def folder_part(request: Request, settings: Settings) -> str:
    if use(request, settings) in ("", "own"):
        return ""
    return f"torch{torch_build.parse(request.torch_version).release}"


def requirements(request: Request, settings: Settings) -> tuple[str, ...]:
    """For the wheel's metadata. A version without a label takes every build of that release."""
    how = use(request, settings)
    if not how:
        return ()
    if how == "own":  # the wheel stage narrows it to the wheel that was imported
        return (PROJECT,)
    build = torch_build.parse(request.torch_version)
    if how == "stable":
        return (f"{PROJECT}>={build.series}",)
    return (f"{PROJECT}=={build if request.cuda else build.release}",)


def in_a_rehearsal(how: Use, version: str) -> str:
    official = f"the official torch {version}"
    if how == "stable":
        return f"It keeps to the stable ABI, so it is linked and run against {official}."
    if how == "own":
        return f"It is compiled, linked and run against our rehearsed torch, and not {official}."
    return f"It uses torch's C++ ABI, so it is only compiled against {official}, and is not run."


def arch_variables(request: Request, archs: tuple[cuda.Arch, ...]) -> dict[str, str]:
    """Without it, cpp_extension and TorchConfig.cmake compile for the builder's own GPU."""
    is_ptx_alone = any(arch._replace(ptx=False) not in archs for arch in archs)
    if not archs or (is_ptx_alone and not request.torch_version):  # the list cannot say that
        return {}
    return {"TORCH_CUDA_ARCH_LIST": cuda.dotted_list(archs)}

"""The toolchain that a request means, with its flags laid over the toolchain's file."""

import re

from msgspec.structs import replace

from winwheels.errors import UsageError
from winwheels.formats.request import Request
from winwheels.formats.toolchain import DEFAULTS, REHEARSED, Toolchain, find_toolchain
from winwheels.system import places


def choose_toolchain(request: Request) -> Toolchain:
    default = REHEARSED if request.rehearsal else DEFAULTS[places.HOST]
    toolchain = find_toolchain(request.toolchain or default)
    if request.rehearsal:
        _check_rehearsal(request, toolchain)
    if not toolchain.toolset:
        if request.toolset or request.sdk or request.visual_studio:
            raise UsageError(
                f"--toolset, --sdk and --visual-studio mean nothing for {toolchain.name}.",
                "Leave them out, or add --toolchain msvc.",
            )
        return toolchain
    toolset, sdk = request.toolset or toolchain.toolset, request.sdk or toolchain.sdk
    if not re.fullmatch(r"14\.\d\d(\.\d+)?", toolset):
        raise UsageError(f"'{toolset}' is not an MSVC toolset.", "Write 14.44 or 14.44.35207.")
    if not re.fullmatch(r"10\.0\.\d+(\.\d+)?", sdk):
        raise UsageError(f"'{sdk}' is not a Windows SDK.", "Write one like 10.0.26100.0.")
    return replace(
        toolchain,
        toolset=toolset,
        sdk=sdk if sdk.count(".") == 3 else f"{sdk}.0",
        visual_studio=request.visual_studio or toolchain.visual_studio,
    )


def _check_rehearsal(request: Request, toolchain: Toolchain) -> None:
    if REHEARSED not in toolchain.lineage:
        raise UsageError(
            f"A rehearsal has {REHEARSED}, and not the compiler of the {toolchain.name} toolchain.",
            f"Leave out --toolchain, or name one that extends {REHEARSED}.",
        )
    for name in ("visual_studio", "toolset", "sdk"):
        if getattr(request, name):
            raise UsageError(
                "A rehearsal has one toolset and one SDK, both stand-ins.",
                f"Leave out --{name.replace('_', '-')}.",
            )


def check_host(toolchain: Toolchain, alternative: str = "") -> None:
    if toolchain.host != places.HOST:
        also = f" {alternative} shows what would run there." if alternative else ""
        raise UsageError(
            f"The {toolchain.name} toolchain runs on {toolchain.host.capitalize()}, and this is "
            f"{places.HOST.capitalize()}.",
            f"Use --toolchain {DEFAULTS[places.HOST]} here.{also}",
        )

"""What this machine can build, what it lacks, and the command that installs that."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from winwheels.errors import Failure
from winwheels.fetch import registries
from winwheels.formats import target
from winwheels.formats.recipe import recipe_folders
from winwheels.formats.request import Request
from winwheels.formats.toolchain import (
    DEFAULTS,
    Toolchain,
    find_toolchain,
    toolchain_files,
)
from winwheels.pipeline import preflight
from winwheels.planning import status
from winwheels.planning.locked_tools import toolchain_kit
from winwheels.planning.plan import Toolkit
from winwheels.planning.planner import make_plan
from winwheels.system import places
from winwheels.system.credentials import public
from winwheels.system.machine import this_machine
from winwheels.tools import cuda_toolkit, visual_studio, wine
from winwheels.tools.activate import activate_alone
from winwheels.tools.host_packages import how_to_install
from winwheels.tools.runtime import check_runtime
from winwheels.wording import size_text

State = Literal["ok", "note", "missing"]


class Check(NamedTuple):
    state: State
    subject: str
    found: str
    fix: str = ""

    def __str__(self) -> str:
        lines = [*self.found.splitlines(), *self.fix.splitlines()]
        return f"{self.state:<9}{self.subject:<13}" + f"\n{'':<22}".join(lines)


def _attempt(subject: str, probe: Callable[[], str], otherwise: State = "missing") -> Check:
    try:
        return Check("ok", subject, probe())
    except Failure as failure:
        return Check(otherwise, subject, failure.cause, failure.fix)


def _work() -> str:
    root = places.claim_work()
    preflight.check_disk(root, 1)
    return f"{root}, {size_text(shutil.disk_usage(root).free)} free"


def _wine() -> str:
    places.claim_work()  # Wine's folder may be in there
    wine.warn_without_processors()
    return f"{wine.check()} starts"


def _debian() -> str:
    return f"its sources come from {', '.join(map(public, registries.debian_archives()))}"


def _machine() -> Iterator[Check]:
    cores, memory, _ = this_machine()
    yield _attempt("disk", _work)
    found = f"{memory:.0f} GiB for {cores} cores"
    if memory >= 2 * cores:
        yield Check("ok", "memory", found)
    else:
        yield Check(
            "note", "memory", found, "Large recipes will use fewer jobs than there are cores."
        )
    if git := shutil.which("git"):
        yield Check("ok", "git", git)
    else:
        yield Check("note", "git", "not on PATH; git sources need it", how_to_install("git"))
    yield _attempt("debian", _debian, "note")
    if places.HOST == "windows":
        yield from _windows()
    else:
        yield _attempt("wine", _wine)


def _system_setting(key: str, name: str) -> int:
    """A number in the registry, or 0."""
    if sys.platform == "win32":
        import winreg

        path = rf"SYSTEM\CurrentControlSet\Control\{key}"
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as opened:
            return int(winreg.QueryValueEx(opened, name)[0])
    return 0


def _smart_app_control() -> Check:
    subject = "app control"
    fix = (
        "It blocks unsigned programs and DLLs, such as those that a build makes. Build on another "
        "machine, or turn it off under Windows Security > App & browser control. Windows may not "
        "let you turn it on again."
    )
    match _system_setting(r"CI\Policy", "VerifiedAndReputablePolicyState"):
        case 1:
            return Check("missing", subject, "Smart App Control is on", fix)
        case 2:
            return Check("note", subject, "Smart App Control may turn itself on", fix)
    return Check("ok", subject, "Smart App Control is off")


def _windows() -> Iterator[Check]:
    yield _smart_app_control()
    if _system_setting("FileSystem", "LongPathsEnabled"):
        yield Check("ok", "long paths", "on")
    else:
        advice = "Builds keep within 260 characters either way, since cl.exe ignores the switch."
        yield Check("note", "long paths", "off", advice)
    toolkits = cuda_toolkit.installed()
    for version, root in toolkits.items():
        cudnn = "with cuDNN" if cuda_toolkit.find_cudnn(Toolkit(version)) else "no cuDNN"
        yield Check("ok", f"CUDA {version}", f"{root}, {cudnn}")
    if not toolkits:
        advice = "CUDA 13 is pinned, and needs none. For CUDA 12: winget install Nvidia.CUDA"
        yield Check("note", "CUDA", "none is installed", advice)


def _toolchain(name: str) -> str:
    toolchain = find_toolchain(name)
    if not toolchain.toolset:
        if toolchain_kit(toolchain).prefix.is_dir():
            return f"{toolchain.summary} (installed)"
        return f"{toolchain.summary} (installs itself on first use)"
    warnings = check_runtime(toolchain, activate_alone(toolchain, offline=True))
    instance, toolset = visual_studio.find(toolchain)
    found = f"toolset {toolset} and SDK {toolchain.sdk}, from {instance.path}"
    others = []
    for installed in visual_studio.instances():
        others += [other for other in installed.toolsets if other != toolset]
    if others:
        found += f"; other toolsets: {', '.join(others)}"
    return "\n".join([found, *warnings])


def _language(toolchain: Toolchain) -> Check:
    instance, toolset = visual_studio.find(toolchain)
    if Path(instance.path, "VC/Tools/MSVC", toolset, target.COMPILER_FOLDER, "1033").is_dir():
        return Check("ok", "language", "cl.exe speaks English")
    return Check(
        "note",
        "language",
        "cl.exe has no English messages; Inductor refuses it, and Ninja may miss headers",
        visual_studio.ADD_ENGLISH,
    )


def _recipe(name: str, usable: list[str]) -> Check:
    refusal = Check("note", name, "no toolchain is ready")
    plans = []
    for toolchain in usable:
        try:
            plan = make_plan(Request(recipe=name, toolchain=toolchain), this_machine())
            preflight.check_disk(places.work(), plan.disk)
        except Failure as failure:
            refusal = Check("note", name, failure.cause, failure.fix)
        else:
            plans.append(plan)
    if not plans:
        return refusal
    builds = ", ".join(f"{plan.version} with {plan.toolchain.name}" for plan in plans)
    notes = "\n".join(dict.fromkeys(note for plan in plans for note in plan.notes))
    if status.never_compiled_for(places.HOST, recipe_folders()[name]):
        unproved = f"never compiled from its real source for a {places.HOST.capitalize()} host"
        return Check("note", name, f"{builds}; {unproved}", notes)
    return Check("ok", name, builds, notes)


def _is_for_this_host(name: str) -> bool:
    try:
        return find_toolchain(name).host == places.HOST
    except Failure:  # its check says what is wrong with it
        return True


def examine() -> Iterator[Check]:
    yield from _machine()
    usable = []
    for name in filter(_is_for_this_host, toolchain_files()):
        is_default = name == DEFAULTS[places.HOST]
        check = _attempt(name, partial(_toolchain, name), "missing" if is_default else "note")
        yield check
        if check.state == "ok":
            usable.append(name)
            if is_default and find_toolchain(name).toolset:
                yield _language(find_toolchain(name))
    for name in recipe_folders():
        yield _recipe(name, usable)

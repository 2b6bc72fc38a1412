"""The last step: the manifest and then the wheel reach the output folder, each by one rename."""

import errno
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from winwheels import console
from winwheels.audit import needed_wheels
from winwheels.errors import UnreadableError, WheelError
from winwheels.formats import manifest as model
from winwheels.formats.manifest import Manifest
from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.planning.plan import File, Plan
from winwheels.system import files
from winwheels.system.credentials import SECRET_NAME, public
from winwheels.version import version
from winwheels.workdir.stage import Inputs, Outcome, Stage, finished

# The keys of a manifest that tell one build from another.
_BUILD = (
    "recipe",
    "version",
    "variant",
    "quick",
    "debug_info",
    "toolchain",
    "cuda",
    "cuda_archs",
    "torch_version",
)
# The folders of an absolute path, at the start of a value or behind a flag such as -I.
_FOLDERS = re.compile(r"""((?:^|[\s;=,"'])(?:-[A-Za-z]+?|/I)??)(?:[A-Za-z]:)?[\\/][^;]*[\\/]""")


def _pin(source: Source) -> model.Pin:
    address = source.name if source.address.startswith("file:") else public(source.address)
    return model.Pin(source.kind, address, source.commit, source.tag, source.sha256, source.into)


def _dev_flags(request: Request) -> list[str]:
    flags = [f"--source {request.source.name}"] if request.source else []
    if request.is_untagged:
        flags.append("a commit with no release tag")
    for name, value in request.defines.items():
        flags.append(f"-D {name}={_public_value(name, value)}")
    return flags


def _public_value(name: str, value: str) -> str:
    """Of a path only its last part, of a URL no login, and of a secret nothing."""
    if SECRET_NAME.search(name):
        return "..."
    return _FOLDERS.sub(r"\1.../", public(value) if "://" in value else value)


def _hashes(some: Iterable[File | Source]) -> model.Hashes:
    return {file.name: file.sha256 for file in some}


def describe(plan: Plan, report: dict[str, Any]) -> Manifest:
    """`report` has what the earlier stages left in their stamps."""
    from winwheels.fetch.hashes import with_hashes

    needs = [finished(need, "wheel").report["wheel"] for need in plan.needs]
    return Manifest(
        winwheels=version(),
        recipe=plan.recipe,
        version=plan.version,
        variant=plan.variant,
        quick=plan.request.quick,
        rehearsal=plan.request.rehearsal,
        debug_info=plan.request.debug_info,
        dev=_dev_flags(plan.request),
        toolchain=plan.toolchain.name,
        python=plan.python,
        torch_version=plan.request.torch_version,
        cuda=plan.cuda,
        cuda_archs=[arch.code for arch in plan.cuda_archs],
        wheel=msgspec.convert(report["wheel"], model.WheelFile),
        inputs=model.Inputs(
            definitions=_hashes(plan.definitions),
            sources=[_pin(source) for source in with_hashes(plan.sources)],
            submodules=report["submodules"],
            patches=_hashes(plan.patches),
            files=_hashes(plan.setup_files),
            smoke_files=_hashes(plan.smoke.files),
            needs=msgspec.convert(needs, list[model.WheelFile]),
            packages={use: _hashes(some) for use, some in plan.locked.items()},
        ),
        tools=report["tools"],
        compile=msgspec.convert(report["compile"], model.Cost),
        checks=msgspec.convert(report, model.Checks),
    )


def _inputs(plan: Plan, before: Outcome) -> Inputs:
    described = [*plan.definitions, *plan.patches, *plan.setup_files, *plan.smoke.files]
    inputs = {
        "the wheel": before.digest,
        "the manifest": files.digest(before.report, [file.sha256 for file in described]),
        "the sources": files.digest([(source.pin, source.tag) for source in plan.sources]),
        "--out": str(plan.request.out),
        **dict.fromkeys(_dev_flags(plan.request), ""),
    }
    if named := plan.request.compare:
        wheels = sorted(named.glob("*.whl")) if named.is_dir() else [named]
        inputs["--compare"] = files.digest([(one, one.stat().st_mtime_ns) for one in wheels])
    return inputs


def _compare(plan: Plan, before: Outcome) -> model.Comparison:
    """It is part of this stage, because a wheel that is delivered may replace the earlier one."""
    from winwheels.pipeline import earlier_wheel

    # A wheel keeps its pass, or `verify` after `release --compare` would change the manifest.
    delivered = earlier_wheel.manifest_of(plan.request.out / before.wheel.name)
    if delivered and not plan.request.compare:
        is_same = (delivered.wheel.sha256, delivered.python) == (before.digest, plan.python)
        recorded = delivered.checks.comparison
        if is_same and recorded and recorded.result == "passed":
            return recorded
    earlier = earlier_wheel.find(plan, before.wheel)
    if not earlier:
        return model.Comparison("not run")
    from winwheels.pipeline.comparison import compare

    tests = before.report["smoke"]["tests"]
    return compare(plan, before.wheel, tests, earlier, needed_wheels(plan))


def _run(plan: Plan, before: Outcome) -> Outcome:
    built = before.wheel
    wheel = plan.request.out / built.name
    record = model.beside(wheel)
    comparison = msgspec.to_builtins(_compare(plan, before))
    described = describe(plan, before.report | {"comparison": comparison})
    _check_name_is_free(wheel, described, is_abi3=plan.wheel.is_abi3)
    _keep_if_not_ours(wheel, described)
    text = msgspec.json.format(files.to_json(described)) + b"\n"
    ready = files.fresh_folder(plan.folders.publishing)
    (ready / record.name).write_bytes(text)
    shutil.copyfile(built, ready / wheel.name)
    pdbs = [wheel.parent / Path(pdb).relative_to(built.parent) for pdb in before.outputs[1:]]
    for source, pdb in zip(before.outputs[1:], pdbs, strict=True):
        _deliver(Path(shutil.copyfile(source, ready / pdb.name)), pdb)
    for target in (record, wheel):
        _deliver(ready / target.name, target)
    files.remove(ready)
    return Outcome(summary=str(wheel), outputs=tuple(map(str, (wheel, record, *pdbs))))


def _check_name_is_free(wheel: Path, ours: Manifest, *, is_abi3: bool) -> None:
    """A wheel gives way to a newer one of the same build, and never to another build's."""
    try:
        theirs = model.read_manifest(wheel)
    except UnreadableError:
        return
    if not wheel.is_file() or files.sha256_of(wheel) == ours.wheel.sha256:
        return
    other = []
    for key in _BUILD:
        if getattr(theirs, key) != getattr(ours, key):
            other.append(f"{key} {getattr(theirs, key) or 'none'}")
    if not other and theirs.python != ours.python and "-abi3-" in wheel.name and not is_abi3:
        oldest = wheel.name.split("-")[-3].replace("cp3", "3.")
        raise WheelError(
            f"{wheel} was built with Python {theirs.python}, and has the name of this wheel.",
            f'Add abi3 = "{oldest}" to the recipe, so that one wheel is built and tested on each.',
        )
    if other:
        raise WheelError(
            f"{wheel} is the wheel of another build ({', '.join(other)}), and has the same name.",
            "Choose another folder with --out, give one of the two recipes a `label`, or delete "
            "that wheel.",
        )
    if theirs.wheel.signed and not ours.wheel.signed:
        raise WheelError(
            f"{wheel} is signed, and this wheel of the same name is not.",
            "Set WINWHEELS_SIGN, choose another folder with --out, or delete that wheel.",
        )


def _keep_if_not_ours(wheel: Path, ours: Manifest) -> None:
    """A wheel that no manifest describes is the user's, who may have signed or repaired it."""
    if not wheel.is_file():
        return
    known = {ours.wheel.sha256}
    with suppress(UnreadableError):
        known.add(model.read_manifest(wheel).wheel.sha256)
    sha256 = files.sha256_of(wheel)
    if sha256 not in known:
        kept = wheel.with_name(f"{wheel.name}.{sha256[:8]}.replaced")
        files.move(wheel, kept)
        console.say(
            f"the wheel that was there is not as a build left it; it is now {kept}", "build"
        )


def _deliver(file: Path, target: Path) -> None:
    try:
        files.move(file, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with files.staged(target) as partial:  # another disk: copy under a hidden name first
            shutil.copyfile(file, partial)


STAGE = Stage("build", _inputs, _run)

"""The wheel stage: from what the build left, a wheel whose bytes depend on its content alone."""

import zipfile

import msgspec

from winwheels.errors import WheelError
from winwheels.formats.manifest import WheelFile
from winwheels.patch import long_names
from winwheels.planning import backends
from winwheels.planning.plan import Plan
from winwheels.system import files, places
from winwheels.system.machine import this_machine
from winwheels.wording import count, size_text, some
from winwheels.workdir.stage import Inputs, Outcome, Stage

SIGN = "WINWHEELS_SIGN"  # the variable with the user's signing command
_METHOD = "7"  # raise it when the same build would give another wheel
_ACCEPTED_HERE = ("no-binary", "no-pdb")


def _inputs(plan: Plan, before: Outcome) -> Inputs:
    wheel, toolchain = plan.wheel, plan.toolchain
    inputs = {"what was compiled": before.digest, "the way that wheels are finished": _METHOD}
    optional = {
        "`packages`": wheel.packages,
        "delvewheel": plan.kits.delvewheel.packages,
        "`requires`": wheel.requires,
        "`accept`": [(one.code, one.about) for one in wheel.accept if one.code in _ACCEPTED_HERE],
        "`runtime-licenses`": tuple(toolchain.runtime_licenses.values()),
    }
    for key, value in optional.items():
        if value:
            inputs[key] = files.digest(value)
    inputs["the wheel's name"] = f"{wheel.name} {wheel.summary}"
    inputs["the list of licences"] = files.digest(wheel.licenses, toolchain.licenses)
    inputs["the list of files"] = files.digest(wheel.holds, toolchain.runtime)
    inputs["the SBOM"] = files.digest(
        [one.name if one.address.startswith("file:") else one.address for one in plan.sources],
        [one.pin for one in plan.sources],
        [(patch.name, patch.sha256) for patch in plan.patches],
    )
    for file in plan.setup_files:
        if file.name.startswith("recipe/package/"):
            inputs[file.name] = file.sha256
    return inputs


def is_signing() -> bool:
    return bool(places.variable(SIGN))


def _lacks_signatures(plan: Plan) -> str:
    """The command is no input: a signed wheel stays up to date for `verify`, which needs no key."""
    if not is_signing():
        return ""
    from winwheels.wheel import signing

    return "" if signing.is_current(plan) else f"{SIGN} is new, or it or its files changed"


def _run(plan: Plan, before: Outcome) -> Outcome:
    # Every command loads this module, and most of them make no wheel.
    from winwheels.wheel import debug_info, finish, pack, sbom, signing, wrap, zip_writer

    folder = files.fresh_folder(plan.folders.wheel)
    content = folder / "content"
    if backends.of(plan).MAKES_WHEEL:
        raw_name = before.wheel.name
        with zipfile.ZipFile(before.wheel) as archive:
            archive.extractall(content)
    else:
        raw_name = wrap.wrap(plan, content)
    try:
        name, vendored = finish.finish(plan, raw_name, content)
    except WheelError as error:
        raise WheelError(error.cause, long_names.hint(plan, error.cause) + error.fix) from None
    sbom.add(plan, content, name, vendored, before.report["submodules"])
    signed = signing.sign(plan, content) if is_signing() else {}
    wheel = folder / name
    pack.pack(content, wheel, this_machine().cores)
    files.remove(content)
    sha256, size = files.sha256_of(wheel), wheel.stat().st_size
    tools = before.report["tools"] | {"zlib": f"zlib-ng {zip_writer.COMPRESSOR}"}
    described = msgspec.to_builtins(WheelFile(name, sha256, size, vendored, signed))
    pdbs = [entry.path for _, entry in files.walk(wheel.with_suffix(debug_info.SUFFIX))]
    summary = f"{name}, {size_text(size)}"
    if vendored:
        summary += f"; vendored {some(list(vendored), 6)}"
    if signed:
        summary += f"; signed {count(len(signed), 'binary', 'binaries')}"
    return Outcome(
        summary=summary,
        digest=sha256,
        outputs=(str(wheel), *pdbs),
        report=before.report | {"tools": tools, "wheel": described},
    )


STAGE = Stage("wheel", _inputs, _run, _lacks_signatures)

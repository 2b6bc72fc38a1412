"""The wheel stage: from what the build left, a wheel whose bytes depend on its content alone."""

import zipfile

import msgspec

from winwheels.errors import WheelError
from winwheels.formats.manifest import WheelFile
from winwheels.patch import long_names
from winwheels.planning import backends
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.system.machine import this_machine
from winwheels.wording import size_text, some
from winwheels.workdir.stage import Inputs, Outcome, Stage

_METHOD = "5"  # raise it when the same build would give another wheel


def _inputs(plan: Plan, before: Outcome) -> Inputs:
    wheel, toolchain = plan.wheel, plan.toolchain
    own = (file for file in plan.setup_files if file.name.startswith("recipe/package/"))
    wrapping = {"`packages`": wheel.packages, "`requires`": wheel.requires}
    wrapping["`accept`"] = tuple(one.code for one in wheel.accept if one.code == "no-binary")
    wrapping["`runtime-licenses`"] = tuple(toolchain.runtime_licenses.values())
    return {
        "what was compiled": before.digest,
        "the way that wheels are finished": _METHOD,
        **{key: files.digest(value) for key, value in wrapping.items() if value},
        "the wheel's name": f"{wheel.name} {wheel.summary}",
        "the list of licences": files.digest(wheel.licenses, toolchain.licenses),
        "the list of files": files.digest(wheel.holds, toolchain.runtime),
        **{file.name: file.sha256 for file in own},
    }


def _run(plan: Plan, before: Outcome) -> Outcome:
    from winwheels.wheel import debug_info, finish, pack, wrap, zip_writer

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
    wheel = folder / name
    pack.pack(content, wheel, this_machine().cores)
    files.remove(content)
    sha256, size = files.sha256_of(wheel), wheel.stat().st_size
    tools = before.report["tools"] | {"zlib": f"zlib-ng {zip_writer.COMPRESSOR}"}
    return Outcome(
        summary=f"{name}, {size_text(size)}"
        + (f"; vendored {some(list(vendored), 6)}" if vendored else ""),
        digest=sha256,
        outputs=(
            str(wheel),
            *(e.path for _, e in files.walk(wheel.with_suffix(debug_info.SUFFIX))),
        ),
        report=before.report
        | {"tools": tools}
        | {"wheel": msgspec.to_builtins(WheelFile(name, sha256, size, vendored))},
    )


STAGE = Stage("wheel", _inputs, _run)

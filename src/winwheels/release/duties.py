"""What can be done about one build of a set: make its wheel, test it again, or collect it."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from winwheels import console, files, preflight, smoke, stage
from winwheels.errors import ReleaseError
from winwheels.model.plan import Plan
from winwheels.pipeline import workplace
from winwheels.release import wheels
from winwheels.release.provenance import provenance
from winwheels.release.sbom import sbom
from winwheels.release.wheels import MANIFEST, PROVENANCE, RETEST, SBOM, Released, parameters


def build(plan: Plan, run_stages: Callable[[Plan], None]) -> Released:
    run_stages(plan)
    return _prove(plan)


def _built(plan: Plan) -> Path:
    return plan.request.out / Path(stage.finished(plan, "wheel").outputs[0]).name


def _prove(plan: Plan) -> Released:
    """Release a built wheel, and those of its needs that it also depends on when installed."""
    path = _built(plan)
    metadata = wheels.headers(wheels.dist_info(path, "METADATA"))
    lines = metadata.get_all("Requires-Dist", [])
    required = {canonicalize_name(re.split(r"[^\w.-]", str(line))[0]) for line in lines}
    for need in _all_needs(plan):
        if canonicalize_name(_built(need).name.split("-")[0]) in required:
            _prove(need)

    manifest = msgspec.json.decode(path.with_suffix(MANIFEST).read_bytes())
    wheel = Released(path, manifest["wheel"]["sha256"], parameters(plan))
    if not _passed_again(wheel):
        files.remove(path.with_suffix(RETEST))
    wheels.write_json(path.with_suffix(SBOM), sbom(path, manifest))
    more = {file.name: files.sha256_of(file) for file in map(path.with_suffix, (MANIFEST, SBOM))}
    statement = provenance(manifest, wheel.parameters, more)
    files.write(path.with_suffix(PROVENANCE), files.to_json(statement) + b"\n")
    return wheel


def _all_needs(plan: Plan) -> Iterator[Plan]:
    for need in plan.needs:
        yield from _all_needs(need)
        yield need


def _with_needs(plan: Plan, among: list[Released]) -> list[tuple[Plan, Released]]:
    """Those of the wheels that are the plan's or its needs', with the plan's last."""
    plans = {one.folders.root: one for one in (*_all_needs(plan), plan)}.values()
    return [(one, w) for one in plans for w in among if w.parameters == parameters(one)]


def retest(plan: Plan, present: list[Released]) -> Released:
    """The smoke tests again, on a machine that need not have built the wheel."""
    from winwheels.smoke.session import smoke as run_tests

    pairs = _with_needs(plan, present)
    if not pairs or pairs[-1][0] is not plan:
        raise ReleaseError(
            f"{plan.request.out} has no released wheel of {plan.title}.",
            "Give --out the folder that `doit release` filled, with the same flags.",
        )
    preflight.check(plan, ["smoke"])
    files.remove(pairs[-1][1].path.with_suffix(RETEST))
    for one, wheel in pairs:
        files.remove(wheel.path.with_suffix(RETEST))
        console.say(wheel.path.name, "retest")
        with workplace(one):
            report = run_tests(one, wheel.path, [w.path for _, w in pairs if w is not wheel])
        console.say(smoke.summary(report), "smoke")
        if report["result"] != "passed":
            raise ReleaseError(
                f"None of the smoke tests of {one.recipe} ran, so its wheel has not passed.",
                f"Add a test to recipes/{one.recipe}/smoke that can run on this machine.",
            )
        wheels.write_json(wheel.path.with_suffix(RETEST), {"sha256": wheel.sha256, "smoke": report})
    return pairs[-1][1]


def _passed_again(wheel: Released) -> bool:
    with suppress(FileNotFoundError, msgspec.DecodeError, LookupError, TypeError):
        record = msgspec.json.decode(wheel.path.with_suffix(RETEST).read_bytes())
        return (record["sha256"], record["smoke"]["result"]) == (wheel.sha256, "passed")
    return False


def collect(plan: Plan, arrived: list[Released]) -> Released:
    """Copy a wheel that passed its second test, and those that it depends on, from other jobs."""
    passed = [wheel for wheel in arrived if _passed_again(wheel)]
    copies: dict[str, list[Released]] = {}
    for _, wheel in _with_needs(plan, passed):
        copies.setdefault(wheel.path.name, []).append(wheel)
    own = [same[0] for same in copies.values() if same[0].parameters == parameters(plan)]
    if not own:
        came = any(wheel.parameters == parameters(plan) for wheel in arrived)
        raise ReleaseError(
            f"The wheel of {plan.title} {'has not passed --retest' if came else 'did not arrive'}.",
            "See the log of the job that was to build and test it.",
        )
    for name, (wheel, *others) in copies.items():
        if any(other.sha256 != wheel.sha256 for other in others):
            console.say(f"jobs built {name} with different bytes; taking {wheel.path}", "release")
        for file in (wheel.path, *wheel.companions):
            with files.staged(plan.request.out / file.name) as partial:
                shutil.copyfile(file, partial)
    return own[0]._replace(path=plan.request.out / own[0].path.name)

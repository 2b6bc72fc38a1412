"""The fetch stage: every source, into a cache addressed by content.

The compiler comes later, so that a wrong hash or a stale patch shows before its download.
"""

from winwheels.errors import FetchError
from winwheels.planning.plan import Plan
from winwheels.system import places
from winwheels.wording import count, size_text
from winwheels.workdir import stage
from winwheels.workdir.stage import Inputs, Outcome, Stage

# Every command loads this module, so the working modules are imported where they are used.


def _inputs(plan: Plan, before: Outcome) -> Inputs:
    inputs = {"WINWHEELS_CACHE": str(places.cache())}
    for source in plan.sources:
        name = f"{source.name} ({source.pin[:8]})"
        inputs[name] = inputs.get(name, "") + f"{source.pin} {source.tag} {source.submodules};"
    return inputs


def _run(plan: Plan, before: Outcome) -> Outcome:
    from winwheels.fetch.gather import gather

    gathered = gather(plan.sources, offline=plan.request.offline)
    downloaded = "nothing to download"
    if gathered.downloaded:
        downloaded = f"{size_text(gathered.downloaded)} downloaded"
    pins = {source.pin for source in plan.sources}
    return Outcome(
        summary=f"{count(len(pins), 'source')} verified, {downloaded}",
        outputs=tuple(map(str, gathered.files)),
        report={"submodules": gathered.submodules},
    )


def with_needs(plan: Plan) -> None:
    """Ask at once for the sources of all that is not built yet: one error then names them all."""
    from winwheels.fetch.gather import gather
    from winwheels.fetch.parallel import joined

    failures = []
    for one in plan.with_needs:
        if one.folders.source.exists():
            continue
        try:
            with stage.in_time(plan, "while fetching"):
                gather(one.sources, offline=plan.request.offline)
        except FetchError as failure:
            failures.append(failure)
    if failures:
        raise joined(failures)


STAGE = Stage("fetch", _inputs, _run)

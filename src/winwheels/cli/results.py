"""How the stage verbs end: what they print, and the forms that skip the chain."""

import re
from pathlib import Path

from msgspec.structs import replace

from winwheels import console, smoke
from winwheels.cli import flags
from winwheels.cli.output import print_json
from winwheels.cli.verb import Arguments
from winwheels.errors import UnreadableError
from winwheels.formats.manifest import read_manifest
from winwheels.pipeline import preflight
from winwheels.pipeline.execution import plan_for, workplace
from winwheels.planning.plan import Plan
from winwheels.workdir import stage

_OF_VISUAL_CPP = ("msvc", "vc", "concrt")  # how the names of its runtime DLLs begin


def print_result(plan: Plan, goal: str, arguments: Arguments) -> None:
    """Standard output gets the wheel's or the source's path, or with --json the manifest so far."""
    outcome = stage.finished(plan, goal)
    if goal == "fetch":
        from winwheels.pipeline.mirror import fetch_everything

        fetch_everything(plan, flags.mirror_from(arguments))
    if arguments.json and goal == "build":
        print_json(read_manifest(outcome.wheel))
    elif arguments.json:
        print_json(outcome.report)
    elif goal in ("wheel", "audit", "smoke", "build"):
        console.print_path(outcome.wheel)
    elif goal == "patch":
        console.print_path(plan.folders.source)


def compare(plan: Plan, second: Plan, arguments: Arguments) -> None:
    """`verify:R`: standard output gets the wheel's hash and path, if both builds gave them."""
    from winwheels.verify import judgement

    with workplace(second):
        published = stage.finished(plan, "build").wheel
        again = stage.finished(second, "wheel").wheel
        verdict = judgement.judge(published, again, scratch=second.folders.temp)
    if arguments.json:
        print_json(verdict)
    if not verdict.identical:
        raise judgement.failure(verdict, (plan.folders.root, second.folders.root))
    besides = ", but for the signatures" if verdict.signed else ""
    console.say(f"both builds gave the same bytes{besides}", "verify")
    if not arguments.json:
        print(f"{verdict.wheels[0].sha256}  {published}")


def smoke_given_wheel(arguments: Arguments) -> None:
    """`smoke:R --wheel FILE`: the recipe's tests on a wheel from anywhere."""
    from winwheels.audit import inspection
    from winwheels.audit.layout import tags_of
    from winwheels.audit.package import read_package
    from winwheels.smoke.session import smoke as run_tests

    wheel, *others = (Path(name).resolve() for name in arguments.wheel)
    packages = [read_package(path) for path in (wheel, *others)]
    python, abi, _ = tags_of(packages[0])
    if not python:
        raise UnreadableError(f"{wheel} is not named as a wheel is.", "Give it its own name back.")
    request = flags.request_from(arguments)
    if not request.python and re.fullmatch(r"cp3\d+t?", abi):
        request = replace(request, python=abi)
    plan = plan_for(request)
    preflight.check(plan, ["smoke"])
    # Others' wheels often count on the redistributable. That is the audit's finding, not ours.
    redist = False
    for finding in inspection.inspect(packages).findings:
        if finding.code == "runtime-not-shipped" and finding.subject.startswith(_OF_VISUAL_CPP):
            redist = True
    if redist:
        console.say("this wheel needs the Visual C++ redistributable; lending it", "smoke")
    with workplace(plan), stage.in_time(plan, "during the smoke tests"):
        report = run_tests(plan, wheel, others, redist=redist)
    console.say(smoke.summary(report), "smoke")
    if arguments.json:
        print_json({"smoke": report})

"""`release`: builds a whole set, and goes on past a failure."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from winwheels import console
from winwheels.cli import flags
from winwheels.cli.output import print_json
from winwheels.cli.verb import Arguments, Parser, Result, RunOptions, RunSteps, Step, Verb, simple
from winwheels.errors import DeadlineReached, ReleaseError, UsageError
from winwheels.formats.recipe import recipe_folders
from winwheels.planning.plan import Plan
from winwheels.system import files, places
from winwheels.system.credentials import public
from winwheels.system.machine import this_machine
from winwheels.wording import count, some

if TYPE_CHECKING:
    from winwheels.release.results import Item, Row
    from winwheels.release.sets import Build
    from winwheels.release.wheels import Released

Chain = Callable[..., Sequence[Step]]


def _declare(parser: Parser) -> None:
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="only these builds or recipes; * is a wildcard"
    )
    parser.flag("--set", "FILE", "default: release.toml here, or else the built-in one")
    flags.declare_choice(parser)
    flags.declare_run(parser)
    parser.flag("--base-url", "URL", "where the index says the wheels are; default: above it")
    parser.flag("--earlier", "DIR", "also index the releases whose SHA256SUMS are in its folders")
    flags.declare_mirror(parser)
    instead = parser.add_mutually_exclusive_group()
    for name, text in (
        ("--list", "only show the builds; with --json, those that this host can build"),
        ("--matrix", "only print a CI matrix of the builds for every host"),
        ("--retest", "only run the smoke tests again, on the wheels in --out"),
    ):
        instead.add_argument(name, action="store_true", help=text)
    instead.add_argument(
        "--collect", metavar="DIR", help="build nothing; take from here what passed --retest"
    )


def _release(chain: Chain, arguments: Arguments) -> None:
    from winwheels.release import index, results, sets
    from winwheels.release.earlier import earlier_links

    given = flags.request_from(arguments)
    builds_nothing = arguments.list or arguments.matrix or arguments.retest or arguments.collect
    if arguments.mirror and builds_nothing:
        raise UsageError("--mirror goes only with a release that builds.", "Leave it out.")
    path = sets.find_set(arguments.set)
    builds = []
    for python in arguments.pythons or [""]:
        builds += sets.select(sets.read_set(path), arguments.names, replace(given, python=python))
    if arguments.list:
        _list(builds, arguments)
        return
    if arguments.matrix:
        print_json({"include": list(map(_job, builds))})
        return
    _check_base_url(arguments.base_url)
    earlier = []
    if arguments.earlier:
        earlier = earlier_links(Path(arguments.earlier), arguments.base_url)
    _check(arguments, given.out)

    console.say(f"{count(len(builds), 'build')} of {path}", "release")
    with files.locked(places.cache() / "releases" / files.digest(given.out)[:16]):
        if arguments.retest:
            items = _retest(builds, given.out)
        elif arguments.collect is not None:
            items = _collect(builds, Path(arguments.collect), given.out, arguments.base_url)
        else:
            items = _build(chain, builds, arguments)
        results.note_failed_checks(items, given.out)
        if not arguments.retest:
            results.withdraw_stale(items, given.out)
        results.reject_failed(items)
        listed = index.write(given.out, arguments.base_url, earlier)
    console.say(f"{count(len(listed), 'wheel')} in {given.out / index.INDEX}", "release")
    rows = [item.row for item in items]
    if arguments.json:
        print_json({"builds": rows, "wheels": [wheel.path for wheel in listed]})
    else:
        print(results.table(rows), flush=True)
    _conclude(rows)


def _retest(builds: Sequence["Build"], out: Path) -> list["Item"]:
    from winwheels.release import results, retest, wheels

    present = wheels.released(out)
    foreign = set()
    if places.HOST == "windows":  # it can test a wheel that it could not have built
        foreign = {wheel.parameters.get("toolchain", "") for wheel in present}
    items = results.plan_all(builds, this_machine(), foreign)
    results.run_each(items, partial(retest.retest, present=present))
    return items


def _collect(builds: Sequence["Build"], folder: Path, out: Path, base_url: str) -> list["Item"]:
    from winwheels.release import collect, results, wheels
    from winwheels.wheel import failed_checks

    items = results.plan_all(builds, this_machine()._replace(host=None))
    arrived = wheels.released(folder, "**/*.whl")
    for records in sorted(folder.glob(f"**/{failed_checks.FOLDER}")):
        failed_checks.carry(records.parent, out)
    results.note_failed_checks(items, out)
    plans = [item.plan for item in items if item.plan]
    results.run_each(
        items, partial(collect.collect, plans=plans, arrived=arrived, base_url=base_url)
    )
    return items


def _build(chain: Chain, builds: Sequence["Build"], arguments: Arguments) -> list["Item"]:
    from winwheels.pipeline.mirror import fetch_everything
    from winwheels.release import results

    items = results.plan_all(builds, this_machine())
    if mirror := flags.mirror_from(arguments):
        results.prepare_each(items, partial(fetch_everything, mirror=mirror))
    _build_all(chain, items, arguments.run_options, arguments.run_steps)
    return items


def _build_all(chain: Chain, items: Sequence["Item"], options: RunOptions, run: RunSteps) -> None:
    """Runs the graph of `build:R` for every item, and fills in its row."""
    graphs: list[tuple[Row, list[Step]]] = []
    for number, item in enumerate(items, 1):
        if plan := item.plan:
            prepare, *builds = chain(plan, "build", always=options.always)
            say = partial(console.say, f"{item.row.name}, {number} of {len(items)}", "release")
            first = Step(f"announce/{number}", say, plan=plan)
            last = Step(
                f"release/{number}", partial(_release_wheel, plan), [builds[-1].name], plan=plan
            )
            graphs.append((item.row, [first, prepare._replace(after=[first.name]), *builds, last]))
    everything = [step for _, steps in graphs for step in steps]
    goals = [steps[-1].name for _, steps in graphs]
    results = run(everything, goals, options._replace(keep_going=True))
    for row, steps in graphs:
        names = dict.fromkeys(step.name for step in steps)
        _fill_in(row, [results[name] for name in names if name in results])


def _fill_in(row: "Row", ran: Sequence[Result]) -> None:
    row.seconds = round(sum(result.seconds for result in ran), 1)
    for result in ran:
        if result.exit_code:
            is_late = result.exit_code == DeadlineReached.exit_code
            row.result = "unfinished" if is_late else "failed"
            row.cause, row.fix = result.cause, console.hint(result.fix)
            return
    wheel = ran[-1].value
    row.result, row.wheel, row.sha256 = "done", wheel.path, wheel.sha256


def _release_wheel(plan: Plan) -> "Released":
    from winwheels.release.records import write_records

    return write_records(plan)


def _job(build: "Build") -> dict[str, str]:
    from winwheels.release.results import host_of

    host = host_of(build)
    builder = build.linux_runner if host == "linux" else build.runner
    return {"name": build.name, "host": host, "runner": builder, "test_runner": build.runner}


def _list(builds: Sequence["Build"], arguments: Arguments) -> None:
    from winwheels.release.results import host_of

    if arguments.json:
        here = [build for build in builds if host_of(build) == places.HOST]
        print_json({"include": [{"name": build.name, "runner": build.runner} for build in here]})
        return
    known = [name.lower() for name in recipe_folders()]
    for build in builds:
        host = host_of(build)
        if build.request.recipe not in known:
            print(f"{build.name}  (no such recipe)")
        elif host != places.HOST:
            print(f"{build.name}  (needs {host.capitalize()})")
        else:
            print(build.name)


def _check_base_url(url: str) -> None:
    if url and not re.fullmatch(r"(https?|file)://[^\s?#]+", url):
        raise UsageError(
            f"--base-url is '{public(url)}', which is not the URL of a folder.",
            "Write one like https://example.org/wheels, with no query.",
        )
    if re.match(r"\w+://[^/]*@", url):
        raise UsageError(
            "--base-url has a login, which every page of the index would show.",
            "Leave it out. pip takes a login from its own settings, or from .netrc.",
        )


def _check(arguments: Arguments, out: Path) -> None:
    source = out if arguments.retest else arguments.collect
    if source is not None and not (source and Path(source).is_dir()):
        raise UsageError(f"'{source}' is not a folder.", "Give the one that holds the wheels.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"A release cannot go into {out}: {error.strerror}.", "Choose another with --out."
        ) from None


def _conclude(results: Sequence["Row"]) -> None:
    def names(result: str) -> list[str]:
        return [row.name for row in results if row.result == result]

    if names("unfinished"):
        raise DeadlineReached(
            f"The deadline came before the end of {some(names('unfinished'))}.",
            "Run the same command again: it carries on from here.",
        )
    if names("failed"):
        raise ReleaseError(
            f"{len(names('failed'))} of {count(len(results), 'build')} failed: "
            f"{some(names('failed'))}.",
            "Each cause and its fix are above. A second run does only what is left.",
        )
    if not names("done"):
        raise UsageError(
            f"None of those builds runs on {places.HOST.capitalize()}.",
            "`doit release --list` shows what each needs.",
        )


def verb(chain: Chain) -> Verb:
    doc = "Build a set of wheels, with their SBOMs and a pip index."
    return simple("release", doc, _declare, partial(_release, chain))._replace(takes=("-a", "-n"))

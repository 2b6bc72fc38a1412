"""Commands that keep recipes, patches and locks up: new, refresh, pin, outdated and lock."""

import sys
from pathlib import Path

from winwheels import console, fetch, patch
from winwheels.cli import flags, torch_flags
from winwheels.cli.output import declare_json, print_json
from winwheels.cli.verb import Arguments, Parser, simple
from winwheels.errors import FetchError, UsageError
from winwheels.formats.recipe import recipe_folder, recipe_folders
from winwheels.pipeline.execution import plan_for, workplace
from winwheels.system import places, user_file
from winwheels.wording import count, some
from winwheels.workdir import source_tree, stage


def _declare_new(parser: Parser) -> None:
    forms = "a requirement such as hello==1.0, an archive's URL or path, git+URL@TAG, or ."
    parser.add_argument("origin", metavar="SOURCE", help=forms)
    parser.flag("--tag", "TAG", "SOURCE is a git repository, and this its tag")
    parser.flag("--name", "NAME", "the recipe's name; default: the project's", dest="recipe")
    parser.flag("--version", "V", "the version, if the source does not state it")
    parser.flag("--subdirectory", "DIR", "where in the source the project is")
    parser.flag("--toolchain", "NAME", "default: msvc on Windows, mingw-cross on Linux")
    parser.flag("--python", "X.Y", "a Python that the lock must serve; default: 3.12")
    torch_flags.declare_version(parser)
    torch_flags.declare_for_env(parser)


def _new(arguments: Arguments) -> None:
    from winwheels.pin.new import new
    from winwheels.pin.origin import is_checkout
    from winwheels.release import sets

    request = flags.request_from(arguments)
    is_own = is_checkout(arguments.origin, arguments.tag)
    if is_own and request.version:
        raise UsageError(
            "A checkout has the version of its files or its tag.", "Leave out --version."
        )
    recipe = new(arguments.origin, request, tag=arguments.tag, subdirectory=arguments.subdirectory)
    print(recipe)
    if is_own and not Path(sets.FILE).exists():  # or `release` would build the built-in set
        user_file.create(Path(sets.FILE), f'[[wheels]]\nrecipe = "{recipe.parent.name}"\n'.encode())
        console.say(f"wrote {sets.FILE}; commit it with the recipe, and tag a release", "new")


def _declare_refresh(parser: Parser) -> None:
    flags.declare_build_or_rehearsal(parser)
    parser.flag("--why", "TEXT", "the patch's reason, from which its name is made")


def _refresh(arguments: Arguments) -> None:
    from winwheels.patch.refresh import refresh

    request = flags.request_from(arguments)
    plan = plan_for(request)
    with workplace(plan):
        fetched = stage.advance(fetch.STAGE, plan, stage.Outcome())
        written = refresh(plan, arguments.why)
        if doubtful := sorted(source_tree.read_ledger(plan.folders).doubtful):
            why = "a build that did not finish may have written that; the next one shows"
            console.say(f"left out {some(doubtful)}: {why}", "refresh")
        if not written:
            console.say(f"no edits in {plan.folders.source}", "refresh")
            return
        print(*written, sep="\n")
        stage.advance(patch.STAGE, plan_for(request), fetched)


def _declare_pin(parser: Parser) -> None:
    flags.declare_build(parser)
    parser.flag("--to", "VERSION", "add this version, or `latest`; without it, only lock")


def _pin(arguments: Arguments) -> None:
    from winwheels.pin import pin

    request = flags.request_from(arguments)
    if request.dev:
        raise UsageError(
            "A lock is for the recipe as it stands, so pin takes no --source or -D.",
            "If your checkout needs more to build, add that to `build-requires`.",
        )
    pin(request, arguments.to)


def _declare_outdated(parser: Parser) -> None:
    which = "default: those of the current folder, or else the built-in ones"
    parser.add_argument("names", nargs="*", metavar="RECIPE", help=which)
    declare_json(parser)


def _outdated(arguments: Arguments) -> None:
    from winwheels.pin.upstream import standings

    folders = recipe_folders()
    own = [name for name, folder in folders.items() if folder.parents[1] == places.roots()[-1]]
    found = standings([recipe_folder(name).name for name in arguments.names] or own or [*folders])
    outdated = [one for one in found if one.latest]
    problems = {one.recipe: one.problem for one in found if one.problem}
    if arguments.json:
        rows = [{"recipe": o.recipe, "version": o.version, "latest": o.latest} for o in outdated]
        unknown = [{"recipe": name, "cause": why.cause} for name, why in problems.items()]
        print_json({"outdated": rows, "not_checked": unknown})
    else:
        for one in outdated:
            print(f"{one.recipe} {one.version} -> {one.latest}")
    for name, problem in problems.items():
        console.say(f"{name} was not checked: {problem.cause}", "pin")
    summary = f"{len(outdated)} of {count(len(found) - len(problems), 'checked recipe')} outdated"
    console.say(summary + ("; `doit pin:R --to latest` moves one on" if outdated else ""), "pin")
    if any(isinstance(problem, FetchError) for problem in problems.values()):
        sys.exit(1)


def _lock(arguments: Arguments) -> None:
    from winwheels.pin.requirements import relock

    for path in arguments.files:
        relock(Path(path))


VERBS = [
    simple(
        "new", "Write and lock a recipe for a package, an archive or a tag.", _declare_new, _new
    ),
    simple(
        "refresh",
        "Turn edits in the work tree into a patch.",
        _declare_refresh,
        _refresh,
        per_recipe=True,
    ),
    simple(
        "pin",
        "Record a new version, and lock its requirements.",
        _declare_pin,
        _pin,
        per_recipe=True,
    ),
    simple(
        "outdated",
        "List the recipes whose upstream has a newer release.",
        _declare_outdated,
        _outdated,
    ),
    simple(
        "lock",
        "Resolve a toolchain's lock file again.",
        lambda parser: parser.add_argument("files", nargs="+", metavar="FILE"),
        _lock,
    ),
]

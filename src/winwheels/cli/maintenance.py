"""Commands that change recipes, patches and locks: new, refresh, pin and lock."""

from pathlib import Path

from winwheels import console, fetch, patch
from winwheels.cli import flags
from winwheels.cli.verb import Arguments, Parser, simple
from winwheels.errors import UsageError
from winwheels.pipeline.execution import plan_for, workplace
from winwheels.wording import some
from winwheels.workdir import source_tree, stage


def _declare_new(parser: Parser) -> None:
    forms = "a requirement such as hello==1.0, an archive's URL or path, or git+URL@TAG"
    parser.add_argument("origin", metavar="SOURCE", help=forms)
    parser.flag("--tag", "TAG", "SOURCE is a git repository, and this its tag")
    parser.flag("--name", "NAME", "the recipe's name; default: the project's", dest="recipe")
    parser.flag("--version", "V", "the version, if the source does not state it")
    parser.flag("--subdirectory", "DIR", "where in the source the project is")
    parser.flag("--toolchain", "NAME", "default: msvc on Windows, mingw-cross on Linux")


def _new(arguments: Arguments) -> None:
    from winwheels.pin.new import new

    request = flags.request_from(arguments)
    recipe = new(arguments.origin, request, tag=arguments.tag, subdirectory=arguments.subdirectory)
    console.say(console.hint(f"`doit build:{recipe.parent.name}` builds it"), "new")
    print(recipe)


def _declare_refresh(parser: Parser) -> None:
    flags.declare_build_or_rehearsal(parser)
    parser.flag("--why", "TEXT", "the patch's reason, from which its name is made")


def _refresh(arguments: Arguments) -> None:
    from winwheels.patch.refresh import refresh

    request = flags.request_from(arguments)
    plan = plan_for(request)
    with workplace(plan):
        fetched = stage.advance(fetch.STAGE, plan, stage.Outcome())
        written = refresh(plan, arguments.why or "local edits")
        if doubtful := sorted(source_tree.read_ledger(plan.folders).doubtful):
            why = "a build that did not finish may have written that; the next one shows"
            console.say(f"left out {some(doubtful)}: {why}", "refresh")
        if written is None:
            console.say(f"no edits in {plan.folders.source}", "refresh")
            return
        print(written)
        stage.advance(patch.STAGE, plan_for(request), fetched)


def _declare_pin(parser: Parser) -> None:
    flags.declare_build(parser)
    parser.flag("--to", "VERSION", "add this version; without it, only lock the requirements")


def _pin(arguments: Arguments) -> None:
    from winwheels.pin import pin

    request = flags.request_from(arguments)
    if request.dev:
        raise UsageError(
            "A lock is for the recipe as it stands, so pin takes no --source or -D.",
            "If your checkout needs more to build, add that to `build-requires`.",
        )
    pin(request, arguments.to)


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
        "lock",
        "Resolve a toolchain's lock file again.",
        lambda parser: parser.add_argument("files", nargs="+", metavar="FILE"),
        _lock,
    ),
]

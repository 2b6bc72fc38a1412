"""`doit cache`: its flags and its table."""

import re

from winwheels import console
from winwheels.cli import flags
from winwheels.cli.output import declare_json, print_json
from winwheels.cli.verb import Arguments, Parser
from winwheels.errors import UsageError
from winwheels.system import places
from winwheels.wording import count, size_text

_DAY = 86400
_STALE_DAYS = 30


def declare(parser: Parser) -> None:
    what = "work, tools, downloads, ccache, all, or a listed name"
    bare = f"with none, all that lay unused for {_STALE_DAYS} days"
    parser.flag("--prune", "WHAT", f"remove {what}; {bare}", nargs="*", default=None)
    parser.flag(
        "--older-than",
        "TIME",
        "with --prune: only what lay unused for, say, 7d or 12h",
        default=None,
    )
    parser.flag("--discard-edits", "", "with --prune: also work trees with hand edits, for good")
    parser.flag("--dry-run", "", "with --prune: only say what would go")
    declare_json(parser)


def _seconds(typed: str) -> float:
    if days := re.fullmatch(r"([0-9]+(?:[.,][0-9]+)?)\s*d(ays?)?", typed.strip().lower()):
        return float(days[1].replace(",", ".")) * _DAY
    try:
        return flags.duration(typed)
    except UsageError as error:
        raise UsageError(error.cause, "Write 30d, 12h or 90m.") from None


def run(arguments: Arguments) -> None:
    from winwheels.pipeline import storage

    choice = None
    if arguments.prune is not None:
        idle = 0.0 if arguments.prune else _STALE_DAYS * _DAY
        if arguments.older_than is not None:
            idle = _seconds(arguments.older_than)
        words = arguments.prune or ["all"]
        choice = storage.Choice(words, idle, arguments.discard_edits, arguments.dry_run)
    elif arguments.older_than is not None or arguments.discard_edits or arguments.dry_run:
        raise UsageError(
            "--older-than, --discard-edits and --dry-run say how to prune.", "Add --prune."
        )
    holdings = storage.survey(choice)
    size, pruned = sum(one.size for one in holdings), sum(one.pruned for one in holdings)
    if arguments.json:
        rows = [one._asdict() | {"idle": round(one.idle)} for one in holdings]
        print_json({"holdings": rows, "size": size, "pruned": pruned, "dry_run": arguments.dry_run})
        return

    verb = "would prune" if arguments.dry_run else "pruned"
    width = max((len(one.name) for one in holdings), default=0)
    for one in holdings:
        days = int(one.idle // _DAY)
        used = f"{count(days, 'day')} ago" if days else "today"
        state = f"{verb} {size_text(one.pruned)}" if one.pruned else one.kept
        row = f"{one.kind:<11}{one.name:<{width}}{size_text(one.size):>12}  {used:<14}{state}"
        print(row.rstrip())
    total = f"{size_text(size)} in {places.cache()} and {places.work()}"
    print(f"{total}; {verb} {size_text(pruned)}" if choice else total)
    if choice and any(one.kept not in ("", storage.IN_USE) for one in holdings):
        advice = "To keep edits, run `doit refresh:R` or move them away."
        print(console.hint(advice), "--discard-edits prunes them.")

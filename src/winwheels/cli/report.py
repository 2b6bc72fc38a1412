"""`report`: one file about the last failed build, to attach to a bug report."""

from contextlib import AbstractContextManager, nullcontext

from winwheels import console
from winwheels.cli import flags, plan_view
from winwheels.cli.verb import Arguments, Parser, Step, simple
from winwheels.diagnose import bug_report
from winwheels.errors import UsageError
from winwheels.system import files

_DEFAULT = "winwheels-report.md"


def recording(step: Step) -> AbstractContextManager[None]:
    """The failure of a build, a rehearsal or a release is kept for `report`."""
    task = step.name.partition("/")[0]
    if step.plan or task == "release":
        return bug_report.recording(step.plan, task, plan_view.as_text)
    return nullcontext()


def _declare(parser: Parser) -> None:
    parser.flag("--out", "FILE", f"default: {_DEFAULT}")


def _report(arguments: Arguments) -> None:
    path = flags.whole_path(arguments.out or _DEFAULT)
    if path.is_dir():
        raise UsageError(f"{path} is a folder.", f"Give --out a file, such as {path / _DEFAULT}.")
    if path.is_file() and path.stat().st_size and not bug_report.is_report(path):
        raise UsageError(f"{path} exists, and is not a report.", "Choose another with --out.")
    failed = bug_report.last_failure()
    files.write(path, bug_report.markdown(failed))
    about = failed.title if failed else "this machine, as no failed build is recorded"
    console.say(f"about {about}\nRead it before you send it: a log can hold anything.", "report")
    print(path)


VERB = simple("report", "Write a bug report about the last failed build.", _declare, _report)

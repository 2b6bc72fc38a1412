"""How a command prints its JSON result, or the error that ended it."""

import io
import json
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from winwheels import console
from winwheels.cli.verb import Parser
from winwheels.errors import Bug, Failure, as_failure
from winwheels.system import files


def declare_json(parser: Parser) -> None:
    parser.flag("--json", "", "print one JSON document on standard output")


def print_json(document: object) -> None:
    """In ASCII, so that no console's code page can spoil it."""
    print(json.dumps(msgspec.json.decode(files.to_json(document)), indent=2))


def print_failure(failure: Failure) -> None:
    console.write(f"\nerror: {failure.cause}\n{failure.fix}")


def escape_unprintable() -> None:
    """A character that the console's code page lacks must not end a build."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


@contextmanager
def failures_as_messages() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        console.write("\ninterrupted\nRun the same command again: it carries on from here.")
        sys.exit(130)
    except BrokenPipeError:
        sys.stdout = io.StringIO()
        sys.exit(141)
    except (Failure, OSError) as error:
        failure = as_failure(error)
        print_failure(failure)
        sys.exit(failure.exit_code)
    except Exception:
        traceback.print_exc()
        print_failure(Bug())
        sys.exit(Bug.exit_code)

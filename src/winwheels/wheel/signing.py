"""Runs the user's signing command on each binary of a wheel.

Any word of the command may be a secret, and so may anything that it prints. So neither is ever
shown or stored, and a message says in its own words what the output means.
"""

import hashlib
import os
import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from winwheels import console
from winwheels.binary import authenticode
from winwheels.binary.span import Corrupt
from winwheels.errors import CommandError, UsageError
from winwheels.planning.plan import Plan
from winwheels.system import files, process
from winwheels.wheel import SIGN
from winwheels.wheel.runtime_dlls import loadable_files

_FILE, _SIGNED = "{file}", "{signed}"
_FROM_ENVIRONMENT = re.compile(r"\{env:(?P<name>\w+)\}")
_LIMIT = 600  # seconds for one file
_HOW_TO_WRITE = (
    f"Write it like: signtool sign /fd SHA256 /a {_FILE}. Give {_SIGNED} to a program that writes "
    "another file. No shell runs it, and quotes keep a word together."
)
# In the output of osslsigncode, signtool and their like -> what it means. The first match counts.
_CAUSES = {
    r"mac verify|bad decrypt|(wrong|invalid|incorrect) (pass|pin)|password is not correct": (
        "the password is wrong"
    ),
    r"no such file|not found|cannot find": "a file or a program is missing",
    r"no certificates|failed to (read|load).*(key|cert)": "it has no usable certificate or key",
    r"(error|fail).*time.?stamp|time.?stamp.*(error|fail)": "it got no timestamp",
}


def command() -> list[str]:
    """Its words, with the program's whole path first."""
    lexer = shlex.shlex(os.environ[SIGN], posix=True)
    lexer.whitespace_split = True
    lexer.escape = lexer.commenters = ""  # a path may have a backslash, and a password a #
    try:
        typed = list(lexer)
    except ValueError:
        raise UsageError(f"{SIGN} has a quote that is not closed.", _HOW_TO_WRITE) from None
    if not any(_FILE in word for word in typed):
        raise UsageError(f"{SIGN} has no {_FILE}, for the binary to sign.", _HOW_TO_WRITE)
    first, *rest = (_FROM_ENVIRONMENT.sub(_value, word) for word in typed)
    program = shutil.which(first)
    if not program:
        raise UsageError(
            f"The first word of {SIGN} is no program on PATH.",
            f"Install it, or give its whole path. {_HOW_TO_WRITE}",
        )
    return [program, *rest]


def _value(placeholder: re.Match[str]) -> str:
    name = placeholder["name"]
    if name not in os.environ:
        raise UsageError(f"{SIGN} needs the variable {name}, which is not set.", "Set it.")
    return os.environ[name]


def _fingerprint(words: list[str]) -> str:
    """Of the command, and of the files that it names, such as a certificate.

    The hash is a slow one, because a work folder may be archived, and a password may be weak.
    """
    # Path.is_file raises for a word that is too long for a name, and the error would show it.
    named = [files.sha256_of(Path(word)) for word in words if os.path.isfile(word)]  # noqa: PTH113
    described = files.digest(list(map(ascii, words)), named).encode()
    return hashlib.pbkdf2_hmac("sha256", described, SIGN.encode(), 600_000).hex()


def _record(plan: Plan) -> Path:
    return plan.folders.wheel / "signed-by"


def is_current(plan: Plan) -> bool:
    """Whether the work folder's wheel was signed by today's command."""
    return _record(plan).is_file() and _record(plan).read_text() == _fingerprint(command())


def sign(plan: Plan, content: Path) -> dict[str, str]:
    """Gives the hash that each binary had before. One that its maker has signed stays as it is."""
    words = command()
    paths = filter(_is_unsigned, loadable_files(content))
    unsigned = {path.relative_to(content).as_posix(): path for path in paths}
    before: dict[str, str] = {}
    with console.progress("wheel") as advance:
        for name, path in unsigned.items():
            advance(len(before), len(unsigned))
            before[name] = files.sha256_of(path)
            _sign_one(words, path, files.fresh_folder(plan.folders.temp / "signing"))
    files.write(_record(plan), _fingerprint(words))
    return before


def _is_unsigned(path: Path) -> bool:
    with suppress(Corrupt), path.open("rb") as file:  # the audit says so
        return not authenticode.is_signed(file)
    return False


def _sign_one(words: list[str], path: Path, scratch: Path) -> None:
    """The command gets a copy, so that no backup or log of its own lands in the wheel."""
    given = Path(shutil.copyfile(path, scratch / path.name))
    with given.open("r+b") as file:
        authenticode.strip(file)  # signtool refuses a file with a signature that no longer fits
        unsigned = authenticode.digest(file)
    result = given
    if any(_SIGNED in word for word in words):
        result = scratch / f"signed-{path.name}"
    filled = [word.replace(_FILE, str(given)).replace(_SIGNED, str(result)) for word in words]
    finished = process.capture(filled, limit=_LIMIT)
    if fault := _fault_of_run(finished) or _fault_of_result(result, unsigned):
        raise CommandError(
            f"{Path(words[0]).name} did not sign {path.name}: {fault}.",
            f"Correct {SIGN}. Its output is not shown, because it may hold a secret. To see "
            f"it, run the command yourself on {path}.",
        )
    files.move(result, path)


def _fault_of_run(finished: process.Finished) -> str:
    if finished.code is None:
        return f"it ran for more than {_LIMIT} s"
    if finished.code == 0:
        return ""
    for pattern, cause in _CAUSES.items():
        if re.search(pattern, finished.output + finished.errors, re.IGNORECASE):
            return f"it ended with exit code {finished.code}, and says that {cause}"
    return f"it ended with exit code {finished.code}"


def _fault_of_result(result: Path, unsigned: bytes) -> str:
    with suppress(Corrupt, FileNotFoundError), result.open("rb") as file:
        if authenticode.digest(file) != unsigned:
            return "it changed more than the signature"
        if authenticode.is_signed(file):
            return ""
    return f"it left no signed file at {_FILE}, or at {_SIGNED} if it has that"

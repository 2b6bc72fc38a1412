"""The one door to child processes. No shell sees an argument, and no child outlives us."""

import contextlib
import io
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import psutil

from winwheels import console
from winwheels.errors import MachineError
from winwheels.system import files, job_object

Command = Sequence[str | Path] | str  # a string is a finished Windows command line
Environment = Mapping[str, str]
Limit = float | Callable[[], float] | None  # seconds from the start; a function is asked anew

_GRACE = 3  # seconds for Ninja to stop its compilers and remove their half-written outputs
_LONGEST_LINE = 1 << 20  # bytes; a longer one is taken in parts
# Waits for end of input, which comes when we exit for any reason, `kill -9` included.
_WATCHDOG = 'read _ || { kill -TERM -"$0"; sleep 1; kill -KILL -"$0"; }'


class Finished(NamedTuple):
    code: int | None  # None: stopped at its time limit
    output: str
    errors: str = ""


def show(command: Command) -> str:
    return command if isinstance(command, str) else shlex.join(map(str, command))


def write_launcher(script: Path, command: Command) -> None:
    """For a Linux program that takes one path where we have several words. It adds its own."""
    files.write(script, f'#!/bin/sh\nexec {show(command)} "$@"\n')
    script.chmod(0o755)


@contextlib.contextmanager
def started(command: Command, **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """A running child. On leaving the block, it and all that it started have ended."""
    if sys.platform == "win32":
        job_object.join()
        options["creationflags"] = job_object.CREATE_SUSPENDED  # until it has a job of its own
    elif not options.get("start_new_session"):
        options["process_group"] = 0  # not a session: Linux schedules those apart, despite `nice`
    options.setdefault("stdin", subprocess.DEVNULL)
    try:
        child = subprocess.Popen(command, **options)
    except (FileNotFoundError, PermissionError) as error:
        program = command if isinstance(command, str) else command[:1]
        raise MachineError(
            f"Cannot run {show(program)}: {error.strerror}.",
            "`doit doctor` says what this machine lacks, and how to get it.",
        ) from None
    with _watched(child.pid):
        try:
            yield child
        finally:
            _end(child)


def capture(command: Command, *, limit: float = 120, **options: Any) -> Finished:
    """Run a short command, and keep what it prints."""
    with started(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as child:
        try:
            output, errors = child.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            return Finished(None, "", f"no answer within {limit:g} s")
    return Finished(
        child.returncode, output.decode(errors="replace"), errors.decode(errors="replace")
    )


def logged(
    command: Command,
    *,
    env: Environment,
    cwd: Path,
    log: Path,
    limit: Limit = None,
    on_line: Callable[[str], None] = lambda line: None,
    on_peak: Callable[[int], None] = lambda mib: None,
) -> int | None:
    """Run a command, adding it and all its output to a log. None: stopped at `limit` seconds.

    On Linux, `on_peak` gets the memory of the largest process that it took.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    trouble: list[OSError] = []

    def copy(pipe: IO[bytes], file: io.FileIO) -> None:
        while line := pipe.readline(_LONGEST_LINE):
            text = line.decode(errors="replace")
            on_line(text)
            console.tool_output(text)
            try:
                file.write(line)
            except OSError as error:  # a full disk; keep reading, or the child blocks
                trouble.append(error)
            except ValueError:  # the log is closed, and a daemon still holds the pipe
                return

    # A pipe, because Windows Python under Wine does not start when its output is a file.
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with log.open("ab", buffering=0) as file:
        file.write(f"$ {show(command)}\n".encode(errors="replace"))
        console.tool_output(f"$ {show(command)}")
        with started(command, env=env, cwd=cwd, **output) as child:
            reader = threading.Thread(target=copy, args=(child.stdout, file), daemon=True)
            reader.start()
            code = _wait(child, limit, on_peak)
        reader.join(_GRACE)
    if trouble:
        raise OSError(trouble[0].errno, trouble[0].strerror, str(log))
    return code


def _wait(
    child: "subprocess.Popen[bytes]", limit: Limit, on_peak: Callable[[int], None]
) -> int | None:
    start = time.monotonic()

    def is_over() -> bool:
        seconds = limit() if callable(limit) else limit
        return seconds is not None and time.monotonic() > start + seconds

    if sys.platform == "win32":
        while child.poll() is None and not is_over():
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(0.5)
    else:
        # wait4, unlike Popen.wait, tells how much memory was used.
        flags = 0 if limit is None else os.WNOHANG
        while True:
            pid, status, usage = os.wait4(child.pid, flags)
            if pid:
                break
            if is_over():
                return None
            time.sleep(0.02)
        child.returncode = os.waitstatus_to_exitcode(status)
        on_peak(usage.ru_maxrss // 1024)  # from KiB
    return child.returncode


def _end(child: "subprocess.Popen[bytes]") -> None:
    """End a child and all that it started: on Linux by asking first, and then by force."""
    if child.poll() is not None:
        if sys.platform != "win32":  # what it left running; on Windows, that ends with its job
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
        return
    family = []
    with contextlib.suppress(psutil.Error):
        family = psutil.Process(child.pid).children(recursive=True)
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGTERM)
        give_up = time.monotonic() + _GRACE
        while time.monotonic() < give_up and (child.poll() is None or any(map(_alive, family))):
            time.sleep(0.02)
    child.kill()
    for member in family:
        with contextlib.suppress(psutil.Error):
            member.kill()
    child.wait()


def _alive(member: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(member.status() != psutil.STATUS_ZOMBIE)
    return False


@contextlib.contextmanager
def _watched(group: int) -> Iterator[None]:
    """See that a child's processes end even if this one is killed during the block."""
    if sys.platform == "win32":
        with job_object.running(group):
            yield
        return
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, str(group)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        start_new_session=True,
    )
    try:
        yield
    finally:
        watchdog.communicate(b"\n")

"""Both ends of a compile on another machine. A script: it imports nothing of winwheels.

    remote.py send COMPILER ARGUMENT...        ccache runs this in place of the compiler
    remote.py serve TOOLCHAIN PCH_CACHE ...    distccd runs this in place of the compiler

distcc by itself would send a preprocessed file, and no precompiled header. Both change the object:
columns move, and templates are instantiated in another order. So a job holds the source with its
includes written in and its macros left alone, and the same of the precompiled header, which each
worker compiles once. distcc chooses the worker and carries the job, as if it were a source.

Whatever goes wrong on the way, the file is compiled here, and that result alone counts.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

if sys.platform != "win32":
    import fcntl

# These read or write other files, or put facts of the machine into the object.
_LOCAL = re.compile(
    r"@|-g(?!0$)|-m\w+=native|-imacros|-save-temps|--coverage|-Wp,|-Wa,|-include-pch"
    r"|-f(profile|coverage|test-coverage|time-trace|module|plugin|stack-usage|sanitize|save-)"
)
# A relative path that climbs two folders at most, so that it stays in the worker's own folder.
_SOURCE = re.compile(r"(\.\./){0,2}(?!/)((?!\.\./).)+\.(c|cc|cpp|cxx|c\+\+|C)")
_READS_FILES = (b"#embed", b"# embed", b"__has_embed", b".incbin")
_QUIET = ("-Wno-gnu-line-marker", "-Wno-unused-command-line-argument")  # about the job's form
_HEADERS_KEPT = 32


class Unit(NamedTuple):
    """One run of clang."""

    compiler: str
    flags: list[str]  # all but those below
    source: str
    output: str
    reads: list[str]  # flags that include a file
    lists: list[str]  # flags that write the list of headers
    header: str  # the precompiled one


def parse(command: list[str]) -> Unit:
    flags, reads, lists, named = [], [], [], {}
    words = list(reversed(command[1:]))  # so that pop() gives the next one
    while words:
        word = words.pop()
        if word == "-Xclang" and words[-1:] in (["-include"], ["-include-pch"]) and len(words) > 2:
            kind, _, file = words.pop(), words.pop(), words.pop()
            named[kind] = file
            reads += ["-Xclang", kind, "-Xclang", file]
        elif word == "-include" and words:
            reads += [word, words.pop()]
        elif word in ("-MF", "-MT", "-MQ") and words:
            lists += [word, words.pop()]
        elif word in ("-MD", "-MMD", "-MP"):
            lists.append(word)
        elif word == "-o" and words:
            named[word] = words.pop()
        elif word != "-c":
            flags.append(word)
    source = ""
    if flags and "-c" in command:
        source = flags.pop()  # it comes last, from CMake as from ccache
    output, header = named.get("-o", ""), named.get("-include-pch", "")
    return Unit(command[0], flags, source, output, reads, lists, header)


def can_travel(unit: Unit) -> bool:
    """Whether a worker would make the same object as this machine."""
    return (
        Path(unit.compiler).name in ("clang", "clang++")
        and Path(unit.compiler).parent == Path(os.environ["WINWHEELS_TOOLCHAIN"], "bin")
        and bool(_SOURCE.fullmatch(unit.source) and unit.output)
        and (not unit.lists or {"-MF", "-MT"} <= set(unit.lists))
        and "-emit-pch" not in unit.flags
        and not any(map(_LOCAL.match, unit.flags))
        and (not unit.header or unit.reads.count("-include") == 1)
    )


@contextmanager
def _slot(stem: Path, slots: int, *, wait: bool = True) -> Iterator[bool]:
    """One of so many places, among processes. Gives whether it got one."""
    while True:
        for number in range(slots):
            with Path(f"{stem}.{number}.lock").open("a") as file:
                try:
                    if sys.platform != "win32":
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield True
                return
        if not wait:
            yield False
            return
        time.sleep(0.05)


def _whole_text(unit: Unit, lists: list[str]) -> bytes:
    command = [unit.compiler, *unit.flags, *unit.reads, *lists, "-E", "-frewrite-includes"]
    return subprocess.run([*command, "-w", unit.source], capture_output=True, check=True).stdout


def _macros(flags: list[str]) -> set[str]:
    return {flag for flag in flags if flag.startswith(("-D", "-U", "-m"))}


def _header_job(header: str) -> bytes:
    """The flags and text that a precompiled header was really made from."""
    key = hashlib.sha256(header.encode()).hexdigest()
    kept = Path(os.environ["WINWHEELS_REMOTE_FOLDER"], key)
    with _slot(kept, 1):
        if not kept.exists() or kept.stat().st_mtime_ns <= Path(header).stat().st_mtime_ns:
            asking = ["ninja", "-t", "commands", "-s", os.path.relpath(header)]
            said = subprocess.run(asking, capture_output=True, text=True, check=True).stdout
            unit = parse(shlex.split(said)[1:])  # less ccache
            plain = shlex.split(shlex.join(unit.flags).replace("-Xclang -emit-pch", ""))
            text = _whole_text(unit._replace(flags=plain), [])
            kept.with_suffix(".new").write_bytes(json.dumps(unit.flags).encode() + b"\n" + text)
            kept.with_suffix(".new").replace(kept)
        return kept.read_bytes()


def _without_header(text: bytes, source: str) -> bytes:
    """The precompiled header's text comes first, and ends at the source's first line marker."""
    marker = b'^# 1 "%b"\r?$' % re.escape(os.fsencode(source))
    found = re.search(marker, text, re.MULTILINE)
    if not found:
        raise LookupError(source)
    return text[found.start() :]


def _job(unit: Unit) -> bytes | None:
    """A line of JSON, the header's job, and the source's text."""
    header = b""
    if unit.header:
        header = _header_job(unit.header)
        header_flags = json.loads(header[: header.index(b"\n")])
        if _macros(header_flags) != _macros(unit.flags):
            return None  # here, it would read the header's text another way than it was compiled
    text = _whole_text(unit, unit.lists)
    if any(words in text for words in _READS_FILES):
        return None
    if header:
        text = _without_header(text, unit.source)
    about = {
        "compiler": Path(unit.compiler).name,
        "flags": unit.flags,
        "source": unit.source,
        "header": len(header),
        "env": {
            name: os.environ[name] for name in ("SOURCE_DATE_EPOCH", "TZ") if name in os.environ
        },
    }
    return json.dumps(about).encode() + b"\n" + header + text


def _compile_there(unit: Unit, scratch: Path) -> bool | None:
    """None if it was not sent."""
    with (
        _slot(scratch / "there", int(os.environ["WINWHEELS_REMOTE_SLOTS"]), wait=False) as free,
        tempfile.TemporaryDirectory(dir=scratch) as folder,
    ):
        if not free:
            return None
        job = _job(unit)
        if not job:
            return None
        sent, made = Path(folder, "job.ii"), Path(folder, "job.o")
        sent.write_bytes(job)
        command = [os.environ["WINWHEELS_REMOTE_DISTCC"], os.environ["WINWHEELS_REMOTE_COMMAND"]]
        done = subprocess.run([*command, "-c", sent, "-o", made], capture_output=True, check=False)
        if done.returncode or not made.stat().st_size:
            return False
        shutil.move(made, unit.output)
        sys.stderr.buffer.write(done.stderr)
        return True


def send(command: list[str]) -> int:
    """Compile on a worker, or else here. Gives the compiler's exit code."""
    unit = parse(command)
    scratch = Path(os.environ["WINWHEELS_REMOTE_FOLDER"])
    code, done = 0, None
    try:
        if can_travel(unit):
            done = _compile_there(unit, scratch)
    except (OSError, ValueError, LookupError, subprocess.CalledProcessError):
        done = False
    if not done:
        # Ninja starts enough jobs for all workers. This machine has the memory for its own only.
        with _slot(scratch / "here", int(os.environ["WINWHEELS_REMOTE_LOCAL_JOBS"])):
            code = subprocess.call(command)
    if code < 0:  # so that the log shows a kill as one
        os.kill(os.getpid(), -code)
    if code == 0 and done is not None:
        with (scratch / "results").open("a") as results:
            outcome = "there" if done else "returned"
            results.write(f"{outcome}\n")
    return code


def _precompiled(clang: list[str], job: bytes, pch_cache: Path, env: dict[str, str]) -> Path:
    folder = pch_cache / hashlib.sha256(json.dumps([clang, env]).encode() + job).hexdigest()
    with _slot(folder, 1):
        if not (folder / "header.pch").exists():
            for old in sorted(pch_cache.glob("*/"), key=os.path.getmtime)[:-_HEADERS_KEPT]:
                shutil.rmtree(old, ignore_errors=True)
            flags, _, text = job.partition(b"\n")
            folder.mkdir(exist_ok=True)
            (folder / "header").write_bytes(text)
            making = [*clang, *json.loads(flags), *_QUIET, "-c", folder / "header", "-oheader.pch"]
            subprocess.run(making, cwd=folder, env=env, capture_output=True, check=True)
        os.utime(folder)
    return folder / "header.pch"


def serve(toolchain: str, pch_cache: str, *command: str) -> int:
    """Compile the job that distccd has received. Gives the compiler's exit code."""
    job = Path(command[command.index("-c") + 1]).resolve()
    output = Path(command[command.index("-o") + 1]).resolve()
    line, _, rest = job.read_bytes().partition(b"\n")
    about = json.loads(line)
    if about["compiler"] not in ("clang", "clang++") or not _SOURCE.fullmatch(about["source"]):
        return 1
    clang, flags = [f"{toolchain}/bin/{about['compiler']}"], [*about["flags"], *_QUIET]
    if about["header"]:
        header = _precompiled(clang, rest[: about["header"]], Path(pch_cache), about["env"])
        flags += ["-Xclang", "-include-pch", "-Xclang", header]
    with tempfile.TemporaryDirectory() as folder:
        # The source's name is in the object, so it must be the same as at home.
        build = Path(folder, "t", "b")
        build.mkdir(parents=True)
        source = build / about["source"]
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_bytes(rest[about["header"] :])
        compiling = [*clang, *flags, "-c", about["source"], "-o", output]
        return subprocess.call(compiling, cwd=build, env=about["env"])


if __name__ == "__main__":
    if sys.argv[1] == "send":
        sys.exit(send(sys.argv[2:]))
    sys.exit(serve(*sys.argv[2:]))

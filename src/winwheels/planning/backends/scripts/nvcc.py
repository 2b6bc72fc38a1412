"""Runs in front of nvcc: makes an object the same in every work folder, and caches it.

usage: python nvcc.py NVCC WORD...

nvcc names what is in an unnamed namespace after a hash of the source's whole path, and for some
files after the time. Here it gets a path that counts from the work folder, and a seed.

Entries lie among ccache's own, so that they are trimmed, pruned and archived with those.
"""

import hashlib
import os
import re
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

_WORK = Path(os.environ["WINWHEELS_NVCC_WORK"])
_ANY_SPELLING = re.compile(r"[/\\]+".join(map(re.escape, _WORK.as_posix().split("/"))), re.I)
_MARK = "<work>"

_COMPILE = {"-c", "--compile", "-dc", "--device-c", "-dw", "--device-w"}
_OUTPUT, _DEPFILE = ("-o", "--output-file"), ("-MF", "--dependency-output")
_WITH_DEPFILE = {"-MD", "--generate-dependencies-with-compile"}
# With these, nvcc writes more than an object, or does not list every header.
_NOT_CACHED = {"-keep", "--keep", "-save-temps", "--save-temps", "-dryrun", "--dryrun", "-MMD"}
_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CL", "_CL_", "INCLUDE")


def _portable(text: str) -> str:
    return _ANY_SPELLING.sub(_MARK, text)


def _digest(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _value(words: list[str], flags: tuple[str, ...]) -> str:
    """The word after one of the flags, or ''."""
    return next((after for word, after in pairwise(words) if word in flags), "")


def _without(words: list[str], flags: set[str], with_value: tuple[str, ...]) -> list[str]:
    pairs = pairwise(["", *words])
    dropped = {*flags, *with_value}
    return [word for before, word in pairs if word not in dropped and before not in with_value]


def _source(words: list[str]) -> str:
    """The one source of a compile, or '' for any other call."""
    inputs = _without(words, set(), (*_OUTPUT, *_DEPFILE, "-MT", "-include"))
    sources = [word for word in inputs if re.fullmatch(r"(?i)[^-].*\.(cu|c|cc|cpp|cxx)", word)]
    return sources[0] if len(sources) == 1 and _COMPILE.intersection(words) else ""


def _for_any_folder(source: str) -> list[str]:
    name = _portable(str(Path(source).absolute())).replace(_MARK, "w").replace("\\", "/")
    seed = _digest(name)[:16]
    flags = [f"-Xcudafe=--orig_src_path_name={seed}", f"--frandom-seed={int(seed[:7], 16)}"]
    flags.append("--objdir-as-tempdir")  # or the object names a file with the process's id
    return [*flags, *os.environ.get("WINWHEELS_NVCC_FLAGS", "").split()]


def _map_paths() -> None:
    """cl reads this variable. On its way through -Xcompiler, a path would lose its backslashes."""
    mapped = {_WORK: "w", Path(sys.prefix): "venv", Path(os.environ["CUDA_PATH"]): "cuda"}
    flags = ["/experimental:deterministic", "/wd5048", "/wd5049"]
    flags += [f"/pathmap:{folder}={short}" for folder, short in mapped.items()]
    os.environ["_CL_"] = f"{os.environ.get('_CL_', '')} {subprocess.list2cmdline(flags)}"


class _Cache:
    """An entry is named for the command, and for the contents of all that the compile read."""

    def __init__(self, command: list[str]) -> None:
        self.command, self.started = command, time.time()
        self.object, self.depfile = Path(_value(command, _OUTPUT)), Path(_value(command, _DEPFILE))
        option_files = _value(command, ("--options-file", "-optf")).split(",")
        facts = [*command, str(Path.cwd()), os.environ["WINWHEELS_NVCC_TOOLS"]]
        facts += [os.environ.get(name, "") for name in _VARIABLES]
        facts += [Path(name).read_text("latin-1") for name in option_files if name]
        self.key = _digest(*map(_portable, facts))
        # Without this empty file, a first build would list every file's headers twice.
        self.was_seen = self._path(self.key)

    @staticmethod
    def _path(key: str) -> Path:
        return Path(os.environ["CCACHE_DIR"], key[0], key[1], f"{key[2:]}.nvcc")

    def _inputs(self) -> list[str]:
        listed = (
            self.depfile.read_text("locale", "surrogateescape")
            .partition(" : ")[2]
            .replace("\\ ", "\0")
        )
        return sorted(
            {word.replace("\0", " ") for word in listed.split() if word != "\\"}, key=_portable
        )

    def _entry(self) -> Path:
        facts = [self.key]
        for name in self._inputs():
            with open(name, "rb") as file:
                facts += [_portable(name), hashlib.sha256(file.read()).hexdigest()]
        return self._path(_digest(*facts))

    def restore(self) -> bool:
        """nvcc lists the headers anew, so one that now hides another counts too."""
        if "CCACHE_RECACHE" in os.environ or not self.was_seen.exists():
            return False
        command = _without(self.command, _COMPILE | _WITH_DEPFILE, _OUTPUT + _DEPFILE)
        target = [] if "-MT" in command else ["-MT", str(self.object)]
        listing = [*command, "-M", *target, "-MF", str(self.depfile)]
        with suppress(OSError, zipfile.BadZipFile, subprocess.CalledProcessError):
            subprocess.run(listing, capture_output=True, check=True)
            entry = self._entry()
            with zipfile.ZipFile(entry) as archive:
                self.object.write_bytes(archive.read("object"))
            entry.touch()
            self.was_seen.touch()
            return True
        return False

    def store(self) -> None:
        with suppress(OSError):  # a full disk must not fail a compile that has succeeded
            entry = self._entry()
            if any(os.stat(name).st_mtime > self.started for name in self._inputs()):
                return  # nvcc may have read it before it was saved
            for path in (entry, self.was_seen):
                path.parent.mkdir(parents=True, exist_ok=True)
            partial = entry.with_suffix(f".{os.getpid()}")
            with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.write(self.object, "object")
            partial.replace(entry)
            self.was_seen.touch()


def _note(result: str) -> None:
    with Path(os.environ["CCACHE_STATSLOG"]).open("a", encoding="ascii") as journal:
        journal.write(f"{result}\n")


def _compile(nvcc: str, words: list[str], source: str) -> int:
    _map_paths()
    command, output = [nvcc, *words, *_for_any_folder(source)], _value(words, _OUTPUT)
    if "CCACHE_DIR" not in os.environ or _NOT_CACHED.intersection(words) or not output:
        return subprocess.call(command)
    if not _value(words, _DEPFILE):
        name = _digest(_portable(str(Path(output).absolute())))[:16]
        command += ["-MD", "-MF", str(Path(os.environ["TEMP"], f"{name}.d"))]
    cache = _Cache(command)
    if cache.restore():
        _note("direct_cache_hit")
        return 0
    code = subprocess.call(command)
    if code == 0:
        cache.store()
        _note("cache_miss")
    return code


def main(nvcc: str, words: list[str]) -> int:
    if "WINWHEELS_NVCC_REHEARSES" in os.environ:  # there only the default can be C++14
        words = [word for word in words if word not in ("-std=c++14", "--std=c++14")]
    source = _source(words)
    return _compile(nvcc, words, source) if source else subprocess.call([nvcc, *words])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))

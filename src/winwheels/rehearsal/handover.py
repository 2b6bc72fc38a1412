"""Does the work of the stand-in's programs on Linux, where LLVM runs at full speed.

usage: python -IS handover.py LLVM DRIVES LAUNCHER CALL

handover.c wrote CALL. This turns its Windows paths into ones below DRIVES, runs the Linux program,
and turns the paths in its output back. LAUNCHER has the words that go in front of an LLVM program.
This script starts for each compile, so it imports none of winwheels.
"""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

INSTALLATION = "Program Files/Microsoft Visual Studio/2022/StandIn"
TOOLSET, SDK = "14.44.35207", "10.0.26100.0"
TARGET = ("--target=x86_64-pc-windows-msvc", "-fms-compatibility-version=19.44")

_SAME = {"link": "lld-link", "lib": "llvm-lib", "rc": "llvm-rc", "mt": "llvm-mt"}
_SAME |= {"ml64": "llvm-ml64"}
_OPENMP = re.compile(r"^[-/]openmp(:experimental)?$")
_NOT_FOUND = re.compile(rb"fatal error: '([^']+)' file not found|could not open '([^']+)'")
# A precompiled header is cached too, which the one path of every work folder allows.
_CCACHE = {"CCACHE_COMPILERTYPE": "clang-cl", "CCACHE_DEPEND": "1", "CCACHE_NOHASHDIR": "1"}
_CCACHE["CCACHE_SLOPPINESS"] = "pch_defines,time_macros,include_file_mtime,include_file_ctime"


def split(line: str) -> list[str]:
    """The words of a command line or a response file, by the rules of Microsoft's C runtime."""

    def unquoted(found: re.Match[str]) -> str:
        pairs, is_literal = divmod(len(found[1]), 2)
        return "\\" * pairs + '"' * is_literal

    plain = r'\\\\(?=\\*")|\\"'
    words = re.findall(rf'(?:{plain}|"(?:{plain}|[^"])*"?|[^\s"])+', line)
    return [re.sub(r'(\\*)"', unquoted, word) for word in words]


def in_any_case(folder: Path, name: str) -> Path | None:
    for part in name.split("/"):
        if not (folder / part).exists():
            beside = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
            part = next((one for one in beside if one.lower() == part.lower()), "")
            if not part:
                return None
        folder /= part
    return folder


def for_llvm_ml(source: str) -> str:
    """Writes out what ml64 takes and llvm-ml does not: `lea r, offset x`, and `$` in a table."""

    def table(found: re.Match[str]) -> str:
        label, kind, length, entry = found.groups()
        size, here = 1 << "bwdq".index(kind[1].lower()), rf"(?i)\$\s*-\s*(offset\s+)?{label}\b"
        rows = (f"{kind} {re.sub(here, str(row * size), entry)}" for row in range(int(length)))
        return "\n".join([f"{label}:", *rows])

    source = re.sub(r"(?im)^(\w+):\s+(d[bwdq])\s+(\d+)\s+dup\s*\((.*\$.*)\)", table, source)
    return re.sub(r"(?i)(\blea\s+\w+\s*,)\s*offset\s+(\w+)", r"\1[rip + \2]", source)


class Paths:
    """DRIVES has a link for each drive, and `work` for the work folder of the running build.

    With that one name for every work folder, builds of the same sources share cached objects.
    """

    def __init__(self, drives: Path) -> None:
        self.drives, self.work = drives, drives / "work"
        self.windows_work = self.work.readlink().as_posix()

    def to_linux(self, text: str) -> str:
        text = re.sub(
            r"[CcYyZz]:/", lambda d: f"{self.drives}/{d[0].upper()}", text.replace("\\", "/")
        )
        own = re.escape(f"{self.drives}/{self.windows_work}")
        return re.sub(rf"{own}(?![\w.+~-])", lambda _: str(self.work), text)

    def existing(self, text: str) -> str:
        """As `to_linux`, and a path at its end gets the letter case that it has on disk."""
        flag, drives, path = self.to_linux(text).partition(f"{self.drives}/")
        found = not (self.drives / path).exists() and in_any_case(self.drives, path)
        return f"{flag}{found}" if found else flag + drives + path

    def to_windows(self, output: bytes) -> bytes:
        output = output.replace(bytes(self.work), bytes(self.drives / self.windows_work))
        return re.sub(rb"(/\.)?%b/" % re.escape(bytes(self.drives)), b"", output)


class Call:
    def __init__(self, llvm: Path, paths: Paths, launcher: str, file: Path) -> None:
        program, folder, line, *variables = file.read_bytes().decode("utf-16-le").split("\0")
        self.llvm, self.paths, self.launcher, self.file = llvm, paths, launcher, file
        self.tool = Path(paths.to_linux(program)).stem.lower()
        self.folder = Path(paths.to_linux(folder))
        self.env = {n.upper(): value for n, _, value in (v.partition("=") for v in variables)}
        self.words = list(self._expanded(split(line)[1:]))
        self.other_case = paths.work / "other-case"
        self.mended: set[str] = set()

    def _expanded(self, words: list[str]) -> Iterator[str]:
        for word in words:
            file = self.folder / self.paths.to_linux(word[1:])
            if word.startswith("@") and file.is_file():
                data = file.read_bytes()
                yield from split(data.decode("utf-16" if data[:2] == b"\xff\xfe" else "utf-8-sig"))
            else:
                yield word

    def _arguments(self) -> Iterator[str]:
        only_files = self.tool == "git"
        for before, word in zip(["", *self.words], self.words, strict=False):
            if word.startswith(("-D", "/D")) or before in ("-D", "/D"):
                yield word  # a macro's value is for the program, which runs on Windows
            elif re.match(r"[CYZ]:", word, re.IGNORECASE) and not only_files:
                yield "/." + self.paths.existing(word)  # or /opt/... would be the flag /o
            elif self.tool == "git" and word.startswith("file:///"):
                yield "file://" + self.paths.to_linux(word.removeprefix("file:///"))
            elif not (self.tool == "lib" and word.lower() == "/brepro"):  # llvm-lib always is
                yield self.paths.existing(word)
            only_files |= word == "--"

    def _folders(self, variable: str) -> list[str]:
        return [self.paths.to_linux(one) for one in self.env.get(variable, "").split(";") if one]

    def command(self) -> tuple[list[str], dict[str, str]]:
        words, headers = list(self._arguments()), self._folders("INCLUDE")
        passed = (name for name in self.env if name.startswith(("GIT_", "SOURCE_DATE_EPOCH")))
        env = {name: self.paths.to_linux(self.env[name]) for name in passed}
        env |= {
            "PWD": str(self.folder),
            "PATH": f"{self.llvm}/bin:{os.defpath}",
            "LC_ALL": "C.UTF-8",
            "LIB": ";".join([*self._folders("LIB"), str(self.other_case)]),
            # DRIVES serves an #include "C:/...", which to Linux is a relative path.
            "INCLUDE": ";".join([*headers, str(self.other_case), str(self.paths.drives)]),
        }
        if self.tool == "git":
            return ["git", *words], env
        launcher = self.launcher.split()
        program = [str(self.llvm / "bin" / _SAME.get(self.tool, self.tool))]
        if self.tool == "ml64" and words and words[-1].lower().endswith(".asm"):
            source = self.folder / words.pop()
            copy = self.file.with_suffix("") / source.name
            copy.parent.mkdir(exist_ok=True)
            copy.write_text(for_llvm_ml(source.read_text("latin-1")), "latin-1")
            words += [f"/I{source.parent}", f"/.{copy}"]
        elif self.tool == "clang-cl":
            program += [*TARGET, f"/clang:-ffile-prefix-map={self.paths.drives}/="]
            # libc++ has to come before clang's own headers.
            program += [f"/external:I{one}" for one in headers if f"/{TOOLSET}/" in one]
            if not {"/c", "-c", "/E", "-E", "/EP", "/P"} & set(words):
                program.append("-fuse-ld=lld")
            elif "CCACHE_DIR" in self.env:
                launcher = [str(self.llvm / "bin" / "ccache")]
                env |= self._cache_settings() | {"CCACHE_PREFIX": self.launcher}
                # A precompiled header from the cache must not insist on its inputs' old times.
                program += ["-Xclang", "-fno-pch-timestamp"] * any(w[1:3] == "Yc" for w in words)
                # With CCACHE_DEPEND, ccache reads /openmp as /o with a file's name, and drops it.
                words = [_OPENMP.sub("/clang:-fopenmp", word) for word in words]
        return [*launcher, *program, *words], env

    def _cache_settings(self) -> dict[str, str]:
        names = (f"CCACHE_{name}" for name in ("DIR", "TEMPDIR", "STATSLOG", "MAXSIZE", "RECACHE"))
        given = {name: self.paths.to_linux(self.env[name]) for name in names if name in self.env}
        return given | _CCACHE | {"CCACHE_COMPILERCHECK": f"string:{self.llvm.name}"}

    def run(self) -> int:
        output, errors = (self.file.with_suffix(stream) for stream in (".1", ".2"))
        self.other_case.mkdir(parents=True, exist_ok=True)
        command, env = self.command()
        while True:
            with (
                self.file.with_suffix(".0").open("rb") as given,
                output.open("wb") as printed,
                errors.open("wb") as complained,
            ):
                code = subprocess.call(
                    command,
                    cwd=self.folder,
                    env=env,
                    stdin=given,
                    stdout=printed,
                    stderr=complained,
                )
            if self.tool == "git":
                return code
            said = output.read_bytes(), errors.read_bytes()
            if not code or not self._mend_case(b"".join(said), command):
                output.write_bytes(self.paths.to_windows(said[0]))
                errors.write_bytes(self.paths.to_windows(said[1]))
                return code

    def _mend_case(self, said: bytes, command: list[str]) -> bool:
        """Windows takes Windows.h for windows.h. Gives whether a link now does that here too."""
        folders = [re.sub(r"^[-/](I|imsvc|external:I|(?i:libpath):)", "", word) for word in command]
        folders += [*self._folders("LIB"), *self._folders("INCLUDE")]
        folders += map(os.path.dirname, map(os.fsdecode, re.findall(rb"(?m)^(.+?)\(\d+", said)))
        mended = False
        for name in {os.fsdecode(a or b).replace("\\", "/") for a, b in _NOT_FOUND.findall(said)}:
            link = self.other_case / name
            found = (in_any_case(self.folder / folder, name) for folder in folders)
            target = next((path for path in found if path and path.is_file()), None)
            if target and not re.search(r"^/|\.\./", name) and name not in self.mended:
                link.parent.mkdir(parents=True, exist_ok=True)
                scratch = link.with_name(f"{link.name}.{os.getpid()}")
                scratch.symlink_to(target)
                scratch.replace(link)
                self.mended.add(name)
                mended = True
        return mended


def _end_with_the_caller() -> None:
    """Windows cannot end a Linux process, so the compiler follows the program that called it."""
    if sys.platform != "win32":
        parent = os.getppid()
        os.setpgid(0, 0)
        while os.getppid() == parent:
            time.sleep(0.5)
        os.killpg(0, signal.SIGKILL)


def main(llvm: Path, drives: Path, launcher: str, file: Path) -> int:
    threading.Thread(target=_end_with_the_caller, daemon=True).start()
    call = Call(llvm, Paths(drives), launcher, file)
    if call.tool == "vswhere":
        path = f"C:/{INSTALLATION}".replace("/", "\\\\")
        listing = f'[{{"installationPath": "{path}", "installationVersion": "17.14.0.0"}}]'
        file.with_suffix(".1").write_text(listing)
        return 0
    if call.tool == "cl":
        file.with_suffix(".2").write_text("error: a rehearsal has clang-cl, and no cl\n")
        return 2
    return call.run()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4])))

"""Does the work of the stand-in's programs on Linux, where LLVM runs at full speed.

usage: python -IS handover.py LLVM DRIVES LAUNCHER CALL

handover.c wrote CALL. This turns its Windows paths into ones below DRIVES, runs the Linux program,
and turns the paths in its output back. LAUNCHER has the words that go in front of an LLVM program.
This script starts for each compile, so it imports none of winwheels.
"""

import codecs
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

_LLVM_NAMES = {
    "link": "lld-link",
    "lib": "llvm-lib",
    "rc": "llvm-rc",
    "mt": "llvm-mt",
    "ml64": "llvm-ml64",
}
_WITHOUT_LINKING = {"/c", "-c", "/E", "-E", "/EP", "/P"}
_OPENMP = {"/openmp", "-openmp", "/openmp:experimental", "-openmp:experimental"}
_MASM_SIZES = {"db": 1, "dw": 2, "dd": 4, "dq": 8}

# On a command line, backslashes escape only before a quote: each other in pairs, and then it.
_ESCAPE = r'\\\\(?=\\*")|\\"'
_WORD = re.compile(rf'(?:{_ESCAPE}|"(?:{_ESCAPE}|[^"])*"?|[^\s"])+')
_QUOTE = re.compile(r'(?P<backslashes>\\*)"')
_DRIVE = re.compile(r"[CcYyZz]:/")
_SEARCH_FLAG = re.compile(r"^[-/](I|imsvc|external:I|(?i:libpath):)")
# In what clang and lld print:
_NOT_FOUND = re.compile(rb"fatal error: '([^']+)' file not found|could not open '([^']+)'")
_FILE_OF_MESSAGE = re.compile(rb"^(.+?)\(\d+", re.MULTILINE)
# Few calls need these two, so they are not compiled at each start.
_MASM_TABLE = r"(?im)^(?P<label>\w+):\s+(?P<kind>d[bwdq])\s+(?P<n>\d+)\s+dup\s*\((?P<row>.*\$.*)\)"
_MASM_LEA = r"(?i)(?P<start>\blea\s+\w+\s*,)\s*offset\s+(?P<label>\w+)"

# A precompiled header is cached too, which the one path of every work folder allows.
_CCACHE = {
    "CCACHE_COMPILERTYPE": "clang-cl",
    "CCACHE_DEPEND": "1",
    "CCACHE_NOHASHDIR": "1",
    "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
}


def split(line: str) -> list[str]:
    """The words of a command line or a response file, by the rules of Microsoft's C runtime."""

    def unquoted(found: re.Match[str]) -> str:
        pairs, is_escaped = divmod(len(found["backslashes"]), 2)
        backslashes = "\\" * pairs
        return f'{backslashes}"' if is_escaped else backslashes

    return [_QUOTE.sub(unquoted, word) for word in _WORD.findall(line)]


def in_any_case(folder: Path, name: str) -> Path | None:
    """The path that Windows would find for `name`, as it ignores letter case."""
    for part in name.split("/"):
        child = _child_in_any_case(folder, part)
        if child is None:
            return None
        folder = child
    return folder


def _child_in_any_case(folder: Path, name: str) -> Path | None:
    if (folder / name).exists():
        return folder / name
    if folder.is_dir():
        for other in os.listdir(folder):  # noqa: PTH208
            if other.lower() == name.lower():
                return folder / other
    return None


def for_llvm_ml(source: str) -> str:
    """Writes out what ml64 takes and llvm-ml does not: `lea r, offset x`, and `$` in a table."""

    def table(found: re.Match[str]) -> str:
        label, kind = found["label"], found["kind"]
        distance_from_label = rf"(?i)\$\s*-\s*(offset\s+)?{label}\b"
        lines = [f"{label}:"]
        for number in range(int(found["n"])):
            distance = number * _MASM_SIZES[kind.lower()]
            row = re.sub(distance_from_label, str(distance), found["row"])
            lines.append(f"{kind} {row}")
        return "\n".join(lines)

    source = re.sub(_MASM_TABLE, table, source)
    return re.sub(_MASM_LEA, r"\g<start>[rip + \g<label>]", source)


class Paths:
    """DRIVES has a link for each drive, and `work` for the work folder of the running build.

    With that one name for every work folder, builds of the same sources share cached objects.
    """

    def __init__(self, drives: Path) -> None:
        self.drives, self.work = drives, drives / "work"
        self.windows_work = self.work.readlink().as_posix()

    def to_linux(self, text: str) -> str:
        text = text.replace("\\", "/")
        text = _DRIVE.sub(lambda drive: f"{self.drives}/{drive[0].upper()}", text)
        work = re.escape(f"{self.drives}/{self.windows_work}")
        # Not where it only begins the name of another folder.
        return re.sub(rf"{work}(?![\w.+~-])", lambda _: str(self.work), text)

    def existing(self, text: str) -> str:
        """As `to_linux`, and a path at its end gets the letter case that it has on disk."""
        flag, drives, path = self.to_linux(text).partition(f"{self.drives}/")
        if not (self.drives / path).exists():
            on_disk = in_any_case(self.drives, path)
            if on_disk:
                return f"{flag}{on_disk}"
        return flag + drives + path

    def to_windows(self, output: bytes) -> bytes:
        output = output.replace(bytes(self.work), bytes(self.drives / self.windows_work))
        drives = bytes(self.drives) + b"/"
        return output.replace(b"/." + drives, b"").replace(drives, b"")


class Call:
    """One start of a program. Its standard streams are beside `file`, in NAME.0, .1 and .2."""

    def __init__(self, llvm: Path, paths: Paths, launcher: str, file: Path) -> None:
        program, folder, line, *variables = file.read_bytes().decode("utf-16-le").split("\0")
        self.llvm, self.paths, self.launcher, self.file = llvm, paths, launcher, file
        self.tool = Path(paths.to_linux(program)).stem.lower()
        self.folder = Path(paths.to_linux(folder))
        self.env: dict[str, str] = {}
        for variable in variables:
            name, _, value = variable.partition("=")
            self.env[name.upper()] = value
        self.words = list(self._expanded(split(line)[1:]))
        self.other_case = paths.work / "other-case"
        self.mended: set[str] = set()

    def _expanded(self, words: list[str]) -> Iterator[str]:
        """With each response file replaced by its words."""
        for word in words:
            file = self.folder / self.paths.to_linux(word[1:])
            if word.startswith("@") and file.is_file():
                data = file.read_bytes()
                encoding = "utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig"
                yield from split(data.decode(encoding))
            else:
                yield word

    def _arguments(self) -> Iterator[str]:
        only_files = self.tool == "git"
        for before, word in zip(["", *self.words], self.words, strict=False):
            if word.startswith(("-D", "/D")) or before in ("-D", "/D"):
                yield word  # a macro's value is for the program, which runs on Windows
            elif word[:2].upper() in ("C:", "Y:", "Z:") and not only_files:
                yield "/." + self.paths.existing(word)  # or /opt/... would be the flag /o
            elif self.tool == "git" and word.startswith("file:///"):
                yield "file://" + self.paths.to_linux(word.removeprefix("file:///"))
            elif not (self.tool == "lib" and word.lower() == "/brepro"):  # llvm-lib always is
                yield self.paths.existing(word)
            if word == "--":
                only_files = True

    def _folders(self, variable: str) -> list[str]:
        return [self.paths.to_linux(one) for one in self.env.get(variable, "").split(";") if one]

    def command(self) -> tuple[list[str], dict[str, str]]:
        """The Linux command, and its environment."""
        words, env = list(self._arguments()), self._environment()
        if self.tool == "git":
            return ["git", *words], env
        launcher = self.launcher.split()
        program = [str(self.llvm / "bin" / _LLVM_NAMES.get(self.tool, self.tool))]
        if self.tool == "ml64" and words and words[-1].lower().endswith(".asm"):
            source = self.folder / words.pop()
            words += [f"/I{source.parent}", f"/.{self._copy_for_llvm_ml(source)}"]
        elif self.tool == "clang-cl":
            program += self._clang_flags()
            if _WITHOUT_LINKING.isdisjoint(words):
                program.append("-fuse-ld=lld")
            elif "CCACHE_DIR" in self.env:
                launcher = [str(self.llvm / "bin" / "ccache")]
                env |= self._cache_settings()
                words = _for_ccache(words)
        return [*launcher, *program, *words], env

    def _environment(self) -> dict[str, str]:
        env = {}
        for name, value in self.env.items():
            if name.startswith(("GIT_", "SOURCE_DATE_EPOCH")):
                env[name] = self.paths.to_linux(value)
        # DRIVES serves an #include "C:/...", which to Linux is a relative path.
        headers = [*self._folders("INCLUDE"), str(self.other_case), str(self.paths.drives)]
        return env | {
            "PWD": str(self.folder),
            "PATH": f"{self.llvm}/bin:{os.defpath}",
            "LC_ALL": "C.UTF-8",
            "LIB": ";".join([*self._folders("LIB"), str(self.other_case)]),
            "INCLUDE": ";".join(headers),
        }

    def _copy_for_llvm_ml(self, source: Path) -> Path:
        copy = self.file.with_suffix("") / source.name
        copy.parent.mkdir(exist_ok=True)
        copy.write_text(for_llvm_ml(source.read_text("latin-1")), "latin-1")
        return copy

    def _clang_flags(self) -> list[str]:
        flags = [*TARGET, f"/clang:-ffile-prefix-map={self.paths.drives}/="]
        for folder in self._folders("INCLUDE"):
            if f"/{TOOLSET}/" in folder:  # libc++ has to come before clang's own headers
                flags.append(f"/external:I{folder}")
        return flags

    def _cache_settings(self) -> dict[str, str]:
        settings = {}
        for setting in ("DIR", "TEMPDIR", "STATSLOG", "MAXSIZE", "RECACHE"):
            name = f"CCACHE_{setting}"
            if name in self.env:
                settings[name] = self.paths.to_linux(self.env[name])
        settings |= _CCACHE
        settings["CCACHE_COMPILERCHECK"] = f"string:{self.llvm.name}"
        settings["CCACHE_PREFIX"] = self.launcher
        return settings

    def run(self) -> int:
        """Runs the command, and again as long as it fails on the letter case of a file's name."""
        output, errors = self.file.with_suffix(".1"), self.file.with_suffix(".2")
        self.other_case.mkdir(parents=True, exist_ok=True)
        command, env = self.command()
        while True:
            with (
                self.file.with_suffix(".0").open("rb") as stdin,
                output.open("wb") as stdout,
                errors.open("wb") as stderr,
            ):
                code = subprocess.call(
                    command, cwd=self.folder, env=env, stdin=stdin, stdout=stdout, stderr=stderr
                )
            if self.tool == "git":
                return code
            printed, complained = output.read_bytes(), errors.read_bytes()
            if code == 0 or not self._mend_case(printed + complained, command):
                output.write_bytes(self.paths.to_windows(printed))
                errors.write_bytes(self.paths.to_windows(complained))
                return code

    def _mend_case(self, said: bytes, command: list[str]) -> bool:
        """Windows takes Windows.h for windows.h. Gives whether a link now does that here too."""
        folders = [_SEARCH_FLAG.sub("", word) for word in command]
        folders += [*self._folders("LIB"), *self._folders("INCLUDE")]
        for includer in _FILE_OF_MESSAGE.findall(said):
            folders.append(os.path.dirname(os.fsdecode(includer)))  # noqa: PTH120
        mended_before = len(self.mended)
        for header, library in _NOT_FOUND.findall(said):
            name = os.fsdecode(header or library).replace("\\", "/")
            leaves_the_folder = name.startswith("/") or "../" in name
            if name not in self.mended and not leaves_the_folder:
                self._link_in_other_case(name, folders)
        return len(self.mended) > mended_before

    def _link_in_other_case(self, name: str, folders: list[str]) -> None:
        for folder in folders:
            target = in_any_case(self.folder / folder, name)
            if target and target.is_file():
                link = self.other_case / name
                link.parent.mkdir(parents=True, exist_ok=True)
                # By a rename, since another compile may be making the same link.
                scratch = link.with_name(f"{link.name}.{os.getpid()}")
                scratch.symlink_to(target)
                scratch.replace(link)
                self.mended.add(name)
                return


def _for_ccache(words: list[str]) -> list[str]:
    adapted = []
    if any(word[1:3] == "Yc" for word in words):
        # A precompiled header from the cache must not insist on its inputs' old times.
        adapted += ["-Xclang", "-fno-pch-timestamp"]
    for word in words:
        # With CCACHE_DEPEND, ccache reads /openmp as /o with a file's name, and drops it.
        adapted.append("/clang:-fopenmp" if word in _OPENMP else word)
    return adapted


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

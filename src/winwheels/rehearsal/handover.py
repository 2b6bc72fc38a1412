"""Takes the calls of the stand-in's programs, and runs the Linux LLVM in their place.

Windows paths become ones below a folder that has a link for each drive.
"""

import os
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from winwheels.handover.call import Call, in_any_case, link_by_rename, sets_macro, split
from winwheels.handover.drives import END_OF_NAME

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
_WITH_MACROS = {"clang-cl", "rc", "llvm-rc", "ml64"}  # to the others, /DEF: names a file
_WITHOUT_LINKING = {"/c", "-c", "/E", "-E", "/EP", "/P"}
_OPENMP = {"/openmp", "-openmp", "/openmp:experimental", "-openmp:experimental"}
_MASM_SIZES = {"db": 1, "dw": 2, "dd": 4, "dq": 8}

_DRIVE = re.compile(r"[CcYyZz]:/")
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
    """`drives` has a link for each drive, and `work` for the work folder of the running build.

    With that one name for every work folder, builds of the same sources share cached objects.
    """

    def __init__(self, drives: Path, temp: str) -> None:
        """A rehearsal builds a recipe's needs in turn, and a call's TEMP tells whose turn it is."""
        self.drives, self.work = drives, drives / "work"
        found = re.match(r"C:/ww/[^/]+", temp.replace("\\", "/"))
        if found and self.work.readlink() != Path(found[0]):
            link_by_rename(self.work, Path(found[0]))
        self.windows_work = self.work.readlink().as_posix()

    def to_linux(self, text: str) -> str:
        text = text.replace("\\", "/")
        text = _DRIVE.sub(lambda drive: f"{self.drives}/{drive[0].upper()}", text)
        work = re.escape(f"{self.drives}/{self.windows_work}")
        return re.sub(work + END_OF_NAME, lambda _: str(self.work), text)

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


class StandInCall(Call):
    """`launcher` has the words that go in front of an LLVM program."""

    def __init__(self, llvm: Path, drives: Path, launcher: str, file: Path) -> None:
        self.llvm, self.drives, self.launcher = llvm, drives, launcher
        super().__init__(file)
        self.other_case = self.paths.work / "other-case"
        self.tool = self.program.stem.lower()

    @cached_property
    def paths(self) -> Paths:
        return Paths(self.drives, self.env.get("TEMP", ""))

    def to_linux(self, text: str) -> str:
        return self.paths.to_linux(text)

    def to_windows(self, output: bytes) -> bytes:
        return output if self.tool == "git" else self.paths.to_windows(output)

    def serve_nvcc(self) -> None:
        """Makes its call of cl one of clang-cl."""
        from winwheels.rehearsal.for_nvcc import cl

        words = cl.for_clang_cl(self.words, split(self.env.get("_CL_", "")))
        if cl.is_preprocessing(words):  # the plain libc++ takes the place of the toolset's
            folders = self.env["INCLUDE"].split(";")
            self.env["INCLUDE"] = ";".join(one for one in folders if TOOLSET not in one)
        self.tool, self.words = "clang-cl", words
        self.env.pop("CCACHE_DIR", None)  # nvcc's launcher caches the whole compile

    def _arguments(self) -> Iterator[str]:
        only_files = self.tool == "git"
        for before, word in zip(["", *self.words], self.words, strict=False):
            if self.tool in _WITH_MACROS and sets_macro(before, word):
                yield word
            elif word[:2].upper() in ("C:", "Y:", "Z:") and not only_files:
                yield "/." + self.paths.existing(word)  # or /opt/... would be the flag /o
            elif self.tool == "git" and word.startswith("file:///"):
                yield "file://" + self.paths.to_linux(word.removeprefix("file:///"))
            elif not (self.tool == "lib" and word.lower() == "/brepro"):  # llvm-lib always is
                yield self.paths.existing(word)
            if word == "--":
                only_files = True

    def command(self) -> tuple[list[str], dict[str, str]]:
        self.other_case.mkdir(parents=True, exist_ok=True)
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
        # The drives' folder serves an #include "C:/...", which to Linux is a relative path.
        headers = [*self.folders("INCLUDE"), str(self.other_case), str(self.drives)]
        return env | {
            "PWD": str(self.folder),
            "PATH": f"{self.llvm}/bin:{os.defpath}",
            "LC_ALL": "C.UTF-8",
            "LIB": ";".join([*self.folders("LIB"), str(self.other_case)]),
            "INCLUDE": ";".join(headers),
        }

    def _copy_for_llvm_ml(self, source: Path) -> Path:
        copy = self.file.with_suffix("") / source.name
        copy.parent.mkdir(exist_ok=True)
        copy.write_text(for_llvm_ml(source.read_text("latin-1")), "latin-1")
        return copy

    def _clang_flags(self) -> list[str]:
        flags = [*TARGET, f"/clang:-ffile-prefix-map={self.drives}/="]
        for folder in self.folders("INCLUDE"):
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


def _for_ccache(words: list[str]) -> list[str]:
    adapted = []
    if any(word[1:3] == "Yc" for word in words):
        # A precompiled header from the cache must not insist on its inputs' old times.
        adapted += ["-Xclang", "-fno-pch-timestamp"]
    for word in words:
        # With CCACHE_DEPEND, ccache reads /openmp as /o with a file's name, and drops it.
        adapted.append("/clang:-fopenmp" if word in _OPENMP else word)
    return adapted


def main(llvm: str, drives: str, launcher: str, file: str) -> None:
    call = StandInCall(Path(llvm), Path(drives), launcher, Path(file))
    if call.tool == "cl" and "NVCC_PREPEND_FLAGS" in call.env:
        call.serve_nvcc()
    if call.tool == "vswhere":
        path = f"C:/{INSTALLATION}".replace("/", "\\\\")
        listing = f'[{{"installationPath": "{path}", "installationVersion": "17.14.0.0"}}]'
        call.output.write_text(listing)
    elif call.tool == "cl":
        call.errors.write_text("error: a rehearsal has clang-cl, and a cl for nvcc alone\n")
        sys.exit(2)
    else:
        sys.exit(call.run())

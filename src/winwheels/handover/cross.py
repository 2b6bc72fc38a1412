"""Takes the calls of a cross build, and runs the toolchain's Linux programs with Linux's paths."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from winwheels.handover import cl_flags
from winwheels.handover.call import Call, in_any_case, sets_macro
from winwheels.handover.drives import COMPILERS, TOOLS, WORK, Drives

# The programs in COMPILERS. Each has the driver that does its work, and the words' translation.
NAMES = {
    "cl": ("cc", cl_flags.for_clang),
    "cc": ("cc", cl_flags.for_clang_itself),
    "c++": ("c++", cl_flags.for_clang_itself),
    "link": ("c++", cl_flags.for_linking),
    "lib": ("ar", cl_flags.for_ar),
    "rc": ("windres", cl_flags.for_windres),
}
DRIVE_LINKS = "drives"  # in the temporary folder
_OF_THE_HOST = ("PATH", "HOME", "TEMP", "TMP", "LC_ALL")  # variables that Wine has replaced
_LONGEST_WORD = 30_000  # characters; Linux takes 128 KiB, and a response file may have had more
_COMPILER = re.compile(r"(.+-)?(clang|clang\+\+|gcc|g\+\+|cc|c\+\+|ccache)")
_NO_LIBRARY = re.compile(rb"unable to find library -l(\S+)")
_HOST_FOLDER = re.compile(r"-[IL]/usr(/local)?/(include|lib|lib64)(/.*)?")


class Settings(TypedDict):
    drives: dict[str, str]
    drivers: dict[str, list[str]]  # the start of the command of each
    launcher: list[str]  # gives a program the allocator
    system_folders: list[str]  # of the toolchain's own headers and libraries
    build: str
    temp: str


class CrossCall(Call):
    def __init__(self, settings: Settings, file: Path) -> None:
        self.settings, self.drives = settings, Drives(settings["drives"])
        self.other_case = Path(settings["build"], "other-case")
        super().__init__(file)
        # A header that says #include "X:/t/src/a.h" names a relative path, found below this.
        self.drive_links = os.path.relpath(Path(settings["temp"], DRIVE_LINKS), self.folder)

    def to_linux(self, text: str) -> str:
        return self.drives.to_linux(text.replace("\\", "/"))

    def to_windows(self, output: bytes) -> bytes:
        text = os.fsdecode(output).replace(f"{self.drive_links}/", "")
        return os.fsencode(self.drives.to_windows(text))

    def searched(self) -> list[str]:
        return [*super().searched(), *self.settings["system_folders"]]

    def not_found(self, said: bytes) -> Iterator[str]:
        yield from super().not_found(said)
        for name in map(os.fsdecode, _NO_LIBRARY.findall(said)):
            yield from (f"lib{name}.a", f"{name}.lib")

    def command(self) -> tuple[list[str], dict[str, str]]:
        program, words = Path(str(self.program).removesuffix(".exe")), self.words
        start = [*self.settings["launcher"], str(program)]
        is_compiler = bool(_COMPILER.fullmatch(program.name))
        if program.name == "ccache":  # it gives the allocator to the compiler alone
            start, words = [str(program)], [words[0].removesuffix(".exe"), *words[1:]]
        elif program.parent == Path(self.to_linux(COMPILERS)):
            driver, translate = NAMES[program.name.lower()]
            start, is_compiler = self.settings["drivers"][driver], driver in ("cc", "c++")
            words = translate([*words, *self._folders_of_cl(program.name.lower())])
        words = list(self._arguments(words))
        added = self._as_on_windows(words) if is_compiler else []
        # They change no object, so they stay out of the cache's key.
        env = self._environment() | {"CCACHE_IGNOREOPTIONS": " ".join(added)}
        if any(len(word) > _LONGEST_WORD for word in words):
            words = [self._response_file(words)]
        return [*start, *words, *added], env

    def _response_file(self, words: list[str]) -> str:
        file = self.file.with_suffix(".rsp")
        escaped = (word.replace("\\", "\\\\").replace('"', '\\"') for word in words)
        file.write_text("".join(f'"{word}"\n' for word in escaped), encoding="utf-8")
        return f"@{file}"

    def _folders_of_cl(self, name: str) -> list[str]:
        flag, variable = {"cl": ("-isystem", "INCLUDE"), "link": ("-L", "LIB")}.get(name, ("", ""))
        return [flag + folder for folder in self.folders(variable)] if flag else []

    def _arguments(self, words: list[str]) -> Iterator[str]:
        for before, word in zip(["", *words], words, strict=False):
            if sets_macro(before, word):
                yield word
            elif not _HOST_FOLDER.fullmatch(word):  # Windows would find no such folder
                yield self._existing(self.to_linux(word))

    def _existing(self, word: str) -> str:
        """With the letter case that its path has on disk."""
        flag = word[:2] if word.startswith(("-I", "-L")) else ""
        path = word.removeprefix(flag)
        if path.startswith("-") or not re.search(r"[/.]", path) or os.path.exists(path):  # noqa: PTH110
            return word
        on_disk = None
        with suppress(OSError):  # too long for a name
            on_disk = in_any_case(Path("/" if path.startswith("/") else ""), path)
        return f"{flag}{on_disk}" if on_disk else word

    def _as_on_windows(self, words: list[str]) -> list[str]:
        """More flags, with which a compiler finds files by the names that Windows has for them."""
        if not {"-c", "-E", "-S", "-fsyntax-only"}.isdisjoint(words):
            return self._header_flags(words)
        is_question = "-o" not in words
        return [] if is_question else [f"-L{self.other_case}", *self._header_flags(words)]

    def _header_flags(self, words: list[str]) -> list[str]:
        work = self.drives.table[WORK]
        for drive in (WORK, TOOLS):
            link = self.folder / self.drive_links / drive
            with suppress(FileExistsError):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(self.drives.table[drive])
        flags = [f"-I{self.drive_links}", f"-idirafter{os.path.relpath(self.other_case)}"]
        flags.append(f"-ffile-prefix-map={self.drive_links}/=")
        for word in words:
            if word.startswith(f"-ffile-prefix-map={work}"):
                flags.append(word.replace(work, f"{self.drive_links}/{WORK}", 1))
        return flags

    def _environment(self) -> dict[str, str]:
        env = {}
        for name, value in self.env.items():
            if name:  # Windows keeps each drive's current folder under a name that starts with =
                env[name] = self.drives.to_linux(value)
                if name.endswith("PATH"):
                    env[name] = env[name].replace(";", ":")
        env |= {name: os.environ[name] for name in _OF_THE_HOST if name in os.environ}
        return env | {"PWD": str(self.folder), "TMPDIR": self.settings["temp"]}

    def run(self) -> int:
        os.chdir(self.folder)
        try:
            code = super().run()
        except cl_flags.RefusedError as flag:
            program = self.program.stem
            self.errors.write_text(
                f"error: winwheels has no translation of {program}'s flag {flag} for clang\n"
            )
            return 2
        except OSError as error:  # a traceback would reach no log
            self.errors.write_text(f"error: winwheels cannot run {self.program.stem}: {error}\n")
            return 2
        for before, word in zip(self.words, self.words[1:], strict=False):
            if before == "-MF" and (headers := Path(self.to_linux(word))).is_file():
                headers.write_bytes(self.to_windows(headers.read_bytes()))  # for Ninja
        return code


def main(settings: str, file: str) -> None:
    sys.exit(CrossCall(json.loads(Path(settings).read_bytes()), Path(file)).run())

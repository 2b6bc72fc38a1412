"""One call of a program that was handed over: its words, its streams, and Windows' letter case."""

import codecs
import os
import re
import signal
import subprocess
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

# On a command line, backslashes escape only before a quote: each other in pairs, and then it.
_ESCAPE = r'\\\\(?=\\*")|\\"'
_WORD = re.compile(rf'(?:{_ESCAPE}|"(?:{_ESCAPE}|[^"])*"?|[^\s"])+')
_QUOTE = re.compile(r'(?P<backslashes>\\*)"')
_SEARCH_FLAG = re.compile(r"^[-/](I|L(?=/)|imsvc|isystem|idirafter|external:I|(?i:libpath):)")
# In what clang and lld print:
_NOT_FOUND = re.compile(rb"fatal error: '([^']+)' file not found|could not open '([^']+)'")
_FILE_OF_MESSAGE = re.compile(rb"^(.+?)[(:]\d+", re.MULTILINE)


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


def sets_macro(before: str, word: str) -> bool:
    """A macro's value is for the program, which runs on Windows, and so keeps its paths."""
    return word.startswith(("-D", "/D")) or before in ("-D", "/D")


class Call(ABC):
    """program.c wrote `file`. The standard streams are beside it, in NAME.0, .1 and .2."""

    other_case: Path  # gets a link for each file that is asked for in another spelling

    def __init__(self, file: Path) -> None:
        program, folder, line, *variables = file.read_bytes().decode("utf-16-le").split("\0")
        self.file = file
        self.output, self.errors = file.with_suffix(".1"), file.with_suffix(".2")
        self.env: dict[str, str] = {}
        for variable in variables:
            name, _, value = variable.partition("=")
            self.env[name.upper()] = value
        self.program = Path(self.to_linux(program))
        self.folder = Path(self.to_linux(folder))
        self.words = list(self._expanded(split(line)[1:]))
        self._mended: set[str] = set()

    @abstractmethod
    def to_linux(self, text: str) -> str: ...

    @abstractmethod
    def to_windows(self, output: bytes) -> bytes: ...

    @abstractmethod
    def command(self) -> tuple[list[str], dict[str, str]]:
        """The Linux command, and its environment."""

    def searched(self) -> list[str]:
        """The folders of headers and libraries that the command does not name."""
        return [*self.folders("LIB"), *self.folders("INCLUDE")]

    def folders(self, variable: str) -> list[str]:
        return [self.to_linux(one) for one in self.env.get(variable, "").split(";") if one]

    def _expanded(self, words: list[str]) -> Iterator[str]:
        """With each response file replaced by its words."""
        for word in words:
            if word.startswith("@") and (file := self.folder / self.to_linux(word[1:])).is_file():
                data = file.read_bytes()
                encoding = "utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig"
                yield from split(data.decode(encoding))
            else:
                yield word

    def run(self) -> int:
        """Runs the command, and again as long as it fails on the spelling of a file's name."""
        threading.Thread(target=_end_with_the_caller, daemon=True).start()
        command, env = self.command()
        while True:
            with (
                self.file.with_suffix(".0").open("rb") as stdin,
                self.output.open("wb") as stdout,
                self.errors.open("wb") as stderr,
            ):
                code = subprocess.call(
                    command,
                    cwd=self.folder,
                    env=env,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    close_fds=False,  # a rehearsal's paths lead through wine_server.OWN_PREFIX
                )
            printed, complained = self.output.read_bytes(), self.errors.read_bytes()
            if code == 0 or not self._mend_case(printed + complained, command):
                self.output.write_bytes(self.to_windows(printed))
                self.errors.write_bytes(self.to_windows(complained))
                return code

    def _mend_case(self, said: bytes, command: list[str]) -> bool:
        r"""Windows takes Sys\Stat.h for sys/stat.h. Gives whether a link now does that here too."""
        folders = [*(_SEARCH_FLAG.sub("", word) for word in command), *self.searched()]
        for includer in _FILE_OF_MESSAGE.findall(said):
            folders.append(os.path.dirname(os.fsdecode(includer)))  # noqa: PTH120
        mended_before = len(self._mended)
        for name in self.not_found(said):
            path = name.replace("\\", "/")
            leaves_the_folder = path.startswith("/") or "../" in path
            if name not in self._mended and not leaves_the_folder:
                self._link_in_other_case(name, path, folders)
        return len(self._mended) > mended_before

    def not_found(self, said: bytes) -> Iterator[str]:
        """The names of the files that the program has missed."""
        for header, library in _NOT_FOUND.findall(said):
            yield os.fsdecode(header or library)

    def _link_in_other_case(self, name: str, path: str, folders: list[str]) -> None:
        for folder in folders:
            target = in_any_case(self.folder / folder, path)
            if target and target.is_file():
                target = target.resolve()  # it may be the link that another compile has just made
                # clang opens a name with its backslashes, and lists it for Ninja with slashes.
                for spelling in {name, path}:
                    link_by_rename(self.other_case / spelling, target)
                self._mended.add(name)
                return


def link_by_rename(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    # By a rename, since another compile may be making the same link.
    scratch = link.with_name(f"{link.name}.{os.getpid()}")
    scratch.symlink_to(target)
    scratch.replace(link)


def _end_with_the_caller() -> None:
    """Windows cannot end a Linux process, so the compiler follows the program that called it."""
    if sys.platform != "win32":
        parent = os.getppid()
        os.setpgid(0, 0)
        while os.getppid() == parent:
            time.sleep(0.5)
        os.killpg(0, signal.SIGKILL)

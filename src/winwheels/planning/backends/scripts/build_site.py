"""The sitecustomize of a build. It gives setuptools the toolchain's programs and flags.

setuptools takes cl.exe whatever CC says, and has no setting for flags. Its classes differ from one
release to the next, so each command is changed as its process starts. PyTorch's cpp_extension
writes the same call into a build.ninja, which is changed as Ninja starts.
"""

import os
import re
import sys
import time
from importlib import machinery, util
from typing import Any

_HERE = os.path.dirname(__file__)
_WRITE_LOG = "WINWHEELS_WRITE_LOG"  # set by the backend's process, for its children too


def _settings() -> Any:
    import json

    with open(os.path.join(_HERE, os.pardir, "site.json"), encoding="utf-8") as file:
        return json.load(file)


def _write(path: str, text: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def _users_flags(name: str, command: list[str]) -> list[str]:
    """Those of the usual variables, which setuptools reads only on other systems."""
    variables = []
    if name == "cl.exe":
        is_c = any(word.startswith("/Tc") for word in command)
        variables = ["CPPFLAGS", "CFLAGS" if is_c else "CXXFLAGS"]
    elif name == "link.exe":
        variables = ["LDFLAGS"]
    text = " ".join(os.environ.get(variable, "") for variable in variables)
    # Quotes keep a word together, and a backslash is a part of a path.
    return [word.replace('"', "") for word in re.findall(r'(?:"[^"]*"|\S)+', text)]


def _for_asked_targets(words: list[str]) -> list[str]:
    """Many a setup.py has its own list of GPUs. If that has one too many, ours takes its place."""
    asked: list[str] = _settings().get("gencode", [])
    flag = r'"?(-gencode|--generate-code|-arch|--gpu-architecture|-code|--gpu-code)'
    own: list[str] = []
    others: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        is_own = re.fullmatch(flag + '(=.*)?"?', word) or re.fullmatch(flag + '"?', before)
        (own if is_own else others).append(word)
    target = re.compile(r"(?:sm|compute)_\w+|native|all")
    if not asked or set(target.findall(" ".join(own))) <= set(target.findall(" ".join(asked))):
        return words
    return [*others, *asked]


def _rewritten(command: list[str]) -> list[str]:
    settings = _settings()
    name = os.path.basename(command[0]).lower()
    if name in ("nvcc", "nvcc.exe"):
        return [*settings.get("nvcc", ()), *_for_asked_targets(command)]
    if name not in settings["programs"]:
        return command
    program, *flags = settings["programs"][name]
    if name == "cl.exe" and settings["record"]:
        _write(settings["record"], program)
    return [program, *command[1:], *_users_flags(name, command), *flags]


def _rewrite_rules(file: str) -> None:
    import subprocess

    def rule(found: re.Match[str]) -> str:
        program, *flags = map(quoted, _rewritten(["cl.exe"]))
        return " ".join([found[1], program, found[2], *flags])

    def quoted(word: str) -> str:
        return subprocess.list2cmdline([word]).replace("$", "$$")

    def cuda_rule(found: re.Match[str]) -> str:
        launcher = " ".join(map(quoted, _settings().get("nvcc", ())))
        return f"  pool = winwheels_cuda\n{found[1]} {launcher} {found[2]}"

    def cuda_flags(found: re.Match[str]) -> str:
        return " ".join(_for_asked_targets(found[0].split(" ")))

    # Ninja's files are bytes, in whichever encoding their writer chose.
    with open(file, "r+", encoding="utf-8", errors="surrogateescape") as rules:
        before = rules.read()
        text = re.sub(r"(?m)^( +command =) cl (.+)$", rule, before)
        text = re.sub(r"(?m)^cuda_(dlink_)?post_cflags = .+$", cuda_flags, text)
        if "nvcc" in _settings():
            text, count = re.subn(r"(?m)^( +command =) (\$nvcc .+)$", cuda_rule, text)
            if count:
                text = f"pool winwheels_cuda\n  depth = {os.environ['WINWHEELS_NVCC_JOBS']}\n{text}"
        if text != before:
            rules.seek(0)
            rules.write(text)
            rules.truncate()


def _rewrite_commands() -> None:
    import subprocess

    start = subprocess.Popen.__init__

    def rewriting(self: Any, args: Any, *more: Any, **options: Any) -> None:
        is_list = args and isinstance(args, list) and isinstance(args[0], str)
        if is_list and args[0] == "ninja":
            rules = os.path.join(options.get("cwd") or "", "build.ninja")
            if os.path.isfile(rules):
                _rewrite_rules(rules)
        start(self, _rewritten(args) if is_list else args, *more, **options)

    subprocess.Popen.__init__ = rewriting  # type: ignore[method-assign]


class _FailedExtensions:
    """A finder that watches build_ext. Many a setup.py carries on without a module that fails."""

    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> machinery.ModuleSpec | None:
        if not name.endswith("distutils.command.build_ext"):
            return None
        spec = machinery.PathFinder.find_spec(name, path)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_watch(module: Any) -> None:
                execute(module)
                module.build_ext.build_extension = _watched(module.build_ext.build_extension)

            spec.loader.exec_module = execute_and_watch  # type: ignore[method-assign]
        return spec


def _watched(build_extension: Any) -> Any:
    def building(command: Any, extension: Any) -> Any:
        # A project's probe of the compiler is not among its modules, and may fail.
        if extension not in (command.distribution.ext_modules or ()):
            return build_extension(command, extension)
        marker = os.path.join(_settings()["failed"], extension.name)
        _write(marker, "")
        result = build_extension(command, extension)
        os.remove(marker)
        return result

    return building


def _log_writes(log: str) -> None:
    """Name each file that Python writes, and each new folder. Any other may be the user's edit."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            path, ending = arguments[0], ""
        elif event == "os.rename":
            path, ending = arguments[1], ""
        elif event == "os.mkdir" and not os.path.exists(arguments[0]):
            path, ending = arguments[0], "/"
        else:
            return
        if not isinstance(path, int) and path != log:
            line = f"{time.time_ns()}\t{os.path.abspath(os.fsdecode(path))}{ending}\n"
            with open(log, "ab") as file:
                file.write(line.encode(errors="replace"))

    os.makedirs(os.path.dirname(log), exist_ok=True)
    sys.addaudithook(note)


def _run_the_one_that_this_hides() -> None:
    others = [one for one in sys.path if os.path.normcase(one) != os.path.normcase(_HERE)]
    if (spec := machinery.PathFinder.find_spec("sitecustomize", others)) and spec.loader:
        spec.loader.exec_module(util.module_from_spec(spec))


_run_the_one_that_this_hides()
if any(word.endswith("_in_process.py") for word in sys.orig_argv[1:2]):
    _rewrite_commands()
    sys.meta_path.insert(0, _FailedExtensions)
    os.environ[_WRITE_LOG] = os.path.abspath(os.path.join(_HERE, "../../logs/written.log"))
if _WRITE_LOG in os.environ:
    _log_writes(os.environ[_WRITE_LOG])

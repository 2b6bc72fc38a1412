"""Gives setuptools the toolchain's programs and flags. It runs in the backend's process.

setuptools takes cl.exe whatever CC says, and has no setting for flags. Its classes differ from one
release to the next, so each command is changed as its process starts. PyTorch's cpp_extension
writes the same call into a build.ninja, which is changed as Ninja starts.
"""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

_SETTINGS = json.loads((Path(__file__).parents[1] / "site.json").read_bytes())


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
    asked: list[str] = _SETTINGS.get("gencode", [])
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
    name = os.path.basename(command[0]).lower()
    if name in ("nvcc", "nvcc.exe"):
        return [*_SETTINGS.get("nvcc", ()), *_for_asked_targets(command)]
    if name not in _SETTINGS["programs"]:
        return command
    program, *flags = _SETTINGS["programs"][name]
    if name == "cl.exe" and _SETTINGS["record"]:
        record = Path(_SETTINGS["record"])
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(program, "utf-8")
    return [program, *command[1:], *_users_flags(name, command), *flags]


def _rewrite_rules(file: str) -> None:
    def rule(found: re.Match[str]) -> str:
        program, *flags = map(quoted, _rewritten(["cl.exe"]))
        return " ".join([found[1], program, found[2], *flags])

    def quoted(word: str) -> str:
        return subprocess.list2cmdline([word]).replace("$", "$$")

    def cuda_rule(found: re.Match[str]) -> str:
        launcher = " ".join(map(quoted, _SETTINGS.get("nvcc", ())))
        return f"  pool = winwheels_cuda\n{found[1]} {launcher} {found[2]}"

    def cuda_flags(found: re.Match[str]) -> str:
        return " ".join(_for_asked_targets(found[0].split(" ")))

    # Ninja's files are bytes, in whichever encoding their writer chose.
    with open(file, "r+", encoding="utf-8", errors="surrogateescape") as rules:
        before = rules.read()
        text = re.sub(r"(?m)^( +command =) cl (.+)$", rule, before)
        text = re.sub(r"(?m)^cuda_(dlink_)?post_cflags = .+$", cuda_flags, text)
        if "nvcc" in _SETTINGS:
            text, count = re.subn(r"(?m)^( +command =) (\$nvcc .+)$", cuda_rule, text)
            if count:
                text = f"pool winwheels_cuda\n  depth = {os.environ['WINWHEELS_NVCC_JOBS']}\n{text}"
        if text != before:
            rules.seek(0)
            rules.write(text)
            rules.truncate()


def start() -> None:
    popen = subprocess.Popen.__init__

    def rewriting(self: Any, args: Any, *more: Any, **options: Any) -> None:
        is_list = args and isinstance(args, list) and isinstance(args[0], str)
        if is_list and args[0] == "ninja":
            rules = os.path.join(options.get("cwd") or "", "build.ninja")
            if os.path.isfile(rules):
                _rewrite_rules(rules)
        popen(self, _rewritten(args) if is_list else args, *more, **options)

    subprocess.Popen.__init__ = rewriting  # type: ignore[method-assign]

"""Prints cmake/batches.txt of patch 0305: which sources are compiled as one.

usage: python recipes/libtorch/make_batches.py BUILD_FOLDER

BUILD_FOLDER is t/b of a work tree of `torch`. Sources share a batch only if none of them mentions
a name or macro that another keeps to itself, and all open the same namespaces. That keeps a source
from silently picking up its neighbour's overload.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

TARGETS = r"torch_cpu_(aten|jit|autograd|api)|torch_python|c10|onnx"
MOST_FILES, MOST_BYTES = 14, 220_000
# These clash by way of a header, which this script does not read.
ALONE = re.compile(
    r"/(tensor_proto_util|interpreter/frame|static/fusion|hash_provider|BatchRulesBinaryOps"
    r"|SparseUnaryOps|native/layer_norm|TensorTransformations|TensorProperties"
    r"|ValidateCompressedIndicesKernel|python/python_ir|object_ptr)\.|\.c$"
)

_NOISE = re.compile(
    r'//.*|/\*[\s\S]*?\*/|R"(\w*)\([\s\S]*?\)\1"|"(\\.|[^"\\\n])*"|\'(\\.|[^\'\\])\''
)
_DIRECTIVE = re.compile(r"^[ \t]*#(.*\\\n)*.*", re.MULTILINE)
_PRIVATE = {"static", "inline", "const", "constexpr", "template", "thread_local", "using"}
_TYPES = {"class", "struct", "union", "enum", "typedef"}


class Source(NamedTuple):
    name: str
    size: int
    own: set[str]
    mentioned: set[str]
    opened: frozenset[str]


def declarations(code: str) -> Iterator[tuple[list[str], bool]]:
    """The head of each declaration at namespace scope, and whether that scope has no name."""
    scopes: list[bool] = []
    head: list[str] = []
    depth = 0
    for token in re.findall(r"\w+|::|[{}();=\[]", code):
        if depth:
            depth += (token == "{") - (token == "}")
        elif token == "{" and ("namespace" in head or head == ["extern"]):
            scopes.append(head[-1] == "namespace")
            head = []
        elif token in "{;":
            yield head, any(scopes)
            head, depth = [], int(token == "{")
        elif token == "}":
            scopes[-1:], head = [], []
        else:
            head.append(token)


def own_names(code: str) -> Iterator[str]:
    for head, unnamed in declarations(code):
        if "using" in head and "=" not in head:
            continue
        end = next((i for i, token in enumerate(head) if token in "(=["), len(head))
        words = head[:end]
        if len(words) > 1 and words[0] in _TYPES and "(" not in head:
            yield words[-1] if words[0] == "typedef" else words[1 + (words[1] in _TYPES)]
        elif len(words) > 1 and words[-2] != "::" and (unnamed or _PRIVATE & set(words)):
            yield words[-1]


def read(path: Path, root: Path) -> Source:
    text = path.read_text(errors="replace")
    code = _NOISE.sub(" ", text)
    macros = set(re.findall(r"#\s*define\s+(?!TORCH_ASSERT_)(\w+)", code))
    macros -= set(re.findall(r"#\s*undef\s+(\w+)", code))
    headers = (root / name for name in re.findall(r"#include <(\S+)>", text))
    unguarded = {
        str(header)
        for header in headers
        if header.is_file() and not re.search("#pragma once|#ifndef", header.read_text())
    }
    return Source(
        name=path.relative_to(root).as_posix(),
        size=len(text),
        own={*own_names(_DIRECTIVE.sub("", code)), *macros, *unguarded},
        mentioned={*re.findall(r"\w+", code), *unguarded},
        opened=frozenset(re.findall(r"^using namespace ([\w:]+)", code, re.MULTILINE)),
    )


def area(name: str) -> str:
    """Sources of one area share most of their headers, and so of the code that those bring."""
    folders = name.split("/")[:-1]
    return "/".join(folders[: {"aten": 4, "torch": 3, "third_party": 3}.get(folders[0], 1)])


def fits(new: Source, batch: list[Source]) -> bool:
    return (
        len(batch) < MOST_FILES
        and new.size + sum(old.size for old in batch) < MOST_BYTES
        and all(
            old.opened == new.opened and not (old.own & new.mentioned or new.own & old.mentioned)
            for old in batch
        )
    )


def compiled(build: Path, root: Path) -> Iterator[tuple[Path, str]]:
    """Each hand-written source with its target, whether or not it is in a batch now."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        paths = [Path(entry["file"]).resolve()]
        if paths[0].parent.name == "Unity":
            paths = [root / name for name in re.findall(r'#include "(.+)"', paths[0].read_text())]
        if target := re.search(rf"CMakeFiles/({TARGETS})\.dir", entry["output"]):
            written = (p for p in paths if p.is_relative_to(root) and "generated" not in p.parts)
            yield from ((path, target[1]) for path in written)


def main(build: Path) -> None:
    root = build.with_name("src")
    patches = Path(__file__).parents[2].glob("patches/*torch/2.6.0/**/*.patch")
    # A patched source stays alone, so that editing its patch recompiles nothing else.
    patched = {n for p in patches for n in re.findall(r"\n\+\+\+ b/(.+)", p.read_text())}
    batches: dict[tuple[str, str], list[list[Source]]] = {}
    for path, target in sorted(compiled(build, root), key=str):
        source = read(path, root)
        leaks = re.search(r"(?i)include <(windows|.*win32-headers)\.h>", path.read_text())
        if not leaks and source.name not in patched:
            kin = batches.setdefault((target, area(source.name)), [])
            if batch := next((batch for batch in kin if fits(source, batch)), None):
                batch.append(source)
            else:
                kin.append([source])
    for (target, folder), kin in sorted(batches.items()):
        for batch in kin:
            names = [one.name[len(folder) + 1 :] for one in batch if not ALONE.search(one.name)]
            if len(names) > 1:
                print(target, folder, *names)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

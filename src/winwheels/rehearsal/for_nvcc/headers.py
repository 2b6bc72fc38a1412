"""Makes the headers that nvcc's front end reads in place of libc++'s and clang's own."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from winwheels.errors import MachineError
from winwheels.system import files, places

_HERE = Path(__file__).parent
_DECLARATION = re.compile(r"(?m)^(?!static|typedef|extern)\w[\w *]+\([^(){};]*\);")


class _Rewrites(msgspec.Struct):
    """rewrites.toml"""

    forwarded: dict[str, str]
    replaced: dict[str, dict[str, str]]


def install(libcxx: Path, compiler: Path) -> Path:
    """`libcxx` has the stand-in's C++ headers, and `compiler` is clang's kit."""
    own = [
        files.sha256_of(Path(entry))
        for name, entry in files.walk(_HERE)
        if "__pycache__" not in name
    ]
    folder = places.tools() / f"for-nvcc-{files.digest(own, str(libcxx))[:10]}"
    with files.locked(folder):
        if not folder.exists():
            with files.staged(folder) as partial:
                for name, text in _headers(libcxx, compiler).items():
                    files.write(partial / name, text)
        folder.touch()  # for `doit cache`, which prunes by last use
    return folder


def _read(folder: Path) -> dict[str, str]:
    found = {name: Path(entry) for name, entry in files.walk(folder) if "__cxx03" not in name}
    return {name: path.read_text("utf-8") for name, path in found.items()}


def _headers(libcxx: Path, compiler: Path) -> dict[str, str]:
    rewrites = msgspec.toml.decode((_HERE / "rewrites.toml").read_bytes(), type=_Rewrites)
    headers = _read(libcxx)
    for globs, replacements in rewrites.replaced.items():
        names = [name for name in headers if any(fnmatchcase(name, one) for one in globs.split())]
        for pattern, replacement in replacements.items():
            _replace(headers, names, re.compile(pattern), replacement)
    headers |= {name: f"#include <{other}>\n" for name, other in rewrites.forwarded.items()}
    headers["clangs_intrinsics.h"] = _intrinsics(next(compiler.glob("lib/clang/*/include")))
    return headers | _read(_HERE / "include")


def _replace(
    headers: dict[str, str], names: list[str], pattern: re.Pattern[str], replacement: str
) -> None:
    changed = [name for name in names if pattern.search(headers[name])]
    if not changed:
        raise MachineError(
            f"The stand-in for nvcc cannot be made: libc++ has no {pattern.pattern}.",
            "Adapt rewrites.toml to the release of LLVM that the rehearsal uses.",
        )
    for name in changed:
        headers[name] = pattern.sub(replacement, headers[name])


def _intrinsics(clang: Path) -> str:
    """The plain declarations of clang's <intrin.h> for x64, without those that use vectors."""
    text = "".join((clang / name).read_text("utf-8") for name in ("intrin0.h", "intrin.h"))
    text = re.sub(r"(?s)#if defined\(__aarch64__\).*?#endif", "", text)
    lines = [
        line for line in _DECLARATION.findall(text) if not re.search(r"__m\d|jmp|LPTRINT", line)
    ]
    return "".join(f"{line}\n" for line in lines)

"""Runs in front of the librarian, and has it make several archives in place of one.

usage: python split_archive.py LIBRARIAN [FLAG...] /out:NAME.lib OBJECT... or @RESPONSE_FILE

An archive cannot pass 4 GiB (LNK1248), so the objects go into NAME.lib, NAME.part2.lib and so on.
Those compiled for AVX2 and AVX-512 go into NAME.avx2.lib and NAME.avx512.lib, which a program links
last: a linker keeps the first copy of an inline function, and that must run on every processor.

Some quantized operators use a class that another file registers when the program starts. That works
in the order of the sources and in its reverse, but not if a cut falls among them, so none does.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

LIMIT = 2 << 30  # of objects; the archive's index adds up to half as much again


def archives(objects: list[str], limit: int) -> dict[str, list[str]]:
    """The objects of each archive, by what its name has before `.lib`."""
    kinds: dict[str, list[str]] = {"": []}
    for name in objects:
        found = re.search(r"\.(AVX2|AVX512)\.cpp|_(avx2|avx512)\.dir", name)
        kind = f".{(found[1] or found[2]).lower()}" if found else ""
        kinds.setdefault(kind, []).append(name)
    named = {}
    for kind, members in kinds.items():
        first, *others = cut(members, limit)
        named[kind] = first
        named |= {f"{kind}.part{number}": part for number, part in enumerate(others, 2)}
    return named


def cut(objects: list[str], limit: int) -> list[list[str]]:
    """Each part keeps the order of its objects. The first has all the quantized ones."""
    together = {name for name in objects if "quantized" in Path(name).parts}
    parts: list[list[str]] = [[]]
    size = sum(Path(name).stat().st_size for name in together)
    for name in objects:
        if name in together:
            parts[0].append(name)
            continue
        own_size = Path(name).stat().st_size
        if size and size + own_size > limit:
            parts.append([])
            size = 0
        parts[-1].append(name)
        size += own_size
    return parts


def main(librarian: str, *arguments: str, limit: int = LIMIT) -> int:
    words = []
    for word in arguments:
        listed = Path(word[1:]).read_text("utf-8-sig") if word.startswith("@") else f'"{word}"'
        words += [one.strip('"') for one in shlex.split(listed, posix=False)]
    objects = [word for word in words if word.endswith(".obj")]
    (out,) = (word for word in words if word.lower().startswith("/out:"))
    flags = [word for word in words if word != out and not word.endswith(".obj")]
    whole = Path(out[len("/out:") :])
    for stale in whole.parent.glob(f"{whole.stem}.*.lib"):
        stale.unlink()
    for part, members in archives(objects, limit).items():
        listing = whole.with_suffix(".members")
        listing.write_text("".join(f'"{name}"\n' for name in members), "utf-8")
        target = whole.with_suffix(f"{part}.lib")
        code = subprocess.call([librarian, *flags, f"/out:{target}", f"@{listing}"])
        listing.unlink()
        if code:
            return code
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

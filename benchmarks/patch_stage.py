"""CPU time of the patch stage: after a one-line edit of a patch, and with ten times the files.

The second ratio is also given without the cost of starting winwheels, which could hide a
stage that grows faster than its source.
"""

import io
import os
import tarfile
from pathlib import Path

from measure import WINWHEELS, measure, scratch

from winwheels.system import files

EDIT = "--- /dev/null\n+++ b/benchmark.cpp\n@@ -0,0 +1 @@\n+int edit = {};\n"
FILES = 4000


def cpu_seconds(folder: Path, *words: str) -> float:
    env = os.environ | {"WINWHEELS_WORK": str(folder / "w")}
    return measure([*WINWHEELS, *words], cwd=folder, env=env).cpu_seconds


def libtorch(folder: Path) -> tuple[float, float]:
    patch = folder / "patches/libtorch/2.6.0/9999-benchmark.patch"
    words = ("--version", "2.6.0", "--toolchain", "mingw-cross")
    cpu_seconds(folder, "fetch:libtorch", *words)
    costs = []
    for number in (1, 2):
        files.write(patch, EDIT.format(number))
        costs.append(cpu_seconds(folder, "patch:libtorch", *words))
    return costs[0], costs[1]


def generated(folder: Path, number: int) -> float:
    """Twenty files in each folder, and a link to every tenth folder."""
    files.fresh_folder(folder)
    with tarfile.open(archive := folder / "source.tar", "w") as source:
        for index in range(number):
            data = f"int value{index};\n".encode() * 100
            info = tarfile.TarInfo(f"top/part{index // 20}/file{index}.c")
            info.size = len(data)
            source.addfile(info, io.BytesIO(data))
            if index % 200 == 0:
                link = tarfile.TarInfo(f"top/link{index}")
                link.type, link.linkname = tarfile.SYMTYPE, f"part{index // 20}"
                source.addfile(link)
    pin = f'{{ url = "{archive}", sha256 = "{files.sha256_of(archive)}" }}'
    files.write(folder / "recipes/many/recipe.toml", f'versions."1".sources = [{pin}]')
    files.write(folder / "patches/many/1/0001-edit.patch", EDIT.format(1))
    cpu_seconds(folder, "fetch:many")
    return cpu_seconds(folder, "patch:many")


with scratch() as top:
    first, again = libtorch(top)
    print(f"libtorch: first {first:.1f} s, after an edit {again:.1f} s, ratio {again / first:.2f}")
    os.environ["WINWHEELS_CACHE"] = str(top / "cache")
    start, small, large = (generated(top / str(n), n) for n in (1, FILES, 10 * FILES))
    print(
        f"{FILES:,} files {small:.2f} s, {10 * FILES:,} files {large:.2f} s, ratio "
        f"{large / small:.1f}; without the {start:.2f} s of one file, "
        f"{(large - start) / (small - start):.1f}"
    )

"""The cache in front of nvcc, with a small program in nvcc's place."""

import os
import subprocess
import sys

from winwheels.planning.backends import nvcc

# It takes v.h from the first folder that has one, and counts its compiles.
FAKE = """\
import os, pathlib, sys
words = sys.argv[1:]
header = next(p for p in map(pathlib.Path, ("first/v.h", "a b/v.h")) if p.exists()).absolute()
listed = header.as_posix().replace(" ", "\\\\ ")
pathlib.Path(words[words.index("-MF") + 1]).write_text(f"k.obj : k.cu \\\\\\n    {listed}\\n")
if "-M" not in words:
    pathlib.Path("k.obj").write_text(header.read_text())
    print("compiled", *(word for word in words if "orig_src" in word))
    if "--edit" in words:
        header.write_text("saved meanwhile")
        os.utime(header, (2**32, 2**32))
"""


def test_an_object_is_reused_only_if_nvcc_would_read_the_same(project):
    fake = project.write("fake.py", FAKE)

    def compiled(work, *flags, **files):
        folder = project.folder / work
        for name, text in ({"k.cu": "", "a b/v.h": "1"} | files).items():
            os.utime(project.write(folder / name, text), (1, 1))
        env = os.environ | {
            "WINWHEELS_NVCC_WORK": folder.as_posix(),
            "WINWHEELS_NVCC_TOOLS": "the same",
            "TEMP": str(folder),
            "CUDA_PATH": "cuda",
            "CCACHE_DIR": str(project.root / "ccache"),
            "CCACHE_STATSLOG": str(project.root / "journal"),
        }
        words = [sys.executable, fake, "-c", folder / "k.cu", "-o", "k.obj", *flags]
        command = [sys.executable, "-IS", nvcc._SCRIPT, *words]
        said = subprocess.check_output(command, cwd=folder, env=env, text=True)
        return said.strip(), (folder / "k.obj").read_text()

    first, _ = compiled("one")
    assert first.startswith("compiled -Xcudafe=--orig_src_path_name=")
    assert compiled("two") == ("", "1")
    assert compiled("two", "-O3") == (first, "1")
    assert compiled("two", **{"a b/v.h": "2"}) == (first, "2")
    assert compiled("three", **{"first/v.h": "3"}) == (first, "3")
    assert compiled("four", "--edit") == (first, "1")
    assert compiled("five", "--edit", **{"a b/v.h": "saved meanwhile"})[1] == "saved meanwhile"

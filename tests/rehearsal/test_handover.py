import subprocess
import sys

import pytest

from winwheels.rehearsal import handover
from winwheels.rehearsal.for_nvcc import cl

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="not run: it serves a Linux host")


@pytest.fixture
def paths(tmp_path):
    (tmp_path / "work").symlink_to("C:/ww/hello")
    (tmp_path / "C:/Python/include").mkdir(parents=True)
    return handover.Paths(tmp_path, "")


@pytest.mark.parametrize(
    ("windows", "linux"),
    [
        (r"-IC:\ww\hello\t\src", "-I{}/work/t/src"),
        (r"-Ic:/ww/hello-other/t", "-I{}/C:/ww/hello-other/t"),
        ("/clang:-ffile-prefix-map=C:/ww/hello=..", "/clang:-ffile-prefix-map={}/work=.."),
        (r"/out:lib\a.lib", "/out:lib/a.lib"),
        (r"-imsvcC:\PYTHON\Include", "-imsvc{}/C:/Python/include"),
        ("/FoC:\\Python\\", "/Fo{}/C:/Python/"),
        ("/Zc:inline", "/Zc:inline"),
    ],
)
def test_paths_in_arguments_become_those_of_linux(paths, windows, linux):
    assert paths.existing(windows) == linux.format(paths.drives)


def test_paths_in_output_become_those_of_windows(paths):
    said = f"Note: including file: /.{paths.work}/t/a.h\n/.{paths.drives}/Z:/x.c(3): error"
    assert paths.to_windows(said.encode()) == (
        b"Note: including file: C:/ww/hello/t/a.h\nZ:/x.c(3): error"
    )


def test_a_need_has_the_same_path_as_when_it_is_rehearsed_by_itself(paths):
    (paths.drives / "C:/ww/need/t").mkdir(parents=True)
    of_need = handover.Paths(paths.drives, r"C:\ww\need\tmp")
    assert of_need.to_linux(r"C:\ww\need\t") == paths.to_linux(r"C:\ww\hello\t")
    assert (of_need.work / "t").is_dir()


def test_nvcc_preprocesses_without_the_toolsets_headers_that_setuptools_names():
    toolset = r"C:\VS\VC\Tools\MSVC\14.44\include"
    words = ["-E", "-D__CUDACC__", "-I", toolset, f"-I{toolset}", "-I", "mine", "a.cu"]
    assert cl.for_clang_cl(words, [])[-6:] == ["-E", "-D__CUDACC__", "-I", "mine", "--", "a.cu"]


def test_masm_that_llvm_lacks_is_written_out(llvm, tmp_path):
    source = "_TEXT segment\nlea r10,offset rows\nrows:\n  dd 3 dup(7 OR (($ - offset rows) SHL 8))\n_TEXT ends\nend\n"
    (tmp_path / "a.asm").write_text(handover.for_llvm_ml(source))
    subprocess.run([llvm / "llvm-ml64", "/c", "/Foa.obj", "a.asm"], cwd=tmp_path, check=True)
    relative_lea = "4c8d1500000000"
    assert (
        bytes.fromhex(f"{relative_lea} 07000000 07040000 07080000")
        in (tmp_path / "a.obj").read_bytes()
    )

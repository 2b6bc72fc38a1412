import random
import re
import subprocess
import zipfile
from contextlib import suppress
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from winwheels import binary
from winwheels.errors import UsageError
from winwheels.fetch import store
from winwheels.fetch.gather import gather
from winwheels.formats import cuda
from winwheels.formats.source import Source
from winwheels.system import process
from winwheels.tools import environment, wine


@pytest.mark.parametrize(
    "typed",
    [
        "8.6;9.0+PTX",
        "8.6 9.0+ptx",
        "sm_86,sm_90,compute_90",
        '"8.6; 9.0 + PTX;"',
        "86 90+PTX 8.6",
        "['8.6', '9.0+PTX']",
        "“8.6;9.0+PTX”",
        "86-real;90-real;90-virtual",
        "SM_86 Hopper+PTX",
    ],
)
def test_what_people_type_gives_the_same_flags(project, typed):
    assert project.ok("gencode", typed, "--cuda", "12.8").out.split() == [
        "-gencode=arch=compute_86,code=sm_86",
        "-gencode=arch=compute_90,code=sm_90",
        "-gencode=arch=compute_90,code=compute_90",
    ]


@pytest.mark.parametrize(
    ("typed", "toolkit", "codes"),
    [
        ("8.0;9.0a", "12.4", "sm_80 sm_90a"),
        ("9.0a(9.0)", "12.4", "sm_90a"),
        ("12.0f 100a", "12.9", "sm_100a sm_120f"),
        ("Ampere", "11.0", "sm_80"),
        ("blackwell+ptx", "13.0", "sm_100 sm_103 sm_120 compute_120"),
        ("all-major", "13.2", "sm_75 sm_80 sm_90 sm_100 sm_110 sm_120 compute_120"),
        ("ALL-MAJOR", "11.8", "sm_35 sm_50 sm_60 sm_70 sm_80 sm_90 compute_90"),
        ("8.6 10.7f", "13.5", "sm_86 sm_107f"),
        ("All", "13.0", "sm_75 sm_80 sm_86 sm_89 sm_90 sm_100 sm_103 sm_120"),
        ("8.9;9.0+newer", "12.4", "sm_89 sm_90 compute_90"),
        ("8.9;9.0+newer", "12.8", "sm_89 sm_90 sm_100 sm_120 compute_120"),
        ("Ampere + Newer + PTX", "11.8", "sm_80 sm_86 sm_90 compute_90"),
        ("12.0a+newer", "13.5", "sm_120a compute_120"),
    ],
)
def test_a_list_gives_these_targets(typed, toolkit, codes):
    assert [arch.code for arch in cuda.parse_archs(typed, toolkit)] == codes.split()


@pytest.mark.parametrize(
    ("typed", "toolkit", "said"),
    [
        ("8.0;8.6", "11.0", "'8.6' needs CUDA 11.1"),
        ("7.0;8.0", "13.0", "'7.0' was last in CUDA 12.9"),
        ("8.7;10.1+PTX", "13.0", "10.1 is now called 11.0"),
        ("10.7", "13.3", "'10.7' needs CUDA 13.4"),
        ("8.6", "14.0", "not a known toolkit"),
        ("12.0f", "12.8", "'12.0f' needs CUDA 12.9"),
        ("8.6a", "12.8", "sm_86a, which does not exist"),
        ("8,6", "12.8", "'8' is not a GPU architecture"),
        ("Ampre", "12.8", "Did you mean 'Ampere'?"),
        ("Pascal", "13.0", "cannot compile for Pascal"),
        ("native", "12.8", "depends on the machine"),
        ("8.6(8.0)", "12.8", "Write 8.6."),
        ("12.0 12.0f", "13.0", "cannot be in one binary"),
        ("", "12.8", "is empty"),
        ("+newer", "12.8", "'+newer' is not"),
        ("9.0+newer", "11.7", "'9.0' needs CUDA 11.8"),
        ("8.6=x", "12.8", "'8.6=x' is not"),
    ],
)
def test_an_entry_that_cannot_work_is_named(project, typed, toolkit, said):
    assert said in project.fails("gencode", typed, "--cuda", toolkit)


@pytest.mark.parametrize(
    ("toolkit", "is_noted"), [("13.5", False), ("13.9", True), ("13.10", True)]
)
def test_a_newer_minor_release_is_taken_as_the_last_known_one(project, toolkit, is_noted):
    result = project.ok("gencode", "8.6", "--cuda", toolkit)
    assert result.out == "-gencode=arch=compute_86,code=sm_86\n"
    assert ("is taken as 13.5" in result.err) == is_noted


@given(
    st.lists(
        st.text("0189.af+PTXsm_()-", min_size=1, max_size=8).filter(lambda e: e.strip("+") == e),
        min_size=1,
        max_size=4,
    )
)
def test_no_entry_is_dropped_in_silence(entries):
    try:
        together = set(cuda.parse_archs(";".join(entries), "12.9"))
    except UsageError:
        return
    for entry in entries:
        alone = set(cuda.parse_archs(entry, "12.9"))
        assert alone and alone <= together


# The hashes of NVIDIA's Windows wheels nvidia-cuda-crt and nvidia-cuda-nvcc.
WINDOWS_WHEELS = {
    "13.3.73": (
        "af04e75148db1f0eea30958f33a9ec5a5a2dc2afa99ca4323f9a93b840602ca5",
        "3d9da631bcac3dee49d1357b84cd05abe56aa3ccf76b05a7df8a80ef78addcb5",
    ),
    "13.4.92": (
        "12df5a6cae984e5fea929f20e26ac9d652720258673bb8c7d9b26d931b4d4554",
        "4e0f5af276baf0abb9f8305e3d4cf2c70eb0202f80b33be5e8fcefedf7226234",
    ),
    "13.5.37": (
        "30cded98a895e80586b4e233afd4e09e511205c767f1921a28710900a2399818",
        "2e33114ed3109eabfaa820cf8ddd534d0b98c47065f8390a56e6eaae04dcca31",
    ),
}


def file_of_toolkit(release, part, member):
    sha256 = dict(zip(("crt", "nvcc"), WINDOWS_WHEELS[release], strict=True))[part]
    wheel = f"nvidia_cuda_{part}-{release}-py3-none-win_amd64.whl"
    gather([Source(pypi=wheel, sha256=sha256)], offline=False)
    with zipfile.ZipFile(store.path_of(sha256)) as archive:
        return archive.read(f"nvidia/cu13/{member}")


@pytest.mark.builds
@pytest.mark.parametrize("release", WINDOWS_WHEELS)
def test_the_toolsets_are_those_that_nvidias_header_lets_pass(release):
    header = file_of_toolkit(release, "crt", "include/crt/host_config.h").decode()
    low, beyond = re.search(r"#if _MSC_VER < 19(\d\d) \|\| _MSC_VER >= 19(\d\d)", header).groups()
    toolkit = cuda.facts().toolkits[cuda.toolkit_version(release)]
    assert toolkit.toolsets == (f"14.{low}", f"14.{int(beyond) - 1}")


@pytest.mark.builds
def test_the_targets_are_those_of_nvcc_for_windows(tmp_path):
    with wine.windows(environment.bare(tmp_path, tmp_path)) as windows:
        for release in WINDOWS_WHEELS:
            nvcc = tmp_path / f"nvcc-{release}.exe"
            nvcc.write_bytes(file_of_toolkit(release, "nvcc", "bin/nvcc.exe"))
            manual = process.capture([*windows.launcher, nvcc, "--help"], env=windows.env).output
            accepted = set()
            for capability, suffix in product(cuda.facts().gpus, ("", "a", "f")):
                with suppress(UsageError):
                    (arch,) = cuda.parse_archs(capability + suffix, cuda.toolkit_version(release))
                    accepted.add(arch.code)
            assert accepted == set(re.findall(r"'(sm_\w+)'", manual)), release


@pytest.mark.builds
def test_the_table_is_nvccs_own(nvcc):
    listed = subprocess.run(
        [nvcc, "--list-gpu-code"], capture_output=True, text=True, check=True
    ).stdout.split()
    accepted = []
    for capability in cuda.facts().gpus:
        try:
            accepted.append(cuda.parse_archs(capability, "13.0")[0].code)
        except UsageError:
            assert f"sm_{capability.replace('.', '')}" not in listed
    assert sorted(accepted) == sorted(listed)


@pytest.mark.builds
def test_all_major_is_nvccs_own(tmp_path, nvcc):
    (tmp_path / "k.cu").touch()
    command = [nvcc, "--dryrun", "-arch=all-major", "-c", "k.cu"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert set(re.findall(r"kind=(\w+),sm=(\d+)", said)) == {
        ("ptx" if arch.ptx else "elf", f"{arch.major}{arch.minor}")
        for arch in cuda.parse_archs("all-major", "13.0")
    }


@pytest.mark.builds
@pytest.mark.parametrize("seed", range(6))
def test_nvcc_takes_every_list_and_makes_exactly_those_targets(tmp_path, seed, nvcc):
    chance = random.Random(seed)
    words = [
        c + s
        for c, gpu in cuda.facts().gpus.items()
        for s in ("", "a", "f")
        if not s or getattr(gpu, s)
    ]
    words += ["Ampere", "Blackwell", "compute_90", "compute_120f", "sm_100a"]
    while True:
        try:
            archs = cuda.parse_archs(
                " ".join(w + chance.choice(["", "+PTX"]) for w in chance.sample(words, 3)), "13.0"
            )
            break
        except UsageError:
            continue
    (tmp_path / "k.cu").write_text("__global__ void k() {}\n")
    subprocess.run([nvcc, "--fatbin", "k.cu", *cuda.gencode_flags(archs)], cwd=tmp_path, check=True)
    assert binary.read_path(tmp_path / "k.fatbin").gpu == set(archs)

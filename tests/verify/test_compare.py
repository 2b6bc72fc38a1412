"""Case W1: each way in which two builds differ is named, in real binaries."""

import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.binaries import Workshop, wheel

from winwheels.binary.span import Span
from winwheels.verify import judgement
from winwheels.verify.spots import in_file

builds = pytest.mark.builds


@pytest.fixture
def shop(llvm, tmp_path):
    return Workshop(llvm, tmp_path / "shop")


def spots(first, second):
    found = in_file(*(Span.of(io.BytesIO(data)) for data in (first, second)))
    return {place: values for place, *values in found}


def judged(folder, first, second):
    """`first` and `second` each write a wheel into the folder that they are given."""
    paths = []
    for name, make in (("1", first), ("2", second)):
        (folder / name).mkdir()
        paths.append(make(folder / name))
    return judgement.judge(*paths, scratch=folder / "tmp")


@builds
def test_a_different_time_stamp_of_a_dll_is_named(shop):
    one, other = (shop.dll("x.dll", more=[f"/timestamp:{time}"]) for time in (16, 32))
    assert spots(one, other) == {"header field TimeDateStamp": ["0x10", "0x20"]}


@builds
def test_a_different_path_of_the_pdb_is_named(shop):
    flags = ["/debug", "/timestamp:0"]
    paths = [r"C:\one\x.pdb", r"C:\two\x.pdb"]
    found = spots(*(shop.dll("x.dll", more=[*flags, f"/pdbaltpath:{path}"]) for path in paths))
    assert found.pop("debug directory field PDB path") == [f'"{path}"' for path in paths]
    assert set(found) <= {"debug directory field PDB GUID and age"}


@builds
def test_a_library_is_compared_down_to_the_section_and_the_header_field(shop):
    def library(text, *order):
        shop.object("same", "int same;", "-mno-incremental-linker-compatible")
        code = f'__attribute__((section(".a_long_name"))) const char text[] = "{text}";'
        shop.object("x", code, "-mno-incremental-linker-compatible")
        return shop.library("x.lib", *(order or ["same.obj", "x.obj"]))

    one = library("made in one")
    assert spots(one, library("made in another")) == {
        "member x.obj, section .a_long_name, byte 0x8": ['"made in one"', '"made in another"']
    }
    assert sorted(spots(one, library("made in one", "x.obj", "same.obj"))["order of members"]) == [
        "same.obj",
        "x.obj",
    ]
    assert spots(one, library("made in one", "x.obj")) == {"member same.obj": ["present", "absent"]}
    at = one.index(b"x.obj/") + 16
    dated = one[:at] + b"1700000000" + one[at + 10 :]
    stamped = dated[: at + 48] + b"\x07" + dated[at + 49 :]
    assert spots(one, stamped) == {
        "member x.obj, archive header field time": ['"0"', '"1700000000"'],
        "member x.obj, header field TimeDateStamp": ["0x0", "0x7"],
    }


@builds
def test_any_change_to_a_binary_is_found_whatever_it_breaks(shop):
    samples = [shop.dll("x.dll", more=["/debug"]), shop.library("x.lib", "body.obj")]

    @given(st.sampled_from(samples), st.integers(0, 4000), st.integers(0, 255), st.booleans())
    def check(data, at, flip, swap):
        at %= len(data)
        other = data[:at] + (bytes([data[at] ^ flip]) + data[at + 1 :] if flip else b"")
        assert spots(*((other, data) if swap else (data, other)))

    check()


def zipped(*members):
    def make(folder):
        with zipfile.ZipFile(folder / "x.whl", "w") as archive:
            for name, year, mode in members:
                info = zipfile.ZipInfo(name, (year, 1, 2, 3, 4, 6))
                info.external_attr = mode << 16
                archive.writestr(info, "text")
        return folder / "x.whl"

    return make


A, B = ("a", 1980, 0o644), ("b", 1980, 0o644)


@pytest.mark.parametrize(
    ("members", "found"),
    [
        ([A, ("b", 2030, 0o644)], ("b", "zip field time", "1980-01-02 03:04:06", "2030-01-02 03:04:06")),
        ([A, ("b", 1980, 0o600)], ("b", "zip field mode", "644, attributes 0x0", "600, attributes 0x0")),
        ([B, A], ("the zip file itself", "order of members", "a", "b")),
        ([A], ("b", "", "present", "absent")),
    ],
)  # fmt: skip
def test_the_zip_files_own_fields_are_compared(tmp_path, members, found):
    verdict = judged(tmp_path, zipped(A, B), zipped(*members))
    assert not verdict.identical and verdict.differences == [judgement.Difference(*found)]


def test_a_difference_deep_in_a_large_member_and_a_long_list_cut_short(tmp_path):
    def make(word):
        members = {f"x/{number:02}.txt": f"{word}\n" for number in range(30)}
        members["large.h"] = "// line\n" * 300_000 + f"built by {word}\n"
        return lambda folder: wheel(folder, members)

    verdict = judged(tmp_path, make("one"), make("other"))
    assert verdict.differences[0] == judgement.Difference(
        "large.h", "line 300001", '"built by one"', '"built by other"'
    )
    assert (len(verdict.members), len(verdict.differences), verdict.complete) == (31, 20, False)
    assert judgement.failure(verdict, []).cause.endswith("and more")
    assert list((tmp_path / "tmp").iterdir()) == []

import hashlib
import io
import random
import subprocess
import sys
import tomllib
import zipfile

import pytest
from support.project import CHECKOUT

from winwheels.formats.lock import read_lock
from winwheels.wheel import pack, zip_writer

WORDS = [f"word{number}" for number in range(5000)]
MEMBERS = {
    "a/empty": b"",
    "a/noise": random.Random(1).randbytes(3000),
    "a/täxt 测试": " ".join(random.Random(2).choices(WORDS, k=300_000)).encode(),
    "a-1.dist-info/METADATA": b"Name: a\n",
}
# The same with every Python, on every host and on every processor.
PACKED = "bd646f97553e5a9db6320c85329ffa0e7b8c2d8becf14bede44bb8eee610e4c9"


@pytest.fixture
def content(tmp_path):
    for name, data in MEMBERS.items():
        (tmp_path / "content" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "content" / name).write_bytes(data)
    return tmp_path / "content"


@pytest.mark.parametrize("threads", [1, 5])
def test_the_bytes_do_not_depend_on_the_machine(content, tmp_path, threads):
    pack.pack(content, tmp_path / "a.whl", threads)
    with zipfile.ZipFile(tmp_path / "a.whl") as archive:
        assert {name: archive.read(name) for name in MEMBERS} == MEMBERS
    assert hashlib.sha256((tmp_path / "a.whl").read_bytes()).hexdigest() == PACKED


def test_the_bytes_do_not_depend_on_the_zlib_of_python(content, tmp_path):
    code = """if True:
        import sys, pathlib, zlib_ng.zlib_ng
        sys.modules["zlib"] = zlib_ng.zlib_ng
        from winwheels.wheel.pack import pack
        pack(*map(pathlib.Path, sys.argv[1:]), 2)
    """
    subprocess.run([sys.executable, "-c", code, content, tmp_path / "a.whl"], check=True)
    assert hashlib.sha256((tmp_path / "a.whl").read_bytes()).hexdigest() == PACKED


def test_a_rehearsal_compresses_with_the_same_release():
    dependencies = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"][
        "dependencies"
    ]
    (pin,) = (line for line in dependencies if line.startswith("zlib-ng=="))
    assert pin in read_lock(CHECKOUT / "toolchains/rehearsal.lock").sets["winwheels"].wants


@pytest.mark.parametrize(("large_from", "count"), [(100, 5), (1 << 31, 70_000)])
def test_large_members_and_many_members_take_zip64(monkeypatch, large_from, count):
    monkeypatch.setattr(zip_writer, "_ZIP64_FROM", large_from)
    members = {str(number): b"x" * 50 * number if number < 5 else b"" for number in range(count)}
    file = io.BytesIO()
    zip_writer.write_zip(file, ((n, len(d), [d] if d else []) for n, d in members.items()), 2)
    assert b"PK\6\6" in file.getvalue()[-200:]
    with zipfile.ZipFile(file) as archive:
        assert archive.namelist() == list(members)
        assert [archive.read(name) for name in "01234"] == list(members.values())[:5]

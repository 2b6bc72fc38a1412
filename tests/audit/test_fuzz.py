"""Seeded mutations of real files: every parser gives a result or a refusal, and nothing else."""

import io
import os
import random
import struct
from collections import Counter

import pytest
from support.binaries import Workshop, wheel

from winwheels import binary
from winwheels.audit import inspection
from winwheels.audit.package import read_package
from winwheels.binary.span import Corrupt
from winwheels.errors import UnreadableError

pytestmark = pytest.mark.builds
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1000"))
EDGES = [
    bytes(4),
    b"\xff" * 4,
    b"\xff\xff\xff\x7f",
    b"\x00\x00\x00\x80",
    b"\x01\0\0\0",
    b"9999",
    b"/123",
]


def mutations(data):
    chance = random.Random(0)
    for _ in range(ROUNDS):
        mutant = bytearray(data)
        for _ in range(chance.randint(1, 6)):
            at, new = (
                chance.randrange(len(data)),
                chance.choice([*EDGES, chance.randbytes(1), chance.randbytes(2)]),
            )
            mutant[at : at + len(new)] = new
        yield bytes(mutant[: chance.randrange(len(data))] if chance.random() < 0.1 else mutant)


@pytest.fixture(scope="module")
def samples(llvm, tmp_path_factory):
    make = Workshop(llvm, tmp_path_factory.mktemp("samples"))
    entry = struct.pack("<H2xIQ12xI8xQ16x", 2, 64, 8, 86, 0) + bytes(8)
    fatbin = b"\x50\xed\x55\xba" + struct.pack("<HHQ", 1, 16, len(entry)) + entry
    code = f'__attribute__((section(".nv_fatb"))) char gpu[] = {{{",".join(map(str, fatbin))}}};\n#pragma comment(lib, "msvcrt")\n'
    coff = make.object("an_object_with_a_long_name", code)
    make.run("clang", "-c", "an_object_with_a_long_name.c", "-o", "elf.o")
    imports = {"a.dll": ["g", "h @2 NONAME"], "b.dll": ["i"]}
    return {
        "pe": make.dll(
            "x.dll",
            imports=imports,
            delay=["b.dll"],
            more=[coff, make.version_resource(1, 2, 3, 4), "/filealign:16"],
        ),
        "archive": make.library("x.lib", coff, make.import_library("c.dll", ["f"])),
        "elf": (make.folder / "elf.o").read_bytes(),
        "fatbin": fatbin * 2,
    }


@pytest.mark.parametrize("kind", ["pe", "archive", "elf", "fatbin"])
def test_binaries(samples, kind):
    assert [arch.code for arch in binary.read(io.BytesIO(samples[kind])).gpu] == ["sm_86"]
    outcomes = Counter()
    for mutant in mutations(samples[kind]):
        try:
            outcomes[bool(binary.read(io.BytesIO(mutant)).kind)] += 1
        except Corrupt:
            outcomes[False] += 1
    assert outcomes[True] and outcomes[False]


@pytest.mark.parametrize(
    "part", ["zip", "x-1.dist-info/RECORD", "x-1.dist-info/METADATA", "x/a.dll"]
)
def test_wheels(samples, tmp_path, part):
    members = {"x/a.dll": samples["pe"], "x/a.cmake": 'INTERFACE_A "b"'}
    path = wheel(tmp_path, members)
    original = (
        path.read_bytes()
        if part == "zip"
        else members.get(part) or read_package(path).texts[part].encode()
    )
    noticed = 0
    for mutant in list(mutations(original))[::4]:
        path.write_bytes(mutant) if part == "zip" else wheel(
            tmp_path, members, after_record={part: mutant}
        )
        try:
            result = inspection.inspect([read_package(path)])
            noticed += inspection.as_json(result)["ok"] is False and bool(
                list(inspection.describe(result.packages[0]))
            )
        except UnreadableError:
            noticed += 1
    assert noticed > ROUNDS // 8

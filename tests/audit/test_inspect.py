import io
import re
import subprocess

import pytest
from support.binaries import Workshop, wheel

from winwheels import binary
from winwheels.audit.package import read_package
from winwheels.binary import pe

pytestmark = pytest.mark.builds


@pytest.fixture
def make(project, llvm):
    return Workshop(llvm, project.root / "workshop")


def found(project, *files):
    """The codes and subjects of all findings, and the text that a person gets."""
    result = project.run("inspect", *files, "--json")
    findings = result.json["findings"]
    assert result.code == any(one["severity"] == "error" for one in findings)
    assert all(one["fix"] for one in findings)
    return sorted((one["code"], one["subject"]) for one in findings), project.run(
        "inspect", *files
    ).out


def test_a_sound_wheel_is_clean(project, make):
    imports = {
        "B.DLL": ["f", "g @1 NONAME"],
        "KERNEL32.dll": ["Sleep"],
        "python312.dll": ["Py_Main"],
        "VCRUNTIME140.dll": ["x"],
    }
    members = {
        "x/a.cp312-win_amd64.pyd": make.dll("a.pyd", imports=imports),
        "x.libs/b.dll": make.dll("b.dll"),
    }
    assert found(project, wheel(project.folder, members))[0] == []


@pytest.mark.parametrize(
    "dll", ["libomp140.x86_64.dll", "msvcp140d.dll", "ucrtbased.dll", "vcruntime140_1d.dll"]
)
def test_a_runtime_that_may_not_be_shipped_is_an_error_wherever_a_copy_lies(
    project, make, monkeypatch, dll
):
    copy = make.dll(dll)
    monkeypatch.setenv("PATH", str(project.write(f"System32/{dll}", copy).parent))
    members = {"x/fbgemm.dll": make.dll("fbgemm.dll", exports=["g"], imports={dll: ["f"]})}
    for shipped in ({}, {f"x/{dll}": copy}):
        assert found(project, wheel(project.folder, members | shipped))[0] == [
            ("runtime-not-redistributable", dll)
        ]


@pytest.mark.parametrize(("delay", "code"), [([], "missing-dll"), (["c.dll"], "missing-delay-dll")])
def test_the_chain_is_drawn_down_to_what_is_missing(project, make, delay, code):
    members = {
        "x/a.pyd": make.dll("a.pyd", ["i"], {"b.dll": ["g"]}),
        "x/b.dll": make.dll("b.dll", ["g"], {"c.dll": ["f"]}, delay),
    }
    first = wheel(project.folder, members)
    codes, text = found(project, first)
    assert codes == [(code, "c.dll")]
    assert "    x/a.pyd\n    `-- x/b.dll\n        `-- c.dll  (missing)\n" in text
    assert (
        found(
            project,
            first,
            wheel(project.folder, {"y/c.dll": make.dll("c.dll")}, "y-1-py3-none-win_amd64.whl"),
        )[0]
        == []
    )


def test_a_dll_on_its_own_finds_its_neighbours(project, make):
    path = project.write("a.dll", make.dll("a.dll", ["g"], {"b.dll": ["f"], "msvcp140.dll": ["m"]}))
    assert found(project, path)[0] == [
        ("missing-dll", "b.dll"),
        ("runtime-not-shipped", "msvcp140.dll"),
    ]
    project.write("B.dll", make.dll("b.dll"))
    assert found(project, path)[0] == [("runtime-not-shipped", "msvcp140.dll")]


@pytest.mark.parametrize(
    ("linker", "runtime", "bad"), [(40, 28, True), (40, 44, False), (29, 28, False)]
)
def test_new_code_on_an_old_runtime_is_an_error(project, make, linker, runtime, bad):
    members = {
        "x/a.pyd": make.dll("a.pyd", ["g"], {"msvcp140.dll": ["f"]}, linker=bytes([14, linker])),
        "x/msvcp140.dll": make.dll("msvcp140.dll", more=[make.version_resource(14, runtime, 1, 0)]),
    }
    codes, text = found(project, wheel(project.folder, members))
    code = "runtime-too-old" if bad else "old-runtime-shipped"
    assert codes == [(code, "msvcp140.dll")] * (runtime < 40)
    assert ("toolset 14.40, and x/msvcp140.dll is version 14.28.1.0" in text) == bad


def test_each_symbol_is_checked(project, make):
    members = {
        "x/a.pyd": make.dll("a.pyd", ["i"], {"b.dll": ["f", "g", "h @9 NONAME"]}),
        "x/b.dll": make.dll("b.dll", ["f"]),
    }
    codes, text = found(project, wheel(project.folder, members))
    assert codes == [("missing-symbol", "b.dll")] and "b.dll: no g, ordinal 9" in text


def test_each_wrong_binary_is_named_for_what_it_is(project, make, llvm):
    members = {
        f"x/{machine}.dll": make.dll("m.dll", machine=machine) for machine in ("x86", "arm64")
    }
    members |= {
        "x/elf.pyd": (llvm / "ccache").read_bytes(),
        "x/cut.dll": make.dll("c.dll")[:700],
        "x/text.dll": "real.dll",
    }
    codes, text = found(project, wheel(project.folder, members))
    assert [code for code, _ in codes] == ["corrupt-binary"] * 2 + ["wrong-machine"] * 2
    for said in (
        "x86.dll: DLL for x86",
        "arm64.dll: DLL for ARM64",
        "elf.pyd: ELF file for Linux",
        "cut.dll: it is cut off",
    ):
        assert said in text


@pytest.mark.parametrize("tag", ["cp312-cp312", "cp311-abi3", "py3-none"])
def test_the_python_dll_must_be_the_tags(project, make, tag):
    members = {
        "x/a.pyd": make.dll("a.pyd", imports={"python311.dll": ["P"]}),
        "x/b.pyd": make.dll("b.pyd", imports={"python3.dll": ["Py_Main"]}),
    }
    assert found(project, wheel(project.folder, members, f"x-1-{tag}-win_amd64.whl"))[0] == [
        ("python-mismatch", "x/a.pyd")
    ]


def test_an_abi3_wheel_has_only_the_symbols_of_its_oldest_python(project, make):
    symbols = ["PyLong_FromLong", "PyExc_EncodingWarning", "PyErr_GetRaisedException", "_PyOdd"]
    members = {"x/a.pyd": make.dll("a.pyd", imports={"python3.dll": symbols})}

    def lacking(tag):
        path = wheel(project.folder, members, f"x-1-{tag}-win_amd64.whl")
        findings = project.run("inspect", path, "--json").json["findings"]
        assert all((f["code"], f["severity"]) == ("abi3-symbol", "error") for f in findings)
        return {line.partition(":")[0] for f in findings for line in f["detail"]}

    assert lacking("cp39.cp312-abi3") == set(symbols[1:])
    assert lacking("cp310-abi3") == set(symbols[2:])
    assert lacking("cp312-abi3") == {"_PyOdd"}
    assert lacking("cp312-cp312") == set()


def test_a_module_has_a_name_that_windows_imports(project, make):
    module = make.dll("m.pyd", ["PyInit_m"])
    bad = ["a/m.abi3.pyd", "b/m.abi3.so", "c/m.dll", "d/m.cp312-mingw_x86_64.pyd"]
    members = dict.fromkeys([*bad, "e/m.pyd", "f/m.cp312-win_amd64.pyd", "g/other.dll"], module)
    codes, _ = found(project, wheel(project.folder, members))
    assert codes == [("bad-module-name", member) for member in bad]


def test_a_dll_in_a_folder_that_nothing_adds_is_named(project, make):
    members = {
        "x/a.pyd": make.dll("a.pyd", ["i"], {"core.dll": ["f"]}),
        "bin/core.dll": make.dll("core.dll"),
    }
    for more, codes in (
        ({"x/__init__.py": "from . import a"}, [("dll-out-of-reach", "bin/core.dll")]),
        ({"x/__init__.py": "os.add_dll_directory(folder)"}, []),
        ({"x/core.dll": members["bin/core.dll"]}, []),
    ):
        assert found(project, wheel(project.folder, members | more))[0] == codes


def test_the_advice_on_a_missing_runtime_fits_its_compiler(project, make):
    imports = {"libstdc++-6.dll": ["a"], "msvcp140.dll": ["b"], "libomp.dll": ["c"]}
    path = wheel(project.folder, {"x/a.pyd": make.dll("a.pyd", imports=imports)})
    fixes = {
        f["subject"]: f["fix"] for f in project.run("inspect", path, "--json").json["findings"]
    }
    assert [dll for dll in imports if "redistributable" in fixes[dll]] == ["msvcp140.dll"]
    assert "-static" in fixes["libstdc++-6.dll"]


def test_two_openmp_runtimes(project, make):
    members = {f"x/{dll}": make.dll(dll) for dll in ("libiomp5md.dll", "vcomp140.dll")}
    members["x/LICENSE.txt"] = "Intel End User License Agreement for Developer Tools"
    members["x/a.pyd"] = make.dll("a.pyd", ["i"], {"libiomp5md.dll": ["f"]})
    assert found(project, wheel(project.folder, members))[0] == []
    members["x/b.pyd"] = make.dll("b.pyd", ["i"], {"vcomp140.dll": ["f"]})
    assert found(project, wheel(project.folder, members))[0] == [("two-openmp", "libiomp5md vcomp")]


def test_the_member_with_another_c_runtime_is_named(project, make):
    def built(name, runtime):
        return make.object(
            name, f'#pragma detect_mismatch("RuntimeLibrary", "{runtime}")\nint {name};'
        )

    objects = [built("a", "MD_DynamicRelease"), built("b", "MD_DynamicRelease")]
    assert (
        found(
            project,
            project.write(
                "x.lib", make.library("x.lib", *objects, make.import_library("b.dll", ["f"]))
            ),
        )[0]
        == []
    )
    codes, text = found(
        project,
        project.write(
            "x.lib",
            make.library("x.lib", *objects, built("fbgemm_with_a_long_name", "MT_StaticRelease")),
        ),
    )
    assert (
        codes == [("mixed-runtimes", "x.lib(fbgemm_with_a_long_name.obj)")]
        and "built with /MT, against /MD" in text
    )


def test_the_room_under_the_export_and_archive_limits_is_reported(project, make):
    codes, text = found(
        project, project.write("big.dll", make.dll("big.dll", [f"f{n}" for n in range(62_000)]))
    )
    assert codes == [("export-limit", "big.dll")] and "62,000 of 65,535 exports, 3,535 left" in text
    with pytest.raises(AssertionError) as refusal:
        make.dll("big.dll", [f"f{n}" for n in range(66_000)])
    assert "65,535 exports" in project.ok("explain", project.write("log", str(refusal.value))).out

    size = 4_000_000_000
    with project.write("big.lib", b"!<arch>\n" + b"pad/".ljust(48) + b"%-10d`\n" % size).open(
        "r+b"
    ) as sparse:
        sparse.truncate(68 + size)
    codes, text = found(project, "big.lib")
    assert codes == [("archive-limit", "big.lib")] and "3.7 GiB of 4 GiB" in text


def test_our_reader_agrees_with_llvms(project, make, llvm):
    runtime = llvm.parent / "x86_64-w64-mingw32/lib/libstdc++-6.dll"
    ours = project.run("inspect", runtime, "--json").json["files"][0]["binaries"][runtime.name]
    theirs = make.run("llvm-readobj", "--coff-imports", "--coff-exports", runtime)
    assert ours["exports"] == theirs.count("Export {") > 5000
    assert ours["imports"] == sorted(set(re.findall(r"Import \{\n  Name: (.*)", theirs)))


def test_gpu_code_is_read_and_compared_with_the_request(project, make, nvcc):
    flags = project.ok("gencode", "8.0;9.0a;10.0a", "--cuda", "13.0").out.split()
    project.write("k.cu", "__global__ void k() {}\n")
    subprocess.run([nvcc, "--fatbin", "k.cu", *flags], check=True)
    subprocess.run([nvcc, "-c", "k.cu", "-gencode=arch=compute_90,code=compute_90"], check=True)
    embed = (
        f'__asm__(".section .nv_fatb,\\"dr\\"\\n.incbin \\"{project.folder}/k.fatbin\\"\\n.text");'
    )
    path = project.write("k.dll", make.dll("k.dll", more=[make.object("gpu", embed)]))

    def gpu(file):
        return next(
            iter(project.run("inspect", file, "--json").json["files"][0]["binaries"].values())
        )["gpu"]

    assert gpu(path)["targets"] == ["sm_80", "sm_90a", "sm_100a"]
    assert (gpu(path)["native"], gpu(path)["ptx"]) == (["8.0", "8.6", "8.9", "9.0", "10.0"], [])
    assert {"7.5", "10.3", "12.0"} <= set(gpu(path)["none"])
    assert (gpu("k.o")["native"], gpu("k.o")["ptx"]) == (
        [],
        ["9.0", "10.0", "10.3", "10.7", "12.0"],
    )
    assert found(project, path, "--cuda-arch", "8.0+PTX;9.0a;10.3")[0] == [
        ("gpu-target-missing", "compute_80"),
        ("gpu-target-missing", "sm_103"),
    ]


def test_a_large_dll_reads_the_same_in_a_wheel_as_on_its_own(project, make):
    code = make.object("large", '__asm__(".text\\n.fill 40000000, 1, 0x90");')
    data = make.dll("a.dll", ["f", "g"], {"kernel32.dll": ["Sleep"]}, more=[code, "/opt:noref"])
    path = wheel(project.folder, {"a.dll": data})
    assert len(pe.code_range(data[:4096], len(data))) > 40_000_000
    assert read_package(path).binaries["a.dll"] == binary.read(io.BytesIO(data))
    assert found(project, path)[0] == []

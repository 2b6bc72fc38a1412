"""`inspect --env`, on a Windows disk laid out in a folder, with really compiled binaries."""

import sys
import zipfile

import pytest
from support.binaries import Workshop, findings, wheel

pytestmark = pytest.mark.builds
NEW = bytes([14, 44])


class Disk:
    def __init__(self, project, make):
        self.project, self.make = project, make
        self.python = project.write("C/Python/python.exe", make.dll("python.exe"))
        project.write("C/Python/python312.dll", make.dll("python312.dll", ["Py_Main"]))
        project.write("C/WINDOWS/system32/kernel32.dll", "never read")
        self.site = project.folder / "C/Python/lib/site-packages"

    def install(self, name, members, metadata=""):
        path = wheel(self.project.folder, members, f"{name}-1-py3-none-any.whl", metadata)
        with zipfile.ZipFile(path) as archive:
            archive.extractall(self.site)

    def versioned(self, name, *version, exports=("f",)):
        return self.make.dll(name, exports, more=[self.make.version_resource(*version, 0, 0)])

    def module(self, dll, symbol="f", **options):
        return self.make.dll(
            "m.pyd", ["i"], {dll: [symbol], "python312.dll": ["Py_Main"]}, **options
        )

    def findings(self, *modules):
        flags = [word for module in modules for word in ("--import", module)]
        return findings(self.project, "--env", self.python, *flags)


@pytest.fixture
def disk(project, llvm):
    return Disk(project, Workshop(llvm, project.root / "workshop"))


def test_the_order_of_imports_decides_which_runtime_is_loaded(project, disk):
    disk.install(
        "qt",
        {
            "qt/m.pyd": disk.module("msvcp140.dll"),
            "qt/msvcp140.dll": disk.versioned("msvcp140.dll", 14, 26),
        },
    )
    disk.install("torch", {"torch/m.pyd": disk.module("msvcp140.dll", linker=NEW)})
    risk = ("warning", "old-runtime-shipped", "msvcp140.dll")
    assert disk.findings("torch") == [("error", "runtime-not-shipped", "msvcp140.dll"), risk]
    project.write("C/WINDOWS/system32/MSVCP140.dll", disk.versioned("msvcp140.dll", 14, 44))
    assert disk.findings() == disk.findings("torch", "qt") == [risk]
    assert disk.findings("qt", "torch") == [("error", "runtime-too-old", "msvcp140.dll"), risk]
    said = project.run("inspect", "--env", "C/Python", "--import", "qt", "--import", "torch").out
    assert "torch/m.pyd is from toolset 14.44, and qt/msvcp140.dll (qt-1) is version 14.26" in said


def test_an_older_copy_beside_python_shadows_the_packages_own(project, disk):
    members = {
        "x/m.pyd": disk.module("z.dll", "g"),
        "x.libs/z.dll": disk.versioned("z.dll", 2, 0, exports="fg"),
    }
    disk.install("x", members)
    assert disk.findings("x") == []
    project.write("C/Python/z.dll", disk.versioned("z.dll", 1, 9, exports="fg"))
    assert disk.findings("x") == [("warning", "shadowed-dll", "z.dll")]
    project.write("C/Python/z.dll", disk.versioned("z.dll", 1, 0))
    assert disk.findings("x") == [("error", "missing-symbol", "z.dll")]
    assert (
        "z.dll (Python), version 1.0.0.0, is loaded in place of x.libs/z.dll"
        in project.run("inspect", "--env", disk.python).out
    )


def test_an_import_takes_in_its_dependencies_and_nothing_else(disk):
    disk.install(
        "broken",
        {"broken/m.pyd": disk.module("gone.dll"), "broken/sound.pyd": disk.module("kernel32.dll")},
    )
    disk.install("pure", {"pure.py": "raise SystemExit(9)"}, "Requires-Dist: Broken>=1\n")
    disk.install("apart", {"apart/gone.dll": disk.make.dll("gone.dll")})
    gone = [("error", "missing-dll", "gone.dll")]
    assert disk.findings("pure") == disk.findings("broken.m") == disk.findings() == gone
    assert disk.findings("apart") == []
    assert disk.findings("broken.sound") == [("warning", "missing-dll", "gone.dll")]


def test_a_virtual_environment_uses_its_base_python(project, disk):
    project.write("C/env/pyvenv.cfg", "\ufeffhome = C:\\python\r\nversion = 3.12.4\r\n")
    disk.python = project.write("C/env/Scripts/python.exe", disk.python.read_bytes())
    disk.site = project.folder / "C/env/Lib/site-packages"
    new_call = disk.make.dll("m.pyd", imports={"python312.dll": ["Py_New"]})
    disk.install("x", {"x/a.pyd": new_call, "x/b.cp311-win_amd64.pyd": disk.make.dll("b.pyd")})
    assert disk.findings() == [
        ("error", "missing-symbol", "python312.dll"),
        ("error", "python-mismatch", "x/b.cp311-win_amd64.pyd"),
    ]


def test_packages_in_the_user_site_and_behind_pth_files_are_found(project, disk):
    home = "C/Users/me"
    for name in ("python.exe", "python312.dll"):
        project.write(f"{home}/Python/{name}", disk.python.with_name(name).read_bytes())
    disk.python = project.folder / home / "Python/python.exe"
    for name, dll, site in (
        ("a", "hidden.dll", f"{home}/Python/Lib/site-packages"),
        ("a", "user.dll", f"{home}/AppData/Roaming/Python/Python312/site-packages"),
        ("b", "absolute.dll", "C/Shared packages"),
        ("c", "relative.dll", f"{home}/Python/Lib/more"),
        ("d", "other-python.dll", f"{home}/AppData/Roaming/Python/Python311/site-packages"),
    ):
        disk.site = project.folder / site
        disk.install(name, {f"{name}/m.pyd": disk.module(dll)})
    lines = ["# a comment", "import sys", "C:\\shared packages", "..\\more", "gone", "x" * 5000]
    project.write(f"{home}/Python/Lib/site-packages/x.pth", "\r\n".join(lines).encode("utf-8-sig"))
    assert [dll for _, _, dll in disk.findings()] == ["absolute.dll", "relative.dll", "user.dll"]

    project.write(f"{home}/env/pyvenv.cfg", "home = C:\\Users\\me\\Python\n")
    project.write(f"{home}/env/Lib/site-packages/empty.pth", "")
    disk.python = project.write(f"{home}/env/Scripts/python.exe", disk.python.read_bytes())
    assert disk.findings() == []


def test_a_file_that_is_gone_is_named(project, disk):
    module = disk.module("kernel32.dll")
    disk.install("x", {"x/__init__.py": "", "x/a.pyd": module, "x/b.pyd": module, "x/c.py": ""})
    (disk.site / "x/c.py").unlink()
    assert disk.findings() == [("warning", "missing-file", "x/c.py")]
    (disk.site / "x/a.pyd").unlink()
    assert disk.findings("x.b") == [("warning", "missing-file", "x/a.pyd")]
    (disk.site / "x/b.pyd").unlink()
    assert disk.findings() == disk.findings("x") == [("error", "missing-file", "x/a.pyd")]


def test_a_folder_here_comes_before_a_program_on_path(project, disk):
    project.write("env/python.exe", disk.python.read_bytes())
    project.write("env/Lib/site-packages/empty.pth", "")
    assert findings(project, "--env", "env") == []


def test_what_is_no_environment_or_module_is_refused(project, disk):
    disk.install("torch", {"torch/__init__.py": ""})
    for words, said in (
        (["--env", disk.python, "--import", "Torch"], "Did you mean 'torch'?"),
        (["--env", sys.executable], "is not a program for Windows"),
        (["--env", "C"], "has no python.exe"),
        (["--env", "nowhere"], "does not exist"),
        (["--import", "torch"], "Add --env"),
        (["--env", disk.python, "a.whl"], "neither files"),
        ([], "needs a FILE"),
    ):
        assert said in project.fails("inspect", *words)


def test_an_extension_for_another_torch_is_named_though_it_declares_none(project, disk):
    disk.install("torch", {"torch/lib/c10.dll": disk.make.dll("c10.dll", ["now"])})
    disk.install("fits", {"fits/m.pyd": disk.module("c10.dll", "now")})
    disk.install("older", {"older/m.pyd": disk.module("c10.dll", "gone")})
    disk.install("for_gpu", {"for_gpu/m.pyd": disk.module("c10_cuda.dll")})
    found = project.run("inspect", "--env", disk.python, "--json").json["findings"]
    assert [(one["file"], one["code"], one["severity"]) for one in found] == [
        ("for_gpu-1", "missing-dll", "error"),
        ("older-1", "missing-symbol", "error"),
    ]
    assert all("built for another torch than 1: " in one["message"] for one in found)

"""Signing with the real osslsigncode, and a certificate that is made for the test."""

import json
import shutil
import subprocess
import zipfile

import pytest
from support import sources
from support.binaries import Workshop, wheel

from winwheels.binary import authenticode
from winwheels.errors import CommandError
from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.system import files
from winwheels.system.machine import this_machine
from winwheels.tools import kits
from winwheels.verify import judgement
from winwheels.wheel import signing

PASSWORD = "s3 #cr\\et"
COMMAND = f"osslsigncode sign -pkcs12 key.p12 -pass '{PASSWORD}' -in {{file}} -out {{signed}}"
builds = pytest.mark.builds


def make_certificate():
    subject = ["-subj", "/CN=winwheels test", "-addext", "extendedKeyUsage=codeSigning"]
    for words in (
        ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "k", "-out", "ca.pem", *subject],
        ["pkcs12", "-export", "-inkey", "k", "-in", "ca.pem", "-out", "key.p12", "-passout", "stdin"],
    ):  # fmt: skip
        subprocess.run(
            ["openssl", *words], input=PASSWORD.encode(), check=True, capture_output=True
        )


@pytest.fixture
def signer(project, monkeypatch):
    if not shutil.which("osslsigncode"):
        pytest.skip("not run: needs osslsigncode")
    make_certificate()
    monkeypatch.setenv("WINWHEELS_SIGN", COMMAND)


def is_accepted(path):
    words = ["osslsigncode", "verify", "-CAfile", "ca.pem", "-in", path]
    return subprocess.run(words, capture_output=True, check=False).returncode == 0


@builds
def test_a_signed_release_passes_its_tests_and_verify(project, signer, monkeypatch):
    more = "add_executable(tool tool.c)\ninstall(TARGETS tool DESTINATION lib)\n"
    source = sources.with_cmake(more) | {"tool.c": "int main(void) { return 0; }\n"}
    project.recipe(source, top='build = "cmake"')
    project.patch(sources.FIX)
    project.write("recipes/hello/smoke/test_add.py", sources.SMOKE)
    project.write("release.toml", 'wheels = [{ recipe = "hello" }]')

    monkeypatch.setenv("WINWHEELS_SIGN", COMMAND.replace(PASSWORD, f"{PASSWORD}!"))
    refused = project.run("release", "--verbose")
    assert refused.code == 1 and "says that the password is wrong" in refused.err
    assert not list(project.folder.glob("artifacts/hello*"))
    project.ok("report", "--out", "artifacts/report.md")

    monkeypatch.setenv("WINWHEELS_SIGN", COMMAND)
    released = project.ok("release", "--verbose")
    assert "signed 2 binaries" in released.err and "1 passed" in released.err
    (path,) = project.folder.glob("artifacts/*.whl")
    with zipfile.ZipFile(path) as archive:
        archive.extractall("site")
    signed = ["hello/lib/hello.dll", "hello/lib/tool.exe"]
    assert all(is_accepted(f"site/{name}") for name in signed)
    manifest = json.loads(path.with_suffix(".manifest.json").read_text())
    assert list(manifest["wheel"]["signed"]) == signed
    kept = [path for top in (project.work, project.folder) for path in top.rglob("*")]
    secret = PASSWORD[:6]
    assert [path for path in kept if path.is_file() and secret.encode() in path.read_bytes()] == []
    assert secret not in str((refused, released))

    assert project.run("info", "wheel:hello").code == 0
    make_certificate()
    assert "WINWHEELS_SIGN" in project.run("info", "wheel:hello").out

    monkeypatch.delenv("WINWHEELS_SIGN")  # to verify takes no key
    verdict = project.ok("verify:hello", "--json").json
    assert verdict["identical"] and verdict["signed"] == signed
    project.ok("forget", "wheel:hello")
    assert "is signed, and this wheel of the same name is not" in project.fails("build:hello")


@builds
def test_what_is_signed_and_what_a_command_may_not_do(project, signer, llvm, monkeypatch):
    project.recipe({"a": ""})
    plan, content = make_plan(Request(recipe="hello"), this_machine()), project.root / "content"
    kits.fetch([plan.kits.target_python], offline=False)
    kits.install(plan.kits.target_python)
    microsofts = (plan.kits.target_python.prefix / "vcruntime140.dll").read_bytes()
    ours = Workshop(llvm, project.root / "workshop").dll("a.dll") + b"odd"
    members = {"a.PYD": ours, "theirs.dll": microsofts, "data.dll": b"MZ"}
    members["changed.dll"] = microsofts.replace(b"cannot be run", b"cannot be ran")
    for name, data in members.items():
        files.write(content / name, data)

    for command, said in (
        ("true {file}", "left no signed file"),
        ("true {file} {signed}", "left no signed file"),
        ("sh -c 'echo more >> $0' {file}", "changed more than the signature"),
        ("sh -c 'echo $HIDDEN $0; exit 3' s3cret {file}", r"exit code 3\.\n"),
        (COMMAND.replace("key.p12", "absent.p12"), "a file or a program is missing"),
    ):
        monkeypatch.setenv("WINWHEELS_SIGN", command)
        monkeypatch.setenv("HIDDEN", "s3cret")
        with pytest.raises(CommandError, match=said) as raised:
            signing.sign(plan, content)
        assert "s3" not in str(raised.value) and (content / "a.PYD").read_bytes() == ours

    monkeypatch.setenv("HIDDEN", PASSWORD)
    monkeypatch.setenv("WINWHEELS_SIGN", COMMAND.replace(f"'{PASSWORD}'", "{env:HIDDEN}"))
    assert list(signing.sign(plan, content)) == ["a.PYD", "changed.dll"]
    assert is_accepted(content / "a.PYD") and is_accepted(content / "changed.dll")
    with (content / "theirs.dll").open("rb") as file:
        assert authenticode.is_signed(file)

    def judged(unsigned):
        pairs = ("1", (content / "a.PYD").read_bytes()), ("2", unsigned)
        wheels = [wheel(files.fresh_folder(project.root / n), {"a.pyd": data}) for n, data in pairs]
        return judgement.judge(*wheels, scratch=project.root)

    assert judged(ours).identical and judged(ours).signed == ["a.pyd"]
    assert judged(ours.replace(b"a.dll", b"b.dll")).members == ["a.pyd"]


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("python -pass s3cret", "has no {file}"),
        ("python -pass 's3cret {file}", "not closed"),
        ("PASS=s3cret python {file}", "no program on PATH"),
        ("python s3cret {env:ABSENT} {file}", "needs the variable ABSENT"),
    ],
)
def test_a_wrong_command_is_refused_before_the_build(project, monkeypatch, command, said):
    project.recipe(sources.PLAIN, top='build = "cmake"')
    monkeypatch.setenv("WINWHEELS_SIGN", command)
    message = project.fails("wheel:hello")
    assert said in message and "s3cret" not in message and not list(project.work.glob("hello*"))

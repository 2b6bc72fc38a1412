"""Which Triton goes with which torch, and adding another release to the recipe."""

import json
import shutil

import pytest
from support.project import CHECKOUT, git, sha256, tar

from winwheels.system import places

PINNED = "3.8.0.post29"
LLVM = "1234abcd" * 5
ARCHIVE = tar({"lib/LLVMSupport.lib": ""}, top="llvm")
FORK = "https://github.com/triton-lang/triton-windows"
FORMER_FORK = "https://github.com/woct0rdho/triton-windows"
LLVM_BUILDS = "https://oaitriton.blob.core.windows.net/public/llvm-builds"


def notes(project, *words):
    return " ".join(project.ok(*words, "--toolchain", "msvc", "--json").json["notes"])


def test_the_plans_of_both_name_the_pair(project):
    assert f"triton {PINNED} pairs with torch 2.14." in notes(project, "plan:triton")
    assert f"build:triton --version {PINNED}`" in notes(project, "plan:torch")
    assert "pin:triton --to 3.2.0.post21`" in notes(project, "plan:torch", "--version", "2.6")
    assert "triton" not in notes(project, "plan:libtorch")


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("3.2", "pairs with torch 2.6. To add it, run `doit pin:triton --to 3.2.0.post21`"),
        ("v3.6.0", "pairs with torch 2.10 and 2.11. To add it"),
        ("3.7.0.post1", "2.12 and 2.13. To add it, run `doit pin:triton --to 3.7.0.post1`"),
        ("2.9.1+cu128", "torch 2.9 pairs with triton 3.5.1.post24. To add it"),
        ("2.14", f"run `doit build:triton --version {PINNED}`"),
        ("2.1", "pin:triton --to 2.1`"),
    ],
)
def test_a_version_that_is_not_pinned_gets_the_right_release(project, typed, advice):
    assert advice in project.fails("plan:triton", "--version", typed)


@pytest.fixture
def installed(project, server, monkeypatch):
    """The recipe as pip installs it. Its repositories and LLVM's server are local stand-ins."""
    builtin = project.root / "site-packages"
    for folder in ("recipes/triton", "patches/triton", "toolchains"):
        shutil.copytree(CHECKOUT / folder, builtin / folder)
    monkeypatch.setattr(places, "BUILTIN", builtin)
    project.forks = [project.repository(name, {"LICENSE": ""})[0] for name in ("fork", "former")]
    for path in builtin.glob("recipes/triton/*.toml"):
        lines = path.read_text().splitlines(keepends=True)
        shared = ("  { pypi", "  { conda", '  { url = "https://github.com')
        text = "".join(line for line in lines if not line.startswith(shared))
        for address, folder in zip((FORK, FORMER_FORK), project.forks, strict=True):
            text = text.replace(address, folder.as_posix())
        path.write_text(text.replace(LLVM_BUILDS, server.url))
    before = {path: path.read_bytes() for path in builtin.rglob("*") if path.is_file()}
    for path in before:
        path.chmod(0o444)
    yield project
    assert {path: path.read_bytes() for path in builtin.rglob("*") if path.is_file()} == before


def release(project, fork, tag, members):
    for name, content in members.items():
        project.write(fork / name, content)
    git(fork, "add", "-A")
    git(fork, "commit", "-m", "release")
    git(fork, "tag", tag)
    return git(fork, "rev-parse", "HEAD")


def planned(project, version):
    plan = project.ok("plan:triton", "--version", version, "--json").json
    repository, llvm = plan["sources"][-2:]
    return plan, repository, llvm


@pytest.mark.git
def test_an_older_release_gets_the_hash_that_upstream_does_not_give(installed, server):
    members = {"cmake/llvm-hash.txt": f"{LLVM}\r\n"}
    commit = release(installed, installed.forks[1], "v3.4.0-windows.post21", members)
    url = server.serve("/llvm-1234abcd-windows-x64.tar.gz", ARCHIVE)
    result = installed.ok("pin:triton", "--to", "3.4")
    assert "Recording the hash of the download" in result.err
    assert "still names llvm 23.0.0.dev0" in result.err
    assert "stale    0001-no-symlink.patch" in result.out

    plan, repository, llvm = planned(installed, "3.4.0.post21")
    assert (repository["git"], repository["commit"]) == (installed.forks[1].as_uri(), commit)
    assert (llvm["url"], llvm["sha256"]) == (url, sha256(ARCHIVE))
    assert plan["env"]["TRITON_WHEEL_VERSION_SUFFIX"] == ".post21"
    assert "triton 3.4.0.post21 pairs with torch 2.8." in plan["notes"]
    assert planned(installed, PINNED)[0]["env"]["TRITON_WHEEL_VERSION_SUFFIX"] == ".post29"
    assert (
        installed.folder / "patches/triton/3.4.0.post21/0002-no-git.patch"
    ).stat().st_mode & 0o200


@pytest.mark.git
def test_a_newer_release_keeps_to_upstreams_hash(installed, server):
    info = {"llvm_hash": LLVM, "build_number": 2, "sha256sum": {"windows-x64": sha256(ARCHIVE)}}
    members = {"cmake/llvm-info.json": json.dumps(info)}
    release(installed, installed.forks[0], "v3.9.0-windows.post30", members)
    url = server.serve("/llvm-1234abcd-windows-x64-2.tar.gz", b"another file")
    assert f"expected sha256 {sha256(ARCHIVE)}" in installed.fails(
        "pin:triton", "--to", "3.9.0.post30"
    )

    server.serve("/llvm-1234abcd-windows-x64-2.tar.gz", ARCHIVE)
    installed.ok("pin:triton", "--to", "3.9.0.post30")
    _, repository, llvm = planned(installed, "3.9")
    assert (repository["tag"], llvm["url"]) == ("v3.9.0-windows.post30", url)
    assert "sha256" not in llvm


@pytest.mark.git
@pytest.mark.parametrize(
    ("version", "said"),
    [
        ("3.7", "There is no tag v3.7.1-windows.post27 in"),
        ("2.8", "torch 2.8 pairs with triton 3.4.0.post21"),
        ("3.5", "has no file cmake/llvm-hash.txt"),
    ],
)
def test_a_release_that_cannot_be_worked_out_changes_nothing(installed, version, said):
    release(installed, installed.forks[0], "v3.5.1-windows.post24", {"setup.py": ""})
    assert said in installed.fails("pin:triton", "--to", version)
    assert list(installed.folder.iterdir()) == []

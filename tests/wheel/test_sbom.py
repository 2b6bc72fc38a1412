"""What the SBOM inside a wheel names. tests/release checks a built one against the schema."""

import json

import pytest
from msgspec.structs import asdict, replace
from support.binaries import wheel
from support.project import git, sha256

from winwheels.audit.package import read_package
from winwheels.fetch import store
from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.planning.plan import Kit
from winwheels.planning.planner import make_plan
from winwheels.system import files
from winwheels.system.machine import Machine
from winwheels.wheel import cyclonedx, purls, sbom

COMMIT, SHA256 = "c" * 40, "a" * 64
NAME = "hello-1.0+mingw-cp312-cp312-win_amd64.whl"


@pytest.mark.parametrize(
    ("kind", "address", "purl"),
    [
        ("pypi", "apache_tvm_ffi-0.1.16.tar.gz", "pypi/apache-tvm-ffi@0.1.16?file_name=apache_tvm_ffi-0.1.16.tar.gz"),
        ("pypi", "a-b-2.0-py3-none-any.whl", "pypi/a-b@2.0?file_name=a-b-2.0-py3-none-any.whl"),
        ("conda", "win-64/lib-x-0.3-h1_0.conda", "conda/lib-x@0.3?build=h1_0&channel=conda-forge"),
        ("debian", "pytorch_2.6.0+dfsg.orig.tar.xz", "deb/debian/pytorch@2.6.0%2Bdfsg?arch=source"),
        ("debian", "pytorch_2.6.0+dfsg-7.debian.tar.xz", "deb/debian/pytorch@2.6.0%2Bdfsg-7?arch=source"),
        ("url", "https://me:s3@example.org/x-v1.2.zip?k=s3", f"generic/x@1.2?checksum=sha256:{SHA256}&download_url=https:%2F%2Fexample.org%2Fx-v1.2.zip"),
        ("url", "file:///home/me/my%20data.bin", f"generic/my%20data.bin?checksum=sha256:{SHA256}"),
        ("url", "https://github.com/Us/X/archive/refs/tags/v1.2.tar.gz", "github/us/x@v1.2"),
        ("url", "https://github.com/us/x/releases/download/v1.2/include.zip", "github/us/x@v1.2"),
        ("git", "https://github.com/PyTorch/FBGEMM.git", f"github/pytorch/fbgemm@{COMMIT}"),
        ("git", "git@github.com:us/x.y.git", f"github/us/x.y@{COMMIT}"),
        ("git", "https://example.org/eigen.git", f"generic/eigen@{COMMIT}?vcs_url=git%2Bhttps:%2F%2Fexample.org%2Feigen.git%40{COMMIT}"),
    ],
)  # fmt: skip
def test_package_urls(kind, address, purl):
    pin = {"commit": COMMIT} if kind == "git" else {"sha256": SHA256}
    assert purls.of_source(Source(**{kind: address}, **pin)).purl == f"pkg:{purl}"


def components(project, metadata="", vendored=(), commits=(), **kits):
    """Of the recipe hello, by name. Each kit is empty unless it is given."""
    plan = make_plan(Request(recipe="hello"), Machine(1, 8))
    empty = dict.fromkeys(asdict(plan.kits), Kit(project.root / "none", ()))
    plan = replace(plan, kits=replace(plan.kits, **empty | kits))
    info = project.root / "content" / "hello-1.0+mingw.dist-info"
    files.write(info / "METADATA", f"Name: Hello\nVersion: 1.0+mingw\n{metadata}")
    sbom.add(plan, info.parent, NAME, dict(vendored), dict(commits))
    text = (info / cyclonedx.IN_DIST_INFO).read_text()
    assert project.root.name not in text and "my-clone" not in text
    return {one["name"]: one for one in json.loads(text)["components"]}


@pytest.mark.parametrize(
    ("metadata", "purl"),
    [
        ("Project-URL: Homepage, https://example.org/", "pypi/hello@1.0"),
        ("Home-page: https://github.com/us/hello/", f"github/us/hello@{COMMIT}"),
        ("Project-URL: Source Code, https://github.com/us/hello", f"github/us/hello@{COMMIT}"),
        ("Project-URL: Repository, https://a.example/b", f"pypi/hello@1.0?vcs_url=git%2Bhttps:%2F%2Fa.example%2Fb%40{COMMIT}"),
    ],
)  # fmt: skip
def test_a_local_repository_is_named_by_the_metadata_and_not_by_its_folder(project, metadata, purl):
    project.recipe(f'git = "../../my-clone", commit = "{COMMIT}"')
    assert [one["purl"] for one in components(project, metadata).values()] == [f"pkg:{purl}"]


@pytest.mark.git
def test_a_submodule_is_named_by_its_own_address(project, monkeypatch):
    _, inner = project.repository("inner", {"a": ""})
    top, _ = project.repository("my-clone", {"b": ""}, {"third_party/lib": "inner"})
    git(
        top, "config", "-f", ".gitmodules", "submodule.third_party/lib.url", "git@github.com:us/lib"
    )
    git(top, "commit", "-am", "move")
    project.recipe(f'git = "{top.as_posix()}", commit = "{git(top, "rev-parse", "HEAD")}"')
    monkeypatch.setenv("WINWHEELS_MIRROR", str(top.parent))
    commits = project.ok("patch:hello", "--offline", "--json").json["submodules"]
    assert components(project, commits=commits)["lib"]["purl"] == f"pkg:github/us/lib@{inner}"


def test_what_is_compiled_in_or_vendored_is_listed_and_a_tool_is_not(project):
    def requirement(name, member):
        data = wheel(project.root, {member: ""}, f"{name}-2-py3-none-any.whl", "License: MIT\n")
        files.write(store.path_of(digest := sha256(data.read_bytes())), data.read_bytes())
        return Source(pypi=data.name, sha256=digest)

    def conda(name, path, digest=""):
        listing = {"paths": [{"_path": path, "sha256": digest}]}
        files.write(project.root / f"kit/info/{name}/paths.json", json.dumps(listing))
        files.write(project.root / f"kit/info/{name}/index.json", '{"license": "Zlib"}')
        return Source(conda=f"win-64/{name}-3-h_0.conda", sha256=SHA256)

    project.recipe({"a": ""})
    build = requirement("binder", "b.h"), requirement("cmake", "a.h"), requirement("scm", "a.py")
    tools = (
        conda("z", "bin/z.dll", "0" * 64),
        conda("omp", "bin/omp.dll", "1" * 64),
        conda("x", "bin/x.dll"),
    )
    found = components(
        project,
        vendored={"z.dll": "0" * 64, "omp.dll": "1" * 64, "x.dll": "2" * 64},
        build=Kit(project.root, build),
        tools=Kit(project.root / "kit", tools),
    )
    assert {name: cyclonedx.origin_of(one) for name, one in found.items()} == {
        "hello": "source",
        "binder": "compiled-against",
        "z": "vendored",
        "omp": "vendored",
        "x.dll": "vendored",
    }
    assert found["z"]["purl"] == "pkg:conda/z@3?build=h_0&channel=conda-forge"
    assert [found[name]["licenses"][0]["expression"] for name in ("z", "binder")] == ["Zlib", "MIT"]


def test_the_audit_takes_no_sbom_for_a_licence(tmp_path):
    member = f"x-1.dist-info/{cyclonedx.IN_DIST_INFO}"
    assert member not in read_package(wheel(tmp_path, {member: "mingw-w64"})).licences

"""`release` from end to end, as the workflow's jobs use it."""

import base64
import json
import shutil
import subprocess
import zipfile
from urllib.parse import quote

import pytest
from support import sources
from support.project import sha256

from winwheels.planning.locked_tools import python_kit
from winwheels.system import files, process
from winwheels.tools import environment, kits, wine

pytestmark = pytest.mark.builds
SET = """\
wheels = [
  { recipe = "broken" },
  { recipe = "helo" },
  { recipe = "hello" },
  { recipe = "hello", toolchains = ["msvc"] },
]
"""
BASE, HELLO = "base-1.0+mingw-py3-none-win_amd64.whl", "hello-1.0+mingw-cp312-cp312-win_amd64.whl"
PROGRAM = "cmake_minimum_required(VERSION 3.25)\nproject(c C)\nadd_executable(check check.c)\n"
GITHUB = {
    "SERVER_URL": "https://forge.example",
    "REPOSITORY": "us/wheels",
    "WORKFLOW_REF": "us/wheels/.github/workflows/release.yml@refs/tags/v1",
    "REF": "refs/tags/v1",
    "SHA": "1" * 40,
    "RUN_ID": "7",
    "RUN_ATTEMPT": "2",
}


def write_recipes(project):
    project.write("release.toml", SET)
    project.recipe(sources.PLAIN, name="broken")
    project.write("patches/broken/1.0/0001-stale.patch", sources.FIX.replace("a - b", "a * b"))
    project.recipe(sources.PLAIN, name="base", top='build = "cmake"')
    project.write("recipes/base/smoke/CMakeLists.txt", PROGRAM)
    project.write("recipes/base/smoke/check.c", "int main(void) { return 0; }\n")
    project.write("recipes/base/smoke/test_it.py", "def test_imports():\n    import base\n")
    more = 'dependencies = ["base"]\nrequires-python = ">=3.11,<4"\nlicense = "MIT"\n'
    settings = {"pyproject.toml": sources.WITH_BACKEND["pyproject.toml"] + more}
    project.recipe(sources.WITH_BACKEND | settings, top='needs = [{ recipe = "base" }]')
    project.patch(sources.FIX)
    project.write("recipes/hello/smoke/test_add.py", sources.SMOKE)


def results(result):
    return {row["name"]: row["result"] for row in result.json["builds"]}


def test_a_release_is_built_tested_again_collected_and_installed(project, server, monkeypatch):
    write_recipes(project)
    for name, value in GITHUB.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    out = project.folder / "artifacts"

    stopped = project.run("release", "hello", "--deadline", "0s", "--json")
    assert (stopped.code, results(stopped)) == (75, {"hello": "unfinished"})

    built = project.run("release")
    table = [line.split() for line in built.out.splitlines()[1:]]
    assert [row[:2] for row in table] == [
        ["broken", "failed"],
        ["helo", "failed"],
        ["hello", "done"],
        ["hello-msvc", "not"],
    ]
    assert (built.code, table[2][-1]) == (1, HELLO)
    assert built.err.index("Did you mean 'hello'?") < built.err.index("fetch ")
    assert "2 of 4 builds failed: broken, helo" in built.err
    check_sums(out)
    check_sbom(project, out / HELLO)
    check_provenance(project, out / HELLO)
    assert (out / "smoke-programs" / BASE.removesuffix(".whl") / "check.exe").is_file()

    # Another runner, with no work folder, gets the files.
    monkeypatch.setenv("WINWHEELS_WORK", str(project.root / "second"))
    arrived = shutil.copytree(out, project.folder / "arrived" / "tested-hello")
    collect = ["release", "--collect", "arrived", "--out", "site", "--json"]
    early = project.run(*collect, "hello")
    assert "has not passed --retest" in early.err and early.json["wheels"] == []
    retested = project.ok("release", "hello", "--retest", "--out", arrived)
    assert retested.err.count("1 passed on CPython") == 2
    with monkeypatch.context() as smaller:
        smaller.setattr("winwheels.release.collect._GITHUB_LIMIT", 100)
        assets = "https://forge.example/us/wheels/releases/download/v1"
        too_large = project.run(*collect, "hello", "--base-url", assets)
    assert "GitHub takes less than 2 GiB" in too_large.err and too_large.json["wheels"] == []
    collected = project.run(*collect)
    site = project.folder / "site"
    assert collected.json["wheels"] == [str(site / BASE), str(site / HELLO)]
    assert (
        collected.code == 1
        and "broken 1.0 (mingw-cross, Python 3.12) did not arrive" in collected.err
    )
    check_sums(site)
    check_pip(project, server, site)

    # A wheel that fails its second test loses its pass, and one that no longer builds its place.
    project.write("recipes/base/smoke/test_it.py", "def test_fails():\n    assert False\n")
    assert project.run("release", "hello", "--retest", "--out", arrived).code == 1
    assert results(project.run(*collect, "hello")) == {"hello": "failed"}
    project.write("recipes/hello/recipe.toml", "not TOML")
    assert project.run("release", "hello", "--json").json["wheels"] == [str(out / BASE)]
    assert (out / HELLO).exists() and not (out / "simple" / "hello").exists()
    assert "hello" not in (out / "SHA256SUMS").read_text()


def check_sums(folder):
    checking = ["sha256sum", "--check", "--strict", "SHA256SUMS"]
    said = subprocess.run(checking, cwd=folder, capture_output=True, text=True, check=True).stdout
    assert said.splitlines() == [
        f"{path.name}: OK" for path in sorted(folder.glob("*-1.0+mingw-*"))
    ]


def check_sbom(project, wheel):
    from cyclonedx.schema import SchemaVersion
    from cyclonedx.validation.json import JsonStrictValidator

    text = wheel.with_suffix(".cdx.json").read_text()
    validator = JsonStrictValidator(SchemaVersion.V1_6)
    assert validator.validate_str(text) is None
    assert validator.validate_str(text.replace('"SHA-256"', '"SHA256"')) is not None
    assert "://" not in text and str(project.root) not in text

    bom = json.loads(text)
    subject = bom["metadata"]["component"]
    assert subject["purl"].startswith("pkg:pypi/hello@1.0%2Bmingw?")
    assert subject["hashes"][0]["content"] == sha256(wheel.read_bytes())
    assert subject["licenses"] == [{"expression": "MIT"}]
    assert subject["pedigree"]["patches"][0]["diff"] == {"url": "0001-fix.patch"}
    assert subject["properties"][-1]["value"] == f"sha256:{sha256(sources.FIX.encode())}"
    with zipfile.ZipFile(wheel) as archive:
        binaries = {
            name: sha256(archive.read(name)) for name in ("hello/hello.dll", "hello/hello.lib")
        }
    listed = [one for one in bom["components"] if not one["bom-ref"].startswith("package:")]
    assert {one["name"]: one["hashes"][0]["content"] for one in listed} == binaries | {
        "hello": files.sha256_of(project.folder / "recipes/hello/hello-1.0.tar.gz"),
        "base": files.sha256_of(wheel.with_name(BASE)),
    }
    with zipfile.ZipFile(wheel) as archive:
        inner = archive.read("hello-1.0+mingw.dist-info/sboms/winwheels.cdx.json").decode()
    assert validator.validate_str(inner) is None and str(project.root) not in inner
    inside = {one["name"]: one["purl"] for one in json.loads(inner)["components"]}
    assert inside["hello"].startswith("pkg:pypi/hello@1.0?checksum=sha256:")
    assert {"base", "libgcc-devel_win-64"} < inside.keys() and "clang" not in inside
    tools = {one["name"]: one.get("licenses") for one in bom["formulation"][0]["components"]}
    assert tools["clang"] == [{"expression": "Apache-2.0 WITH LLVM-exception"}]  # from conda
    assert "Apache" in str(tools["cmake"]) and "Apache" in str(tools["ninja"])  # from wheels
    with zipfile.ZipFile(wheel) as archive:
        held = {archive.read(name) for name in archive.namelist() if "/licenses/" in name}
    texts = (one["license"]["text"]["content"] for one in subject["evidence"]["licenses"])
    assert held and set(map(base64.b64decode, texts)) == held
    base = wheel.with_name(BASE).with_suffix(".cdx.json").read_text()
    assert validator.validate_str(base) is None
    assert json.loads(base)["metadata"]["component"]["licenses"]  # though it declares none


def check_provenance(project, wheel):
    (line,) = wheel.with_suffix(".intoto.jsonl").read_text().splitlines()
    envelope = json.loads(line)
    statement = json.loads(base64.b64decode(envelope["payload"]))
    assert envelope["payloadType"] == "application/vnd.in-toto+json"
    assert statement.items() <= envelope.items()
    assert statement["predicateType"] == "https://slsa.dev/provenance/v1"
    assert statement["subject"] == [{"name": HELLO, "digest": {"sha256": files.sha256_of(wheel)}}]
    definition, details = (statement["predicate"][key] for key in ("buildDefinition", "runDetails"))
    assert definition["externalParameters"]["toolchain"] == "mingw-cross"
    checkout, *others = definition["resolvedDependencies"]
    assert checkout == {
        "uri": "git+https://forge.example/us/wheels@refs/tags/v1",
        "digest": {"gitCommit": GITHUB["SHA"]},
    }
    used = {one["name"]: one["digest"]["sha256"] for one in others}
    for name in (
        "recipes/hello/hello-1.0.tar.gz",
        "patches/hello/1.0/0001-fix.patch",
        f"artifacts/{BASE}",
    ):
        assert used[name.rpartition("/")[2]] == files.sha256_of(project.folder / name)
    assert details["builder"]["id"] == f"https://forge.example/{GITHUB['WORKFLOW_REF']}"
    assert details["metadata"]["invocationId"].endswith("/us/wheels/actions/runs/7/attempts/2")
    for one in details["byproducts"]:
        assert one["digest"]["sha256"] == files.sha256_of(wheel.with_name(one["name"]))


def check_pip(project, server, site):
    """Windows pip finds both wheels through the index, and holds them to its hashes."""
    for name, entry in files.walk(site):
        path = "/" + quote(name).removesuffix("index.html")
        server.serve(path, (site / entry).read_bytes())
        if path.endswith("/"):
            server.faults[path] = [{"headers": {"Content-Type": "text/html"}}] * 9
    python = python_kit("3.12", "win-64")
    target, temp = project.root / "installed", files.fresh_folder(project.root / "temp")

    with wine.windows(environment.bare(temp, temp) | {"NO_PROXY": "127.0.0.1"}) as windows:

        def install():
            command = [*windows.launcher, kits.interpreter(python), "-I"]
            command += [wine.windows_path(kits.bundled_pip(python)), "install", "hello"]
            command += ["--index-url", f"{server.url}/simple/", "--no-cache-dir", "--no-compile"]
            command += ["--disable-pip-version-check", "--target", wine.windows_path(target)]
            return process.capture(command, env=windows.env, limit=600)

        wheel = server.files[f"/{quote(HELLO)}"]
        server.serve(f"/{quote(HELLO)}", wheel + b"\0")
        spoilt = install()
        assert spoilt.code and "DO NOT MATCH THE HASHES" in spoilt.errors, spoilt.errors
        assert sha256(wheel) in spoilt.errors and not target.exists()
        server.serve(f"/{quote(HELLO)}", wheel)
        sound = install()
    assert sound.code == 0, sound.errors
    assert (target / "hello/hello.dll").is_file() and (target / "base/lib/hello.dll").is_file()
    assert f"/{quote(HELLO)}.metadata" in [path for path, *_ in server.requests]

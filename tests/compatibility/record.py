"""Records what the importable winwheels offers and stores. README.md says how to run it."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import msgspec

sys.path.insert(0, str(Path(__file__).parents[1]))
from compatibility import interface
from support import sources
from support.project import Project, git, sha256, tar

from winwheels.formats.recipe import Recipe
from winwheels.formats.toolchain import ToolchainFile

RECIPE = """\
variants = ["shared", "static"]
smoke-requires = ["six"]
options = {{ BUILD_TESTING = false, RECIPE_VERSION = "{{version}}" }}

[[when]]
variant = "static"
options = {{ BUILD_SHARED_LIBS = false }}

[versions."1.0"]
sources = [
  {{ url = "https://example.invalid/hello-1.0.tar.gz", sha256 = "{sha256}" }},
  {{ git = "https://example.invalid/extra.git", commit = "{commit}", into = "extra" }},
]
"""
SMOKE = """
def test_sees_the_documented_variables():
    import os, six
    names = ("VERSION", "VARIANT", "ABI", "CUDA", "QUICK")
    seen = [os.environ.get(f"WINWHEELS_SMOKE_{name}", "") for name in names]
    assert seen == ["1.0", "shared", "mingw", "", ""]
"""


def run(command):
    words = [sys.executable, "-m", "winwheels", *command.split()]
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 0 or command.startswith(("inspect", "doctor")), command
    return done.stdout


def write_project(project):
    """Gives the hash of the source archive. Both sources are served by a mirror folder."""
    archive = tar(sources.WITH_BACKEND)
    project.write(project.root / "mirror" / sha256(archive), archive)
    repository, commit = project.repository("extra", {"notes.txt": "From git.\n"})
    git(project.root / "mirror", "clone", repository)
    project.write("recipes/hello/recipe.toml", RECIPE.format(sha256=sha256(archive), commit=commit))
    project.write("recipes/hello/smoke/test_add.py", sources.SMOKE + SMOKE)
    project.patch(sources.FIX)
    project.write("toolchains/vs2019.toml", 'extends = "msvc"\ntoolset = "14.29"\n')
    project.write("release.toml", 'wheels = [{ recipe = "hello", toolchains = ["mingw-cross"] }]\n')
    project.write("build.log", "a.c(1): fatal error C1083: Cannot open include file: 'unistd.h'\n")
    return sha256(archive)


def offered():
    commands = re.findall(r"^  ([a-z]+)(:R)?\s", run(""), re.MULTILINE)
    commands = [f"{name}:hello" if per_recipe else name for name, per_recipe in commands]
    documents = {
        command: json.loads(run(f"{command} --json"))
        for command in interface.JSON_COMMANDS + interface.JSON_BUILD_COMMANDS
    }
    return {
        "flags": {command: interface.flags(run(f"{command} --help")) for command in commands},
        "json": {command: sorted(interface.json_keys(one)) for command, one in documents.items()},
        "recipe": interface.schema_keys(msgspec.json.schema(Recipe)),
        "toolchain": interface.schema_keys(msgspec.json.schema(ToolchainFile)),
    }


def store(project, kept, target):
    """Packs these files and folders, with a placeholder for the folder that they were made in."""

    def anonymous(info):
        info.uid, info.gid, info.uname, info.gname = 0, 0, "", ""
        return None if info.name.endswith(".sample") else info

    for file in (file for path in kept for file in path.rglob("*") if file.is_file()):
        if bytes(project.root) in (data := file.read_bytes()):
            file.write_bytes(data.replace(bytes(project.root), b"@ROOT@"))
    with tarfile.open(target, "w:xz") as archive:
        for path in kept:
            archive.add(path, path.relative_to(project.root), filter=anonymous)


def main(name, root):
    out, project = Path(__file__).resolve().parent / name, Project(root, None)
    archive = write_project(project)
    os.chdir(project.folder)
    os.environ["WINWHEELS_MIRROR"] = f"{root / 'mirror'};{os.environ.get('WINWHEELS_MIRROR', '')}"
    os.environ |= {"WINWHEELS_CACHE": str(root / "cache"), "WINWHEELS_WORK": str(root / "built")}
    run("pin:hello")
    run("release --out released")
    run("release --retest --out released")
    out.mkdir(exist_ok=True)
    (out / "offered.json").write_text(json.dumps(offered(), indent=1) + "\n")
    for folder in ("site", "artifacts"):
        shutil.rmtree(folder)

    os.environ["WINWHEELS_WORK"] = str(project.work)
    run("patch:hello")
    project.write(project.tree / "other.c", "int other(void) { return 2; }\n")
    cache = [root / "cache" / "files" / archive, root / "cache" / "git"]
    store(project, [project.folder, project.work, *cache], out / "stored.tar.xz")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch).resolve())

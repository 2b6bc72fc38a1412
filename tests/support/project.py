"""A user's folder: recipes, patches and sources, and the command line to use them."""

import gzip
import hashlib
import io
import json
import subprocess
import sys
import tarfile
import textwrap
from pathlib import Path
from typing import NamedTuple

from doit.doit_cmd import DoitMain

from winwheels.cli.doit.loader import Loader
from winwheels.system import places

CHECKOUT = Path(__file__).resolve().parents[2]
SHARED_CACHE = places.cache()  # real builds use the user's, so a compiler is downloaded once


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def tar(members, top="hello-1.0", mode="w:gz", **options):
    """`members` maps names to text, bytes or a TarInfo."""
    if mode == "w:gz":  # with no time, so that the same members have the same hash
        return gzip.compress(tar(members, top, "w", **options), mtime=0)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode, **options) as archive:
        for name, content in members.items():
            info = content if isinstance(content, tarfile.TarInfo) else tarfile.TarInfo()
            data = content.encode() if isinstance(content, str) else content
            data = b"" if info is content else data
            info.name, info.size = f"{top}/{name}" if top else name, len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def link(target, kind=tarfile.SYMTYPE):
    info = tarfile.TarInfo()
    info.type, info.linkname = kind, target
    return info


def git(folder, *words):
    settings = ["user.name=winwheels tests", "user.email=tests@example.invalid"]
    settings += ["protocol.file.allow=always", "core.autocrlf=false", "init.defaultBranch=main"]
    command = [
        "git",
        "-C",
        str(folder),
        *(w for s in settings for w in ("-c", s)),
        *map(str, words),
    ]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


class Project:
    def __init__(self, root, capture):
        self.root, self.folder, self.work = root, root / "project", root / "w"
        self._capture = capture

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def recipe(self, source, more="", name="hello", top="", version="1.0"):
        """`source` is a source's TOML, an archive, or the members of one."""
        if not isinstance(source, str):
            data = tar(source) if isinstance(source, dict) else source
            self.write(f"recipes/{name}/{name}-{version}.tar.gz", data)
            source = f'url = "{name}-{version}.tar.gz", sha256 = "{sha256(data)}"'
        text = f'{textwrap.dedent(top)}\n[versions."{version}"]\nsources = [{{ {source} }}]\n'
        return self.write(f"recipes/{name}/recipe.toml", text + textwrap.dedent(more))

    def patch(self, content, name="0001-fix.patch"):
        return self.write(f"patches/hello/1.0/{name}", content)

    def repository(self, name, members, submodules=()):
        """A git repository beside the project. Gives its folder and commit."""
        folder = self.root / "repositories" / name
        folder.mkdir(parents=True)
        git(folder, "init")
        for member, content in members.items():
            self.write(folder / member, content)
        for path, other in dict(submodules).items():
            git(folder, "submodule", "add", f"../{other}", path)
        git(folder, "add", "-A")
        git(folder, "commit", "-m", "all")
        return folder, git(folder, "rev-parse", "HEAD")

    def run(self, *words, may_crash=False):
        self._capture.readouterr()
        try:
            code = DoitMain(Loader("doit"), config_filenames=()).run([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
        result = Result(code, *(text.replace("\r\n", "\n") for text in self._capture.readouterr()))
        assert may_crash or "Traceback" not in result.out + result.err, result.out + result.err
        return result

    def ok(self, *words):
        result = self.run(*words)
        assert result.code == 0, result.err
        return result

    def fails(self, *words):
        """The message of a command that must fail."""
        result = self.run(*words)
        assert result.code != 0, result.err
        return result.err[result.err.index("error: ") :]

    def start(self, *words, **options):
        """The command as a process of its own."""
        command = [sys.executable, "-m", "winwheels", *map(str, words)]
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )

    @property
    def tree(self):
        (source,) = self.work.glob("hello-*/t/src")
        return source

    def files(self):
        paths = (path for path in self.tree.rglob("*") if not path.is_dir())
        return {path.relative_to(self.tree).as_posix(): path.read_bytes() for path in paths}

    @property
    def artifacts(self):
        return sorted((self.folder / "artifacts").glob("*"))

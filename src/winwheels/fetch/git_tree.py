"""Reads a cached commit as the files that `git checkout` would write, and writes none."""

import io
import os
import posixpath
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from winwheels.errors import FetchError
from winwheels.fetch import attributes, repository
from winwheels.fetch.archives import Member
from winwheels.fetch.download import Unavailable
from winwheels.system import git_command, process

_POINTER_LIMIT = 1024  # of Git LFS


def members(
    commit: str, folder: str, is_excluded: Callable[[str], bool] = lambda name: False
) -> Iterator[Member]:
    """`folder` is a submodule's place in its source. An excluded file is not even read."""
    rule_files = []
    wanted = []
    for entry in repository.entries(commit):
        if posixpath.basename(entry.path) == ".gitattributes":
            rule_files.append(entry.id)
        if not is_excluded(posixpath.join(folder, entry.path)):
            wanted.append(entry)
    blobs = [entry.id for entry in wanted if entry.mode != repository.SUBMODULE]
    with _contents(commit, [*rule_files, *blobs]) as stream:
        rules = [stream.read(_next_size(stream) + 1) for _ in rule_files]
        known = {}
        if any(map(attributes.CONVERTING.search, rules)):
            known = _attributes(commit, [entry.path for entry in wanted])
        for entry in wanted:
            name = posixpath.join(folder, entry.path)
            if entry.mode == repository.SUBMODULE:
                yield Member(name, "folder", 0, io.BytesIO())
                continue
            member = Member(
                name, "file", _next_size(stream), stream, entry.mode == repository.EXECUTABLE
            )
            if entry.mode == repository.LINK:
                yield member._replace(kind="symlink")
            elif entry.path in known:
                yield _converted(member, entry.id, known[entry.path])
            else:
                yield member
            stream.read(1)  # the newline after each blob


def _next_size(stream: IO[bytes]) -> int:
    _id, _type, size = stream.readline().split()
    return int(size)


@contextmanager
def _contents(commit: str, blobs: list[str]) -> Iterator[IO[bytes]]:
    """Each blob in turn, after a line that ends in its size. git is asked for all at once."""
    command = ["git", f"--git-dir={repository.path_of(commit)}", "cat-file", "--batch"]
    with tempfile.TemporaryFile() as wanted:
        wanted.write("".join(f"{blob}\n" for blob in blobs).encode())
        wanted.seek(0)
        pipes = {"stdin": wanted, "stdout": subprocess.PIPE}
        with process.started(command, env=git_command.environment(), **pipes) as reader:
            assert reader.stdout
            yield reader.stdout
            reader.communicate()


def _converted(member: Member, blob: str, rules: attributes.Attributes) -> Member:
    may_point = rules["filter"] == "lfs" and member.size < _POINTER_LIMIT
    if not (may_point or attributes.converts(rules)):
        return member
    data = member.stream.read(member.size)
    if may_point and attributes.is_lfs_pointer(data):
        return Member(member.name, "lfs", 0, io.BytesIO())
    try:
        data = attributes.checked_out(data, blob, rules)
    except (LookupError, UnicodeError) as error:
        raise FetchError(
            f"{member.name} cannot be given its working-tree-encoding: {error}.",
            "Pin an archive of this source in place of the commit.",
        ) from None
    stream: IO[bytes] = io.BytesIO(data)
    return member._replace(size=len(data), stream=stream)


def _attributes(commit: str, names: list[str]) -> dict[str, dict[str, str]]:
    """By the commit's own rules alone, from an index made for the purpose."""
    with tempfile.TemporaryDirectory(prefix="winwheels-") as scratch:
        listing, where = Path(scratch, "names"), repository.path_of(commit)
        listing.write_bytes("".join(f"{name}\0" for name in names).encode())
        own = {"GIT_INDEX_FILE": str(Path(scratch, "index")), "GIT_ATTR_NOSYSTEM": "1"}
        settings = ("-c", f"core.attributesFile={os.devnull}", "-c", "core.protectNTFS=false")
        asking = ("check-attr", "--cached", "--stdin", "-z", *attributes.NAMES)
        try:
            repository.run(where, *settings, "read-tree", commit, variables=own)
            with listing.open("rb") as stream:
                answer = repository.run(where, *settings, *asking, variables=own, stdin=stream)
        except Unavailable as error:
            raise FetchError(
                f"git cannot read the .gitattributes of commit {commit}: {error}",
                "Pin an archive of this source in place of the commit.",
            ) from None
    known: dict[str, dict[str, str]] = {}
    words = iter(answer.split("\0"))  # taken three at a time
    for name, attribute, value in zip(words, words, words, strict=False):
        known.setdefault(name, {})[attribute] = value
    return known

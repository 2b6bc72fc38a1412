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
from winwheels.system import process

_POINTER_LIMIT = 1024  # of Git LFS


def members(
    commit: str, folder: str, is_excluded: Callable[[str], bool] = lambda name: False
) -> Iterator[Member]:
    """`folder` is a submodule's place in its source. An excluded file is not even read."""
    listed = repository.entries(commit)
    rules = [blob for _, blob, name in listed if posixpath.basename(name) == ".gitattributes"]
    listed = [entry for entry in listed if not is_excluded(posixpath.join(folder, entry[2]))]
    blobs = [blob for mode, blob, _ in listed if mode != repository.SUBMODULE]
    with _contents(commit, [*rules, *blobs]) as stream:

        def next_size() -> int:
            return int(stream.readline().split()[2])

        texts = [stream.read(next_size() + 1) for _ in rules]
        matter = any(map(attributes.CONVERTING.search, texts))
        known = _attributes(commit, [name for *_, name in listed]) if matter else {}
        for mode, blob, inner in listed:
            name = posixpath.join(folder, inner)
            if mode == repository.SUBMODULE:
                yield Member(name, "folder", 0, io.BytesIO())
                continue
            member = Member(name, "file", next_size(), stream, mode == "100755")
            if mode == repository.LINK:
                yield member._replace(kind="symlink")
            else:
                yield _converted(member, blob, known[inner]) if inner in known else member
            stream.read(1)


@contextmanager
def _contents(commit: str, blobs: list[str]) -> Iterator[IO[bytes]]:
    """Each blob in turn, after a line that ends in its size. git is asked for all at once."""
    command = ["git", f"--git-dir={repository.path_of(commit)}", "cat-file", "--batch"]
    with tempfile.TemporaryFile() as wanted:
        wanted.write("".join(f"{blob}\n" for blob in blobs).encode())
        wanted.seek(0)
        pipes = {"stdin": wanted, "stdout": subprocess.PIPE}
        with process.started(command, env=repository.environment(), **pipes) as reader:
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
    words = iter(answer.split("\0"))
    for name, attribute, value in zip(words, words, words, strict=False):
        known.setdefault(name, {})[attribute] = value
    return known

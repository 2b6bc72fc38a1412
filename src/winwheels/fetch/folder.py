"""Reads the folder that `--source` names, as if it were an archive."""

import io
from collections.abc import Iterator

from winwheels.errors import FetchError
from winwheels.fetch.archives import Member
from winwheels.fetch.download import local_path
from winwheels.formats.source import Source
from winwheels.planning import checkout
from winwheels.system import files


def members(source: Source) -> Iterator[Member]:
    folder, states = local_path(source.url), []
    for name in checkout.listed(folder, source.exclude):
        path = folder / name
        if path.is_symlink():
            target = path.readlink().as_posix().encode(errors="surrogateescape")
            yield Member(name, "symlink", len(target), io.BytesIO(target))
        else:
            with path.open("rb") as file:
                status = path.stat()
                yield Member(name, "file", status.st_size, file, files.is_executable(status, False))
        states.append((name, checkout.state(path)))
    if files.digest(states) != source.sha256:
        raise FetchError(f"{folder} has changed since this command began.", "Run it again.")

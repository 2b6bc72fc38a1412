"""What an installed conda package says of its own files."""

import io
import posixpath
from pathlib import Path

import msgspec

from winwheels.fetch.unpack import Tree
from winwheels.formats.source import Source
from winwheels.planning.libraries import FOLDER, conda_name
from winwheels.planning.plan import Kit
from winwheels.system import files

# How a CMake or pkg-config file names the folder that it is in.
OWN_FOLDER = {".cmake": "${CMAKE_CURRENT_LIST_DIR}", ".pc": "${pcfiledir}"}


class _File(msgspec.Struct):
    name: str = msgspec.field(name="_path")
    prefix_placeholder: str | None = None  # where its packager installed it, if the file says


class _Listing(msgspec.Struct):
    paths: list[_File]


def info_folder(kit: Kit, package: Source) -> Path:
    return kit.prefix / "info" / conda_name(package)


def files_of(kit: Kit, package: Source) -> list[Path]:
    """Those that a Windows package has for compilers and programs."""
    listing = files.read_json(info_folder(kit, package) / "paths.json", _Listing) or _Listing([])
    paths = (kit.prefix / file.name for file in listing.paths if file.name.startswith(f"{FOLDER}/"))
    return [path for path in paths if path.is_file()]


def relocate(tree: Tree, package: Source) -> None:
    """Make a Windows package's CMake and pkg-config files find it from where they lie.

    conda would write in the folder's path, but a cross build knows that folder by two names.
    """
    listing = tree.files.get(f"info/{conda_name(package)}/paths.json")
    if not (listing and package.conda):
        return
    for file in msgspec.json.decode(tree.read(listing), type=_Listing).paths:
        own_folder = OWN_FOLDER.get(posixpath.splitext(file.name)[1])
        content = tree.files.get(file.name) if file.name.startswith(f"{FOLDER}/") else None
        if content and own_folder and file.prefix_placeholder:
            top = own_folder + "/.." * file.name.count("/")
            text = tree.read(content).replace(file.prefix_placeholder.encode(), top.encode())
            tree.files[file.name] = tree.store(io.BytesIO(text), len(text), content.executable)

"""Gives a cross build's environment the headers and libraries of its packages' Windows wheels.

NumPy has to be the Linux one to be imported, but its headers then have Linux's sizes of types.
"""

import re
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

from winwheels.formats.lock import project_of
from winwheels.planning.plan import WINDOWS_WHEELS, Kit
from winwheels.system import files

_FOR_COMPILERS = re.compile(r"(?!.*\.data/).*\.(h|hh|hpp|hxx|inc|a|lib|pc|ini|cmake)", re.I)


def lay_over(venv: Kit, windows: Sequence[Path], linux: Sequence[Path]) -> None:
    """Each Windows wheel is also kept whole, for a script that runs under Wine."""
    whole = venv.prefix / WINDOWS_WHEELS
    for wheel in windows:
        installed = next(venv.prefix.glob("lib/python3.*/site-packages"))
        for twin in (one for one in linux if project_of(one.name) == project_of(wheel.name)):
            with zipfile.ZipFile(twin) as archive:
                for name in filter(_FOR_COMPILERS.fullmatch, archive.namelist()):
                    files.remove(installed / name)
        with zipfile.ZipFile(wheel) as archive:
            for name in archive.namelist():
                path = Path(archive.extract(name, whole))
                if _FOR_COMPILERS.fullmatch(name):
                    copy = installed / path.relative_to(whole)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, copy)

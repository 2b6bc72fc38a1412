"""Finds where two wheels differ: the member, and in it the field, section or line."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from winwheels.binary import authenticode
from winwheels.binary.parts import Part
from winwheels.binary.span import Corrupt, Span
from winwheels.system.files import CHUNK
from winwheels.verify.spots import Spot, in_file, in_order, in_part, presence

_ZIP_FIELDS = {
    "time": "date_time",
    "mode": "external_attr",
    "system": "create_system",
    "method": "compress_type",
    "extra": "extra",
}


def differences(
    first: Path, second: Path, scratch: Path, signed: list[str]
) -> Iterator[tuple[str, Iterator[Spot]]]:
    """Each member that differs, with its spots. Those are sought only as far as they are read.

    A member that differs only in its signature joins `signed` instead.
    """
    found = False
    with ZipFile(first) as one, ZipFile(second) as other:
        names, other_names = one.namelist(), other.namelist()
        infos = dict(zip(names, one.infolist(), strict=True))
        other_infos = dict(zip(other_names, other.infolist(), strict=True))
        for name in sorted(infos | other_infos, key=_record_last):
            a, b = infos.get(name), other_infos.get(name)
            spots: Iterator[Spot]
            if a is None or b is None:
                spots = iter([presence("", a, b)])
            elif (found or signed) and name.endswith(".dist-info/RECORD"):
                continue  # it lists the others' hashes
            elif (a.CRC, a.file_size) != (b.CRC, b.file_size):
                spots = _in_member(one, other, name, scratch)
                spot = next(spots, None)
                if not spot:
                    signed.append(name)
                    continue
                spots = chain([spot], spots)
            elif fields := list(_in_zip_entry(a, b)):
                spots = iter(fields)
            else:
                continue
            found = True
            yield name, spots
    if not found:
        spot = in_order(names, other_names)
        if not spot and not signed:
            spot = _in_raw_bytes(first, second)
        if spot:
            yield "the zip file itself", iter([spot])


def _record_last(name: str) -> tuple[bool, str]:
    return name.endswith("/RECORD"), name


def _in_raw_bytes(first: Path, second: Path) -> Spot | None:
    with first.open("rb") as one, second.open("rb") as other:
        return in_part(Part("", Span.of(one)), Part("", Span.of(other)))


def _in_zip_entry(first: ZipInfo, second: ZipInfo) -> Iterator[Spot]:
    for name, attribute in _ZIP_FIELDS.items():
        if getattr(first, attribute) != getattr(second, attribute):
            yield Spot(f"zip field {name}", _zip_field(first, name), _zip_field(second, name))


def _zip_field(info: ZipInfo, name: str) -> str:
    if name == "time":
        return "{}-{:02}-{:02} {:02}:{:02}:{:02}".format(*info.date_time)
    if name == "mode":
        unix_mode, dos_attributes = divmod(info.external_attr, 1 << 16)
        return f"{unix_mode:o}, attributes {dos_attributes:#x}"
    return str(getattr(info, _ZIP_FIELDS[name]))


def _in_member(first: ZipFile, second: ZipFile, name: str, scratch: Path) -> Iterator[Spot]:
    """Through the disk: a library can be larger than memory, and a zip stream cannot seek back."""
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=scratch) as one, tempfile.TemporaryFile(dir=scratch) as other:
        for archive, file in ((first, one), (second, other)):
            with archive.open(name) as stream:
                shutil.copyfileobj(stream, file, CHUNK)
        with suppress(Corrupt):  # it is no DLL or program
            if authenticode.is_signed(one) or authenticode.is_signed(other):
                authenticode.strip(one)
                authenticode.strip(other)
        yield from in_file(Span.of(one), Span.of(other))

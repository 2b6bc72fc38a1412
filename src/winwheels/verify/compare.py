"""Finds where two wheels differ: the member, and in it the field, section or line."""

import re
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from winwheels.binary import coff, parts
from winwheels.binary.parts import Part
from winwheels.binary.span import Corrupt, Span
from winwheels.system.files import CHUNK

_ZIP_FIELDS = {
    "time": "date_time",
    "mode": "external_attr",
    "system": "create_system",
    "method": "compress_type",
    "extra": "extra",
}
_CONTEXT = 100  # bytes of text to show on each side
_TEXT = rb"[\t -~]*"


class Spot(NamedTuple):
    """A place in a file, and what each of the two files has there."""

    place: str
    first: str
    second: str


def differences(first: Path, second: Path, scratch: Path) -> Iterator[tuple[str, Iterator[Spot]]]:
    """Each member that differs, with its spots. Those are sought only as far as they are read."""
    found = False
    with zipfile.ZipFile(first) as one, zipfile.ZipFile(second) as other:
        names, other_names = one.namelist(), other.namelist()
        infos = [{info.filename: info for info in archive.infolist()} for archive in (one, other)]
        for name in sorted(infos[0] | infos[1], key=lambda n: (n.endswith("/RECORD"), n)):
            a, b = (some.get(name) for some in infos)
            spots: Iterator[Spot]
            if a is None or b is None:
                spots = iter([_presence("", a, b)])
            elif found and name.endswith(".dist-info/RECORD"):
                continue  # it lists the others' hashes
            elif (a.CRC, a.file_size) != (b.CRC, b.file_size):
                spots = _in_member(one, other, name, scratch)
            elif fields := list(_in_zip_entry(a, b)):
                spots = iter(fields)
            else:
                continue
            found = True
            yield name, spots
    if not found:
        with first.open("rb") as file, second.open("rb") as other_file:
            whole = (Part("", Span.of(file)), Part("", Span.of(other_file)))
            if spot := _order(names, other_names) or _in_part(*whole):
                yield "the zip file itself", iter([spot])


def _presence(place: str, first: object, second: object) -> Spot:
    return Spot(place, *("absent" if one is None else "present" for one in (first, second)))


def _order(first: list[str], second: list[str]) -> Spot | None:
    pairs = zip(first, second, strict=False)
    return next((Spot("order of members", a, b) for a, b in pairs if a != b), None)


def _in_zip_entry(first: zipfile.ZipInfo, second: zipfile.ZipInfo) -> Iterator[Spot]:
    for name, attribute in _ZIP_FIELDS.items():
        values = [getattr(info, attribute) for info in (first, second)]
        if values[0] != values[1]:
            if name == "time":
                values = ["{}-{:02}-{:02} {:02}:{:02}:{:02}".format(*value) for value in values]
            elif name == "mode":
                values = [f"{value >> 16:o}, attributes {value & 0xFFFF:#x}" for value in values]
            yield Spot(f"zip field {name}", *map(str, values))


def _in_member(
    first: zipfile.ZipFile, second: zipfile.ZipFile, name: str, scratch: Path
) -> Iterator[Spot]:
    """Through the disk: a library can be larger than memory, and a zip stream cannot seek back."""
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=scratch) as one, tempfile.TemporaryFile(dir=scratch) as other:
        yield from in_file(_unpacked(first, name, one), _unpacked(second, name, other))


def _unpacked(archive: zipfile.ZipFile, name: str, file: IO[bytes]) -> Span:
    with archive.open(name) as stream:
        shutil.copyfileobj(stream, file, CHUNK)
    return Span.of(file)


def in_file(first: Span, second: Span) -> Iterator[Spot]:
    """At least one spot, if the two differ."""
    start = first.read(0, min(512, first.size))
    found = False
    with suppress(Corrupt):
        if start.startswith(b"!<arch>\n"):
            spots = _in_archive(first, second)
        else:
            divide = parts.of_image if start.startswith(b"MZ") else parts.of_object
            spots = _in_parts(divide(first), divide(second))
        for spot in spots:
            found = True
            yield spot
    one, other = Part("", first), Part("", second)
    if not found and (at := _first_difference(one, other)) is not None:
        place = f"byte {at:#x}"
        if b"\0" not in start and not start.startswith(b"!<arch>\n"):
            before = _blocks(Part("", first.part(0, at)))
            line = 1 + sum(block.count(b"\n") for block in before)
            place = f"line {line}"
        yield Spot(place, *_shown(first, second, at))


def _numbered(some: Iterable[Part]) -> dict[tuple[str, int], Part]:
    """Sections and archive members can share a name."""
    seen: Counter[str] = Counter()
    numbered = {}
    for part in some:
        seen[part.name] += 1
        numbered[part.name, seen[part.name]] = part
    return numbered


def _in_archive(first: Span, second: Span) -> Iterator[Spot]:
    one, other = (_numbered(Part(*m) for m in coff.members(span)) for span in (first, second))
    for key in one | other:
        a, b, name = one.get(key), other.get(key), f"member {key[0]}"
        if a is None or b is None:
            yield _presence(name, a, b)
            continue
        headers = parts.of_member_header(first, a.data), parts.of_member_header(second, b.data)
        spots = [_in_parts(*headers)]
        if _first_difference(a, b) is not None:
            spots.append(in_file(a.data, b.data))
        yield from (s._replace(place=f"{name}, {s.place}") for some in spots for s in some)
    if one.keys() == other.keys() and (
        spot := _order([name for name, _ in one], [name for name, _ in other])
    ):
        yield spot


def _in_parts(first: Iterable[Part], second: Iterable[Part]) -> Iterator[Spot]:
    """A part that follows from others is named only if none of those differs."""
    one, other = _numbered(first), _numbered(second)
    for follows in (False, True):
        found = False
        for key, part in (one | other).items():
            if part.follows == follows:
                a, b = one.get(key), other.get(key)
                if spot := _in_part(a, b) if a and b else _presence(part.name, a, b):
                    found = True
                    yield spot
        if found:
            return


def _in_part(first: Part, second: Part) -> Spot | None:
    at = _first_difference(first, second)
    if at is None:
        return None
    if " field " not in first.name:
        place = f"{first.name}, byte {at:#x}".removeprefix(", ")
        return Spot(place, *_shown(first.data, second.data, at))
    return Spot(first.name, *(_field(part.data) for part in (first, second)))


def _field(span: Span) -> str:
    data = span.read(0, min(span.size, 1024))
    if len(data) <= 4:
        return f"{int.from_bytes(data, 'little'):#x}"
    text = data.rstrip(b"\0 ").decode(errors="replace")
    return f'"{text}"' if text.isprintable() and "\ufffd" not in text else data.hex()


def _blocks(part: Part) -> Iterator[bytes]:
    for at in range(0, part.data.size, CHUNK):
        block = part.data.read(at, min(CHUNK, part.data.size - at))
        for field in part.without:
            start = field.start - part.data.start - at
            low, high = max(start, 0), min(start + field.size, len(block))
            if low < high:
                block = block[:low] + bytes(high - low) + block[high:]
        yield block


def _first_difference(first: Part, second: Part) -> int | None:
    for number, (a, b) in enumerate(zip(_blocks(first), _blocks(second), strict=False)):
        if a != b:
            low, high = 0, min(len(a), len(b))
            while low < high:
                middle = (low + high) // 2
                same = a[low : middle + 1] == b[low : middle + 1]
                low, high = (middle + 1, high) if same else (low, middle)
            return number * CHUNK + low
    sizes = first.data.size, second.data.size
    return None if sizes[0] == sizes[1] else min(sizes)


def _shown(first: Span, second: Span, at: int) -> list[str]:
    """The text around a difference, which usually gives its cause away; or else its bytes."""
    texts, codes = [], []
    for span in (first, second):
        before = span.read(max(0, at - _CONTEXT), min(at, _CONTEXT))
        after = span.read(at, min(_CONTEXT, span.size - at))
        text = re.findall(_TEXT, before[::-1])[0][::-1] + re.findall(_TEXT, after)[0]
        texts.append(text.decode())
        codes.append(after[:8].hex(" ") or "the end")
    is_text = texts[0] != texts[1] and max(map(len, texts)) >= 6
    return [f'"{text}"' for text in texts] if is_text else codes

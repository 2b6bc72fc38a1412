"""Finds where two files differ: the archive member, field, section, line or byte."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from winwheels.binary import coff, parts, pe
from winwheels.binary.parts import Part
from winwheels.binary.span import Corrupt, Span
from winwheels.system.files import CHUNK

_CONTEXT = 100  # bytes of text to show on each side
_SHORTEST_TEXT = 6  # fewer printable bytes in a row are likely to be chance
_UNPRINTABLE = re.compile(rb"[^\t -~]")


class Spot(NamedTuple):
    """A place in a file, and what each of the two files has there."""

    place: str
    first: str
    second: str


def presence(place: str, first: object, second: object) -> Spot:
    """For what only one of the two has. The other has None."""
    if first is None:
        return Spot(place, "absent", "present")
    return Spot(place, "present", "absent")


def in_order(first: list[str], second: list[str]) -> Spot | None:
    for name, other_name in zip(first, second, strict=False):
        if name != other_name:
            return Spot("order of members", name, other_name)
    return None


def in_file(first: Span, second: Span) -> Iterator[Spot]:
    """At least one spot, if the two differ."""
    start = first.read(0, min(512, first.size))
    is_archive = start.startswith(coff.ARCHIVE_MAGIC)
    found = False
    with suppress(Corrupt):
        if is_archive:
            spots = _in_archive(first, second)
        elif start.startswith(pe.MAGIC):
            spots = _in_parts(parts.of_image(first), parts.of_image(second))
        else:
            spots = _in_parts(parts.of_object(first), parts.of_object(second))
        for spot in spots:
            found = True
            yield spot
    if found:
        return
    at = _first_difference(Part("", first), Part("", second))
    if at is None:
        return
    is_text = b"\0" not in start and not is_archive
    place = f"line {_line_number(first, at)}" if is_text else f"byte {at:#x}"
    yield Spot(place, *_shown(first, second, at))


def _line_number(span: Span, at: int) -> int:
    before = Part("", span.part(0, at))
    return 1 + sum(block.count(b"\n") for block in _blocks(before))


def _numbered(some: Iterable[Part]) -> dict[tuple[str, int], Part]:
    """Sections and archive members can share a name."""
    seen: Counter[str] = Counter()
    numbered = {}
    for part in some:
        seen[part.name] += 1
        numbered[part.name, seen[part.name]] = part
    return numbered


def _members(archive: Span) -> dict[tuple[str, int], Part]:
    return _numbered(Part(name, data) for name, data in coff.members(archive))


def _in_archive(first: Span, second: Span) -> Iterator[Spot]:
    one, other = _members(first), _members(second)
    for key, member in (one | other).items():
        place = f"member {member.name}"
        a, b = one.get(key), other.get(key)
        if a is None or b is None:
            yield presence(place, a, b)
            continue
        for spot in _in_archive_member(first, a, second, b):
            yield spot._replace(place=f"{place}, {spot.place}")
    if one.keys() == other.keys():
        misplaced = in_order([name for name, _ in one], [name for name, _ in other])
        if misplaced:
            yield misplaced


def _in_archive_member(archive: Span, a: Part, other_archive: Span, b: Part) -> Iterator[Spot]:
    header = parts.of_member_header(archive, a.data)
    other_header = parts.of_member_header(other_archive, b.data)
    yield from _in_parts(header, other_header)
    if _first_difference(a, b) is not None:
        yield from in_file(a.data, b.data)


def _in_parts(first: Iterable[Part], second: Iterable[Part]) -> Iterator[Spot]:
    """A part that follows from others is named only if none of those differs."""
    one, other = _numbered(first), _numbered(second)
    for follows in (False, True):
        found = False
        for key, part in (one | other).items():
            if part.follows != follows:
                continue
            a, b = one.get(key), other.get(key)
            spot = in_part(a, b) if a and b else presence(part.name, a, b)
            if spot:
                found = True
                yield spot
        if found:
            return


def in_part(first: Part, second: Part) -> Spot | None:
    """A field is shown whole, and any other part around its first difference."""
    at = _first_difference(first, second)
    if at is None:
        return None
    if first.is_field:
        return Spot(first.name, _field(first.data), _field(second.data))
    place = f"byte {at:#x}"
    if first.name:
        place = f"{first.name}, {place}"
    return Spot(place, *_shown(first.data, second.data, at))


def _field(span: Span) -> str:
    """As a number, as text, or else in hexadecimal."""
    data = span.read(0, min(span.size, 1024))
    if len(data) <= 4:
        return f"{int.from_bytes(data, 'little'):#x}"
    text = data.rstrip(b"\0 ").decode(errors="replace")
    if text.isprintable() and "\ufffd" not in text:
        return f'"{text}"'
    return data.hex()


def _blocks(part: Part) -> Iterator[bytes]:
    """The part's bytes, with zeros in place of the fields that are compared on their own."""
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
            return number * CHUNK + _common_length(a, b)
    if first.data.size != second.data.size:
        return min(first.data.size, second.data.size)
    return None


def _common_length(a: bytes, b: bytes) -> int:
    """By bisection, as comparing slices is far quicker than a loop over the bytes."""
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high) // 2
        if a[low : middle + 1] == b[low : middle + 1]:
            low = middle + 1
        else:
            high = middle
    return low


def _shown(first: Span, second: Span, at: int) -> tuple[str, str]:
    """The text around a difference, which usually gives its cause away; or else its bytes."""
    text, other_text = _text_around(first, at), _text_around(second, at)
    if text != other_text and max(len(text), len(other_text)) >= _SHORTEST_TEXT:
        return f'"{text}"', f'"{other_text}"'
    return _bytes_at(first, at), _bytes_at(second, at)


def _text_around(span: Span, at: int) -> str:
    before = span.read(max(0, at - _CONTEXT), min(at, _CONTEXT))
    after = span.read(at, min(_CONTEXT, span.size - at))
    return (_UNPRINTABLE.split(before)[-1] + _UNPRINTABLE.split(after)[0]).decode()


def _bytes_at(span: Span, at: int) -> str:
    return span.read(at, min(8, span.size - at)).hex(" ") or "the end"

"""Ninja's memory of a build: which command made each file, and which headers it read."""

import json
import struct
from collections.abc import Callable
from pathlib import Path

from winwheels import files

Rewrite = Callable[[bytes], bytes]

_DEPS_HEAD = b"# ninjadeps\n" + struct.pack("<I", 4)
_NOT_A_PATH = 1 << 31
_SEED = 0xBDD89AA982704029
_KEYS = (0x2D358DCCAA6C78A5, 0x8BB84B93962EACC9, 0x4B33A62ED433D4A3)
_SHORTEST = 17  # shorter commands are hashed another way, and hold no path


def command_hash(command: bytes) -> bytes:
    """As in .ninja_log since Ninja 1.13: the first version of rapidhash."""

    def product(a: int, b: int) -> tuple[int, int]:
        return divmod(a * b, 1 << 64)

    def fold(a: int, b: int) -> int:
        high, low = product(a, b)
        return high ^ low

    size = len(command)
    state = _SEED ^ fold(_SEED ^ _KEYS[0], _KEYS[1]) ^ size
    body = size - size % 48 if size > 48 else 0
    lanes = [state] * 3
    for number, (a, b) in enumerate(struct.iter_unpack("<QQ", command[:body])):
        lanes[number % 3] = fold(a ^ _KEYS[number % 3], b ^ lanes[number % 3])
    state = lanes[0] ^ lanes[1] ^ lanes[2]
    for start, key in ((body, _KEYS[1]), (body + 16, 0)):
        if size - start > 16:
            a, b = struct.unpack_from("<QQ", command, start)
            state = fold(a ^ _KEYS[2], b ^ state ^ key)
    a, b = struct.unpack("<QQ", command[-16:])
    high, low = product(a ^ _KEYS[1], b ^ state)
    return b"%x" % fold(low ^ _KEYS[0] ^ size, high ^ _KEYS[1])


def rewrite_commands(build: Path, compdb: str, rewrite: Rewrite) -> None:
    """Let each step that ran one of these commands count as having run the rewritten one.

    A hash that matches none of them stays, and Ninja runs its step again.
    """
    commands = {step["command"].encode() for step in json.loads(compdb, strict=False)}
    hashes = {command_hash(c): command_hash(rewrite(c)) for c in commands if len(c) >= _SHORTEST}
    log = build / ".ninja_log"
    rows = (line.split(b"\t") for line in log.read_bytes().splitlines())
    files.write(log, b"".join(b"\t".join([*row, hashes.get(h, h)]) + b"\n" for *row, h in rows))


def rewrite_headers(build: Path, rewrite: Rewrite) -> None:
    """Rewrite the paths in .ninja_deps. Each is padded to four bytes, and ends with its number."""
    path = build / ".ninja_deps"
    data = path.read_bytes() if path.is_file() else b""
    if not data.startswith(_DEPS_HEAD):
        return
    parts, at = [_DEPS_HEAD], len(_DEPS_HEAD)
    while at + 4 <= len(data):
        (head,) = struct.unpack_from("<I", data, at)
        end = at + 4 + head % _NOT_A_PATH
        if end > len(data):  # cut off by a kill
            break
        record = data[at + 4 : end]
        if not head & _NOT_A_PATH:
            name = rewrite(record[:-4].rstrip(b"\0"))
            record = name + bytes(-len(name) % 4) + record[-4:]
            head = len(record)
        parts.append(struct.pack("<I", head) + record)
        at = end
    files.write(path, b"".join(parts))

"""git's binary patches: base-85 blocks of a deflated file or delta."""

from __future__ import annotations

import base64
import re
import string
import zlib

from msgspec import Struct

from backport.model import limits
from backport.patch.patchfile.source import Source

_BLOCK = re.compile(rb"(literal|delta) (\d{1,12})$")
LENGTH_LETTERS = (string.ascii_uppercase + string.ascii_lowercase).encode()


class Block(Struct, frozen=True):
    data: bytes
    is_delta: bool


def read_block(source: Source, index: int, path: str) -> tuple[Block | None, int]:
    """The block at `index`, if there is one, and the index after it."""
    header = _BLOCK.match(source.text(index))
    if header is None:
        return None, index
    size, start = int(header[2]), index
    if size > limits.MAX_FILE_BYTES:
        raise source.error(index, f"{path} is larger than the limit of {limits.MAX_FILE_BYTES >> 20} MiB")
    packed = bytearray()
    inflater = zlib.decompressobj()
    try:
        while line := source.text(index := index + 1).rstrip():
            if line.startswith((b"diff ", b"-- ", b"```")):
                break
            packed += base64.b85decode(line[1:])[: LENGTH_LETTERS.index(line[:1]) + 1]
        data = inflater.decompress(packed, size + 1)
    except (ValueError, zlib.error) as error:
        raise source.error(start, f"the binary data of {path} is damaged") from error
    if len(data) != size or not inflater.eof:
        raise source.error(start, f"the binary data of {path} is truncated or miscounted")
    return Block(data, header[1] == b"delta"), source.next_filled(index)


def apply_delta(base: bytes, delta: bytes) -> bytes | None:
    """None if the delta is damaged, over the limit or made for another file."""
    result = bytearray()
    try:
        base_size, at = _size(delta, 0)
        size, at = _size(delta, at)
        if base_size != len(base) or size > limits.MAX_FILE_BYTES:
            return None
        while at < len(delta) and len(result) <= size:
            command, at = delta[at], at + 1
            if command & 0x80:
                fields = bytearray(7)
                for bit in range(7):
                    if command >> bit & 1:
                        fields[bit], at = delta[at], at + 1
                offset = int.from_bytes(fields[:4], "little")
                result += base[offset : offset + (int.from_bytes(fields[4:], "little") or 0x10000)]
            else:
                result += delta[at : at + command]
                at += command
    except IndexError:
        return None
    return bytes(result) if len(result) == size else None


def _size(delta: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        value |= (delta[at + place] & 0x7F) << 7 * place
        if not delta[at + place] & 0x80:
            break
    return value, at + place + 1

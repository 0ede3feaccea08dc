"""Lines as git sees them: only a line feed ends one."""

from __future__ import annotations

import io

_BINARY_PROBE = 8000


def split_lines(data: bytes) -> list[bytes]:
    """Each line with its ending. Form feeds, lone carriage returns and Unicode separators are content."""
    return io.BytesIO(data).readlines()


def line_ending(data: bytes) -> bytes:
    """The ending that most lines have."""
    return b"\r\n" if 2 * data.count(b"\r\n") > data.count(b"\n") else b"\n"


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:_BINARY_PROBE]

"""Conflict markers, as git draws them in its diff3 style."""

from __future__ import annotations

import re

from backport.model.outcome import Regions
from backport.syntax.lines import line_ending

# A line of equals signs alone also underlines headings, so it is not evidence.
_MARKER = re.compile(rb"^(?:<{7}|>{7}|\|{7})(?: |\r?$)", re.MULTILINE)


def draw(regions: Regions, fork_label: str, upstream_label: str) -> bytes:
    """The file with each conflict between markers: the fork's lines, then the base's, then upstream's."""
    ending = line_ending(b"".join(region if isinstance(region, bytes) else region.fork for region in regions))
    text = bytearray()
    for region in regions:
        if isinstance(region, bytes):
            text += region
            continue
        for marker, lines in (
            (f"<<<<<<< {fork_label}", region.fork),
            (f"||||||| before {upstream_label}", region.base),
            ("=======", region.upstream),
            (f">>>>>>> {upstream_label}", b""),
        ):
            if text and not text.endswith(b"\n"):
                text += ending
            text += " ".join(marker.split()).encode(errors="replace") + ending + lines
    return bytes(text)


def has_markers(data: bytes) -> bool:
    return _MARKER.search(data) is not None

"""Reads one hunk. unidiff tags the lines; their extent and the no-newline marker are settled here."""

from __future__ import annotations

import re

from backport.model.change import Hunk
from backport.patch.patchfile.source import Source

HEADER = re.compile(rb"@@ -(\d{1,10})(?:,(\d{1,10}))? \+(\d{1,10})(?:,(\d{1,10}))? @@ ?(.*)", re.DOTALL)
# An empty line is a blank line of context that lost its space.
_COSTS = {b" ": (1, 1), b"-": (1, 0), b"+": (0, 1), b"": (1, 1), b"\\": (0, 0)}
_SEPARATORS = (b"-- ", b"--", b"---")
_VERSION = re.compile(rb"\d+\.\d+")
REMAKE = "Get the patch again, or make it anew with git diff. Editing one by hand leaves its counts wrong."


def starts_plain_file(source: Source, index: int) -> bool:
    return source.text(index).startswith(b"--- ") and source.text(index + 1).startswith(b"+++ ")


def extent(source: Source, index: int, header: re.Match[bytes]) -> tuple[int, int, int]:
    """Where the hunk ends, and how many old and new lines its header still promises there."""
    old, new = int(header[2] or 1), int(header[4] or 1)
    index += 1
    while index < len(source) and (old or new) and min(old, new) >= 0:
        cost = _COSTS.get(source.text(index)[:1])
        if cost is None:
            break
        old, new, index = old - cost[0], new - cost[1], index + 1
    return index + source.text(index).startswith(b"\\"), old, new


def read_hunk(source: Source, index: int, path: str) -> tuple[Hunk, int]:
    """The hunk whose header is at `index`, and the index after it."""
    header = HEADER.match(source.text(index))
    if header is None:
        raise source.error(index, f"a hunk header of {path} is damaged or truncated", REMAKE)
    end, old, new = extent(source, index, header)
    if min(old, new) < 0:
        raise source.error(index, f"a hunk of {path} is miscounted: its lines do not match its header", REMAKE)
    if old or new or _swallowed_what_follows(source, index, end):
        cause = "the patch is truncated" if source.next_filled(end) == len(source) else "it is truncated or miscounted"
        raise source.error(index, f"a hunk of {path} is shorter than its header says: {cause}", REMAKE)
    if _goes_on(source, end):
        raise source.error(index, f"a hunk of {path} is longer than its header says", REMAKE)
    heading = header[5].decode(errors="replace").strip()
    return Hunk(int(header[1]), int(header[3]), _tagged_lines(source, index, end, path), heading), end


def _swallowed_what_follows(source: Source, index: int, end: int) -> bool:
    """Whether too high a count took a mail's signature, or the next file's header, for changed lines."""
    if source.text(end - 1) == b"-- " and _VERSION.match(source.text(end)):
        return True
    if end - 2 <= index or not starts_plain_file(source, end - 2) or not source.text(end).startswith(b"@@ "):
        return False
    # Without context, a hunk may really end in "-- a" turned into "++ b".
    return any(line.startswith(b" ") for line in source.lines[index:end]) or b"/" in source.text(end - 1)


def _goes_on(source: Source, end: int) -> bool:
    index = source.next_filled(end)
    line = source.text(index)
    if line in _SEPARATORS:
        # A signature has text under it. Anything else here is a removed line.
        return line != b"---" and source.text(index + 1)[:1] in (b"", b" ", b"+", b"-", b"@")
    return line[:1] in (b" ", b"+", b"-", b"\\") and not starts_plain_file(source, index)


def _tagged_lines(source: Source, index: int, end: int, path: str) -> tuple[tuple[str, bytes], ...]:
    from unidiff import PatchSet

    # No diff program ends a hunk header with CR, so one there was added to every line when the patch was saved.
    ending = source.lines[index][len(source.text(index)) :]
    body = [line.removesuffix(ending).removesuffix(b"\n") + b"\n" for line in source.lines[index + 1 : end]]
    body = [line if line.strip(b"\r\n") else b" " + line for line in body]
    body = [b"\\ No newline at end of file\n" if line.startswith(b"\\") else line for line in body]
    if not any(line.startswith((b"-", b"+")) for line in body):
        raise source.error(index, f"a hunk of {path} changes nothing", REMAKE)

    lines: list[tuple[str, bytes]] = []
    ended: set[str] = set()
    for line in PatchSet([b"--- a\n", b"+++ b\n", source.text(index) + b"\n", *body], encoding="latin-1")[0][0]:
        if line.line_type == "\\" and lines:
            tag, text = lines.pop()
            lines.append((tag, text.removesuffix(b"\n")))
            ended |= {" ", "-", "+"} if tag == " " else {" ", tag}
        elif line.line_type == "\\" or line.line_type in ended:
            raise source.error(index, f"a hunk of {path} goes on after its mark for the end of the file", REMAKE)
        else:
            lines.append((line.line_type, line.value.encode("latin-1")))
    return tuple(lines)

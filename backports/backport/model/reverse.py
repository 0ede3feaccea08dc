"""The change that undoes a change."""

from __future__ import annotations

import itertools

from backport.model.change import Change, FileChange, Hunk
from backport.model.values import replace

_OPPOSITE = {" ": " ", "-": "+", "+": "-"}


def reverse(change: Change) -> Change:
    return replace(change, files=tuple(_reverse_file(file) for file in reversed(change.files)))


def _reverse_file(file: FileChange) -> FileChange:
    """A copy is undone by deleting it. Without images, that is a rename back onto its source."""
    if file.is_copy and file.has_images:
        return FileChange(file.new_path, None, file.new, b"", old_mode=file.new_mode)
    hunks = tuple(_reverse_hunk(hunk) for hunk in file.hunks)
    return FileChange(file.new_path, file.old_path, file.new, file.old, hunks, file.new_mode, file.old_mode)


def _reverse_hunk(hunk: Hunk) -> Hunk:
    lines: list[tuple[str, bytes]] = []
    for _, run in itertools.groupby(hunk.lines, key=lambda line: line[0] == " "):
        lines += sorted(((_OPPOSITE[tag], text) for tag, text in run), key=lambda line: line[0] == "+")
    return Hunk(hunk.new_start, hunk.old_start, tuple(lines), hunk.heading)

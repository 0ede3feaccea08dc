"""Three-way merge of one file's text."""

from __future__ import annotations

from backport.merge.outcome import Conflict, TextMerge
from backport.merge.sequences import diff
from backport.result import HunkResult
from backport.syntax.lines import split_lines
from backport.syntax.outline import definition_at


def merge_text(path: str, base: bytes, upstream: bytes, fork: bytes) -> TextMerge:
    """Carry the change from `base` to `upstream` into `fork`."""
    old, sides = split_lines(base), (split_lines(upstream), split_lines(fork))
    edits = sorted((edit, side) for side in (0, 1) for edit in diff(old, sides[side]))
    regions: list[bytes | Conflict] = []
    hunks = []
    shift = [0, 0]
    index = done = 0
    while index < len(edits):
        start = end = edits[index][0].start
        starts = [start + by for by in shift]
        while index < len(edits) and edits[index][0].start <= end:
            edit, side = edits[index]
            end, shift[side] = max(end, edit.end), edit.new_end - edit.end
            index += 1
        was = b"".join(old[start:end])
        theirs, ours = (b"".join(sides[side][starts[side] : end + shift[side]]) for side in (0, 1))
        regions.append(b"".join(old[done:start]))
        done = end
        if theirs in (was, ours):
            regions.append(ours)
            continue
        definition = definition_at(path, base, start + 1)
        if ours == was:
            regions.append(theirs)
            hunks.append(HunkResult(path=path, method="exact", rule="lines", definition=definition, line=starts[1] + 1))
        else:
            lines = (min(start + 1, max(end, 1)), max(end, 1))
            message = "upstream and the fork changed the same lines"
            regions.append(Conflict(path, message, "conflict", definition, was, theirs, ours, path, lines))
    return TextMerge((*regions, b"".join(old[done:])), tuple(hunks))

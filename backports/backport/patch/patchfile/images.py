"""Whole images from hunks: strict application, where the file that a patch was made from is known."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence

from backport.errors import InputError
from backport.model.change import Change, FileChange, Hunk
from backport.model.values import replace
from backport.patch.patchfile.binary import apply_delta
from backport.syntax.lines import split_lines


def has_id(data: bytes, blob_id: str) -> bool:
    """Whether git would name this content so, under either hash. Fewer than seven digits prove nothing."""
    blob = b"blob %d\0%b" % (len(data), data)
    digests = (hashlib.new(name, blob, usedforsecurity=False).hexdigest() for name in ("sha1", "sha256"))
    return len(blob_id) >= 7 and any(digest.startswith(blob_id) for digest in digests)


def apply_strictly(hunks: Sequence[Hunk], data: bytes, *, backwards: bool = False) -> bytes | None:
    """None unless each hunk fits byte for byte at its stated line."""
    lines = split_lines(data)
    result: list[bytes] = []
    done = 0
    for hunk in hunks:
        before, after = (hunk.new, hunk.old) if backwards else (hunk.old, hunk.new)
        start = (hunk.new_start if backwards else hunk.old_start) - bool(before)
        if not done <= start <= len(lines) or lines[start : start + len(before)] != before:
            return None
        result += lines[done:start] + after
        done = start + len(before)
    result += lines[done:]
    return b"".join(result) if all(line.endswith(b"\n") for line in result[:-1]) else None


def apply_with_offsets(hunks: Sequence[Hunk], data: bytes) -> bytes | Hunk:
    """The content with each hunk at the nearest place that it fits byte for byte, or else the first that has none.

    As with `git apply`, a hunk without context must fit at its stated line.
    """
    lines = split_lines(data)
    placed: list[Hunk] = []
    done = shift = 0
    for hunk in hunks:
        old, stated = hunk.old, hunk.old_start - bool(hunk.old)
        has_context = any(tag == " " for tag, _ in hunk.lines)
        starts = range(done, len(lines) + 1) if has_context else [stated] if done <= stated <= len(lines) else []
        fits = [at for at in starts if not old or (lines[at : at + 1] == old[:1] and lines[at : at + len(old)] == old)]
        if has_context and hunk.lines[-1][0] != " ":  # Only the end of the file cuts the context short.
            fits = [at for at in fits if at + len(old) == len(lines)]
        if has_context and hunk.lines[0][0] != " ":
            fits = [at for at in fits if at == 0]
        if not fits:
            return hunk
        start = min((abs(at - stated - shift), at) for at in fits)[1]
        placed.append(replace(hunk, old_start=start + bool(old)))
        done, shift = start + len(old), start - stated
    new = apply_strictly(placed, data)
    return hunks[-1] if new is None else new


def new_image(file: FileChange, old: bytes) -> bytes | None:
    """What the change makes of exactly this content, or None if it does not fit."""
    if file.clues and file.clues.delta is not None:
        new = apply_delta(old, file.clues.delta)
        return new if new is not None and has_id(new, file.clues.new_id) else None
    return apply_strictly(file.hunks, old)


def with_images(change: Change, old: Callable[[str], bytes | None]) -> Change:
    """The change with both images of each file. `old` gives the content that it was made from, by path."""
    return replace(change, files=tuple(_with_images(file, old) for file in change.files))


def _with_images(file: FileChange, read: Callable[[str], bytes | None]) -> FileChange:
    if file.has_images:
        return file
    old = read(file.old_path) if file.old_path else b""
    if old is None and file.clues and file.clues.may_be_new:
        file, old = replace(file, old_path=None), b""
    if old is None:
        raise InputError("the file that the diff was made from is missing", where=file.old_path)
    new = new_image(file, old)
    if new is None:
        raise InputError("the diff does not fit the file that it was made from", where=file.old_path)
    return replace(file, old=old, new=new, hunks=(), clues=None)

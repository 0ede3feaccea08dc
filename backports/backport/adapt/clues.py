"""Settles, against the fork's file, what a patch file could only hint at."""

from __future__ import annotations

from backport.model.change import Clues, FileChange
from backport.model.outcome import Conflict
from backport.model.tree import Tree
from backport.model.values import replace
from backport.patch.patchfile.binary import apply_delta
from backport.patch.patchfile.images import apply_strictly, has_id, new_image
from backport.patch.patchfile.sections import may_be_truncated
from backport.syntax.lines import line_ending, split_lines


def resolve_clues(file: FileChange, tree: Tree) -> FileChange | Conflict:
    """The file's change with whole images, if the fork's file is the one that the patch was made from or leads to."""
    clues = file.clues
    if clues is None or file.old_path is None:
        return file
    current = tree.read(file.old_path) or tree.read(file.path)
    images = _images(file, clues, current.data) if current else None
    if clues.may_be_new and (current is None or current.data == b"".join(file.hunks[0].new)):
        file, images = replace(file, old_path=None), (b"", b"".join(file.hunks[0].new))
    if clues.unterminated and not (images and has_id(images[1], clues.new_id)):
        _check_last_line(file, current.data if current else b"")
    if images:
        return replace(file, old=images[0], new=images[1], hunks=(), clues=None)
    if clues.delta is not None:
        message = "the fork has changed this binary file" if current else "the fork has no such file"
        return Conflict(file.path, message, "conflict" if current else "missing-file")
    return file


def _images(file: FileChange, clues: Clues, data: bytes) -> tuple[bytes, bytes] | None:
    if has_id(b"", clues.old_id) and (new := new_image(file, b"")) is not None:
        return b"", new
    if has_id(data, clues.old_id) and (new := new_image(file, data)) is not None:
        return data, new
    if has_id(data, clues.new_id):
        reverse = clues.reverse_delta
        old = apply_strictly(file.hunks, data, backwards=True) if reverse is None else apply_delta(data, reverse)
        return None if old is None else (old, data)
    if clues.delta is None and line_ending(data) == b"\r\n" and data.count(b"\n") == data.count(b"\r\n"):
        # A checkout on Windows has other line endings than the blob.
        images = _images(file, clues, data.replace(b"\r\n", b"\n")) if b"\r\r" not in data else None
        if images and not any(b"\r\n" in image for image in images):
            return images[0].replace(b"\n", b"\r\n"), images[1].replace(b"\n", b"\r\n")
    return _by_line_numbers(file, data) if not clues.old_id else None


def _by_line_numbers(file: FileChange, data: bytes) -> tuple[bytes, bytes] | None:
    """The images for an insertion in a plain `diff -U0`, which has only a line number to go by."""
    blind = [hunk for hunk in file.hunks if not hunk.old]
    if not blind or any(hunk.heading for hunk in blind):
        return None
    if (old := apply_strictly(file.hunks, data, backwards=True)) is not None:
        return old, data
    # Lines that the file has elsewhere suggest that the patch is in already, and that the file has moved on.
    if any(b"\n" + b"".join(hunk.new) in b"\n" + data for hunk in blind if b"".join(hunk.new).strip()):
        return None
    new = apply_strictly(file.hunks, data)
    return None if new is None else (data, new)


def _check_last_line(file: FileChange, data: bytes) -> None:
    """Raises if a patch that lacks its last line break may be cut off. The line is whole if the fork has it."""
    lines = file.hunks[-1].lines
    tail = [text.rstrip() for tag, text in lines if tag != "+"][-1:]
    if lines[-1][0] == "+" or tail[0] not in {line.rstrip() for line in split_lines(data)}:
        raise may_be_truncated(file.path)

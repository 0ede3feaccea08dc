"""Gives a patch's files their whole content, from the tree that the patch was made from."""

from __future__ import annotations

from backport.model.change import FileChange, Hunk
from backport.model.tree import File
from backport.model.values import replace
from backport.patch.patchfile.images import apply_with_offsets, has_id, new_image
from backport.patch.patchfile.sections import Section, may_be_truncated


class Misfit(Exception):
    """The patch was not made from this file. The message says what shows that."""


def fit(section: Section, old: File | None) -> FileChange:
    """The section's change with both images. `old` is the file at its old path, or at the path that it creates."""
    file = section.file
    if file.old_path is None or (old is None and file.clues and file.clues.may_be_new):
        if old is not None:
            raise Misfit("it creates this file, which is there already")
        new = file.new if file.has_images else b"".join(file.hunks[0].new)
        return replace(file, old_path=None, old=b"", new=new, hunks=(), clues=None)
    if old is None:
        raise Misfit("there is no such file")
    if section.missing_content or file.has_images:
        whole = deletion_of(section, old) if section.missing_content else file
        if whole.old != old.data:
            raise Misfit("the file has other content than the patch removes")
        return whole
    # Most diffs do not state a mode that stays.
    modes = (old.mode, old.mode) if file.old_mode == file.new_mode else (file.old_mode, file.new_mode)
    new = _patched(file, old.data)
    return replace(file, old=old.data, new=new, hunks=(), clues=None, old_mode=modes[0], new_mode=modes[1])


def deletion_of(stub: Section, current: File | None) -> FileChange:
    """A deletion that left out its content. It gets that content if `current` is the very file that it names."""
    file = stub.file
    if current and file.clues and has_id(current.data, file.clues.old_id):
        return replace(file, old=current.data, new=b"", clues=None)
    return file


def is_deletion_by_id(stub: Section) -> bool:
    """Whether the stub deletes a file and names its blob, which is all that a deletion needs."""
    return stub.file.new_path is None and bool(stub.file.clues and stub.file.clues.old_id)


def _patched(file: FileChange, old: bytes) -> bytes:
    clues = file.clues
    if clues and clues.delta is not None:
        if (data := new_image(file, old)) is None:
            raise Misfit("the binary change was made from other content")
        return data
    new = apply_with_offsets(file.hunks, old)
    if isinstance(new, Hunk) and old.count(b"\n") == old.count(b"\r\n") > 0:
        # A checkout on Windows has other line endings than the patch.
        converted = apply_with_offsets(file.hunks, old.replace(b"\r\n", b"\n"))
        new = converted if isinstance(converted, Hunk) else converted.replace(b"\n", b"\r\n")
    if isinstance(new, Hunk):
        is_there = bool(new.new) and b"".join(new.new) in old
        raise Misfit(f"the hunk for line {new.old_start} {'is in it already' if is_there else 'fits nowhere'}")
    if clues and clues.unterminated and file.hunks[-1].lines[-1][0] == "+" and not has_id(new, clues.new_id):
        raise may_be_truncated(file.path)
    return new

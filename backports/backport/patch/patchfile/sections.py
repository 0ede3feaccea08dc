"""Reads the files of one diff, and accounts for every line between them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec import Struct

from backport.errors import InputError
from backport.model import limits
from backport.model.change import Clues, FileChange, Hunk
from backport.model.paths import check_path
from backport.model.tree import SYMLINK
from backport.model.values import replace
from backport.patch.patchfile.binary import apply_delta, read_block
from backport.patch.patchfile.headers import (
    Header,
    has_prefixes,
    read_binary_notice,
    read_git_header,
    read_plain_header,
)
from backport.patch.patchfile.hunks import REMAKE, read_hunk, starts_plain_file
from backport.patch.patchfile.images import apply_strictly, has_id
from backport.patch.patchfile.source import Source

_WITH_DATA = "Make the patch with git diff --binary, or with git format-patch."
_UNIFIED = "Make the patch with diff -ruN or git diff."
_MERGE = "Compare the merge with its first parent: git diff MERGE^ MERGE."

# Lines outside any file's section which show that the patch holds more than can be read.
_REFUSALS = (
    (re.compile(rb"diff --(?:cc|combined) |@@@+ -\d"), "this is the combined diff of a merge commit", _MERGE),
    (re.compile(rb"Submodule \S+ (?:[0-9a-f]+\.\.|contains )"), "a submodule change cannot be carried", None),
    (re.compile(rb"(?:Binary files|Files) .* differ$"), "a binary change comes without its data", _WITH_DATA),
    (re.compile(rb"Cannot display: file marked as a binary"), "a binary change comes without its data", _WITH_DATA),
    (re.compile(rb"Only in .*: "), "the diff leaves out a file that only one side has", _UNIFIED),
    (re.compile(rb"File .* is a .* while file |Symbolic links .* differ$"), "the diff leaves out a change", _WITH_DATA),
    (re.compile(rb"\*{15}(?: .*)?$"), "this is a context diff, not a unified one", _UNIFIED),
    (re.compile(rb"\d+(?:,\d+)?[acd]\d+(?:,\d+)?$"), "this is a normal diff, not a unified one", _UNIFIED),
    (re.compile(rb"@@ -\d|\+\+\+ \S|GIT binary patch$"), "part of a diff stands without its file's header", REMAKE),
)
_LITTER = re.compile(rb"(?:Only in|Binary files) .*(?:__pycache__|\.pyc|\.orig|\.rej|~|: \.git|: \.pc)(?: differ)?$")
_SUBMODULE = re.compile(rb"Subproject commit [0-9a-f]{40,64}(?:-dirty)?\n")
_PREAMBLE = (b"diff -", b"Index: ", b"=" * 20)


class Section(Struct, frozen=True):
    """One file's part of a diff. `prefixes` were taken off its names, and `comment` is the author's text above it.

    A stub names a change and leaves out its content, as for a binary file or with `git diff -D`. Its `file` has only
    blob ids, and `missing_content` is the error to raise if that content turns out to be needed.
    """

    file: FileChange
    prefixes: tuple[str, str] = ("a/", "b/")
    comment: bytes = b""
    missing_content: InputError | None = None


class AbsolutePath(InputError):
    """A name starts with a slash, which `-p` would take off."""


def starts_diff(source: Source, index: int) -> bool:
    return source.text(index).startswith((b"diff --git ", b"diff --cc ", b"diff --combined ")) or (
        starts_plain_file(source, index)
    )


def refuse_unreadable(source: Source, index: int) -> None:
    """Raise if this line, which belongs to no file's section, stands for a change."""
    line = source.text(index)[:1000]
    for pattern, message, hint in _REFUSALS:
        if pattern.match(line) and not _LITTER.match(line):
            raise source.error(index, f"{message}: {line[:200].decode(errors='replace')}", hint)


def may_be_truncated(path: str) -> InputError:
    hint = "If its last line is complete, end the patch with a newline."
    return InputError("the patch may be truncated: it stops within a line of this file", where=path, hint=hint)


def read_sections(source: Source, strip: int | None) -> Iterator[tuple[Section, int]]:
    """Each section, and the index of the line after it."""
    prefixed = has_prefixes(source)
    index = count = previous_end = 0
    while index < len(source):
        start = index
        if source.text(index).startswith(b"diff --git "):
            header, index = read_git_header(source, index, strip)
        elif starts_plain_file(source, index):
            header, index = read_plain_header(source, index, prefixed=prefixed, strip=strip)
        elif not _LITTER.match(source.text(index)[:1000]) and (notice := read_binary_notice(source, index, strip)):
            header = notice
        else:
            refuse_unreadable(source, index)
            _refuse_cut_header(source, index)
            index += 1
            continue
        if (count := count + 1) > limits.MAX_PATCH_FILES:
            raise source.error(start, f"the patch changes more files than the limit of {limits.MAX_PATCH_FILES:,}")
        _check_paths(source, start, header)
        comment = b"".join(line for line in source.lines[previous_end:start] if not line.startswith(_PREAMBLE))
        if stub := _read_stub(source, index, header):
            missing_content, index = stub
            clues = Clues(header.old_id, header.new_id)
            file = FileChange(header.old_path, header.new_path, old_mode=header.old_mode, clues=clues)
        else:
            missing_content = None
            file, index = _read_content(source, index, header)
        yield Section(file, header.prefixes, comment, missing_content), index
        previous_end = index


def _read_stub(source: Source, index: int, header: Header) -> tuple[InputError, int] | None:
    """If the section leaves out its content: the error that says so, and the index after the section."""
    if source.text(index).startswith((b"Binary files ", b"Files ")):
        return source.error(index, f"a binary change comes without its data: {header.path}", _WITH_DATA), index + 1
    is_bare_deletion = header.new_path is None and not header.has_labels and not has_id(b"", header.old_id)
    ends_with_ids = source.text(index - 1).startswith(b"index ") and source.lines[index - 1].endswith(b"\n")
    following = source.text(source.next_filled(index))
    goes_on = following not in (b"-- ", b"--") and following.startswith((b"-", b"@", b"GIT binary", b"B"))
    if is_bare_deletion and ends_with_ids and len(header.old_id) >= 7 and not goes_on:
        message = f"the patch deletes {header.path} and leaves out what was in it, as `git diff -D` does"
        return source.error(index - 1, message, "Make the patch without -D."), index
    return None


def _refuse_cut_header(source: Source, index: int) -> None:
    line = source.text(index)
    is_header = line.startswith((b"diff -", b"--- ", b"Index: ", b"=" * 60))
    is_stump = line and not source.lines[index].endswith(b"\n") and b"diff -".startswith(line)
    if (is_header or is_stump) and source.next_filled(index + 1) == len(source):
        raise source.error(index, "the patch is truncated: it ends in a file's header", REMAKE)


def _check_paths(source: Source, index: int, header: Header) -> None:
    for path in (header.old_path, header.new_path):
        try:
            if path is not None:
                check_path(path)
        except InputError as error:
            located = source.error(index, str(error), error.hint)
            if header.path.startswith("/"):
                located = AbsolutePath(located.message, where=located.where)
            raise located from error


def _read_content(source: Source, index: int, header: Header) -> tuple[FileChange, int]:
    file = FileChange(
        header.old_path, header.new_path, old_mode=header.old_mode, new_mode=header.new_mode, is_copy=header.is_copy
    )
    if source.text(index) == b"GIT binary patch":
        return _read_binary(source, index, header, file)

    hunks: list[Hunk] = []
    while source.text(following := source.next_filled(index)).startswith(b"@"):
        if source.text(following).startswith(b"@@@"):
            refuse_unreadable(source, following)
        hunk, index = read_hunk(source, following, header.path)
        hunks.append(hunk)
    if not hunks and _lacks_hunks(header, at_end=following == len(source)):
        raise source.error(index, f"the patch is truncated: the header of {header.path} has no hunk after it", REMAKE)
    if len(hunks) == 1 and all(_SUBMODULE.fullmatch(text) for _, text in hunks[0].lines):
        raise source.error(index, f"a submodule change cannot be carried: {header.path}")

    last = source.lines[index - 1]
    clues = Clues(
        header.old_id,
        header.new_id,
        may_be_new=not header.is_git and len(hunks) == 1 and not hunks[0].old_start and not hunks[0].old,
        unterminated=not last.endswith((b"\n", b"\r")) and not last.startswith(b"\\") and bool(hunks),
    )
    file = replace(file, hunks=tuple(hunks), clues=clues)
    is_whole = not header.old_path or not header.new_path or (SYMLINK in (file.old_mode, file.new_mode) and hunks)
    return _whole(source, index - 1, file, clues) if is_whole else file, index


def _lacks_hunks(header: Header, *, at_end: bool) -> bool:
    if header.old_path and header.new_path:
        says_nothing = header.old_path == header.new_path and header.old_mode == header.new_mode
        return header.has_labels or header.old_id != header.new_id or says_nothing
    blob_id = header.new_id if header.new_path else header.old_id
    return not has_id(b"", blob_id) if len(blob_id) >= 7 else at_end


def _whole(source: Source, index: int, file: FileChange, clues: Clues) -> FileChange:
    """A new file, a deleted one or a link, whose hunks hold all of both images."""
    old = b"".join(text for hunk in file.hunks for text in hunk.old)
    new = apply_strictly(file.hunks, old)
    if new is None or (old and not file.old_path) or (new and not file.new_path):
        raise source.error(index, f"{file.path} is new, deleted or a link, and its hunks hold only part of it", REMAKE)
    if clues.unterminated and not (has_id(new, clues.new_id) if new else has_id(old, clues.old_id)):
        raise may_be_truncated(file.path)
    return replace(file, old=_own_endings(old, clues.old_id), new=_own_endings(new, clues.new_id), hunks=(), clues=None)


def _own_endings(data: bytes, blob_id: str) -> bytes:
    """Saving a patch with CRLF hides which files had CRLF before. Their ids still tell."""
    windows = data.replace(b"\n", b"\r\n")
    return windows if has_id(windows, blob_id) else data


def _read_binary(source: Source, start: int, header: Header, file: FileChange) -> tuple[FileChange, int]:
    forward, index = read_block(source, start + 1, header.path)
    if forward is None:
        raise source.error(start, f"the binary data of {header.path} is truncated")
    reverse, index = read_block(source, index, header.path)
    new = None if forward.is_delta else forward.data
    old = None if reverse is None or reverse.is_delta else reverse.data
    if header.old_path is None:
        old = b""
    if old is not None and new is None:
        new = apply_delta(old, forward.data)
    elif new is not None and old is None and reverse is not None:
        old = apply_delta(new, reverse.data)
    elif old is None and new is None and reverse is not None:
        return replace(file, clues=Clues(header.old_id, header.new_id, forward.data, reverse.data)), index
    if old is None or new is None or (header.new_path and header.new_id and not has_id(new, header.new_id)):
        raise source.error(start, f"the binary data of {header.path} is damaged or truncated")
    return replace(file, old=old, new=new), index

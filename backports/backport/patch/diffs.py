"""Writes changes as a diff in git's format."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence

from backport.model.change import FileChange, Hunk
from backport.model.tree import REGULAR, SYMLINK, Files, Tree
from backport.model.values import replace
from backport.syntax.lines import split_lines
from backport.syntax.sequences import Edit, diff

CONTEXT = 3
Prefixes = tuple[str, str]
"""What stands before the old and the new path in a diff's headers."""
_UNUSUAL = re.compile(rb'[\x00-\x1f"\\\x7f-\xff]')


def changes_between(before: Tree, files: Files) -> list[FileChange]:
    """What writing these files would change, with images, sorted by path."""
    pairs = ((path, before.read(path), files[path]) for path in sorted(files))
    return [
        FileChange(
            path if old else None,
            path if new else None,
            old.data if old else b"",
            new.data if new else b"",
            old_mode=old.mode if old else REGULAR,
            new_mode=new.mode if new else REGULAR,
        )
        for path, old, new in pairs
        if old != new
    ]


def format_diff(changes: Iterable[FileChange], prefixes: Prefixes = ("a/", "b/")) -> bytes:
    """A diff that `read_patch` and `git apply` read back. Each hunk is headed by its `Class.method`."""
    parts = (part for change in changes for part in _by_kind(change))
    return b"".join(line for part in parts for line in _format_file(part, prefixes))


def count_lines(change: FileChange) -> tuple[int, int]:
    """How many lines a change adds and removes. A binary file counts as none."""
    if not change.has_images:
        tags = [tag for hunk in change.hunks for tag, _ in hunk.lines]
        return tags.count("+"), tags.count("-")
    old, new = change.old or b"", change.new or b""
    edits = [] if b"\0" in old or b"\0" in new else diff(split_lines(old), split_lines(new))
    return sum(edit.new_end - edit.new_start for edit in edits), sum(edit.end - edit.start for edit in edits)


def hunks_between(path: str, old: bytes, new: bytes) -> tuple[Hunk, ...]:
    before, after = split_lines(old), split_lines(new)
    groups: list[list[Edit]] = []
    for edit in diff(before, after):
        if groups and edit.start - groups[-1][-1].end <= 2 * CONTEXT:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return tuple(_hunk(before, after, group, _heading(path, old, group[0]) if old and new else "") for group in groups)


def _heading(path: str, old: bytes, edit: Edit) -> str:
    """The innermost definition around an edit. An insertion must lie between two of its lines."""
    from backport.syntax.outline import definition_at

    above, here = ((definition_at(path, old, line) or "").split(".") for line in (edit.start, edit.start + 1))
    while edit.end == edit.start and here != above[: len(here)]:
        here.pop()
    return ".".join(here)


def _hunk(before: list[bytes], after: list[bytes], edits: list[Edit], heading: str) -> Hunk:
    start = done = max(edits[0].start - CONTEXT, 0)
    lines: list[tuple[str, bytes]] = []
    for old_start, old_end, new_start, new_end in edits:
        lines += [(" ", line) for line in before[done:old_start]]
        lines += [("-", line) for line in before[old_start:old_end]]
        lines += [("+", line) for line in after[new_start:new_end]]
        done = old_end
    lines += [(" ", line) for line in before[done : done + CONTEXT]]
    return Hunk(start + bool(before), start + edits[0].new_start - edits[0].start + bool(after), tuple(lines), heading)


def _by_kind(change: FileChange) -> list[FileChange]:
    """git takes a file that becomes a link, or the reverse, only as a deletion and a creation."""
    if change.old_path and change.new_path and (change.old_mode == SYMLINK) != (change.new_mode == SYMLINK):
        return [replace(change, new_path=None, new=b""), replace(change, old_path=None, old=b"")]
    return [change]


def _format_file(change: FileChange, prefixes: Prefixes) -> Iterator[bytes]:
    old_path, new_path = change.old_path or change.path, change.path
    same_content = change.old == change.new and not change.hunks and not (change.clues and change.clues.delta)
    if same_content and change.old_path == change.new_path and change.old_mode == change.new_mode:
        return
    if change.clues and change.clues.unterminated and change.hunks[-1].lines[-1][0] != " ":
        from backport.patch.patchfile.sections import may_be_truncated

        raise may_be_truncated(change.path)
    # Only a plain diff can leave it open whether the file exists.
    style = b"-u" if change.clues and change.clues.may_be_new else b"--git"
    yield b"diff %b %b %b\n" % (style, _quote(prefixes[0] + old_path), _quote(prefixes[1] + new_path))
    yield from _extended_header(change, prefixes)
    if same_content and change.old_path and change.new_path:
        return
    yield from _index_line(change)
    if change.clues and change.clues.delta is not None:
        yield from _binary(b"delta", change.clues.delta, change.clues.reverse_delta or b"")
    elif change.old is None or change.new is None:
        yield from _text(change, change.hunks, prefixes)
    elif b"\0" in change.old or b"\0" in change.new:
        yield from _binary(b"literal", change.new, change.old)
    elif not same_content:
        yield from _text(change, hunks_between(change.path, change.old, change.new), prefixes)


def _extended_header(change: FileChange, prefixes: Prefixes) -> Iterator[bytes]:
    if change.old_path is None:
        yield b"new file mode %o\n" % change.new_mode
    elif change.new_path is None:
        yield b"deleted file mode %o\n" % change.old_mode
    else:
        if change.old_mode != change.new_mode:
            yield b"old mode %o\nnew mode %o\n" % (change.old_mode, change.new_mode)
        if change.old_path != change.new_path:
            verb = b"copy" if change.is_copy else b"rename"
            # On these lines git leaves out the prefixes' first folder.
            old, new = (prefix.partition("/")[2] for prefix in prefixes)
            yield b"%b from %b\n" % (verb, _quote(old + change.old_path))
            yield b"%b to %b\n" % (verb, _quote(new + change.new_path))


def _index_line(change: FileChange) -> Iterator[bytes]:
    if change.old is not None and change.new is not None:
        ids = _blob_id(change.old_path, change.old), _blob_id(change.new_path, change.new)
    elif change.clues and change.clues.old_id:
        ids = change.clues.old_id, change.clues.new_id
    else:
        return
    keeps_mode = change.old_path and change.new_path and change.old_mode == change.new_mode
    yield "index {}..{}{}\n".format(*ids, f" {change.new_mode:o}" if keeps_mode else "").encode()


def _blob_id(path: str | None, data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest() if path else "0" * 40


def _text(change: FileChange, hunks: Sequence[Hunk], prefixes: Prefixes) -> Iterator[bytes]:
    for mark, prefix, path in ((b"---", prefixes[0], change.old_path), (b"+++", prefixes[1], change.new_path)):
        label = _quote(prefix + path) if path else b"/dev/null"
        yield b"%b %b%b\n" % (mark, label, b"\t" if b" " in label else b"")
    for hunk in hunks:
        ranges = f"-{_range(hunk.old_start, len(hunk.old))} +{_range(hunk.new_start, len(hunk.new))}"
        yield " ".join(["@@", ranges, "@@", *hunk.heading.split()]).encode() + b"\n"
        for tag, text in hunk.lines:
            yield tag.encode() + text + (b"" if text.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _range(start: int, count: int) -> str:
    return str(start) if count == 1 else f"{start},{count}"


def _binary(kind: bytes, forward: bytes, reverse: bytes) -> Iterator[bytes]:
    from backport.patch.patchfile.binary import LENGTH_LETTERS

    yield b"GIT binary patch\n"
    for data in (forward, reverse):
        yield b"%b %d\n" % (kind, len(data))
        packed = zlib.compress(data)
        for start in range(0, len(packed), len(LENGTH_LETTERS)):
            chunk = packed[start : start + len(LENGTH_LETTERS)]
            yield b"%c%b\n" % (LENGTH_LETTERS[len(chunk) - 1], base64.b85encode(chunk, pad=True))
        yield b"\n"


def _quote(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = _UNUSUAL.sub(lambda found: b"\\%03o" % found[0][0], name)
    return name if escaped == name else b'"%b"' % escaped

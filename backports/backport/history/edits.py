"""What one commit did to one file, read from git's diff output, and the form in which lines are compared."""

from __future__ import annotations

import codecs
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import Struct

from backport.model.change import Change, FileChange
from backport.model.references import pull_request_of
from backport.syntax.lines import is_binary
from backport.syntax.sequences import diff as line_diff

FIX_WORDS = re.compile(r"(?<![a-z])(?:(?:bug|hot)?fix(?:e[sd]|ing)?|revert(?:s|ed|ing)?)(?![a-z])", re.IGNORECASE)
_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? ")
_PATH = re.compile(rb"^(--- |\+\+\+ |rename from |rename to )(.*?)\t?$", re.MULTILINE)
_COMMENT = re.compile(rb"\s*(#(?!\s*(define|if|elif|pragma)\b)|//|/\*|\*(\s|/|$))")
_WORD = re.compile(rb"\w")
_CONTEXT = 3
_QUOTES = bytes.maketrans(b"'", b'"')


def squeeze(text: bytes) -> bytes:
    """Code without what a formatter changes: white space, commas and the choice of quotes."""
    return text.translate(_QUOTES, b" \t\r\n\f,")


def telling(lines: Iterable[bytes]) -> list[bytes]:
    """The squeezed lines that hold more than punctuation."""
    return [squeeze(line) for line in lines if _WORD.search(line)]


def is_code(line: bytes) -> bool:
    return bool(_WORD.search(line)) and not _COMMENT.match(line)


class Commit(Struct, frozen=True, dict=True):
    id: str
    message: str = ""

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0].strip()

    @cached_property
    def pull_request(self) -> int | None:
        found = pull_request_of(self.message)
        return found.number if found else None

    @property
    def title(self) -> str:
        """The subject, with the pull request if only the body names it."""
        found = pull_request_of(self.message)
        if not found or re.search(rf"[#!]{found.number}\b", self.subject):
            return self.subject
        return f"{self.subject} ({'!' if found.forge == 'gitlab' else '#'}{found.number})"

    @property
    def says_fix(self) -> bool:
        return FIX_WORDS.search(self.subject) is not None


class Block(Struct, frozen=True, gc=False):
    """A run of changed lines and the unchanged ones around it. `start` is the first old line, from 1."""

    start: int
    removed: tuple[bytes, ...]
    added: tuple[bytes, ...]
    above: tuple[bytes, ...]
    below: tuple[bytes, ...]

    @property
    def end(self) -> int:
        """The first old line after the block."""
        return self.start + len(self.removed)


class Edit(Struct, frozen=True, eq=False, dict=True):
    """The text is parsed on demand, since a scan holds months of history and looks at little of it."""

    commit: Commit
    old_path: str | None
    new_path: str | None
    text: bytes

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    def added_lines_with(self, word: bytes) -> list[bytes]:
        """From the text alone, which is far quicker than to parse it."""
        return [line[1:] for line in self.text.split(b"\n") if word in line and line.startswith(b"+")]

    def forget_parse(self) -> None:
        for name in ("blocks", "balance", "added_text", "removed_text"):
            if name in vars(self):
                del vars(self)[name]

    @cached_property
    def blocks(self) -> list[Block]:
        return [block for hunk in re.split(rb"\n(?=@@ )", self.text) for block in _blocks(hunk)]

    @cached_property
    def balance(self) -> Counter[bytes]:
        """How many copies of each telling line the file gained, or lost if negative."""
        counts = Counter(line for block in self.blocks for line in telling(block.added))
        counts.subtract(line for block in self.blocks for line in telling(block.removed))
        return counts

    @cached_property
    def added_text(self) -> bytes:
        return b"\n".join(squeeze(b"".join(block.added)) for block in self.blocks)

    @cached_property
    def removed_text(self) -> bytes:
        return b"\n".join(squeeze(b"".join(block.removed)) for block in self.blocks)


def read_edits(commit: Commit, diff: bytes) -> list[Edit]:
    """The text files of a diff in git's format. Binary files and changes of mode have no lines, and are left out."""
    edits = []
    for section in (b"\n" + diff).split(b"\ndiff --git ")[1:]:
        header, mark, body = section.partition(b"\n@@ ")
        names = dict(_PATH.findall(header))
        if b"rename from " in names:
            edits.append(Edit(commit, _path(names[b"rename from "]), _path(names[b"rename to "]), mark[1:] + body))
        elif b"--- " in names and b"+++ " in names:
            old, new = (None if names[side] == b"/dev/null" else _path(names[side])[2:] for side in (b"--- ", b"+++ "))
            edits.append(Edit(commit, old, new, mark[1:] + body))
    return edits


def edits_of(change: Change) -> list[Edit]:
    """A fix's own edits, in the form that history has."""
    commit = Commit(change.commit or "", change.message)
    return [Edit(commit, file.old_path, file.new_path, b"\n".join(_diff_lines(file))) for file in change.files]


def _diff_lines(file: FileChange) -> Iterator[bytes]:
    for hunk in file.hunks:
        yield b"@@ -%d +0 @@" % hunk.old_start
        yield from (tag.encode() + line.removesuffix(b"\n") for tag, line in hunk.lines)
    if file.hunks or file.old is None or file.new is None or is_binary(file.old) or is_binary(file.new):
        return
    old, new = file.old.split(b"\n"), file.new.split(b"\n")
    for edit in line_diff(old, new):
        first = max(edit.start - _CONTEXT, 0)
        yield b"@@ -%d +0 @@" % (first + 1)
        yield from (b" " + line for line in old[first : edit.start])
        yield from (b"-" + line for line in old[edit.start : edit.end])
        yield from (b"+" + line for line in new[edit.new_start : edit.new_end])
        yield from (b" " + line for line in old[edit.end : edit.end + _CONTEXT])


def _path(name: bytes) -> str:
    return os.fsdecode(codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name)


def _blocks(hunk: bytes) -> list[Block]:
    header, *lines = hunk.split(b"\n")
    found = _HUNK.match(header)
    if not found:
        return []
    line = int(found[1]) + (found[2] == b"0")
    tagged = (text for text in lines if text[:1] in (b" ", b"-", b"+"))
    runs = [list(run) for _, run in itertools.groupby(tagged, lambda text: text[:1] == b" ")]
    blocks = []
    for index, run in enumerate(runs):
        if run[0][:1] != b" ":
            above = runs[index - 1] if index else []
            below = runs[index + 1] if index + 1 < len(runs) else []
            blocks.append(Block(line, _side(run, b"-"), _side(run, b"+"), _side(above, b" "), _side(below, b" ")))
        line += sum(text[:1] != b"+" for text in run)
    return blocks


def _side(lines: list[bytes], tag: bytes) -> tuple[bytes, ...]:
    return tuple(line[1:] for line in lines if line[:1] == tag)

"""An upstream change, whether it came from a commit, a patch set or a patch file."""

from __future__ import annotations

from dataclasses import dataclass, field

from msgspec import Struct

from backport.model.tree import REGULAR, Tree


class Hunk(Struct, frozen=True):
    """One `@@` section of a patch.

    Each line is a tag (" ", "-" or "+") and its bytes, with the line ending if the file has one there.
    Starts count from 1, as in the header.
    """

    old_start: int
    new_start: int
    lines: tuple[tuple[str, bytes], ...]
    heading: str = ""

    @property
    def old(self) -> list[bytes]:
        return [text for tag, text in self.lines if tag != "+"]

    @property
    def new(self) -> list[bytes]:
        return [text for tag, text in self.lines if tag != "-"]


class Clues(Struct, frozen=True):
    """What a patch file says of a file that only the target can settle, which `adapt` does.

    The ids are git's blob ids, perhaps shortened. `delta` and `reverse_delta` are those of a binary patch.
    `may_be_new` is for a plain diff that adds to nothing, and `unterminated` for a patch that stops within a line.
    """

    old_id: str = ""
    new_id: str = ""
    delta: bytes | None = None
    reverse_delta: bytes | None = None
    may_be_new: bool = False
    unterminated: bool = False


class FileChange(Struct, frozen=True):
    """What a change does to one file. `old_path` is None for a new file, and `new_path` for a deleted one.

    A commit gives whole images, `old` and `new`, which allow a three-way merge; the missing side of a new or
    deleted file is empty. A patch file gives only `hunks`, and both images are None.
    """

    old_path: str | None
    new_path: str | None
    old: bytes | None = None
    new: bytes | None = None
    hunks: tuple[Hunk, ...] = ()
    old_mode: int = REGULAR
    new_mode: int = REGULAR
    is_copy: bool = False
    clues: Clues | None = None

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    @property
    def has_images(self) -> bool:
        return self.old is not None and self.new is not None


@dataclass(frozen=True)
class Change:
    """One commit's worth of file changes, with whatever is known of its authorship.

    `tree` is upstream's whole tree after the commit, where its repository is at hand.
    """

    files: tuple[FileChange, ...]
    message: str = ""
    author: str | None = None
    date: str | None = None
    commit: str | None = None
    tree: Tree | None = field(default=None, compare=False, repr=False)

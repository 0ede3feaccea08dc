"""The journal: what a write is about to do, on disk before it starts and removed when it is whole.

Its folder holds `intent`, which never changes, `progress`, which names the commits as they are made, and the old
version of every file. A folder without `intent` means nothing, and is swept away.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from backport.errors import InputError
from backport.model.tree import SYMLINK, File
from backport.model.values import replace
from backport.read.entries import Entry
from backport.read.target import Target
from backport.system import disk
from backport.write.lock import held_by_another, locked

T = TypeVar("T")


class Item(msgspec.Struct):
    """One file. `name` is relative to the top, or absolute. `versions` fingerprint all that we put there."""

    name: bytes
    existed: bool
    versions: set[str]
    last: bytes | None

    @property
    def path(self) -> str:
        return os.fsdecode(self.name)


class Intent(msgspec.Struct):
    """`ref` is to move on from `base`, or to be made there if `new_ref`. `staged` is the index before."""

    items: list[Item]
    new_folders: list[bytes]
    ref: bytes | None = None
    base: str | None = None
    new_ref: bool = False
    staged: dict[bytes, Entry | None] = {}
    hidden: list[bytes] = []
    inode: int = 0


class Attempt(msgspec.Struct):
    """A commit that was begun. Its id is known only afterwards, so tree and subject stand in for it after a kill."""

    tree: str
    subject: bytes
    commit: str | None = None


def fingerprint(file: File | None) -> str:
    return "absent" if not file else f"link {file.sha256}" if file.mode == SYMLINK else file.sha256


class Journal:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.folder = target.private / "journal"

    def is_open(self) -> bool:
        return (self.folder / "intent").exists()

    def backup(self, number: int) -> Path:
        return self.folder / f"old-{number}"

    def open(self, intent: Intent) -> None:
        self.sweep()
        self.folder.mkdir(parents=True)
        for number, item in enumerate(intent.items):
            if item.existed:
                disk.back_up(self.target.top / item.path, self.backup(number))
        self._save("intent", replace(intent, inode=self.folder.stat().st_ino))
        disk.flush(self.folder.parents[:3])

    def note(self, attempts: list[Attempt]) -> None:
        self._save("progress", attempts)

    def close(self) -> None:
        """The moment at which a write, or its undoing, is complete."""
        (self.folder / "intent").unlink()

    def sweep(self) -> None:
        with suppress(OSError):
            disk.flush([self.folder])
            shutil.rmtree(self.folder)
        private = self.target.private
        disk.remove_if_empty([self.target.state, private] if self.target.git else [private, private.parent])

    def intent(self) -> Intent:
        return self._load("intent", Intent)

    def attempts(self) -> list[Attempt]:
        return self._load("progress", list[Attempt]) if (self.folder / "progress").exists() else []

    def keep(self, files: Mapping[str, File]) -> Path:
        """Copy files that would otherwise be lost to a new folder, which is the user's to delete."""
        number = 1
        while os.path.lexists(folder := self.target.private / f"kept-{number}"):
            number += 1
        for path, file in files.items():
            disk.put(folder / path.lstrip("/"), File(file.data))
        return folder

    def _save(self, name: str, value: object) -> None:
        disk.put(self.folder / name, File(msgspec.msgpack.encode(value)))
        disk.flush([self.folder])

    def _load(self, name: str, schema: type[T]) -> T:
        try:
            return msgspec.msgpack.decode((self.folder / name).read_bytes(), type=schema)
        except msgspec.DecodeError as error:
            hint = "Its old-* files are the versions from before the write. Restore what you need, and remove it."
            raise InputError("this journal is damaged", where=str(self.folder), hint=hint) from error


def interrupted(target: Target) -> str | None:
    """What is amiss, if a write has begun and not ended."""
    journal = Journal(target)
    if not journal.is_open():
        return None
    if held_by_another(target):
        return "another run is writing to this target now"
    return "a write was interrupted, so the target may be half changed; `backport abort` restores it"


def recover(target: Target) -> list[str]:
    """Undo an interrupted write, if there is one. Returns the paths that were restored."""
    journal = Journal(target)
    with locked(target):
        if not journal.folder.exists():
            return []
        from backport.write.guards import check_private
        from backport.write.undo import undo

        check_private(target)
        if not journal.is_open():
            journal.sweep()
            return []
        outcome = undo(journal)
    if outcome.left:
        raise InputError(
            f"the interrupted write is undone, except in files that were edited since: {', '.join(outcome.left)}",
            hint=f"They are as you left them. Their versions from before the write are in {outcome.kept}."
            if outcome.kept
            else "They are as you left them, and did not exist before the write.",
        )
    return outcome.restored

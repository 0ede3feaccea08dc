"""Carry a whole change into a tree: new, deleted, renamed and copied files, their modes and their content."""

from __future__ import annotations

from backport.merge.content import merge_content
from backport.merge.created import has_created_file
from backport.merge.deletions import moved_instead_of_deleted
from backport.merge.hunk_outcomes import PRESENT
from backport.merge.moves import Moves, path_after_folder_move
from backport.merge.placement import ABSENT
from backport.model.change import Change, FileChange
from backport.model.outcome import Conflict, Merged, SeenInFork, TextMerge
from backport.model.tree import File, Tree
from backport.model.values import replace
from backport.result import HunkResult, Method
from backport.syntax.tokens import lexicon_of


def merge_change(change: Change, tree: Tree) -> Merged:
    """Returns the tree's files with the change, and the conflicts. With neither, the tree has the change already."""
    merge = _ChangeMerge(change, tree)
    # Files that leave go first, since another may take their place. New ones go last, to follow those that moved.
    for file in sorted(change.files, key=lambda file: (file.new_path is not None, file.old_path is None)):
        merge.carry(file)
    return merge.finish()


class _ChangeMerge:
    """The state of one merge. As in git, every source is read from the tree as it was before the change."""

    def __init__(self, change: Change, tree: Tree) -> None:
        self.change, self.tree = change, tree
        self.merged = Merged()
        self.vacated = {file.old_path for file in change.files if file.old_path != file.new_path and not file.is_copy}
        self.moves = Moves(change, tree)
        self.moved: dict[str, str] = {}
        self.unplaced: list[tuple[FileChange, TextMerge | None]] = []
        self.created: dict[str, FileChange] = {}
        self.seen: list[SeenInFork] = []

    def finish(self) -> Merged:
        """Places the edits that found no place in their own file, and decides whether the change was present."""
        for file, text in self.unplaced:
            self._edit_elsewhere(file, text)
        merged = self.merged
        if self._has_created_files_elsewhere():
            return Merged(had_code=True)
        merged.files = {path: file for path, file in merged.files.items() if file != self.tree.read(path)}
        if merged.conflicts or any(one.lacked_code for one in self.seen):
            return merged
        if any(one.had_code for one in self.seen):
            return Merged(had_code=True)  # At most comments are missing, and the fork may have reworded those.
        if not merged.files and self.seen and not any(one.had_any for one in self.seen):
            if all(file.new_path is None for file in self.change.files):
                message = "the fix only deletes files, and nothing shows that the fork ever had this one"
                self._add_conflict(self.change.files[0], message, "missing-file")
            else:
                self._add_conflict(
                    self.change.files[0], "the fork has neither this change nor the text that it changes", ABSENT
                )
        return merged

    def _has_created_files_elsewhere(self) -> bool:
        """Whether all that the fork lacks is new source files, and it has each of them under another name."""
        if self.merged.conflicts or not 0 < len(self.created) == sum(one.lacked_code for one in self.seen):
            return False
        for file in self.created.values():
            created = _whole_content(file, "+")
            path = lexicon_of(file.path) and self.moves.file(replace(file, old=created))
            current = self.tree.read(path) if path else None
            if current is None or not has_created_file(file.path, created, current.data):
                return False
        return True

    def carry(self, file: FileChange) -> None:
        """Carries the change to one file, or puts it aside for `finish` if its code is not in that file."""
        if file.old_path is None:
            self._create(file)
        elif file.new_path is None:
            self._delete(file)
        elif file.old_path != file.new_path:
            self._rename(file, file.old_path)
        elif current := self.tree.read(file.path):
            self._edit_in_place(file, current)
        elif (path := self.moves.file(file)) and path not in self.moved.values() and (current := self.tree.read(path)):
            self.moved[file.path] = path
            self._edit(file, path, current, "moved-file")
        else:
            self.unplaced.append((file, None))

    def _create(self, file: FileChange) -> None:
        new = File(_whole_content(file, "+"), file.new_mode)
        path = path_after_folder_move(file.path, self.moved, self.tree)
        current = None if path in self.vacated else self.tree.read(path)
        if current is None:
            self._write(path, new, "new-file", "exact" if path == file.path else "resolved")
            self.created[path] = file
        elif current.data != new.data and has_created_file(path, new.data, current.data):
            self.seen.append(SeenInFork(lacked_code=False, had_code=lexicon_of(path) is not None, had_any=True))
            self._pass_over(path, "the fork has this file already, with additions of its own")
        else:
            self._edit(replace(file, old=b"", new=new.data, old_mode=file.new_mode), path, current)

    def _delete(self, file: FileChange) -> None:
        current = self.tree.read(file.path)
        if current is None:
            if path := self.moves.file(file) or self.moves.copy(file.path, _whole_content(file, "-")):
                self._add_conflict(
                    file, f"upstream deletes this file, which the fork seems to have as {path}", "changed-file"
                )
            else:
                # The fork may never have had the file, so its absence is no sign of the fix.
                self.seen.append(SeenInFork(lacked_code=False, had_code=False, had_any=False))
                self._pass_over(file.path, "nothing to remove: the fork lacks this file")
        elif current.data == _whole_content(file, "-"):
            self._write(file.path, None, "deleted-file")
        else:
            self._add_conflict(file, "upstream deletes this file, and the fork has changed it", "changed-file")

    def _rename(self, file: FileChange, source: str) -> None:
        current = self.tree.read(source)
        taken = None if file.path in self.vacated else self.tree.read(file.path)
        if taken and (file.is_copy or not current):
            self._edit(file, file.path, taken)
        elif not current:
            self._add_conflict(file, "the fork has no such file", "missing-file", source)
        elif taken:
            self._add_conflict(file, f"upstream renames {source} to this path, which the fork uses already")
        else:
            self._write(file.path, current, "copied-file" if file.is_copy else "renamed-file")
            if not file.is_copy:
                self.merged.files.setdefault(source, None)
            self._edit(file, file.path, current)

    def _edit_in_place(self, file: FileChange, current: File) -> None:
        text = merge_content(file, file.path, current, self.tree)
        if file.has_images and any(conflict.kind == ABSENT for conflict in text.conflicts):
            self.unplaced.append((file, text))
        elif text.data == current.data and (message := moved_instead_of_deleted(file, current.data, self.moves)):
            self._add_conflict(file, message)
        else:
            self._record_text(file, file.path, current, text)

    def _edit_elsewhere(self, file: FileChange, text: TextMerge | None) -> None:
        """Carries a file's edits into the other files that have its definitions. `text` is the attempt in place."""
        current = self._current(file.path) if text else None
        parts = self.moves.definitions(file, current.data if current else None)
        if parts and not any(path in self.merged.regions for path in parts):
            for path, new in parts.items():
                if there := self._current(path):
                    self._edit(
                        replace(file, new=new, new_mode=file.old_mode), path, there, "moved" * (path != file.path)
                    )
        elif current and text:
            self._record_text(file, file.path, current, text)
        elif self._has_hunks_elsewhere(file):
            self.seen.append(SeenInFork(lacked_code=False, had_code=False, had_any=True))
            self._pass_over(file.path, "the fork has this file's hunks already, in other files")
        else:
            self._add_conflict(file, "the fork has no such file", "missing-file")

    def _has_hunks_elsewhere(self, file: FileChange) -> bool:
        from backport.merge.hunks.presence import HunkPresence

        lexicon = lexicon_of(file.path)
        return bool(lexicon and file.hunks and all(map(HunkPresence(file, lexicon, None, self.tree).has, file.hunks)))

    def _current(self, path: str) -> File | None:
        return self.merged.files[path] if path in self.merged.files else self.tree.read(path)

    def _edit(self, file: FileChange, path: str, current: File, rule: str = "") -> None:
        text = merge_content(file, path, current, self.tree)
        if rule:
            regions = (
                replace(one, upstream_path=file.old_path) if isinstance(one, Conflict) else one for one in text.regions
            )
            hunks = (hunk if hunk.note else replace(hunk, method="resolved", rule=rule) for hunk in text.hunks)
            text = replace(text, regions=tuple(regions), hunks=tuple(hunks))
        self._record_text(file, path, current, text)

    def _record_text(self, file: FileChange, path: str, current: File, text: TextMerge) -> None:
        """Adds one file's merged text and mode to the result, or its conflicts."""
        self.merged.hunks += text.hunks
        data = text.data
        if data is None:
            self.merged.files.pop(path, None)
            self.merged.regions[path] = text.regions
            self.merged.conflicts += text.conflicts
            return
        self.seen.append(text.seen or SeenInFork(data != current.data, had_code=False, had_any=True))
        mode = file.new_mode if file.old_mode != file.new_mode else current.mode
        if mode != current.mode:
            self._write(path, File(data, mode), "mode")
        self.merged.files[path] = File(data, mode)

    def _write(self, path: str, file: File | None, rule: str, method: Method = "exact") -> None:
        self.merged.files[path] = file
        self.merged.hunks.append(HunkResult(path=path, method=method, rule=rule))
        self.seen.append(SeenInFork(lacked_code=True, had_code=False, had_any=False))

    def _pass_over(self, path: str, note: str) -> None:
        self.merged.hunks.append(HunkResult(path=path, method="exact", rule=PRESENT, note=note))

    def _add_conflict(self, file: FileChange, message: str, kind: str = "conflict", path: str | None = None) -> None:
        self.merged.conflicts.append(Conflict(path or file.path, message, kind, upstream_path=file.old_path))


def _whole_content(file: FileChange, tag: str) -> bytes:
    """The whole content of a new or deleted file."""
    image = file.new if tag == "+" else file.old
    if image is not None:
        return image
    return b"".join(text for hunk in file.hunks for sign, text in hunk.lines if sign in (tag, " "))

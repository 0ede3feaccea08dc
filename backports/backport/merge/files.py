"""Carry a whole change into a tree: new, deleted, renamed and copied files, their modes and their content."""

from __future__ import annotations

from dataclasses import replace

from backport.change import Change, FileChange
from backport.merge.outcome import Conflict, Merged, TextMerge
from backport.merge.text import merge_text
from backport.result import HunkResult
from backport.syntax.lines import is_binary
from backport.tree import SYMLINK, File, Tree


def merge_change(change: Change, tree: Tree) -> Merged:
    """With no files and no conflicts in the answer, the tree has the change already."""
    run = _Run(change, tree)
    # Files that leave go first, since another may take their place.
    for file in sorted(change.files, key=lambda file: (file.new_path is not None, file.old_path is None)):
        run.carry(file)
    return run.finish()


class _Run:
    """As in git, every source is read from the tree as it was before the change."""

    def __init__(self, change: Change, tree: Tree) -> None:
        self.tree = tree
        self.merged = Merged()
        self.vacated = {file.old_path for file in change.files if file.old_path != file.new_path and not file.is_copy}

    def finish(self) -> Merged:
        self.merged.files = {path: file for path, file in self.merged.files.items() if file != self.tree.read(path)}
        return self.merged

    def carry(self, file: FileChange) -> None:
        if file.old_path is None:
            self._create(file)
        elif file.new_path is None:
            self._delete(file)
        elif file.old_path != file.new_path:
            self._rename(file, file.old_path)
        elif current := self.tree.read(file.path):
            self._edit(file, file.path, current)
        else:
            self._stop(file, "the fork has no such file", "missing-file")

    def _create(self, file: FileChange) -> None:
        new = File(_image(file, "+"), file.new_mode)
        current = None if file.path in self.vacated else self.tree.read(file.path)
        if current is None:
            self._write(file.path, new, "new-file")
        else:
            self._edit(replace(file, old=b"", new=new.data, old_mode=file.new_mode), file.path, current)

    def _delete(self, file: FileChange) -> None:
        current = self.tree.read(file.path)
        if current is None:
            return
        if current.data == _image(file, "-"):
            self._write(file.path, None, "deleted-file")
        else:
            self._stop(file, "upstream deletes this file, and the fork has changed it", "changed-file")

    def _rename(self, file: FileChange, source: str) -> None:
        current = self.tree.read(source)
        taken = None if file.path in self.vacated else self.tree.read(file.path)
        if taken and (file.is_copy or not current):
            self._edit(file, file.path, taken)
        elif not current:
            self._stop(file, "the fork has no such file", "missing-file", source)
        elif taken:
            self._stop(file, f"upstream renames {source} to this path, which the fork uses already")
        else:
            self._write(file.path, current, "copied-file" if file.is_copy else "renamed-file")
            if not file.is_copy:
                self.merged.files.setdefault(source, None)
            self._edit(file, file.path, current)

    def _edit(self, file: FileChange, path: str, current: File) -> None:
        text = _merge_content(file, path, current)
        self.merged.hunks += text.hunks
        data = text.data
        if data is None:
            self.merged.files.pop(path, None)
            self.merged.regions[path] = text.regions
            self.merged.conflicts += text.conflicts
            return
        mode = file.new_mode if file.old_mode != file.new_mode else current.mode
        if mode != current.mode:
            self.merged.hunks.append(HunkResult(path=path, method="exact", rule="mode"))
        self.merged.files[path] = File(data, mode)

    def _write(self, path: str, file: File | None, rule: str) -> None:
        self.merged.files[path] = file
        self.merged.hunks.append(HunkResult(path=path, method="exact", rule=rule))

    def _stop(self, file: FileChange, message: str, kind: str = "conflict", path: str | None = None) -> None:
        self.merged.conflicts.append(Conflict(path or file.path, message, kind, upstream_path=file.old_path))


def _image(file: FileChange, tag: str) -> bytes:
    """The whole content of a new or deleted file."""
    image = file.new if tag == "+" else file.old
    if image is not None:
        return image
    return b"".join(text for hunk in file.hunks for sign, text in hunk.lines if sign in (tag, " "))


def _merge_content(file: FileChange, path: str, current: File) -> TextMerge:
    if file.old is None or file.new is None:
        if not file.hunks:
            return TextMerge((current.data,))
        from backport.merge.hunks.place import place_hunks

        return place_hunks(path, file.hunks, current.data)
    if file.new in (file.old, current.data):
        return TextMerge((current.data,))
    if current.mode != SYMLINK and not any(map(is_binary, (file.old, file.new, current.data))):
        return merge_text(path, file.old, file.new, current.data)
    if current.data == file.old:
        return TextMerge((file.new,), (HunkResult(path=path, method="exact", rule="whole-file"),))
    return TextMerge((Conflict(path, "both sides changed a file that cannot be merged by lines"),))

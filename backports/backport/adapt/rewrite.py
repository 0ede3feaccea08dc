"""Rewrites an upstream change for a fork, by its adapter's rules."""

from __future__ import annotations

import functools

from msgspec import Struct

from backport.adapt.conditions import holds_for, is_for_files
from backport.adapt.paths import fork_path, missing_prefix, package_path, under_fork_root
from backport.adapt.rules import Rewriter, rewriters
from backport.model.adapter import Adapter
from backport.model.change import Change, FileChange
from backport.model.outcome import Conflict
from backport.model.tree import SYMLINK, Tree
from backport.model.values import replace
from backport.syntax.languages import language_of


class Adapted(Struct, frozen=True):
    """A change in the fork's terms. A file with a conflict is left out of `change`.

    `rules` names the rules that changed each file, and `upstream_paths` its origin, both by the fork's path.
    """

    change: Change
    rules: dict[str, list[str]] = {}
    conflicts: list[Conflict] = []
    upstream_paths: dict[str, str] = {}


def adapt(change: Change, adapter: Adapter, tree: Tree) -> Adapted:
    run = _Adaptation(change, adapter, tree)
    files = tuple(adapted for file in change.files if (adapted := run.carry(file)))
    return replace(run.adapted, change=replace(change, files=files))


class _Adaptation:
    def __init__(self, change: Change, adapter: Adapter, tree: Tree) -> None:
        self.adapter = adapter
        self.tree = tree
        self.adapted = Adapted(change)
        self.drop, self.add = missing_prefix(change.files, adapter, tree)
        self.rewriters = rules = list(rewriters(adapter, tree))
        self.holds = functools.cache(lambda index: holds_for(rules[index].rule, adapter, tree))

    def carry(self, upstream: FileChange) -> FileChange | None:
        file, names = self._move(upstream)
        origin = upstream.old_path or upstream.path
        result: FileChange | Conflict = file
        if file.clues:
            from backport.adapt.clues import resolve_clues

            result = resolve_clues(file, self.tree)
        if isinstance(result, FileChange) and (rules := self._rules_for(result, upstream.path)):
            from backport.adapt.content import rewrite_content

            current = self.tree.read(file.old_path or file.path) or self.tree.read(file.path)
            result, used = rewrite_content(result, current.data if current else b"", rules)
            names += used

        self.adapted.upstream_paths[file.path] = origin
        if names:
            self.adapted.rules[file.path] = names
        if isinstance(result, Conflict):
            self.adapted.conflicts.append(replace(result, upstream_path=upstream.old_path))
            return None
        return result

    def _move(self, file: FileChange) -> tuple[FileChange, list[str]]:
        named = [path and self.add + path.removeprefix(self.drop) for path in (file.old_path, file.new_path)]
        rooted = [path and under_fork_root(package_path(path, self.adapter), self.adapter) for path in named]
        moved = [path and fork_path(path, self.adapter, self.tree) for path in named]
        if moved[0] == moved[1] and rooted[0] != rooted[1]:
            # This is the very move that the rule describes, and the rule would erase it.
            moved = rooted
        return replace(file, old_path=moved[0], new_path=moved[1]), ["path-map"] if moved != rooted else []

    def _rules_for(self, file: FileChange, upstream_path: str) -> list[Rewriter]:
        if not self.rewriters or not language_of(file.path) or SYMLINK in (file.old_mode, file.new_mode):
            return []
        paths = [package_path(path, self.adapter) for path in (upstream_path, file.path)]
        text = b"".join([file.old or b"", file.new or b"", *(line for hunk in file.hunks for _, line in hunk.lines)])
        # What a hunk returns or passes concerns an output rule through the function around it.
        text += "\n".join(hunk.heading for hunk in file.hunks).encode()
        return [
            rewriter
            for index, rewriter in enumerate(self.rewriters)
            if is_for_files(rewriter.rule, paths) and rewriter.concerns(text) and self.holds(index)
        ]

"""Files and definitions that the fork keeps somewhere else.

A twin is not a move: where upstream's tree is at hand, a place that upstream has too is never taken.
"""

from __future__ import annotations

import functools
import posixpath
from collections import Counter
from collections.abc import Iterable

from backport.errors import BackportError
from backport.merge.counterparts import Counterparts, body_sketches
from backport.merge.pairing import similarity
from backport.merge.sides import FileVersions
from backport.merge.steps import Passage, only_imports
from backport.model.change import Change, FileChange
from backport.model.roles import is_test
from backport.model.tree import SYMLINK, File, Tree
from backport.syntax.languages import family_of, suffixes_of
from backport.syntax.lines import is_binary
from backport.syntax.source import Scope, Source, read_source
from backport.syntax.tokens import lexicon_of

_MOST_FILES = 24
_FEWEST_SHARED = 3
_LEAST_LEAD = 0.15


class Moves:
    def __init__(self, change: Change, tree: Tree) -> None:
        self.tree, self.upstream = tree, change.tree
        self.named = {path for file in change.files for path in (file.old_path, file.new_path)}
        # Without upstream's tree a twin cannot be ruled out, so the likeness has to be closer.
        self.alike = 0.5 if change.tree else 0.75
        self._namesakes: dict[str, list[str]] = {}

    def file(self, file: FileChange) -> str | None:
        """Returns the one file of the fork that is much like a file which it lacks, preferring the same name."""
        path = file.old_path or file.path
        images = [image for image in (file.old, file.new) if image and not is_binary(image)]
        if not images or file.old_mode == SYMLINK:
            return None
        name = posixpath.basename(path)
        namesakes = [one for one in self.tree.paths() if one.endswith(name) and posixpath.basename(one) == name]
        found = self._most_alike(path, images, namesakes)
        if found is None and (lexicon := lexicon_of(path)) and file.old:
            names = sorted({one.short_name for one in read_source(lexicon, file.old).scopes if not one.outer}, key=len)
            found = self._most_alike(path, images, self.tree.search(names[-3:], suffixes_like(path)))
        return found

    def copy(self, path: str, data: bytes) -> str | None:
        """Another file of the fork that holds all of a source file word for word, however short."""
        if not lexicon_of(path) or is_binary(data) or _statement_counts(path, data).total() < _FEWEST_SHARED:
            return None
        line = max(map(bytes.strip, data.splitlines()), key=len).decode(errors="replace")
        for one in self.tree.search([line], suffixes_like(path)):
            file = None if one in self.named else self.tree.read(one)
            if file and data.strip() in file.data:
                theirs = self.upstream_file(one)
                if theirs is None or data.strip() not in theirs.data:
                    return one
        return None

    def upstream_file(self, path: str) -> File | None:
        """Returns upstream's version of a file of the fork, if upstream's tree is at hand and has one."""
        theirs = path if path in self.named else self._upstream_path(path)
        return self.upstream.read(theirs) if self.upstream and theirs else None

    def _most_alike(self, path: str, images: list[bytes], paths: Iterable[str]) -> str | None:
        """Returns the one path whose content is clearly most like one of the images, or None."""
        candidates = [one for one in paths if one not in self.named and _may_hold(one, path)]
        candidates = [one for one in candidates if self._upstream_path(one) is None]
        candidates.sort(key=lambda one: -similarity(path, one))
        wanted = [_statement_counts(path, image) for image in images]
        scores = {}
        for one in candidates[:_MOST_FILES]:
            if (file := self.tree.read(one)) and file.mode != SYMLINK:
                own = _statement_counts(path, file.data)
                scores[one] = max(_share_in_common(content, own) for content in wanted)
        best, second, *_ = [*sorted(scores.values(), reverse=True), 0.0, 0.0]
        return max(scores, key=scores.__getitem__) if best >= self.alike and best - second >= _LEAST_LEAD else None

    def definitions(self, file: FileChange, fork: bytes | None) -> dict[str, bytes]:
        """The change split by the fork's files: for each, the base with only the hunks that belong there.

        Empty unless some definition that upstream edits is in another file, and every hunk has a file.
        """
        lexicon = lexicon_of(file.path)
        if lexicon is None or not file.old or not file.new:
            return {}
        base, upstream, own = (read_source(lexicon, data) for data in (file.old, file.new, fork or b""))
        sides = FileVersions(base, upstream, own)
        home = functools.cache(lambda scope: self.home_of(file.path, sides, scope))
        parts: dict[str, list[Passage]] = {}
        imports, rest = [], []
        for passage in sides.passages:
            scope = _enclosing_definition(sides.base, passage)
            if scope and sides.counterparts.scope(scope) is None and (path := home(scope)):
                parts.setdefault(path, []).append(passage)
            elif not scope and only_imports(sides.base, sides.upstream, passage.span):
                imports.append(passage)
            else:
                rest.append(passage)
        if not parts or (rest and fork is None and len(parts) > 1):
            return {}
        if rest:
            parts.setdefault(file.path if fork is not None else next(iter(parts)), []).extend(rest)
        return {path: _base_with_passages(sides, [*imports, *passages]) for path, passages in parts.items()}

    def home_of(self, path: str, sides: FileVersions, scope: Scope) -> str | None:
        """Returns the one other file of the fork that has a definition of the base's file at `path`."""
        words = [word for word in scope.name.split(".") if not word.startswith("__")]
        holders = [set(self.tree.search([word], suffixes_like(path))) - {path} for word in words]
        paths = set.intersection(*holders) or holders[-1] if holders else set()
        paths = {one for one in paths if _may_hold(one, path)}
        if len(paths) > _MOST_FILES:
            return None
        versions = [body_sketches(sides.base, scope)] + [
            body_sketches(sides.upstream, one) for one in sides.upstream.named.get(scope.name, [])
        ]
        homes = []
        for one in sorted(paths):
            file = self.tree.read(one)
            source = read_source(sides.base.lexicon, file.data if file else b"")
            own = Counterparts(sides.base, source).scope(scope)
            alike = own and max(similarity(version, body_sketches(source, own)) for version in versions) >= self.alike
            is_telling = own is not None and (own.name == scope.name or len(versions[0]) >= _FEWEST_SHARED)
            if own and alike and is_telling and not self._is_twin(one, source, own):
                homes.append(one)
        return homes[0] if len(homes) == 1 else None

    def _is_twin(self, path: str, source: Source, scope: Scope) -> bool:
        """Whether upstream has the definition in that file too, so that it is a look-alike and did not move."""
        file = self.upstream_file(path)
        return file is not None and scope.name in read_source(source.lexicon, file.data).named

    def _upstream_has(self, path: str) -> bool:
        try:
            return bool(self.upstream and self.upstream.read(path))
        except BackportError:  # It is there, and its content is too large or not in the clone.
            return True

    def _upstream_path(self, path: str) -> str | None:
        """Upstream's file at a path of the fork. One tree may have its packages under a further folder."""
        if path not in self.named and self._upstream_has(path):
            return path
        name = posixpath.basename(path)
        if name not in self._namesakes:
            paths = self.upstream.paths() if self.upstream else ()
            self._namesakes[name] = [one for one in paths if one.endswith(name) and posixpath.basename(one) == name]
        for theirs in self._namesakes[name]:
            shorter, longer = sorted((theirs, path), key=len)
            if theirs not in self.named and (theirs == path or ("/" in shorter and longer.endswith(f"/{shorter}"))):
                return theirs
        return None


def _may_hold(path: str, origin: str) -> bool:
    """Whether code from `origin` can have moved to `path`. What a test has is a copy, which no caller gets."""
    return is_test(origin) or not is_test(path)


def suffixes_like(path: str) -> tuple[str, ...]:
    """The endings of the files that can hold the same code."""
    return suffixes_of(family_of(path))


def path_after_folder_move(path: str, moved: dict[str, str], tree: Tree) -> str:
    """Where a new file belongs, if the fork lacks its folder and has the change's other files under another."""
    places = set()
    for theirs, ours in moved.items():
        left, right = theirs.split("/")[:-1], ours.split("/")[:-1]
        while left and right and left[-1] == right[-1] and len(left) > 1:
            del left[-1], right[-1]
        folder = "/".join(left) + "/"
        if left != right and path.startswith(folder) and not any(one.startswith(folder) for one in tree.paths()):
            places.add("/".join([*right, path.removeprefix(folder)]))
    return places.pop() if len(places) == 1 else path


def _statement_counts(path: str, data: bytes) -> Counter[bytes]:
    if lexicon := lexicon_of(path):
        source = read_source(lexicon, data)
        return Counter(sketch for index, sketch in enumerate(source.sketches) if not source.is_closer(index))
    return Counter(line for line in map(bytes.strip, data.split(b"\n")) if line)


def _share_in_common(one: Counter[bytes], other: Counter[bytes]) -> float:
    shared = (one & other).total()
    return 2 * shared / (one.total() + other.total()) if shared >= _FEWEST_SHARED else 0


def _enclosing_definition(source: Source, passage: Passage) -> Scope | None:
    """The outermost function around a hunk, or else its class."""
    scope = source.scope_of(passage.span.start, passage.span.end)
    return scope and (scope.outermost_function or scope)


def _base_with_passages(sides: FileVersions, passages: list[Passage]) -> bytes:
    lines = sides.base.lines[:]
    for edit in sorted((passage.lines for passage in passages), reverse=True):
        lines[edit.start : edit.end] = sides.upstream.lines[edit.new_start : edit.new_end]
    return b"".join(lines)

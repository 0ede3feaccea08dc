"""Whether the fork has a hunk whose lines no longer fit: after a formatter, a rename, a move or edits beside it."""

from __future__ import annotations

from collections.abc import Iterator

from backport.merge.created import has_created_file
from backport.merge.definitions import carry_into_alternatives
from backport.merge.hidden import hide_dead_code
from backport.merge.hunks.images import Match, find_matches, whole_files
from backport.merge.hunks.parts import defined_names, split_by_definition
from backport.merge.hunks.text import Span, shape_of
from backport.merge.leftovers import find_leftover
from backport.merge.moves import suffixes_like
from backport.merge.sides import FileVersions
from backport.merge.text import merge_text
from backport.model.change import FileChange, Hunk
from backport.model.roles import is_test
from backport.model.tree import Tree
from backport.syntax.imports import is_import
from backport.syntax.source import Scope, Source, read_source
from backport.syntax.tokens import WORD, Lexicon

# The share of a hunk's words that a place must have. The less a name says about the place, the more it takes.
_ALIKE_IN_FUNCTION = 0.4
_ALIKE_IN_FILE = 0.6
_ALIKE_IN_OTHER_FILE = _ALIKE_UNDER_OTHER_NAME = 0.75
_ALIKE_WITHOUT_NAME = 0.9
# From this share of the best place's likeness, another place has to have the hunk too.
_RIVAL = 0.85
_MOST_FILES = 24
_NEARBY = 10


class HunkPresence:
    """Looks for the hunks of one file. `fork` is that file with its dead code hidden, or None if the fork lacks it."""

    def __init__(self, file: FileChange, lexicon: Lexicon, fork: Source | None, tree: Tree) -> None:
        self.file, self.lexicon, self.fork, self.tree = file, lexicon, fork, tree

    def has(self, hunk: Hunk) -> bool | None:
        """Returns whether the fork has all of the hunk, or None if it has no place that could tell."""
        answers = [self._has_part(part) for part in split_by_definition(hunk, self.lexicon.indented)]
        return False if False in answers else None if None in answers else True

    def images(self) -> Iterator[tuple[Source, Source]]:
        """Yields the fork's file without and with each hunk whose fault may have stayed behind in that file.

        That takes a deletion, a second place like the hunk's, or a second definition.
        """
        fork = self.fork
        for part in (part for hunk in self.file.hunks for part in split_by_definition(hunk, self.lexicon.indented)):
            matches = self._matches_in_file(part)
            if fork is None or not matches:
                continue
            scopes = {fork.scope_at(line) for line in matches[0].lines}
            has_namesakes = any(len(fork.named[scope.name]) > 1 for scope in scopes if scope)
            deletes = any(len(block.removed) > len(block.added) for block in shape_of(part).blocks)
            if (deletes or has_namesakes or len(matches) > 1) and (images := whole_files(part, fork, matches[0])):
                yield read_source(self.lexicon, images[0]), read_source(self.lexicon, images[1])

    def _has_part(self, part: Hunk) -> bool | None:
        if (
            self.fork
            and (added := self._added_definitions(part))
            and has_created_file(self.file.path, added, self.fork.data)
        ):
            return True
        answers = {self._is_at(part, *place) for place in self._places(part)}
        return False if False in answers or len(answers) > 1 else answers.pop() if answers else None

    def _added_definitions(self, part: Hunk) -> bytes:
        """Returns the new lines of a hunk that only adds imports and whole definitions, which may stand anywhere."""
        blocks = shape_of(part).blocks
        added = b"".join(blocks[0].added)
        if len(blocks) > 1 or blocks[0].removed:
            return b""
        source = read_source(self.lexicon, added)
        tops = [index for index in range(len(source)) if source.statements[index].parent < 0]
        stand_alone = all(source.scope_of(index, index + 1) or is_import(source, index) for index in tops)
        return added if tops and stand_alone and source.is_sound and not source.indent(0) else b""

    def _places(self, part: Hunk) -> list[tuple[Source, Match]]:
        """Returns the place that is most like a hunk within one definition, and any that is nearly as like it."""
        places: list[tuple[Source, Match]] = []
        if self.fork is None or (part.heading and not _named_spans(self.fork, part.heading)):
            places = list(self._matches_in_other_files(part))
        if self.fork is not None and not places:
            places = [(self.fork, match) for match in self._matches_in_file(part)]
        best = max((match.likeness for _, match in places), default=0)
        return [place for place in places if place[1].likeness >= _RIVAL * best]

    def _matches_in_file(self, part: Hunk) -> list[Match]:
        """Returns places in the hunk's own definition or, if that is gone, in a function that may be it renamed."""
        fork, name = self.fork, part.heading
        if fork is None:
            return []
        spans: list[Span] | None = _named_spans(fork, name)
        least = _ALIKE_IN_FUNCTION
        if not name:
            spans, least = None, _ALIKE_IN_FILE
        elif not spans:
            # Upstream has the hunks' other definitions too, so none of those is this one under a new name.
            taken = {one for hunk in self.file.hunks for one in defined_names(hunk, self.lexicon.indented)}
            siblings = (one for one in fork.scopes if one.name.rpartition(".")[0] == name.rpartition(".")[0])
            spans = [_lines(fork, one) for one in siblings if one.is_function and one.short_name not in taken]
            least = _ALIKE_UNDER_OTHER_NAME
        return [match for match in find_matches(part, fork, spans) if match.likeness >= least]

    def _matches_in_other_files(self, part: Hunk) -> Iterator[tuple[Source, Match]]:
        """Yields places in a definition of the same name. Without a name, the line number has to agree."""
        name = part.heading
        words = {word for tag, line in part.lines if tag == " " for word in WORD.findall(self.lexicon.masks(line)[0])}
        sought = name.rpartition(".")[2] or max(sorted(words), key=len, default=b"").decode(errors="replace")
        paths = set(self.tree.search([sought], suffixes_like(self.file.path))) if sought else set()
        for owner in name.split(".")[:-1]:
            paths &= set(self.tree.search([owner], suffixes_like(self.file.path)))
        paths = {path for path in paths if path != self.file.path and (is_test(self.file.path) or not is_test(path))}
        for path in sorted(paths) if len(paths) <= _MOST_FILES else ():
            other = self.tree.read(path)
            source = read_source(self.lexicon, other.data if other else b"")
            source = read_source(self.lexicon, hide_dead_code(self.file, source))
            matches = find_matches(part, source, _named_spans(source, name) if name else None)
            for match in matches:
                is_placed = name or abs(match.lines.start + 1 - part.new_start) <= _NEARBY
                if is_placed and match.likeness >= (_ALIKE_IN_OTHER_FILE if name else _ALIKE_WITHOUT_NAME):
                    yield source, match

    def _is_at(self, part: Hunk, fork: Source, match: Match) -> bool | None:
        if (images := whole_files(part, fork, match)) is None:
            return None
        merged = merge_text(self.file.path, *images, fork.data)
        seen = merged.seen
        if merged.conflicts or seen is None or seen.lacked_code:
            return False
        if not seen.had_code:
            return True if seen.had_any and merged.data == fork.data else None
        base, upstream = (read_source(self.lexicon, image) for image in images)
        sides = FileVersions(base, upstream, fork)
        in_every_definition = carry_into_alternatives(self.file.path, sides, knows_upstream=False).data == fork.data
        return in_every_definition and not find_leftover(self.file.path, sides, self.tree, self.file)


def _named_spans(fork: Source, name: str) -> list[Span]:
    """Returns the lines of the definitions of a name. A heading may lack the outer classes."""
    return [_lines(fork, scope) for scope in fork.scopes if f".{scope.name}".endswith(f".{name}")]


def _lines(fork: Source, scope: Scope) -> Span:
    return fork.statements[scope.start].first, fork.statements[scope.end - 1].last

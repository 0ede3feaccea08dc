"""Whether the fork has a hunk whose lines no longer fit: after a formatter, a rename, a move or edits beside it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from backport.merge.created import has_created_file
from backport.merge.definitions import carry_into_alternatives
from backport.merge.hidden import hide_dead_code
from backport.merge.hunks.images import Match, find_matches, split_by_definition, whole_files
from backport.merge.hunks.text import Span, shape_of
from backport.merge.leftovers import find_leftover
from backport.merge.moves import suffixes_like
from backport.merge.sides import Sides
from backport.merge.text import merge_text
from backport.model.change import FileChange, Hunk
from backport.model.roles import is_test
from backport.model.tree import Tree
from backport.syntax.imports import is_import
from backport.syntax.source import Source, read_source
from backport.syntax.tokens import WORD, Lexicon

# The share of a hunk's words that a place must have. The less a name says about the place, the more it takes.
_ALIKE_IN_FUNCTION = 0.4
_ALIKE_IN_FILE = 0.6
_ALIKE_IN_OTHER_FILE = 0.75
_ALIKE_WITHOUT_NAME = 0.9
# From this share of the best place's likeness, another place has to have the hunk too.
_RIVAL = 0.85
_MOST_FILES = 24
_DEFINED = re.compile(rb"\s*(?:async\s+)?(?:def|class)\s+(\w+)|\w[^(=]*?(\w+)\s*\([^;]*$")


class HunkPresence:
    """Looks for the hunks of one file. `fork` is that file with its dead code hidden, or None if the fork lacks it."""

    def __init__(self, file: FileChange, lexicon: Lexicon, fork: Source | None, tree: Tree) -> None:
        self.file, self.lexicon, self.fork, self.tree = file, lexicon, fork, tree

    def has(self, hunk: Hunk) -> bool | None:
        """Returns whether the fork has all of the hunk, or None if it has no place that could tell."""
        answers = [self._has_part(part) for part in split_by_definition(hunk, self.lexicon.indented)]
        return False if False in answers else None if None in answers else True

    def images(self) -> Iterator[tuple[Source, Source]]:
        """Yields the fork's file without and with each hunk that has a place in it."""
        for part in (part for hunk in self.file.hunks for part in split_by_definition(hunk, self.lexicon.indented)):
            for fork, match in sorted(self._places(part), key=lambda place: -place[1].likeness)[:1]:
                if fork is self.fork and (images := whole_files(part, fork, match)):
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
        name = _definition_name(part)
        places: list[tuple[Source, Match]] = []
        spans = _named_spans(self.fork, name) if self.fork else None
        if self.fork and spans:
            places = [(self.fork, one) for one in find_matches(part, self.fork, spans)]
            places = [place for place in places if place[1].likeness >= _ALIKE_IN_FUNCTION]
        elif name or not self.fork:
            places = list(self._in_other_files(part, name))
        if self.fork and not spans and not places:
            places = [(self.fork, one) for one in find_matches(part, self.fork) if one.likeness >= _ALIKE_IN_FILE]
        best = max((match.likeness for _, match in places), default=0)
        return [place for place in places if place[1].likeness >= _RIVAL * best]

    def _in_other_files(self, part: Hunk, name: str) -> Iterator[tuple[Source, Match]]:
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
            least = _ALIKE_IN_OTHER_FILE if name else _ALIKE_WITHOUT_NAME
            yield from ((source, match) for match in matches if match.likeness >= least)

    def _is_at(self, part: Hunk, fork: Source, match: Match) -> bool | None:
        if (images := whole_files(part, fork, match)) is None:
            return None
        merged = merge_text(self.file.path, *images, fork.data)
        seen = merged.evidence
        if merged.conflicts or seen is None or seen.lacked_code:
            return False
        if not seen.had_code:
            return True if seen.had_any and merged.data == fork.data else None
        base, upstream = (read_source(self.lexicon, image) for image in images)
        sides = Sides(base, upstream, fork)
        in_every_definition = carry_into_alternatives(self.file.path, sides, knows_upstream=False).data == fork.data
        return in_every_definition and not find_leftover(self.file.path, sides, self.tree, self.file)


def _definition_name(part: Hunk) -> str:
    """Returns the name of the definition that a hunk is in, or an empty name if the hunk does not tell."""
    heading = part.heading if re.fullmatch(r"\w+(?:\.~?\w+)*", part.heading) else ""
    first = next((line for tag, line in part.lines if tag != "+" and line.strip()), b"")
    for line in (first, *([part.heading.encode()] if first[:1].isspace() else [])):
        if not heading and (found := _DEFINED.match(line)):
            return (found[1] or found[2]).decode()
    return heading


def _named_spans(fork: Source, name: str) -> list[Span]:
    scopes = (scope for scope in fork.scopes if name in (scope.name, scope.short_name))
    return [(fork.statements[scope.start].first, fork.statements[scope.end - 1].last) for scope in scopes]

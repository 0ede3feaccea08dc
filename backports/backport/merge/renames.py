"""Names that the fork changed consistently, in a file or within one function.

A name is `x`, an attribute with its owner as in `self.x`, or a keyword argument as in `x=`.
"""

from __future__ import annotations

import bisect
import re
import string
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from backport.merge.sides import FileVersions
from backport.syntax.imports import is_import
from backport.syntax.sequences import diff
from backport.syntax.source import Scope, Source, read_source
from backport.syntax.splices import Splice, spliced

_WORD_BYTES = (string.ascii_letters + string.digits + "_").encode()
_FIELD = re.compile(rb"""(?<!\{)\{[^{}"'\n]*""")
_F_STRING = re.compile(rb"""(?i)(?<!\w)(?:fr?|rf)"["\\\n]*""")
_SELF_PREFIXES = (b"self.", b"cls.", b"this.")
_SAMPLE = 30
_WORD_BYTE = re.compile(rb"[\w\x80-\xff]")


class Use(NamedTuple):
    name: bytes
    start: int
    end: int


def _uses(source: Source, index: int) -> list[Use]:
    """The names in a statement, also those in the fields of f-strings. A span covers the last word alone."""
    span = source.span(index)
    shape, python = source.shape[span], source.lexicon.indented
    for f_string in _F_STRING.finditer(shape) if python else ():
        fields = _FIELD.finditer(source.code[span], *f_string.span())
        shape = spliced(shape, [Splice(*field.span(), field[0].replace(b"=", b" ")) for field in fields])
    calls = python and not shape.lstrip().startswith((b"def ", b"async def "))
    found = []
    for match in re.finditer(rb"(?<![\w\x80-\xff])[A-Za-z_][\w\x80-\xff]*", shape):
        word, (start, end) = match[0], match.span()
        if word in source.lexicon.keywords or shape[end : end + 1] == b'"':
            continue
        before = shape[max(start - 80, 0) : start].rstrip()
        if before.endswith(b".") or (not python and before.endswith(b"->")):
            before = before.rstrip(b".->").removesuffix(b"\n")
            word = before[len(before.rstrip(_WORD_BYTES)) :] + b"." + word
        elif calls and before.endswith((b"(", b",")) and shape[end : end + 1] == b"=" != shape[end + 1 : end + 2]:
            word += b"="
        found.append(Use(word, span.start + start, span.start + end))
    return found


def _word(name: bytes) -> bytes:
    return name.rpartition(b".")[2].rstrip(b"=")


class _NameIndex:
    """Finds the uses of a name in a file without reading the statements that lack its word."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._uses: dict[int, list[Use]] = {}

    def at(self, index: int) -> list[Use]:
        if index not in self._uses:
            self._uses[index] = _uses(self.source, index)
        return self._uses[index]

    def find(self, name: bytes, scope: Scope | None) -> Iterator[tuple[int, Use]]:
        word = _word(name)
        for index in self._with_word(word, scope):
            yield from ((index, use) for use in self.at(index) if use.name == name)

    def has(self, name: bytes, scope: Scope | None) -> bool:
        return next(self.find(name, scope), None) is not None

    def _with_word(self, word: bytes, scope: Scope | None) -> Iterator[int]:
        source = self.source
        start, end = 0, len(source.data)
        if scope:
            start, end = source.span(scope.start).start, source.span(scope.end - 1).stop
        while (start := source.code.find(word, start, end)) >= 0:
            stop = start + len(word)
            if _WORD_BYTE.match(source.code, stop) or (start and _WORD_BYTE.match(source.code, start - 1)):
                start = stop
                continue
            index = source.at_line(bisect.bisect_right(source.offsets, start) - 1)
            yield index
            start = max(source.span(index).stop, stop)


class _Renames:
    def __init__(self, sides: FileVersions, is_gone: Callable[[bytes], bool]) -> None:
        self.sides, self.is_gone = sides, is_gone
        self.base, self.upstream, self.fork = _NameIndex(sides.base), _NameIndex(sides.upstream), _NameIndex(sides.fork)
        self.splices: tuple[dict[int, Splice], dict[int, Splice]] = {}, {}
        self._tried: set[tuple[bytes, Scope | None]] = set()

    def consider(self, name: bytes, function: Scope | None) -> None:
        """`function` is the one in the base whose change uses the name."""
        own = self.sides.counterparts.scope(function) if function else None
        if (name, function) in self._tried:
            return
        self._tried.add((name, function))
        if own and self.fork.has(name, own):
            return
        if (function is None or (name, None) not in self._tried) and not self.fork.has(name, None):
            self._tried.add((name, None))
            self._rename(name, None, None)
        if function and own and (head := self.sides.kept.get(function.head)) is not None:
            self._rename(name, function, self.sides.upstream.scope_of(head, head + 1))

    def _rename(self, name: bytes, scope: Scope | None, new_scope: Scope | None) -> None:
        old = list(self.base.find(name, scope))
        # A method is defined by a plain name and called as an attribute.
        base_uses = old or (
            list(self.base.find(_word(name), None)) if name.startswith(_SELF_PREFIXES) and not scope else []
        )
        new = list(self.upstream.find(name, new_scope))
        if not new and any(index in self.sides.kept or is_import(self.sides.base, index) for index, _ in old):
            return  # Upstream replaces the name too.
        if not base_uses or (not old and self.fork.has(_word(name), None)):
            return
        votes = Counter(word for index, use in base_uses[:_SAMPLE] if (word := self._replacement(index, use)))
        if len(votes) != 1 or 2 * votes.total() < len(base_uses[:_SAMPLE]):
            return
        word = next(iter(votes))
        target = name[: name.rfind(b".") + 1] + word + b"=" * name.endswith(b"=")
        if self.base.has(target, scope) or self.upstream.has(target, new_scope):
            return
        only_removed = not new and not any(_kind_of_use(self.sides.base, use)[1] for _, use in old)
        is_bound = any(self._binds(index, use) for index, use in base_uses)
        if b"." in word:
            if any(self._binds(index, use) and not is_import(self.sides.base, index) for index, use in base_uses):
                return  # What the base defines here is not the fork's attribute.
        elif not only_removed and not is_bound:
            # The fork may merely have chosen another function here, unless the old name is nowhere in it.
            unproven = votes.total() < 2 or len(new) > len(old)
            if unproven and (scope or (votes.total() < 2 and len(new) > len(old)) or not self.is_gone(_word(name))):
                return
        if scope and b"." in name and not self.fork.has(name, None):
            # An attribute is not local, and upstream may have moved its use to a new function.
            old, new = list(self.base.find(name, None)), list(self.upstream.find(name, None))
        if b"." in word:
            old = [(index, use) for index, use in old if not is_import(self.sides.base, index)]
            new = [(index, use) for index, use in new if not is_import(self.sides.upstream, index)]
        for splices, uses in zip(self.splices, (old, new), strict=True):
            splices.update({use.start: Splice(use.start, use.end, word) for _, use in uses})

    def _replacement(self, index: int, use: Use) -> bytes | None:
        """The word that the fork has in place of one use."""
        sides = self.sides
        own = sides.partner(index)
        if own is None:
            start, end = sides.nearest(index, -1) + 1, sides.nearest(index, 1)
            room = sides.room(index, index + 1)
            if len(room) != end - start:
                return None
            own = room[index - start]
        uses, others = self.base.at(index), self.fork.at(own)
        position = uses.index(use)
        owned = {one.name for one in others if _word(one.name) == use.name}
        if len(owned) == 1 and (name := owned.pop()).partition(b".")[0] not in (b"", use.name):
            # The fork reaches the same name through an object or a module.
            return name if self._is_plain_owner(own, name) else None
        for edit in diff([_word(one.name) for one in uses], [_word(one.name) for one in others]):
            if edit.start <= position < edit.end and edit.end - edit.start == edit.new_end - edit.new_start:
                other = others[position - edit.start + edit.new_start]
                same_setting = _kind_of_use(sides.base, use) == _kind_of_use(sides.fork, other)
                return _word(other.name) if same_setting else None
        return None

    def _is_plain_owner(self, own: int, name: bytes) -> bool:
        fork = self.sides.fork
        return b"." in name and re.search(rb"(?<![\w.])" + re.escape(name), fork.shape[fork.span(own)]) is not None

    def _binds(self, index: int, use: Use) -> bool:
        """Whether a use declares the name: a definition, a parameter, an assignment or an import."""
        source = self.sides.base
        if b"." in use.name and not use.name.startswith(_SELF_PREFIXES):
            return False
        span = source.span(index)
        before, after = source.shape[span.start : use.start], source.shape[use.end : span.stop]
        if not source.lexicon.indented:
            declares = re.search(rb"(?:\b(?!return|else|case|new)\w+|>)[\s*&]+$", before[-80:])
            return bool(declares and re.match(rb"\s*[=;,()\[{:]", after)) and not before.rstrip().endswith(b"&&")
        if before.lstrip().startswith((b"def ", b"async def ", b"class ")):
            return re.search(rb"(?:def|class|[(,*])\s*$", before) is not None and not (
                b"class " in before and b"(" in before
            )
        if (
            re.search(rb"^\s*(?:from\b.*)?\bimport\b|\b(?:as|for)[\w\s,(]*$", before, re.S)
            and b" in " not in before[before.rfind(b"for ") :]
        ):
            return True
        return bool(
            re.fullmatch(rb"[\w\s,.(]*", before) and re.match(rb"[\w\s,.)]*(?::[^=\n]+)?=(?!=)|\s*:[^=]+$", after)
        ) and not use.name.endswith(b"=")


def _kind_of_use(source: Source, use: Use) -> tuple[bool, bool]:
    """Whether a use is an attribute, and whether it is called."""
    return b"." in use.name, source.shape[use.end : use.end + 1] == b"("


def in_fork_names(sides: FileVersions, is_gone: Callable[[bytes], bool]) -> FileVersions:
    """The sides with the base and upstream in the fork's names, where upstream's change touches a renamed one.

    `is_gone` tells whether a word is nowhere in the fork. No line moves.
    """
    base, upstream = sides.base, sides.upstream
    renames = _Renames(sides, is_gone)
    for passage in sides.passages:
        for step in passage.steps:
            span = step.span
            inside = base.scope_of(span.start, span.end)
            function = inside.outermost_function if inside else None
            uses = [use for index in range(span.start, span.end) for use in renames.base.at(index)]
            uses += [use for index in range(span.new_start, span.new_end) for use in renames.upstream.at(index)]
            # Renamed neighbours would hide the place of an insertion.
            unpaired = [one for one in (span.start - 1, span.end) if sides.partner(one) is None]
            uses += [use for index in unpaired for use in renames.base.at(index)]
            for name in dict.fromkeys(use.name for use in uses):
                renames.consider(name, function)
    if not any(renames.splices):
        return sides
    old, new = (
        read_source(source.lexicon, spliced(source.data, splices.values()))
        for source, splices in zip((base, upstream), renames.splices, strict=True)
    )
    return FileVersions(old, new, sides.fork, sides.kept)

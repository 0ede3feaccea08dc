"""Three-way merge inside one statement: lists element by element, and each element token by token."""

from __future__ import annotations

import re
from collections.abc import Sequence

from backport.merge.arguments import element_name, require_same_positions
from backport.merge.hunk_outcomes import Unsettled, WouldMisread
from backport.merge.lines import merge_lines
from backport.merge.phrase_pairs import find_stand_ins, keys_of, pair_atoms, pair_phrases, unpaired
from backport.merge.precedence import compete, new_operators
from backport.syntax.phrases import Atom, Phrase, read_phrases
from backport.syntax.sequences import Edit
from backport.syntax.splices import Overlap, Splice, spliced
from backport.syntax.tokens import Lexicon

_COMPARISONS = frozenset(b"< <= > >= == != not !".split())
_ARITHMETIC = frozenset(b"+ - * / // % << >>".split())
_NEGATIONS = frozenset((b"not", b"!"))
_CLAUSE_ENDS = frozenset(b"and or && || if else for ? : ; =".split())


class ExpressionMerge:
    """Finds the splices, in bytes, that bring upstream's edits into the fork's statement. Raises `Unsettled`."""

    def __init__(self, lexicon: Lexicon, base: bytes, upstream: bytes, fork: bytes, *, merged: bool = False) -> None:
        """With `merged`, `fork` is a result under review, whose further elements are the other side's additions."""
        self.lexicon, self.merged = lexicon, merged
        self.base, self.upstream, self.fork = base, upstream, fork
        self.splices: list[Splice] = []
        self.changed_a_list = self.entered_a_wrapper = False
        self._merge_group(*(read_phrases(lexicon, text) for text in (base, upstream, fork)))

    @property
    def text(self) -> bytes:
        try:
            return spliced(self.fork, self.splices)
        except Overlap:
            raise Unsettled from None

    def _merge_atom(self, old: Atom, new: Atom, own: Atom) -> None:
        if new.key in (old.key, own.key):
            return
        if old.bracket and old.bracket == new.bracket == own.bracket:
            self._merge_group(old, new, own)
        elif old.key == own.key:
            self._replace(own.start, own.end, new.start, new.end)
        else:
            texts = self.base[old.start : old.end], self.upstream[new.start : new.end], self.fork[own.start : own.end]
            if not all(_is_long_string(text) for text in texts) or (merged := merge_lines(*texts)) is None:
                raise Unsettled
            self.splices.append(Splice(own.start, own.end, merged))

    def _merge_group(self, old: Atom, new: Atom, own: Atom) -> None:
        if new.key in (old.key, own.key):
            return
        if old.key == own.key and not (
            old.phrases and new.phrases and old.key.endswith(b",)") == new.key.endswith(b",)")
        ):
            self._replace(own.start, own.end, new.start, new.end)
            return
        theirs, ours = pair_phrases(old.phrases, new.phrases), pair_phrases(old.phrases, own.phrases)
        is_call = bool(own.callee) and not self.fork.lstrip().startswith((b"def ", b"async def ", b"class "))
        stand_ins = find_stand_ins(old, new, own, theirs, ours, merged=self.merged)
        if not is_call:
            ours = {index: partner for index, partner in ours.items() if index not in stand_ins}
        elif stand_ins and not self.merged:
            raise Unsettled("the fork passes upstream's new argument in place of another")
        kept: list[int | Phrase] = list(range(len(own.phrases)))
        for index, partner in theirs.items():
            if old.phrases[index].key != new.phrases[partner].key:
                self._merge_phrase(
                    old.phrases[index],
                    new.phrases[partner],
                    self._fork_element(old, own, ours, index, new.phrases[partner]),
                )
        for edit in reversed(unpaired(theirs, len(old.phrases), len(new.phrases))):
            self._change_list(old, new, own, ours, edit, kept)
        if is_call and not self.merged:
            require_same_positions(old, new, own, theirs, ours, kept)
        if kept != list(range(len(own.phrases))):
            self.changed_a_list = True
            self._rewrite_list(own, new, kept)

    def _fork_element(self, old: Atom, own: Atom, ours: dict[int, int], index: int, edited: Phrase) -> Phrase:
        """The fork's version of an element, which may have moved if it has a name."""
        if index in ours:
            return own.phrases[ours[index]]
        name = element_name(old.phrases[index])
        for phrase in own.phrases:
            if (name and name == element_name(phrase)) or phrase.key == edited.key:
                return phrase
        raise Unsettled

    def _change_list(
        self, old: Atom, new: Atom, own: Atom, ours: dict[int, int], edit: Edit, kept: list[int | Phrase]
    ) -> None:
        """Removes and inserts elements in `kept`, which lists the fork's by number and upstream's as they are."""
        low = next((ours[index] for index in reversed(range(edit.start)) if index in ours), -1)
        high = next((ours[index] for index in range(edit.end, len(old.phrases)) if index in ours), len(own.phrases))
        paired = set(ours.values())
        fork_added = [own.phrases[index] for index in range(low + 1, high) if index not in paired]
        wanted = list(new.phrases[edit.new_start : edit.new_end])
        position = kept.index(low) + 1 if low in kept else 0
        for index in range(edit.start, edit.end):
            phrase = old.phrases[index]
            found = ours.get(index)
            if found is None:
                moved = (k for k, one in enumerate(own.phrases) if k not in paired and _same_element(one, phrase))
                found = next(moved, None)
            if found is None:
                found_keys, wanted_keys = ({one.key for one in side} for side in (fork_added, wanted))
                if not (found_keys >= wanted_keys if self.merged else found_keys == wanted_keys):
                    raise Unsettled
            elif own.phrases[found].key != phrase.key or found not in kept:
                raise Unsettled
            else:
                position = kept.index(found)
                del kept[position]
        unordered = own.bracket == b"{" if self.lexicon.indented else False
        unordered |= self.fork.lstrip().startswith(b"__all__")
        elsewhere = [one for k, one in enumerate(own.phrases) if k not in paired]
        for phrase in wanted[:]:
            if match := next((one for one in elsewhere if _same_element(one, phrase)), None):
                if match.key != phrase.key or not (match in fork_added or unordered or element_name(phrase)):
                    raise Unsettled
                wanted.remove(phrase)
                if match in fork_added:
                    fork_added.remove(match)
                    if (found := own.phrases.index(match)) not in kept:
                        raise Unsettled
                    position = max(position, kept.index(found) + 1)
        if wanted and fork_added and edit.start == edit.end:
            position += self._fork_elements_before(
                fork_added,
                wanted,
                unordered,
                edit.start - 1 in ours or not edit.start,
                edit.end in ours or edit.end == len(old.phrases),
            )
        kept[position:position] = wanted

    def _fork_elements_before(
        self, fork_added: list[Phrase], wanted: list[Phrase], unordered: bool, follows: bool, precedes: bool
    ) -> int:
        """How many of the fork's own elements go before upstream's, where both stand between the same two."""
        if follows != precedes:
            return len(fork_added) if precedes else 0
        ours, theirs = (all(map(element_name, phrases)) for phrases in (fork_added, wanted))
        if unordered or theirs:
            return len(fork_added)
        if ours and self.lexicon.indented:
            return 0
        raise Unsettled("upstream and the fork added to a list at the same place, and order matters there")

    def _rewrite_list(self, own: Atom, new: Atom, kept: list[int | Phrase]) -> None:
        phrases = own.phrases
        if not phrases:
            self._replace(own.start + 1, own.end - 1, new.start + 1, new.end - 1)
            return
        if not kept and own.bracket:
            self.splices.append(Splice(own.start + 1, own.end - 1, b""))
            return
        separator = self._separator(own)
        previous = -1
        texts: list[bytes] = []
        for item in [*kept, len(phrases)]:
            if isinstance(item, Phrase):
                texts.append(self._upstream_text(item.start, item.end, bool(own.bracket)))
                continue
            if texts or item > previous + 1:
                self._replace_between(phrases, previous, item, texts, separator)
            previous, texts = item, []

    def _replace_between(
        self, phrases: Sequence[Phrase], low: int, high: int, texts: list[bytes], separator: bytes
    ) -> None:
        """Put texts in place of whatever stands between two of the fork's elements."""
        if texts and high > low + 1:
            self.splices.append(Splice(phrases[low + 1].start, phrases[high - 1].end, separator.join(texts)))
        elif high < len(phrases):
            start = phrases[low + 1].start
            self.splices.append(Splice(start, phrases[high].start, b"".join(text + separator for text in texts)))
        elif low >= 0:
            start, end = phrases[low].end, phrases[-1].end
            # A comment after the last element stays with that element.
            noted = re.compile(rb",?([ \t]*(?:#|//)[^\n]*)\n").match(self.fork, end) if texts else None
            if noted and b"\n" in separator:
                text = b"," + noted[1] + separator[1:] + separator.join(texts) + (b"," if noted[0][:1] == b"," else b"")
                self.splices.append(Splice(start, noted.end() - 1, text))
            else:
                self.splices.append(Splice(start, end, b"".join(separator + text for text in texts)))
        else:
            raise Unsettled

    def _separator(self, group: Atom) -> bytes:
        """Returns what goes between two elements. A list with an element on each line stays so."""
        phrases = group.phrases
        starts = [self.fork[self.fork.rfind(b"\n", 0, one.start) + 1 : one.start] for one in phrases[-3:]]
        broken = group.bracket and not any(start.strip() for start in starts[len(phrases) in (2, 3) :])
        return b",\n" + starts[-1] if broken else b", "

    def _merge_phrase(self, old: Phrase, new: Phrase, own: Phrase) -> None:
        if new.key == own.key:
            return
        mark = len(self.splices)
        try:
            self._merge_atoms(old.atoms, new.atoms, own.atoms)
        except Unsettled:
            del self.splices[mark:]
            if not self._merge_wrapped(old, new, own):
                raise

    def _merge_wrapped(self, old: Phrase, new: Phrase, own: Phrase) -> bool:
        """Carries an edit between an expression's brackets, where the fork has that expression in another wrapper."""
        while pair := _only_edited_brackets(old, new):
            one, other = pair
            callee = old.atoms[old.atoms.index(one) - 1].key
            found = [
                atom for before, atom in _nested_atoms(own) if before == callee and atom.key in (one.key, other.key)
            ]
            if len(found) == 1:
                self._merge_atom(one, other, found[0])
                self.entered_a_wrapper = True
                return True
            inner = [pair for pair in zip(one.phrases, other.phrases, strict=False) if pair[0].key != pair[1].key]
            if found or len(one.phrases) != len(other.phrases) or len(inner) != 1:
                break
            old, new = inner[0]
        return False

    def _merge_atoms(self, old: Sequence[Atom], new: Sequence[Atom], own: Sequence[Atom]) -> None:
        theirs, ours = pair_atoms(old, new), pair_atoms(old, own)
        own_edits = unpaired(ours, len(old), len(own))
        if not self.merged:
            self._require_separate_operands(old, new, own, theirs, ours)
        for index, partner in theirs.items():
            if old[index].key != new[partner].key:
                if index not in ours:
                    raise Unsettled
                self._merge_atom(old[index], new[partner], own[ours[index]])
        for edit in unpaired(theirs, len(old), len(new)):
            wanted = new[edit.new_start : edit.new_end]
            near = [other for other in own_edits if self._edits_collide(old, edit, other)]
            is_there = [(one[:2], keys_of(own[one.new_start : one.new_end])) for one in near] == [
                (edit[:2], keys_of(wanted))
            ]
            if not is_there and (near or any(old[i].key != own[ours[i]].key for i in range(edit.start, edit.end))):
                raise Unsettled
            if any(_may_be_same_correction(old, edit, wanted, other, own) for other in own_edits if other not in near):
                raise Unsettled("upstream and the fork changed the same calculation")
            if not is_there:
                self._replace_atoms(new, own, ours, edit)

    def _require_separate_operands(
        self,
        old: Sequence[Atom],
        new: Sequence[Atom],
        own: Sequence[Atom],
        theirs: dict[int, int],
        ours: dict[int, int],
    ) -> None:
        """Raises `Unsettled` if both sides apply an operator to one operand, or each negates a term."""
        edits = unpaired(theirs, len(old), len(new))
        shared = [(edit[:2], keys_of(new[edit.new_start : edit.new_end])) for edit in edits]
        own_edits = [
            edit
            for edit in unpaired(ours, len(old), len(own))
            if (edit[:2], keys_of(own[edit.new_start : edit.new_end])) not in shared
        ]
        if any(self._edits_collide(old, edit, other) for edit in edits for other in own_edits):
            return  # That is a conflict of its own.
        if compete(new_operators(self.lexicon, new, theirs, edits), new_operators(self.lexicon, own, ours, own_edits)):
            raise WouldMisread("upstream and the fork apply different operators to the same expression")
        if _negates(old, new, edits) and _negates(old, own, own_edits):
            raise Unsettled("upstream and the fork negate different terms of one condition")

    def _edits_collide(self, old: Sequence[Atom], edit: Edit, other: Edit) -> bool:
        """Whether two edits overlap. Those that merely touch do too, unless a line of C ends between them."""
        if edit.start > other.end or other.start > edit.end:
            return False
        seam = edit.end if edit.end == other.start else edit.start if edit.start == other.end else 0
        if not 0 < seam < len(old) or edit[:2] == other[:2]:
            return True
        return self.lexicon.indented or b"\n" not in self.base[old[seam - 1].end : old[seam].start]

    def _replace_atoms(self, new: Sequence[Atom], own: Sequence[Atom], ours: dict[int, int], edit: Edit) -> None:
        """Carries one edit of tokens. An insertion or a removal takes the space on one side with it."""
        if edit.start < edit.end:
            first, last = ours[edit.start], ours[edit.end - 1] + 1
        else:
            first = last = ours[edit.start - 1] + 1 if edit.start - 1 in ours else ours.get(edit.start, 0)
        start, end = edit.new_start, edit.new_end
        is_inside = first and start and start < end < len(new) - 1 and last < len(own) - 1
        if is_inside and new[start].key == b":" and new[end].key == own[last].key == b"=":
            # An annotation changes the spacing of the default too.
            self._replace(own[first - 1].end, own[last + 1].start, new[start - 1].end, new[end + 1].start)
            return
        if (
            first
            and start
            and last < len(own)
            and end < len(new)
            and (first == last or start == end or self._lacks_space_before(own, first, last))
        ):
            self._replace(own[first - 1].end, own[last].start, new[start - 1].end, new[end].start)
        elif first < last and start < end and not self._lacks_space_before(own, first, last):
            self._replace(own[first].start, own[last - 1].end, new[start].start, new[end - 1].end)
        elif first and start:
            self._replace(own[first - 1].end, own[last - 1].end, new[start - 1].end, new[end - 1].end)
        elif last < len(own) and end < len(new):
            self._replace(own[first].start, own[last].start, new[start].start, new[end].start)
        else:
            raise Unsettled

    @staticmethod
    def _lacks_space_before(atoms: Sequence[Atom], first: int, last: int) -> bool:
        """Whether some atoms have no space before them, so that their replacement has to bring its own."""
        return bool(first) and first < last and atoms[first - 1].end == atoms[first].start

    def _replace(self, start: int, end: int, new_start: int, new_end: int) -> None:
        before = self.lexicon.masks(self.fork[:start])[1]
        bracketed = sum(map(before.count, b"([{")) > sum(map(before.count, b")]}"))
        self.splices.append(Splice(start, end, self._upstream_text(new_start, new_end, bracketed)))

    def _upstream_text(self, start: int, end: int, bracketed: bool) -> bytes:
        """Upstream's text, on one line where Python allows no line break."""
        text = self.upstream[start:end]
        if bracketed or not self.lexicon.indented or b"\n" not in text:
            return text
        code, shape = self.lexicon.masks(text)
        breaks = [found for found in re.finditer(rb"\s*(?<!\\)\n\s*", shape) if _depth(shape[: found.start()]) <= 0]
        return spliced(code, [Splice(*found.span(), b" ") for found in breaks]) if breaks else text


def _only_edited_brackets(old: Phrase, new: Phrase) -> tuple[Atom, Atom] | None:
    """The one pair of brackets in which two phrases differ, on each side."""
    edited = [(one, other) for one, other in zip(old.atoms, new.atoms, strict=False) if one.key != other.key]
    is_one_group = len(old.atoms) == len(new.atoms) and len(edited) == 1 and edited[0][0].bracket
    return edited[0] if is_one_group else None


def _negates(old: Sequence[Atom], new: Sequence[Atom], edits: list[Edit]) -> bool:
    """Whether one of the edits does nothing but add or remove a negation."""
    changes = (keys_of([*old[edit.start : edit.end], *new[edit.new_start : edit.new_end]]) for edit in edits)
    return any(map(_NEGATIONS.issuperset, changes))


def _depth(shape: bytes) -> int:
    return sum(map(shape.count, b"([{")) - sum(map(shape.count, b")]}"))


def _is_long_string(text: bytes) -> bool:
    return b"\n" in text and text.endswith((b'"', b"'"))


def _same_element(one: Phrase, other: Phrase) -> bool:
    return one.key == other.key or bool(element_name(one) and element_name(one) == element_name(other))


def _nested_atoms(phrase: Phrase) -> list[tuple[bytes, Atom]]:
    """Every atom at any depth, with the key of the one before it."""
    found = list(zip([b"", *keys_of(phrase.atoms)], phrase.atoms, strict=False))
    return found + [pair for atom in phrase.atoms for inner in atom.phrases for pair in _nested_atoms(inner)]


def _may_be_same_correction(
    old: Sequence[Atom], edit: Edit, wanted: Sequence[Atom], other: Edit, own: Sequence[Atom]
) -> bool:
    """Whether two edits may be one correction in different words, as `n <= k` and `n < k + 1` are."""
    apart = old[min(edit.end, other.end) : max(edit.start, other.start)]
    if _CLAUSE_ENDS.intersection(keys_of(apart)):
        return False
    return _changes_calculation(old[edit.start : edit.end], wanted) and _changes_calculation(
        old[other.start : other.end], own[other.new_start : other.new_end]
    )


def _changes_calculation(old: Sequence[Atom], new: Sequence[Atom]) -> bool:
    """Whether an edit changes or negates a comparison, or adds or removes a term."""
    before, after = (b" ".join(keys_of(atoms)).split() for atoms in (old, new))
    if [key for key in before if key in _COMPARISONS] != [key for key in after if key in _COMPARISONS]:
        return True
    return sum(key in _ARITHMETIC for key in before) != sum(key in _ARITHMETIC for key in after)

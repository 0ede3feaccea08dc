"""Pairs the elements of two versions of a list, and the tokens of two versions of an element."""

from __future__ import annotations

import re
from collections.abc import Sequence

from backport.merge.arguments import element_name
from backport.merge.pairing import ALIKE, Pairing, similarity
from backport.syntax.phrases import Atom, Phrase
from backport.syntax.sequences import Edit, between

_WORDS = re.compile(rb"\w+")


def pair_phrases(old: Sequence[Phrase], new: Sequence[Phrase]) -> dict[int, int]:
    def likeness(i: int, j: int) -> float:
        score = similarity(_WORDS.findall(old[i].key), _WORDS.findall(new[j].key))
        named = all(len(one.atoms) > 2 and one.atoms[1].key in (b"=", b":") for one in (old[i], new[j]))
        if old[i].atoms[0].key == new[j].atoms[0].key and (named or 1 in (len(old[i].atoms), len(new[j].atoms))):
            return ALIKE + (1 - ALIKE) * score
        return 0 if element_name(old[i]) and element_name(new[j]) else score

    pairs = _pairs(Pairing([one.key for one in old], [one.key for one in new], likeness), len(old))
    for edit in unpaired(pairs, len(old), len(new)):
        # Elements without names are known by their position.
        stretch = [*old[edit.start : edit.end], *new[edit.new_start : edit.new_end]]
        if edit.end - edit.start == edit.new_end - edit.new_start and (
            len(old) == 1 or not any(map(element_name, stretch))
        ):
            pairs.update(zip(range(edit.start, edit.end), range(edit.new_start, edit.new_end), strict=True))
    return pairs


def pair_atoms(old: Sequence[Atom], new: Sequence[Atom]) -> dict[int, int]:
    def likeness(i: int, j: int) -> float:
        left, right = old[i], new[j]
        if left.bracket != right.bracket or not (left.bracket or left.key[-1:] == right.key[-1:] == b'"'):
            return 0
        same_callee = bool(i and j) and old[i - 1].key == new[j - 1].key
        score = similarity(_WORDS.findall(left.key), _WORDS.findall(right.key))
        return ALIKE + (1 - ALIKE) * score if same_callee or not left.bracket or not (i or j) else score

    return _pairs(Pairing(keys_of(old), keys_of(new), likeness), len(old))


def find_stand_ins(
    old: Atom, new: Atom, own: Atom, theirs: dict[int, int], ours: dict[int, int], *, merged: bool
) -> set[int]:
    """The base's elements that are paired, by their place alone, with an element that the other side added.

    In a `merged` list that is also any stranger in the place of an element that this side removed.
    """
    added = {new.phrases[index].key for index in range(len(new.phrases)) if index not in theirs.values()}
    keys = {index: (old.phrases[index].key, own.phrases[partner].key) for index, partner in ours.items()}
    return {
        index
        for index, (key, own_key) in keys.items()
        if key != own_key
        and set(_WORDS.findall(key)).isdisjoint(_WORDS.findall(own_key))
        and (own_key in added if index in theirs else merged)
    }


def unpaired(pairs: dict[int, int], old_length: int, new_length: int) -> list[Edit]:
    return between([(i, j, 1) for i, j in sorted(pairs.items())], old_length, new_length)


def keys_of(atoms: Sequence[Atom]) -> list[bytes]:
    return [atom.key for atom in atoms]


def _pairs(pairing: Pairing, length: int) -> dict[int, int]:
    return {index: partner for index in range(length) if (partner := pairing.partner(index)) is not None}

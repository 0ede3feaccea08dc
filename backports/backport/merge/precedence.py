"""Whether two edits to one expression leave each other's operators with the operands that they were written for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from backport.syntax.phrases import Atom
from backport.syntax.sequences import Edit
from backport.syntax.tokens import Lexicon

# From the loosest to the tightest. Python and C differ in details that do not change which operands compete.
_LEVELS = (
    "lambda yield",
    "if else ?",
    "or ||",
    "and &&",
    "not",
    "< <= > >= == != in is",
    "|",
    "^",
    "&",
    "<< >>",
    "+ -",
    "* / // % @",
    "! ~ ++ -- sizeof",
    "**",
    "await co_await",
    ". -> ::",
)
_LEVEL = {key.encode(): level for level, keys in enumerate(_LEVELS, 1) for key in keys.split()}
_BOUNDARY, _UNARY, _POSTFIX, _OPERAND = 0, _LEVEL[b"!"], len(_LEVELS), len(_LEVELS) + 1
_BOUNDARIES = frozenset(b"= += -= *= /= |= &= := : ; for return assert while elif raise with as".split())
_ASSOCIATIVE = frozenset(b"and or && || | &".split())

Operator = tuple[bytes, frozenset[int]]
"""An operator that one side wrote, with the atoms of the base that it applies to."""


def new_operators(lexicon: Lexicon, atoms: Sequence[Atom], pairs: dict[int, int], edits: list[Edit]) -> list[Operator]:
    """Returns the operators in some edits of one side. `pairs` maps the base's atoms to that side's `atoms`."""
    levels = list(_levels(lexicon, atoms))
    found = []
    for edit in edits:
        for index in range(edit.new_start, edit.new_end):
            level, is_prefix = levels[index]
            if level in (_BOUNDARY, _OPERAND):
                continue
            start, end = index, index + 1
            while not is_prefix and start and levels[start - 1][0] >= level:
                start -= 1
            while level != _POSTFIX and end < len(atoms) and _continues(levels, index, end, atoms[index].key):
                end += 1
            kept = {old for old, new in pairs.items() if start <= new < end}
            found.append((atoms[index].key, frozenset(kept.union(range(edit.start, edit.end)))))
    return found


def compete(theirs: list[Operator], ours: list[Operator]) -> bool:
    """Whether both sides apply an operator to one operand, so that nothing says which applies first.

    One side's operator may apply to a part of the other's operand.
    """
    return any(
        left & right and not (left < right or right < left) and not (key == own_key and key in _ASSOCIATIVE)
        for key, left in theirs
        for own_key, right in ours
    )


def _continues(levels: list[tuple[int, bool]], operator: int, index: int, key: bytes) -> bool:
    """Whether an atom belongs to the operand on the right of an operator."""
    level, is_prefix = levels[index]
    if key == b"lambda" and level == _BOUNDARY:
        return True  # The colon after the parameters.
    return level > levels[operator][0] or is_prefix


def _levels(lexicon: Lexicon, atoms: Sequence[Atom]) -> Iterator[tuple[int, bool]]:
    """Yields for each atom how tightly it binds, and whether it stands before its only operand."""
    follows_operand = False
    for index, atom in enumerate(atoms):
        following = atoms[index + 1].key if index + 1 < len(atoms) else b""
        if atom.key == b":" and any(earlier.key == b"?" for earlier in atoms[:index]):
            level = _LEVEL[b"?"]
        elif atom.key in _BOUNDARIES or (atom.key in (b"if", b"else") and not follows_operand):
            level = _BOUNDARY
        elif atom.bracket and follows_operand:
            level = _POSTFIX
        elif atom.bracket == b"(" and not lexicon.indented and (lexicon.is_name(following) or following[:1] == b"("):
            level = _OPERAND if index and atoms[index - 1].key in (b"if", b"while", b"for") else _UNARY  # A cast.
        elif atom.key in (b"-", b"+", b"*", b"&") and not follows_operand:
            level = _UNARY
        else:
            level = _LEVEL.get(atom.key, _OPERAND)
        yield level, not follows_operand and level not in (_BOUNDARY, _POSTFIX, _OPERAND)
        follows_operand = level == _OPERAND or (level == _POSTFIX and bool(atom.bracket))

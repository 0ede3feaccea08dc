"""One statement as nested, comma-separated phrases, whose keys ignore all that a formatter may change."""

from __future__ import annotations

import functools
import re

from msgspec import Struct

from backport.syntax.tokens import OPENERS, Lexicon, Token

_DEEPEST = 40
_STRING = re.compile(rb"([A-Za-z]*)(\"\"\"|'''|\"|')(.*)\2", re.S)
_ESCAPE = re.compile(rb"\\(.)", re.S)
# Python's brackets do nothing between one of the first and one of the second.
_BEFORE_WHOLE = frozenset(b"= += -= *= /= |= &= : -> assert del elif else for if import in return while".split())
_AFTER_WHOLE = frozenset((b"=", b":", b"for"))
_BEFORE_BARE_TUPLE = frozenset((b"=", b"for", b"import", b"return", b"with"))
_NEED_BRACKETS = frozenset((b"for", b"yield", b":=", b"lambda"))


class Atom(Struct, frozen=True, gc=False):
    """A token, a run of strings, or a pair of brackets with the phrases between them.

    `callee` is what stands before the brackets of a call or a subscript.
    """

    key: bytes
    start: int
    end: int
    bracket: bytes = b""
    phrases: tuple[Phrase, ...] = ()
    callee: bytes = b""


class Phrase(Struct, frozen=True, gc=False):
    """What stands between two commas. Its span includes brackets that only group, and its atoms do not."""

    atoms: tuple[Atom, ...]
    key: bytes
    start: int
    end: int


@functools.lru_cache(maxsize=4096)
def read_phrases(lexicon: Lexicon, text: bytes) -> Atom:
    """The whole text as one atom without brackets. A bracket that lacks its mate is an ordinary token."""
    stack: list[list[Atom]] = [[]]
    for atom in _plain_atoms(lexicon, lexicon.tokens(text)):
        if atom.key in OPENERS and len(stack) < _DEEPEST:
            stack.append([atom])
        elif len(stack) > 1 and OPENERS[stack[-1][0].key] == atom.key:
            opener, *inside = stack.pop()
            stack[-1].append(_group(lexicon, opener.key, inside, opener.start, atom.end, _callee(lexicon, stack[-1])))
        else:
            stack[-1].append(atom)
    return _group(lexicon, b"", [atom for level in stack for atom in level], 0, len(text), b"")


def code_key(lexicon: Lexicon, text: bytes) -> bytes:
    """Equal for two statements that differ only in layout, quoting and comments."""
    return read_phrases(lexicon, text).key


def _callee(lexicon: Lexicon, before: list[Atom]) -> bytes:
    """What a bracket that follows these atoms calls or subscripts. Empty if the bracket does neither."""
    return before[-1].key if before and (before[-1].bracket or lexicon.is_name(before[-1].key)) else b""


def _plain_atoms(lexicon: Lexicon, tokens: list[Token]) -> list[Atom]:
    atoms: list[Atom] = []
    strings: list[tuple[Token, re.Match[bytes]]] = []
    for token in [*tokens, Token(b"", 0, 0)]:
        if token.text.endswith((b'"', b"'")) and (string := _STRING.fullmatch(token.text)):
            strings.append((token, string))
            continue
        if strings:
            atoms.append(
                Atom(_string_key(lexicon, [parts for _, parts in strings]), strings[0][0].start, strings[-1][0].end)
            )
            strings = []
        atoms.append(Atom(token.text.lower() if token.text[:1].isdigit() else token.text, token.start, token.end))
    return atoms[:-1]


def _string_key(lexicon: Lexicon, strings: list[re.Match[bytes]]) -> bytes:
    if not lexicon.indented:
        return strings[0][1] + strings[0][2] + b"".join(string[3] for string in strings) + strings[0][2]
    parts = []
    for string in strings:
        prefix, body = string[1].lower(), string[3]
        if b"r" in prefix:
            body = body.replace(b"\\", b"\\\\")
        body = _ESCAPE.sub(lambda escape: escape[1] if escape[1] in b"\"'" else escape[0], body)
        if b"f" in prefix:
            body = re.sub(rb"\{[^{}]*\}", lambda field: field[0].replace(b"'", b'"'), body)
        else:
            body = body.replace(b"{", b"{{").replace(b"}", b"}}")
        parts.append(body)
    return (b'b"' if b"b" in strings[0][1].lower() else b'"') + b"".join(parts) + b'"'


def _group(lexicon: Lexicon, bracket: bytes, atoms: list[Atom], start: int, end: int, callee: bytes) -> Atom:
    runs: list[list[Atom]] = [[]]
    for atom in _without_tuple_brackets(atoms) if lexicon.indented and not bracket else atoms:
        if atom.key == b",":
            runs.append([])
        else:
            runs[-1].append(atom)
    phrases = tuple(_phrase(lexicon, run) for run in runs if run)
    # A comma after a single phrase makes a tuple, except in a call, a list or a set.
    single = (
        len(runs) == 2 and not runs[1] and lexicon.indented and (bracket == b"[") == bool(callee) and bracket != b"{"
    )
    inside = b" , ".join(phrase.key for phrase in phrases) + (b" ," if single else b"")
    return Atom(bracket + inside + OPENERS.get(bracket, b""), start, end, bracket, phrases, callee)


def _without_tuple_brackets(atoms: list[Atom]) -> list[Atom]:
    """`return (a, b)` as `return a, b`, and likewise for assignments, loops, imports and `with`."""
    bare: list[Atom] = []
    for index, atom in enumerate(atoms):
        before = atoms[index - 1].key if index else b"="
        after = atoms[index + 1].key if index + 1 < len(atoms) else b"="
        listed = len(atom.phrases) > 1 or (atom.phrases and before in (b"import", b"with"))
        whole = before in _BEFORE_BARE_TUPLE and after in ((b"in",) if before == b"for" else (b"=", b":"))
        if atom.bracket == b"(" and listed and whole:
            for phrase in atom.phrases:
                bare += [*phrase.atoms, Atom(b",", phrase.end, phrase.end)]
            bare.pop()
        else:
            bare.append(atom)
    return bare


def _phrase(lexicon: Lexicon, atoms: list[Atom]) -> Phrase:
    bare: list[Atom] = []
    for index, atom in enumerate(atoms):
        if lexicon.indented and atom.bracket == b"(" and _only_groups(atoms, index):
            bare += atom.phrases[0].atoms
        else:
            bare.append(atom)
    return Phrase(tuple(bare), b" ".join(atom.key for atom in bare), atoms[0].start, atoms[-1].end)


def _only_groups(atoms: list[Atom], index: int) -> bool:
    group = atoms[index]
    if len(group.phrases) != 1 or group.key.endswith(b" ,)"):
        return False
    inside = {atom.key for atom in group.phrases[0].atoms}
    before = atoms[index - 1].key if index else b"="
    after = atoms[index + 1].key if index + 1 < len(atoms) else b"="
    if before in (b"in", b"if") and index > 1 and inside & {b"if", b"or", b"and", b"not"}:
        return False
    return before in _BEFORE_WHOLE and after in _AFTER_WHOLE and not inside & _NEED_BRACKETS

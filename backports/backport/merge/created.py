"""Whether the fork has a file that the fix creates, after adding to it or reformatting it."""

from __future__ import annotations

from backport.merge.counterparts import Counterparts
from backport.merge.duplicates import code_statements
from backport.merge.hidden import hide_dead_code
from backport.model.change import FileChange
from backport.syntax.imports import ImportedName, file_imports, is_import
from backport.syntax.lines import is_binary
from backport.syntax.phrases import Atom, Phrase, read_phrases
from backport.syntax.reach import alternatives, preprocessor_branches
from backport.syntax.source import Source, read_source
from backport.syntax.tokens import lexicon_of


def has_created_file(path: str, created: bytes, fork: bytes) -> bool:
    """Whether the fork has each statement of the file in the same block, or each line in order if it is no code."""
    lexicon = lexicon_of(path)
    if lexicon is None:
        remaining = iter(fork.splitlines())
        return not is_binary(created) and all(line in remaining for line in created.splitlines())
    new = read_source(lexicon, created)
    own = read_source(lexicon, hide_dead_code(FileChange(None, path, b"", created), read_source(lexicon, fork)))
    counterparts = Counterparts(new, own)
    wanted, there = _imports(new), _imports(own)
    statements = [index for index in code_statements(new, range(len(new))) if not is_import(new, index)]
    if not wanted <= there or not (statements or wanted):
        return False
    for scope in new.scopes:
        other = counterparts.scope(scope)
        if other is None or len(alternatives(own, other)) > len(alternatives(new, scope)):
            return False
    return all(_has_statement(counterparts, index) for index in statements)


def _imports(source: Source) -> set[tuple[ImportedName, bool, tuple[bytes, ...]]]:
    """Returns each import, with whether it is at the top level and the `#if`s around it."""
    return {
        (entry, source.statements[index].parent < 0, _conditions(source, index))
        for index, entries in file_imports(source).items()
        for entry in entries
    }


def _has_statement(counterparts: Counterparts, index: int) -> bool:
    new, fork = counterparts.old, counterparts.new
    own = counterparts.partner(index)
    if own is None or counterparts.partner(new.statements[index].parent) != fork.statements[own].parent:
        return False
    if _conditions(new, index) != _conditions(fork, own):
        return False
    return _has_only_grown(read_phrases(new.lexicon, new.text(index)), read_phrases(new.lexicon, fork.text(own)), False)


def _conditions(source: Source, index: int) -> tuple[bytes, ...]:
    return tuple(source.sketches[side] for _, side in preprocessor_branches(source)[index])


def _has_only_grown(new: Atom, own: Atom, is_collection: bool) -> bool:
    """Whether two atoms differ only in further entries of a list or a table, or in further keyword arguments."""
    if new.key == own.key:
        return True
    if new.bracket != own.bracket or not (new.phrases and own.phrases):
        return False
    wanted = list(new.phrases)
    for phrase in own.phrases:
        if wanted and _has_phrase(wanted[0], phrase):
            del wanted[0]
        elif not is_collection and not (new.bracket and any(atom.key == b"=" for atom in phrase.atoms)):
            return False
    return not wanted


def _has_phrase(new: Phrase, own: Phrase) -> bool:
    before = [b"=", *(atom.key for atom in new.atoms)]
    return len(new.atoms) == len(own.atoms) and all(
        _has_only_grown(one, other, key in (b"=", b":"))
        for key, one, other in zip(before, new.atoms, own.atoms, strict=False)
    )

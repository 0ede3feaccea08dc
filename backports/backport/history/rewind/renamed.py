"""What a name, a module or a header was called before upstream renamed it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from backport.history.causes import definition_pattern, is_named, last_word, symbol_causes, symbol_homes
from backport.history.edits import Commit, Edit
from backport.history.explain import Past
from backport.result import Problem
from backport.syntax.source import read_source
from backport.syntax.splices import Splice, spliced
from backport.syntax.tokens import Lexicon, lexicon_of

_OF_A_FILE = ("missing-module", "missing-header")
_OF_A_WORD = ("missing-attribute", "missing-name", "missing-identifier", "undefined-name")


def former_name(problem: Problem, path: str, past: Past) -> tuple[str, str, Commit] | None:
    """For a name that upstream's file at `path` uses and the fork lacks: it, its earlier name, and the commit."""
    revision = f"{past.commit}^" if past.commit else next(iter(past.ledger.commits), None)
    if not problem.symbol or revision is None or problem.kind not in (*_OF_A_FILE, *_OF_A_WORD):
        return None
    homes = symbol_homes(problem.symbol, path, revision, past.ledger)
    if problem.kind in _OF_A_FILE:
        found = {rename for home in homes for rename in _file_renames(problem.symbol, home, past)}
    else:
        word = last_word(problem.symbol)
        commits = symbol_causes(word, homes or [path], past.ledger, past.commit)[:1]
        edits = (edit for commit in commits for edit in past.ledger.whole(commit.id) if edit.path in (*homes, path))
        found = {(word, old, edit.commit) for edit in edits for old in _renamed_to(word, edit, past)}
    return found.pop() if len(found) == 1 else None


def with_former_name(lexicon: Lexicon, text: bytes, name: str, former: str) -> bytes:
    """Strings and comments stay as they are, but for the header in an `#include`."""
    source = read_source(lexicon, text)
    if "/" in name or (not lexicon.indented and "." in name):
        found = re.finditer(rb'#\s*include\s*[<"](%b)[>"]' % re.escape(name.encode()), source.code)
    else:
        found = re.finditer(rb"\b(%b)\b" % re.escape(name.encode()), source.shape)
    return spliced(text, [Splice(*one.span(1), former.encode()) for one in found])


def _file_renames(symbol: str, home: str, past: Past) -> Iterator[tuple[str, str, Commit]]:
    """Yields the earlier name of the module or header at `home`, if it stayed under the same root."""
    move = next((edit for edit in past.ledger.before(home, past.commit) if edit.old_path != edit.new_path), None)
    if move is None or move.old_path is None or not is_named(home, symbol):
        return
    is_module = not home.endswith(symbol)
    new, old = (
        re.sub(r"(/__init__)?\.py$", "", one).replace("/", ".") if is_module else one for one in (home, move.old_path)
    )
    root = new.removesuffix(symbol)
    if old.startswith(root):
        yield symbol, old.removeprefix(root), move.commit


def _renamed_to(word: str, edit: Edit, past: Past) -> Iterator[str]:
    """Yields the name that an edit changed into `word`, if it left the rest of that definition as it was."""
    lexicon = lexicon_of(edit.path)
    if lexicon is None:
        return
    defining = re.compile(definition_pattern(word).encode())
    for block in edit.blocks:
        for added in filter(defining.search, block.added):
            tokens = [token.text for token in lexicon.tokens(added)]
            for removed in block.removed:
                former = [token.text for token in lexicon.tokens(removed)]
                swaps = {pair for pair in zip(former, tokens, strict=False) if pair[0] != pair[1]}
                if len(former) != len(tokens) or len(swaps) != 1:
                    continue
                old, new = swaps.pop()
                if new == word.encode() and lexicon.is_name(old) and _is_same_code(lexicon, old, new, edit, past):
                    yield old.decode(errors="replace")


def _is_same_code(lexicon: Lexicon, old: bytes, new: bytes, edit: Edit, past: Past) -> bool:
    """Whether each statement with the old name, and the block that it opens, changed in that name alone."""
    before, after = past.ledger.versions(edit)
    word = re.compile(rb"\b%b\b" % re.escape(new))
    if word.search(read_source(lexicon, before).shape):
        return False
    blocks = []
    for text in (with_former_name(lexicon, before, old.decode(errors="replace"), new.decode()), after):
        source = read_source(lexicon, text)
        users = [index for index in range(len(source)) if word.search(source.shape[source.span(index)])]
        runs = (range(index, max(source.statements[index].closer, index + 1)) for index in users)
        blocks.append([source.key(index) for run in runs for index in run if not source.is_docstring(index)])
    return blocks[0] == blocks[1]

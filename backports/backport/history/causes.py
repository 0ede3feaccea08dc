"""Ranks the upstream commits behind a conflict or a missing symbol."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from backport.history.edits import Block, Commit, Edit, is_code, squeeze, telling
from backport.history.ledger import Ledger
from backport.model.outcome import Conflict
from backport.syntax.languages import family_of, suffixes_of

MOST_CAUSES = 5
_MOST_LINES = 200
_MOST_FILES = 6
# What a line that the fork lacks says about the commit that wrote it.
_CHANGED, _BORDERING, _NEARBY, _SURPLUS = 8.0, 4.0, 1.0, 1.0
# The fork has the line, though not in this place or not in this layout.
_ELSEWHERE = 0.1


def conflict_causes(
    conflict: Conflict, edits: Sequence[Edit], fork: bytes | None, ledger: Ledger, commit: str | None = None
) -> list[Commit]:
    """`edits` are the fix's own to the conflicted file, and `fork` is that file in the fork, if it is there."""
    path = (edits[0].old_path or edits[0].path) if edits else conflict.upstream_path or conflict.path
    blocks = [block for edit in edits for block in edit.blocks]
    near = [block for block in blocks if _overlaps(block, conflict.base_lines)] or blocks
    history = list(ledger.before(path, commit))
    code = squeeze(fork or b"")
    in_place = set(telling(conflict.fork.split(b"\n")))

    scores: Counter[Commit] = Counter()
    for line, weight in _suspects(conflict, near).items():
        if line not in in_place and (edit := next((edit for edit in history if edit.balance[line] > 0), None)):
            scores[edit.commit] += weight * (_ELSEWHERE if line in code else 1)  # type: ignore[assignment]
    for line in sorted(in_place - set(telling(conflict.base.split(b"\n"))))[:_MOST_LINES]:
        if edit := next((edit for edit in history if edit.balance[line] < 0), None):
            scores[edit.commit] += _SURPLUS  # type: ignore[assignment]
    ranked = [found for found, _ in scores.most_common()]
    if fork is None:
        ranked[1:1] = [edit.commit for edit in history if edit.old_path != edit.new_path]
    return list(dict.fromkeys(ranked))[:MOST_CAUSES]


def _overlaps(block: Block, span: tuple[int, int] | None) -> bool:
    return span is not None and block.start <= max(span) + 1 and block.end >= min(span)


def _suspects(conflict: Conflict, blocks: Sequence[Block]) -> dict[bytes, float]:
    weights: dict[bytes, float] = {}
    for weight, lines in (
        (_CHANGED, [line for block in blocks for line in block.removed]),
        (_BORDERING, [line for block in blocks for line in (*block.above[-1:], *block.below[:1])]),
        (_NEARBY, [line for block in blocks for line in (*block.above, *block.below)]),
        (_NEARBY, conflict.base.split(b"\n")),
    ):
        for line in telling(lines)[:_MOST_LINES]:
            weights.setdefault(line, weight)
    return weights


def symbol_causes(symbol: str, homes: Iterable[str], ledger: Ledger, commit: str | None = None) -> list[Commit]:
    """The commits that brought a name into these files. The one that defined it comes first."""
    word = last_word(symbol)
    anywhere = re.compile(rb"\b%b\b" % re.escape(word.encode()))
    defining = re.compile(definition_pattern(word).encode())
    homes = list(homes)
    ledger.load(homes)
    found: list[tuple[bool, int, Commit]] = []
    for path in homes:
        for edit in ledger.before(path, commit):
            if edit.old_path != edit.new_path and is_named(edit.path, symbol):
                found.append((False, -len(ledger.commits), edit.commit))
            elif anywhere.search(edit.text):
                added = [line for block in edit.blocks for line in block.added if is_code(line)]
                removed = [line for block in edit.blocks for line in block.removed if is_code(line)]
                if any(map(anywhere.search, added)):
                    is_new = any(map(defining.search, added)) and not any(map(defining.search, removed))
                    found.append((not is_new, -ledger.age[edit.commit.id], edit.commit))
    return list(dict.fromkeys(commit for *_, commit in sorted(found, key=lambda row: row[:2])))[:MOST_CAUSES]


def symbol_homes(symbol: str, path: str, revision: str, ledger: Ledger) -> list[str]:
    """The files in which upstream defines a name that `path` uses."""
    word = last_word(symbol)
    defining = re.compile(definition_pattern(word).encode())
    suffixes = suffixes_of(family_of(path) or "c")
    edits = ledger.holding(word.encode())
    if "/" in symbol or "." in symbol:
        listed = _paths(revision, ledger) if edits is None else sorted({edit.path for edit in edits})
        if named := [name for name in listed if is_named(name, symbol)]:
            return named[:_MOST_FILES]
    if edits is None:
        lines = _lines_with(word, suffixes, revision, ledger)
    else:
        sources = (edit for edit in edits if edit.path.endswith(suffixes))
        lines = [(edit.path, line) for edit in sources for line in edit.added_lines_with(word.encode())]
    homes = {home for home, line in lines if defining.search(line)}
    return sorted(homes, key=lambda home: (-len(os.path.commonpath([home, path])), home))[:_MOST_FILES]


def _paths(revision: str, ledger: Ledger) -> list[str]:
    return os.fsdecode(ledger.reader.run("ls-tree", "-r", "-z", "--full-tree", "--name-only", revision).out).split("\0")


def _lines_with(word: str, suffixes: Sequence[str], revision: str, ledger: Ledger) -> list[tuple[str, bytes]]:
    options = ("-z", "-w", "-F", "-I", "--full-name", "--no-line-number", "--no-column")
    out = ledger.reader.run("grep", *options, "-e", word, revision, "--", *(f":(top)*{end}" for end in suffixes)).out
    rows = (row.partition(b"\0") for row in out.split(b"\n"))
    return [(os.fsdecode(name).removeprefix(f"{revision}:"), text) for name, _, text in rows]


def last_word(symbol: str) -> str:
    return re.split(r"\.|::", symbol)[-1] or symbol


def is_named(path: str, symbol: str) -> bool:
    """Whether the symbol is this file's name as a module or a header."""
    module = symbol.replace(".", "/")
    return f"/{path}".endswith((f"/{symbol}", f"/{module}.py", f"/{module}/__init__.py"))


def definition_pattern(word: str) -> str:
    """Roughly, and for all languages at once: a definition, an assignment, a field, a parameter or a declaration."""
    name = re.escape(word)
    return (
        rf"\b(def|class|struct|enum|define|using|namespace)\s+{name}\b"
        rf"|(^\s*|\bself\.){name}\s*(:|=\s)"
        rf"|\bdef\s.*[(,]\s*{name}\b"
        rf"|^\s*(?!(return|import|from|if|for|not|and|or|assert|await|with|raise)\b)"
        rf"[\w:<>*&, ]*[\w>][\s*&]+{name}\s*[(;={{\[]"
    )

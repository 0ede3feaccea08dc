"""Lists the lines of code that a fix changes, and for each the traced lines that would show that it ran."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from backport.model.attempt import ChangedLine, LineKind
from backport.model.change import FileChange
from backport.model.tree import Tree
from backport.model.values import replace
from backport.prove.python import Function, content, parsed
from backport.syntax.lines import is_binary, split_lines
from backport.syntax.outline import definition_at
from backport.syntax.sequences import Edit, diff
from backport.syntax.tokens import lexicon_of

_NATIVE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".cu", ".cuh", ".hip", ".rs", ".pyx")
_WITH_HASH_COMMENTS = (".yaml", ".yml", ".toml", ".txt", ".cmake", ".sh", "Dockerfile")
_COMPILED_DECORATOR = re.compile(r"jit\b|\b(?:compile|script)\b")


def changed_lines(before: Tree, after: Tree, paths: Iterable[str]) -> tuple[ChangedLine, ...]:
    """Comments, docstrings and blank lines are no code."""
    numbers = itertools.count()
    found: list[ChangedLine] = []
    for path in paths:
        data = content(after, path)
        stretches = _stretches(_code_lines(path, content(before, path)), _code_lines(path, data))
        found += _entries(path, data, stretches, numbers)
    return tuple(found)


def lines_of_present_fix(tree: Tree, files: Iterable[FileChange]) -> tuple[ChangedLine, ...]:
    """The tree's lines that stand where these changes put theirs, in the same words or in the fork's own."""
    numbers = itertools.count()
    found: list[ChangedLine] = []
    for file in files:
        data = content(tree, file.path)
        old = file.old if file.old is not None else b"".join(line for hunk in file.hunks for line in hunk.old)
        new = file.new if file.new is not None else b"".join(line for hunk in file.hunks for line in hunk.new)
        theirs = _code_lines(file.path, new)
        places = _counterparts(theirs, _code_lines(file.path, data))
        stretches = (
            _Stretch(sorted({ours for line in stretch.lines for ours in places[line]}), stretch.is_deletion)
            for stretch in _stretches(_code_lines(file.path, old), theirs)
        )
        found += _entries(file.path, data, stretches, numbers)
    return tuple(found)


class _Stretch(NamedTuple):
    """The lines that one edit writes, or the neighbour of those that it deletes."""

    lines: list[int]
    is_deletion: bool


def _stretches(old: list[tuple[int, bytes]], new: list[tuple[int, bytes]]) -> Iterator[_Stretch]:
    for edit in diff([text for _, text in old], [text for _, text in new]) if new else ():
        lines = [number for number, _ in new[edit.new_start : edit.new_end]]
        yield _Stretch(lines or [_neighbour(edit, old, new)], is_deletion=not lines)


def _counterparts(theirs: list[tuple[int, bytes]], ours: list[tuple[int, bytes]]) -> dict[int, list[int]]:
    """For each of their lines, our equal line, or all the lines that we have in its place."""
    edits = diff([text.strip() for _, text in theirs], [text.strip() for _, text in ours])
    places: dict[int, list[int]] = {}
    start = shift = 0
    for edit in (*edits, Edit(len(theirs), len(theirs), len(ours), len(ours))):
        places |= {theirs[index][0]: [ours[index + shift][0]] for index in range(start, edit.start)}
        instead = [number for number, _ in ours[edit.new_start : edit.new_end]]
        places |= {number: instead for number, _ in theirs[edit.start : edit.end]}
        start, shift = edit.end, edit.new_end - edit.end
    return places


def _entries(path: str, data: bytes, stretches: Iterable[_Stretch], numbers: Iterator[int]) -> Iterator[ChangedLine]:
    statements = _Statements(data) if path.endswith(".py") else None
    kind: LineKind = "native" if path.endswith(_NATIVE) else "data"
    for stretch, number in zip(stretches, numbers, strict=False):
        for line in stretch.lines:
            entry = ChangedLine(path, line, number, kind, definition=definition_at(path, data, line))
            entry = statements.locate(entry) if statements else entry
            yield replace(entry, kind="deletion") if stretch.is_deletion and statements else entry


def _code_lines(path: str, data: bytes) -> list[tuple[int, bytes]]:
    if is_binary(data):
        return [(1, data)]
    lexicon = lexicon_of(path)
    lines = [line.rstrip() for line in split_lines(lexicon.masks(data)[0] if lexicon else data)]
    idle = set(_lines_without_effect(data)) if path.endswith(".py") else set()
    if path.endswith(_WITH_HASH_COMMENTS):
        idle = {number for number, line in enumerate(lines, 1) if line.lstrip().startswith(b"#")}
    return [(number, line) for number, line in enumerate(lines, 1) if line and number not in idle]


def _lines_without_effect(data: bytes) -> Iterator[int]:
    for node in ast.walk(parsed(data)):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str):
            yield from range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _neighbour(edit: Edit, old: list[tuple[int, bytes]], new: list[tuple[int, bytes]]) -> int:
    """The line that follows the deleted ones in their block, or else the one that led to them."""
    depth = _indentation(old[edit.start][1])
    if edit.new_start < len(new) and _indentation(new[edit.new_start][1]) >= depth:
        return new[edit.new_start][0]
    earlier = (number for number, text in reversed(new[: edit.new_start]) if _indentation(text) <= depth)
    return next(earlier, new[0][0])


def _indentation(line: bytes) -> int:
    return len(line) - len(line.lstrip())


class _Statements:
    """The statements of a Python file, by line. A compound statement has only the lines before its body."""

    def __init__(self, data: bytes) -> None:
        self._owners: dict[int, ast.stmt | ast.ExceptHandler] = {}
        self._computing: set[int] = set()
        self._compiled: set[int] = set()
        self._last_line = data.count(b"\n") + 1
        nodes = list(ast.walk(parsed(data)))
        fields = {member for node in nodes if isinstance(node, ast.ClassDef) for member in node.body}
        for node in nodes:
            # A declaration leaves no trace, so the statement after it speaks for it.
            is_bare = isinstance(node, ast.AnnAssign) and not node.value and node not in fields
            is_declaration = is_bare or isinstance(node, ast.Global | ast.Nonlocal)
            if isinstance(node, ast.stmt | ast.ExceptHandler) and not is_declaration:
                self._owners |= dict.fromkeys(_head(node), node)
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
                self._computing.add(node.func.end_lineno or node.lineno)
            if isinstance(node, Function) and any(
                _COMPILED_DECORATOR.search(ast.unparse(d)) for d in node.decorator_list
            ):
                self._compiled.update(range(_first_line(node), (node.end_lineno or 0) + 1))

    def locate(self, entry: ChangedLine) -> ChangedLine:
        """A line such as `else:` belongs to the statement after it."""
        following = (self._owners[line] for line in range(entry.line, self._last_line + 1) if line in self._owners)
        owner = next(following, None)
        if owner is None:
            return replace(entry, kind="python")
        if isinstance(owner, Function):
            # Importing the file runs the `def`, which says nothing of its parameters.
            shown_by = range(_first_line(owner.body[0]), (owner.end_lineno or 0) + 1)
        elif entry.line in self._computing:
            # One branch of a long expression may run and the other not.
            shown_by = range(entry.line, entry.line + 1)
        else:
            shown_by = _head(owner)
        is_import = isinstance(owner, ast.Import | ast.ImportFrom)
        kind: LineKind = "jit" if entry.line in self._compiled else "import" if is_import else "python"
        return replace(entry, kind=kind, shown_by=frozenset(shown_by))


def _head(node: ast.stmt | ast.ExceptHandler) -> range:
    """The lines of a statement, less those of the blocks inside it."""
    if isinstance(node, ast.Match):
        return range(node.lineno, (node.subject.end_lineno or 0) + 1)
    body = getattr(node, "body", None)
    last = max(node.lineno, _first_line(body[0]) - 1) if body else node.end_lineno or node.lineno
    return range(_first_line(node), last + 1)


def _first_line(node: ast.stmt | ast.ExceptHandler) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))

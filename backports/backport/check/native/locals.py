"""Finds uses of a function's variables and template parameters where they are not declared.

No single file shows that, since a name may come from a header or a macro. The four versions of the file do: a name
that is a local in the fork's or upstream's function, and that neither takes from outside, cannot come from there.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from backport.check.context import Touched
from backport.check.native.includes import Includes
from backport.check.native.scopes import Function, functions_of, places_of
from backport.check.native.text import declares, offsets_of
from backport.result import Problem
from backport.syntax.source import read_source
from backport.syntax.tokens import C_LEXICON


def undeclared_locals(file: Touched, includes: Includes) -> Iterator[Problem]:
    for function in functions_of(file.path, file.new or b""):
        if not _is_touched(function, file.new_lines):
            continue
        for word, line in function.outside_names.items():
            if why := _why_undeclared(word, function, file, includes):
                # Where macros confuse the parser, it may take the name of another function for this one.
                name = read_source(C_LEXICON, file.new or b"").definition_at(line - 1)
                yield Problem(
                    kind="missing-identifier" if line in file.written_lines else "still-used",
                    message=f"`{word}` {why}",
                    path=file.path,
                    line=line,
                    symbol=word,
                    definition=name,
                )


def _is_touched(function: Function, lines: Sequence[int]) -> bool:
    spans = [(node.start_point[0] + 1, node.end_point[0] + 1) for node in (function.node, *function.template_heads)]
    return any(first <= line <= last for first, last in spans for line in lines)


def _why_undeclared(word: str, function: Function, file: Touched, includes: Includes) -> str | None:
    def is_local_in(data: bytes | None) -> bool:
        return any(word in one.reach_of_locals for one in _namesakes(function, file.path, data))

    was_forks, is_elsewhere = is_local_in(file.old), word in function.reach_of_locals
    if not (was_forks or is_elsewhere or is_local_in(file.upstream_old) or is_local_in(file.upstream_new)):
        return None
    if any(_comes_from_outside(word, function, file.path, data) for data in (file.old, file.upstream_new)):
        return None
    if function.node.has_error and declares(function.node.text or b"", word):
        return None
    # A line of the fork's that meant a local is wrong even if the name now finds a member or a global.
    is_certain = was_forks and file.upstream_new is not None
    if not is_certain and _may_be_declared_outside(word, function, file.path, includes):
        return None
    if is_elsewhere:
        return "is used outside the scope in which this function declares it"
    if was_forks:
        return "is still used here, and the change takes its declaration away"
    return "is not declared in the fork's version of this function"


def _namesakes(function: Function, path: str, data: bytes | None) -> list[Function]:
    """The function in another version of the file, with its overloads."""
    return [other for other in functions_of(path, data) if other.name == function.name] if data else []


def _comes_from_outside(word: str, function: Function, path: str, data: bytes | None) -> bool:
    """Whether this version uses the name without declaring it: in the same function, or anywhere if it lacks that."""
    if namesakes := _namesakes(function, path, data):
        return any(word in other.outside_names for other in namesakes)
    functions = functions_of(path, data or b"")
    for offset in offsets_of(data or b"", word):
        holder = next((one for one in functions if offset in range(*one.node.byte_range)), None)
        if holder is None or word in holder.outside_names:
            return True
    return False


def _may_be_declared_outside(word: str, function: Function, path: str, includes: Includes) -> bool:
    visible = includes.visible_from(path)
    if visible is None:
        return True
    wanted = {"global", "directive", "member"} if function.may_be_method else {"global", "directive"}
    return any(wanted & places_of(other, data, word) for other, data in visible.items())

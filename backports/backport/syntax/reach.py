"""Which code of a file can run, as far as its syntax tells."""

from __future__ import annotations

import re

from backport.syntax.kept import kept_with_the_parse
from backport.syntax.source import Scope, Source

_NEVER_TRUE = re.compile(
    rb"\s*(?:(?:if|elif|while)[\s(]+(?:False|0|None|not True)[\s)]*(?:and\b(?!.*\bor\b).*)?:"
    rb"|(?:\}\s*else\s+)?(?:if|while)\s*(?:constexpr\s*)?\(\s*(?:false|0)\s*(?:&&[^|]*)?\)\s*\{)\s*",
    re.S,
)
_ALWAYS_TRUE = re.compile(rb"\s*if[\s(]+(?:True|true|1)[\s)]*[:{]\s*")
_NEXT_BRANCH = re.compile(rb"\s*(?:\}\s*)?(?:else|elif)\b")
_EXIT = re.compile(rb"\s*(?:return|raise|throw|break|continue|goto)\b")
_EXIT_WORDS = (b"return", b"raise", b"throw", b"break", b"continue", b"goto")
_ENTRY = re.compile(rb"\s*(?:#|case\b|\w+\s*:(?!:))")
_NEVER_COMPILED = re.compile(rb"#(?:el)?if(?:0|false)(?:&&[^|]*)?")
_SHARES_NAME = re.compile(rb"overload|register|dispatch|\.(?:[gs]etter|deleter)")

Branch = tuple[int, int]
"""One side of an `#if`: the statement that opens the `#if`, and the one that opens this side."""


@kept_with_the_parse
def dead_lines(source: Source) -> list[range]:
    """Returns the stretches of lines that never run, in order and without overlap."""
    found = [*_under_constant_conditions(source), *_after_exits(source)]
    found += _replaced_definitions(source) if source.lexicon.indented else _never_compiled(source)
    stretches: list[range] = []
    for statements in sorted(filter(None, found), key=lambda one: (one.start, -one.stop)):
        lines = range(source.statements[statements.start].first, source.statements[statements[-1]].last)
        if lines and (not stretches or lines.start >= stretches[-1].stop):
            stretches.append(lines)
    return stretches


def _under_constant_conditions(source: Source) -> list[range]:
    found = []
    for index, statement in enumerate(source.statements):
        if statement.closer < 0:
            continue
        heading = source.shape[source.span(index)]
        if _NEVER_TRUE.fullmatch(heading):
            is_alone = _next_branch(source, index) is None and not _NEXT_BRANCH.match(heading)
            found.append(range(index, statement.closer + 1) if is_alone else range(index + 1, statement.closer))
        elif _ALWAYS_TRUE.fullmatch(heading):
            branch = _next_branch(source, index)
            while branch is not None:
                found.append(range(branch + (not source.lexicon.indented), source.statements[branch].closer))
                branch = _next_branch(source, branch)
    return found


def _next_branch(source: Source, opener: int) -> int | None:
    """Returns the `else` or `elif` that follows a block. In C it is the statement that closes the block."""
    closer = source.statements[opener].closer
    index = closer + source.lexicon.indented
    if closer < 0 or index >= len(source) or not _NEXT_BRANCH.match(source.shape[source.span(index)]):
        return None
    return index


def _after_exits(source: Source) -> list[range]:
    """Returns what follows a `return` or the like in its block. In C, a label or a directive may lead back in."""
    found = []
    for index, sketch in enumerate(source.sketches):
        statement = source.statements[index]
        if not sketch.startswith(_EXIT_WORDS) or statement.closer >= 0 or statement.opener >= 0:
            continue
        end = source.statements[statement.parent].closer if statement.parent >= 0 else len(source)
        if end <= index + 1 or not _EXIT.match(source.shape[source.span(index)]):
            continue
        if not source.lexicon.indented:
            if statement.parent < 0 or not source.sketches[index - 1].partition(b"\0")[0].endswith((b";", b"{", b"}")):
                continue  # A macro on the line above may be a condition.
            end = next((one for one in range(index + 1, end) if _ENTRY.match(source.shape[source.span(one)])), end)
        found.append(range(index + 1, end))
    return found


@kept_with_the_parse
def preprocessor_branches(source: Source) -> list[tuple[Branch, ...]]:
    """Returns, for each statement, the sides of `#if`s that it stands in. A directive belongs to the side it opens."""
    found = []
    branches: tuple[Branch, ...] = ()
    for index, sketch in enumerate(source.sketches):
        if sketch.startswith(b"#if"):
            branches = (*branches, (index, index))
        elif sketch.startswith(b"#el") and branches:
            branches = (*branches[:-1], (branches[-1][0], index))
        elif sketch.startswith(b"#endif"):
            branches = branches[:-1]
        found.append(branches)
    return found


def _never_compiled(source: Source) -> list[range]:
    """Returns the statements under `#if 0`, or past the `#else` of `#if 1`, and the directives that they leave idle."""
    branches = preprocessor_branches(source)
    found = []
    for index, sketch in enumerate(source.sketches):
        if not sketch.startswith((b"#if", b"#el")) or not branches[index]:
            continue
        side = first, _ = branches[index][-1]
        if _NEVER_COMPILED.fullmatch(sketch) or (first != index and source.sketches[first] in (b"#if1", b"#iftrue")):
            end = next((one for one in range(index, len(source)) if side not in branches[one]), None)
            if end is not None:
                is_alone = first == index and source.sketches[end].startswith(b"#endif")
                found.append(range(index, end + 1) if is_alone else range(index + 1, end))
    return found


def _replaced_definitions(source: Source) -> list[range]:
    """Returns the Python definitions whose name is bound anew before anything has used it."""
    bindings: dict[bytes, list[int]] = {scope.short_name.encode(): [] for scope in source.scopes}
    for index, sketch in enumerate(source.sketches):
        name = sketch.rpartition(b"import")[2] if sketch.startswith(b"from") else sketch.partition(b"=")[0]
        if name in bindings and re.search(rb"^\s*\w+\s*=[^=]|\bimport\b", source.shape[source.span(index)]):
            bindings[name].append(index)
    for scope in source.scopes:
        bindings[scope.short_name.encode()].append(scope.head)
    return [
        range(scope.start, scope.end)
        for scope in source.scopes
        if any(_replaces(source, later, scope) for later in bindings[scope.short_name.encode()] if later >= scope.end)
    ]


def _replaces(source: Source, later: int, scope: Scope) -> bool:
    block = source.statements[scope.head].parent
    while block != source.statements[later].parent:
        if block < 0 or (scope.outer and block == scope.outer.head):
            return False
        block = source.statements[block].parent
    successor = source.scope_of(later, later + 1)
    is_definition = successor is not None and successor.head == later
    # A decorator may have stored the earlier definition, unless the later one takes its place there too.
    decorators = _decorators(source, scope)
    if decorators and not (successor and is_definition and decorators == _decorators(source, successor)):
        return False
    name = re.compile(rb"\b%b\b" % re.escape(scope.short_name.encode()))
    between = (index for index in range(scope.end, later + 1) if source.scope_of(index, index + 1) is scope.outer)
    mentions = sum(len(name.findall(source.shape[source.span(index)])) for index in between)
    return mentions == (not is_definition) and not _SHARES_NAME.search(decorators)


def _decorators(source: Source, scope: Scope) -> bytes:
    return b"".join(sketch.partition(b"\0")[0] for sketch in source.sketches[scope.start : scope.head])


def alternatives(source: Source, scope: Scope) -> list[Scope]:
    """Returns the definitions that a caller of this function may get, itself included.

    Overloads, a property's setter and a namesake in another namespace are other functions.
    """
    return [other for other in source.named[scope.name] if other is scope or _are_alternatives(source, scope, other)]


def _are_alternatives(source: Source, one: Scope, other: Scope) -> bool:
    if source.lexicon.indented:
        return not _SHARES_NAME.search(_decorators(source, one) + _decorators(source, other))
    if _enclosing_blocks(source, one.head) != _enclosing_blocks(source, other.head):
        return False
    left, right = (dict(preprocessor_branches(source)[scope.head]) for scope in (one, other))
    exclude_each_other = any(right.get(condition, side) != side for condition, side in left.items())
    parameters = {source.sketches[scope.head].partition(scope.short_name.encode())[2] for scope in (one, other)}
    return exclude_each_other or (left != right and len(parameters) == 1)


def _enclosing_blocks(source: Source, index: int) -> list[bytes]:
    blocks = []
    while (index := source.statements[index].parent) >= 0:
        blocks.append(source.sketches[index])
    return blocks

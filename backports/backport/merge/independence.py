"""Whether statements that upstream and the fork each added at one place can stand side by side, in either order."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from backport.syntax.source import Source

_PATH = re.compile(rb"(?<![\w.])[A-Za-z_]\w*(?:(?:\.|->|::)\w+)*")
_ASSIGNMENT = re.compile(rb"(?P<target>[^=(]*?)(?:[-+*/%&|^]|<<|>>|//|\*\*)?=(?!=)", re.S)
_DECLARATION = re.compile(rb"\s*(?:(?P<field>\w+)\s*:[^=]+|[\w:<>,\s*&]+?[\s*&](?P<variable>\w+)\s*(?:\[\w*\])?;\s*)")
_MACRO = re.compile(rb"\s*#\s*define\s+(\w+)")
_CONDITION = re.compile(rb"\s*(?:\}\s*)?(?:if|elif|else)\b[^;]*[:{]\s*")
_FURTHER_BRANCH = re.compile(rb"\s*(?:elif|\}\s*else\s+if)\b(?:\s*\([\w\s*&]+=(?!=))?(.*)", re.S)
_TEST_OF_KIND = re.compile(rb"==|\b(?:isinstance|isa|dyn_cast|dynamic_cast)\b")
_NUMBERED = re.compile(rb"\s*(?:#\s*define\s+)?[A-Z][A-Z0-9_]*\s*=?\s*(\d\w*)\s*;?\s*")
_CALL = re.compile(rb"[\w\])>]\s*\(")
_METHOD_OWNER = re.compile(rb"(?<![\w.])(\w+(?:(?:\.|->)\w+)*)(?:\.|->)\w+\s*\(")
_LEAVES_OR_WAITS = re.compile(rb"\b(?:return|raise|throw|break|continue|goto|yield|await|assert|del|delete)\b")


@dataclass
class _Effects:
    """Names are dotted paths. `touched` are those set, and all those in a statement that calls something."""

    read: set[bytes] = field(default_factory=set)
    touched: set[bytes] = field(default_factory=set)
    numbers: set[bytes] = field(default_factory=set)
    has_default: bool = False
    lacks_default: bool = False


def are_independent(upstream: Source, new: range, fork: Source, own: range) -> bool:
    """Whether both sides only define, declare and assign, and neither can change what the other uses."""
    theirs, ours = _effects(upstream, new), _effects(fork, own)
    if theirs is None or ours is None:
        return False
    if theirs.numbers & ours.numbers or (theirs.lacks_default and ours.has_default):
        return False  # Two constants would share a number, or a data class would refuse the order of its fields.
    return not _overlap(theirs.touched, ours.read) and not _overlap(ours.touched, theirs.read)


def are_exclusive_branches(upstream: Source, new: range, fork: Source, own: range) -> bool:
    """Whether each side adds one `else if` that tests the same thing for another value or type."""
    conditions = []
    for source, indices in ((upstream, new), (fork, own)):
        closer = source.statements[indices.start].closer
        found = _FURTHER_BRANCH.match(source.code[source.span(indices.start)])
        if not found or closer + source.lexicon.indented != indices.stop or not _TEST_OF_KIND.search(found[1]):
            return False
        conditions.append([token.text for token in source.lexicon.tokens(found[1])])
    theirs, ours = conditions
    if len(theirs) != len(ours) or {b"or", b"||", b"not", b"!", b"and", b"&&"}.intersection(theirs):
        return False
    differing = [at for at, token in enumerate(theirs) if token != ours[at]]
    subject_ends = next((at for at, token in enumerate(theirs) if token in (b"==", b",", b"<")), len(theirs))
    return len(differing) == 1 and differing[0] > subject_ends


def _effects(source: Source, indices: range) -> _Effects | None:
    """None if a statement does anything else, or if the statements are not whole blocks."""
    statements = source.statements[indices.start : indices.stop]
    if any(0 <= one.opener < indices.start or one.closer >= indices.stop for one in statements):
        return None
    if source.sketches[indices.start].startswith((b"elif", b"else")):
        return None
    effects, index = _Effects(), indices.start
    while index < indices.stop:
        scope = source.starting.get(index)
        if scope and scope.end <= indices.stop:
            # A function's body runs later. Its decorators and defaults run now, and so does a class's body.
            for one in range(scope.start, scope.head + 1 if scope.is_function else scope.end):
                effects.read |= _paths(source, one)
            effects.touched.add(scope.short_name.encode())
        elif scope or not (source.is_closer(index) or source.is_docstring(index) or _add(effects, source, index)):
            return None
        index = scope.end if scope else index + 1
    return effects


def _add(effects: _Effects, source: Source, index: int) -> bool:
    """Adds one statement's effects. Returns False if it is no assignment, declaration or condition."""
    shape, paths = source.shape[source.span(index)], _paths(source, index)
    if _LEAVES_OR_WAITS.search(shape):
        return False
    if macro := _MACRO.match(shape):
        targets = {macro[1]}
    elif _CONDITION.fullmatch(shape):
        targets = set()
    elif assignment := _ASSIGNMENT.match(shape):
        target, has_annotation, _ = assignment["target"].partition(b": ")
        names = [name for name in _PATH.findall(target) if name not in source.lexicon.keywords]
        is_declaration = not source.lexicon.indented and b"[" not in target
        targets = set(names[-1:] if is_declaration else names)
        effects.has_default |= bool(has_annotation)
    elif declaration := _DECLARATION.fullmatch(shape):
        if bool(declaration["field"]) != source.lexicon.indented:
            return False
        targets = {declaration["field"] or declaration["variable"]}
        effects.lacks_default |= source.lexicon.indented
    else:
        return False
    if number := _NUMBERED.fullmatch(shape):
        effects.numbers.add(number[1])
    effects.read |= paths
    effects.touched |= targets
    if _CALL.search(re.sub(rb"\b(?:if|elif)\b", b"", shape)):
        # A call may change its arguments, and the object whose method it is.
        effects.touched |= paths | set(_METHOD_OWNER.findall(shape))
    return True


def _paths(source: Source, index: int) -> set[bytes]:
    found = _PATH.findall(source.shape[source.span(index)])
    return {path.replace(b"->", b".") for path in found} - source.lexicon.keywords


def _overlap(touched: set[bytes], read: set[bytes]) -> bool:
    """Whether a path is one of the others, or a part of one, as `self.cache` is of `self.cache.size`."""
    touched = {path.replace(b"->", b".") for path in touched}
    return any(
        (one + b".").startswith(other + b".") or (other + b".").startswith(one + b".")
        for one in touched
        for other in read
    )

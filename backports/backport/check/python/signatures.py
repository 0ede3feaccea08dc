"""What a function or a class takes, and whether a call fits that."""

from __future__ import annotations

import ast

from msgspec import Struct

from backport.check.python import libraries
from backport.check.python.fields import makes_constructor, parameters_of
from backport.check.python.scopes import Class, Function, statements
from backport.check.python.values import Bound, Inference, Value, has_custom_metaclass
from backport.model.values import replace


class Signature(Struct, frozen=True):
    """The arguments that a function or a class takes.

    `is_certain` is false behind a decorator that may take other arguments than the function does.
    """

    name: str
    positional: tuple[str, ...]
    keywords: frozenset[str]
    required: frozenset[str]
    more_positional: bool = False
    more_keywords: bool = False
    is_certain: bool = True

    def accepts_all_calls_of(self, other: Signature) -> bool:
        return (
            self.positional[: len(other.positional)] == other.positional
            and self.keywords >= other.keywords
            and self.required <= other.required
            and self.more_positional >= other.more_positional
            and self.more_keywords >= other.more_keywords
        )


class ArgumentError(Struct, frozen=True):
    """One way in which a call does not fit. `symbol` is the keyword or parameter at fault, or else the callee."""

    symbol: str
    message: str


def written_signature(function: Function, skip_first: bool = False) -> Signature:
    """The signature as the source spells it. `skip_first` leaves out `self` or `cls`."""
    arguments = function.node.args
    positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    required = set(positional[: len(positional) - len(arguments.defaults)])
    required |= {a.arg for a, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default}
    keywords = {argument.arg for argument in (*arguments.args, *arguments.kwonlyargs)}
    first = set(positional[:skip_first])
    return Signature(
        function.name,
        tuple(positional[skip_first:]),
        frozenset(keywords - first),
        frozenset(required - first),
        arguments.vararg is not None,
        arguments.kwarg is not None,
        libraries.TRANSPARENT_DECORATORS.issuperset(function.decorators),
    )


def signature_of(callee: Value | None, inference: Inference) -> Signature | None:
    if isinstance(callee, Bound):
        return written_signature(callee.method, skip_first=True)
    if isinstance(callee, Function):
        return written_signature(callee)
    return _constructor(callee, inference) if isinstance(callee, Class) else None


def launch_signature(kernel: Value | None) -> Signature | None:
    """The signature of a Triton launch, `kernel[grid](...)`. A tuner or a heuristic supplies some arguments itself."""
    if not isinstance(kernel, Function) or "jit" not in kernel.decorators:
        return None
    written = written_signature(kernel)
    required = written.required if kernel.decorators == ["jit"] else frozenset()
    return replace(written, keywords=written.keywords | libraries.LAUNCH_OPTIONS, required=required, is_certain=True)


def count_returned_values(callee: Value | None) -> int | None:
    """How many values a function returns, if each of its returns spells out a tuple of that length."""
    function = callee.method if isinstance(callee, Bound) else callee
    if not isinstance(function, Function) or isinstance(function.node, ast.AsyncFunctionDef):
        return None
    if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function.node)):
        return None
    counts = {tuple_length(node.value) for node in statements(function.body) if isinstance(node, ast.Return)}
    return counts.pop() if len(counts) == 1 else None


def tuple_length(node: ast.expr | None) -> int | None:
    if not isinstance(node, ast.Tuple | ast.List) or any(isinstance(item, ast.Starred) for item in node.elts):
        return None
    return len(node.elts)


def _constructor(owner: Class, inference: Inference) -> Signature | None:
    """What a call of the class takes: the first `__init__` in its lookup order, written out or made of fields."""
    lineage = inference.lineage(owner)
    if any("__new__" in other.bindings or has_custom_metaclass(other) for other in lineage.classes):
        return None
    decorators = [name for other in lineage.classes for name in other.decorators]
    is_certain = libraries.TRANSPARENT_DECORATORS.issuperset(decorators)
    for other in lineage.classes:
        if methods := other.bindings.get("__init__"):
            if len(methods) > 1 or not isinstance(methods[0], Function):
                return None
            found = written_signature(methods[0], skip_first=True)
            # A base from a library may come first in the lookup order.
            is_certain &= other is owner or len(owner.node.bases) == 1
            return replace(found, name=owner.name, is_certain=found.is_certain and is_certain)
        if makes_constructor(other, inference):
            if not lineage.foreign <= libraries.PLAIN_BASES | libraries.RECORD_BASES:
                return None
            fields = parameters_of(other, inference)
            return Signature(
                owner.name,
                positional=tuple(field.name for field in fields if not field.is_keyword_only),
                keywords=frozenset(field.name for field in fields),
                required=frozenset(field.name for field in fields if field.is_required),
                is_certain=is_certain and all(field.is_certain for field in fields),
            )
    is_plain = lineage.foreign <= libraries.PLAIN_BASES
    return Signature(owner.name, (), frozenset(), frozenset(), is_certain=is_certain) if is_plain else None


def argument_errors(call: ast.Call, signature: Signature) -> list[ArgumentError]:
    """Missing arguments are reported only if the call has no other error, and no `*` or `**`."""
    name = signature.name
    count = sum(not isinstance(argument, ast.Starred) for argument in call.args)
    given = [word.arg for word in call.keywords if word.arg]
    unknown = [] if signature.more_keywords else [word for word in given if word not in signature.keywords]
    found = [ArgumentError(word, f"`{name}` has no parameter `{word}`") for word in unknown]
    if count > len(signature.positional) and not signature.more_positional:
        found.append(
            ArgumentError(name, f"`{name}` takes {len(signature.positional)} positional arguments, not {count}")
        )
    filled = set(signature.positional[:count])
    twice = [word for word in given if word in filled and word in signature.keywords and not signature.more_positional]
    found += [ArgumentError(word, f"`{name}` gets `{word}` both by position and by keyword") for word in twice]
    if count == len(call.args) and len(given) == len(call.keywords) and not found:
        missing = sorted(signature.required - filled - set(given))
        found += [ArgumentError(word, f"`{name}` needs the argument `{word}`") for word in missing]
    return found

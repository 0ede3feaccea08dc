"""What one file shows by itself: whether it compiles, and its undefined and twice defined names."""

from __future__ import annotations

import ast
import copy
from collections import Counter
from collections.abc import Iterator, Sequence

from backport.check.context import Touched, lines_naming
from backport.check.python.scopes import DefinitionNode, FunctionNode, Module, bodies, line_span, statements, touches
from backport.check.python.source import compile_error
from backport.result import Problem

# Builtins that are newer than the oldest interpreter which runs this tool.
_NEWER_BUILTINS = {"BaseExceptionGroup", "ExceptionGroup", "PythonFinalizationError"}
_REDEFINING = {"overload", "setter", "getter", "deleter", "register", "dispatch", "expression", "comparator"}


def check_names(file: Touched, old: Module | None, new: Module) -> list[Problem]:
    if new.source.tree is None:
        return [] if old and old.source.error else [_syntax_problem(file.path, new.source.error)]
    if old and old.source.tree is None:
        return []
    # A name that is no longer bound may be missed in a function that the change left alone.
    unbound = old.bindings.keys() - new.bindings.keys() if old else set()
    unbound |= old.globals_set_elsewhere - new.globals_set_elsewhere if old else set()
    lines = sorted({*file.new_lines, *(lines_naming(new.data, unbound) if unbound else ())})
    error = compile_error(_without_other_functions(new, lines))
    if error and not (
        old and (earlier := compile_error(_without_other_functions(old, file.old_lines))) and earlier.msg == error.msg
    ):
        return [_syntax_problem(file.path, error)]

    problems = _name_problems(new, lines)
    if problems and old:
        words = {problem.symbol or "" for problem in problems}
        known = _name_problems(old, sorted({*file.old_lines, *lines_naming(old.data, words)}))
        problems = _not_among(problems, known, set(file.new_lines))
    return list({(problem.kind, problem.symbol): problem for problem in reversed(problems)}.values())[::-1]


def _syntax_problem(path: str, error: SyntaxError | None) -> Problem:
    message = f"the result does not compile: {error and error.msg}"
    return Problem(kind="syntax-error", message=message, path=path, line=error.lineno if error else None)


def _not_among(problems: Sequence[Problem], known: Sequence[Problem], written: set[int]) -> list[Problem]:
    """The problems that the file did not have before.

    A name that was undefined before may be supplied at run time. A duplicate counts whenever there is one more.
    """
    before, after = (Counter((problem.kind, problem.symbol) for problem in side) for side in (known, problems))
    ordered = sorted(problems, key=lambda problem: problem.line not in written)
    return [
        problem
        for problem in ordered
        if not before[key := (problem.kind, problem.symbol)]
        or (key[0] != "undefined-name" and after[key] > before[key])
    ]


def _name_problems(module: Module, lines: Sequence[int]) -> list[Problem]:
    from pyflakes import checker, messages

    tree = _without_other_functions(module, lines)
    provided = _NEWER_BUILTINS | module.source.type_parameters | module.globals_set_elsewhere
    try:
        found = checker.Checker(tree, module.path, builtins=provided, withDoctest=False).messages
    except RecursionError:
        found = []
    wording = {
        messages.UndefinedName: ("undefined-name", "`{}` is not defined"),
        messages.UndefinedLocal: ("undefined-name", "`{}` is used before it is assigned"),
        messages.UndefinedExport: ("undefined-name", "`__all__` names `{}`, which is not defined"),
        messages.MultiValueRepeatedKeyLiteral: ("duplicate-definition", "the key `{}` has two different values"),
    }
    flaws = [(*wording[type(item)], str(item.message_args[0]), item.lineno) for item in found if type(item) in wording]
    if "__getattr__" in module.bindings or b"globals()" in module.data:
        flaws = [flaw for flaw in flaws if not flaw[1].startswith("`__all__`")]
    flaws += [("duplicate-definition", "`{}` is defined twice", *place) for place in _duplicates(tree)]
    return [
        Problem(kind=kind, message=message.format(name), path=module.path, line=line, symbol=name)
        for kind, message, name, line in sorted(flaws, key=lambda flaw: flaw[3])
    ]


def _duplicates(tree: ast.Module) -> Iterator[tuple[str, int]]:
    """The names that are defined twice in one block. Definitions in two branches of an `if` are alternatives."""
    for owner in (tree, *statements(tree.body, into_definitions=True)):
        for body in bodies(owner):
            seen: dict[str, int] = {}
            for index, node in enumerate(body):
                name = _defined(node, isinstance(owner, ast.ClassDef))
                if name in seen and not (isinstance(owner, FunctionNode) and _uses(body[seen[name] : index], name)):
                    yield name, getattr(node, "lineno", 0)
                if name not in ("", "_"):
                    seen[name] = index


def _defined(node: ast.AST, in_class: bool) -> str:
    """The name that a statement defines. Empty if it defines none, or redefines one on purpose as a setter does."""
    if isinstance(node, DefinitionNode):
        words = {getattr(part, "attr", getattr(part, "id", "")) for d in node.decorator_list for part in ast.walk(d)}
        return "" if node.name in words or words & _REDEFINING else node.name
    is_field = in_class and isinstance(node, ast.AnnAssign)
    return getattr(getattr(node, "target", None), "id", "") if is_field else ""


def _uses(nodes: Sequence[ast.AST], name: str) -> bool:
    """Whether a local definition has served its purpose, by being used or registered, before the next replaces it."""
    used = any(getattr(part, "id", None) == name for node in nodes for part in ast.walk(node))
    return used or bool(getattr(nodes[0], "decorator_list", None))


def _without_other_functions(module: Module, lines: Sequence[int]) -> ast.Module:
    """The module without the bodies of functions that have none of these lines, which is most of the work."""

    def prune(node: ast.stmt) -> ast.stmt:
        if isinstance(node, ast.ClassDef):
            node = copy.copy(node)
            node.body = [prune(child) for child in node.body]
        elif isinstance(node, FunctionNode) and not touches(lines, *line_span(node)):
            node = copy.copy(node)
            node.args, node.returns = ast.arguments([], [], None, [], [], None, []), None
            node.body = [ast.copy_location(ast.Pass(), node)]
        return node

    return ast.Module([prune(node) for node in module.body], [])

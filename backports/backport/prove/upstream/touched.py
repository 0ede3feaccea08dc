"""Finds the tests that a fix adds or changes, also through a table, a fixture or a helper that they use."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from backport.prove.python import Function, bound_names, parsed

_FOR_EVERY_TEST = frozenset({"pytestmark", "setup_module", "setup_function", "setUpModule", "pytest_generate_tests"})


@dataclass
class Part:
    """What binds one name in a test file: its code in a form that ignores layout, and the names that it uses."""

    code: str = ""
    uses: set[str] = field(default_factory=set)
    is_test: bool = False
    is_class: bool = False
    is_automatic: bool = False


def parts_of(source: bytes) -> dict[str, Part]:
    """By name. A test method is `Class.method`, and `Class` is the rest of its class."""
    parts: dict[str, Part] = defaultdict(Part)
    for name, node in _named(parsed(source).body, None):
        part = parts[name]
        part.code += ast.dump(node)
        part.uses |= set(_used_names(node))
        part.is_test |= _is_test(node)
        part.is_automatic |= name in _FOR_EVERY_TEST or (isinstance(node, Function) and "autouse" in part.uses)
        if isinstance(node, ast.ClassDef):
            part.is_class, part.is_automatic = True, False
    return dict(parts)


def changed_parts(old: bytes, new: bytes) -> dict[str, Part]:
    before = parts_of(old)
    return {name: part for name, part in parts_of(new).items() if name not in before or before[name].code != part.code}


def touched_tests(source: bytes, changed: Collection[str]) -> list[str] | None:
    """The tests and test classes that are among the `changed` names or use one. None stands for the whole file."""
    parts = parts_of(source)
    reached = set(changed)
    while more := {name for name, part in parts.items() if name not in reached and part.uses & reached}:
        reached |= more
    if any(parts[name].is_automatic for name in reached.intersection(parts)):
        return None
    # A method that another file's mixin brings has no part here.
    return sorted(
        name for name in reached if (parts[name].is_test or parts[name].is_class if name in parts else "." in name)
    )


def _named(body: list[ast.stmt], owner: str | None) -> Iterator[tuple[str, ast.AST]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            rest = ast.ClassDef(**{**dict(ast.iter_fields(node)), "body": []})
            yield node.name, rest
            yield from _named(node.body, node.name)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        elif owner:
            yield (f"{owner}.{node.name}" if isinstance(node, Function) and _is_test(node) else owner), _as_member(node)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = ast.ImportFrom(getattr(node, "module", None), [alias], getattr(node, "level", 0))
                yield next(bound_names(alias)), single
        else:
            yield from ((name, node) for name in {*bound_names(node), *_filled_in(node)})


def _as_member(node: ast.stmt) -> ast.AST:
    """A fixture inside a class serves that class alone, so it is wrapped in order not to count as the module's."""
    return node if _is_test(node) else ast.Module([node], [])


def _filled_in(node: ast.stmt) -> Iterator[str]:
    """`ROWS` in `ROWS.append(row)` and in `ROWS[key] = row`."""
    if not isinstance(node, Function):
        for inner in ast.walk(node):
            target = inner.value.func if isinstance(inner, ast.Expr) and isinstance(inner.value, ast.Call) else None
            target = inner if isinstance(inner, ast.Subscript) and isinstance(inner.ctx, ast.Store) else target
            if isinstance(target, ast.Attribute | ast.Subscript) and isinstance(target.value, ast.Name):
                yield from [target.value.id] if target.value.id.isupper() else []


def _is_test(node: ast.AST) -> bool:
    """A fixture is none, even if it is named like one."""
    if not isinstance(node, Function) or not node.name.startswith("test"):
        return False
    return not any(ast.unparse(mark).partition("(")[0].endswith("fixture") for mark in node.decorator_list)


def _used_names(node: ast.AST) -> Iterator[str]:
    """With parameters and strings, by which a test asks for fixtures."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Name):
            yield inner.id
        elif isinstance(inner, ast.arg | ast.keyword) and inner.arg:
            yield inner.arg
        elif isinstance(inner, ast.Call) and getattr(inner.func, "attr", "") in ("usefixtures", "getfixturevalue"):
            yield from (str(given.value) for given in inner.args if isinstance(given, ast.Constant))

"""Finds the fork's code that relies on what a change removes or gives another signature."""

from __future__ import annotations

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from backport.check.context import Touched, content, lines_naming
from backport.check.python.fields import makes_constructor
from backport.check.python.judge import SUFFIXES, Judge
from backport.check.python.project import Location
from backport.check.python.scopes import Binding, Class, Function, ImportBinding, Module, meets, span
from backport.check.python.signatures import outputs_of, signature_of, written_signature
from backport.check.python.uses import BadUse
from backport.model.roles import is_test

_MOST_USERS = 60
# A word in more files than this is common, and counts only in those that also name its class.
_COMMON = 25
_BINDING_DECORATORS = ("staticmethod", "classmethod")


@dataclass(frozen=True)
class Loss:
    """`word` is what a user would spell out, and `home` the class or module that it comes from."""

    word: str
    home: str
    is_member: bool = False
    is_removed: bool = True


def broken_users(lost: Iterable[Loss], judge: Judge) -> Iterator[BadUse]:
    """Tests are not counted as users: they are often left out of a backport, and a failing one is seen at once."""
    words: dict[str, set[str]] = defaultdict(set)
    removed: set[str] = set()
    for loss in dict.fromkeys(lost):
        if loss.is_member and loss.is_removed:
            removed.add(loss.word)
        for path in _users(loss, judge):
            words[path].add(loss.word)
    for path, names in sorted(words.items()):
        judge.release()
        if module := judge.after.project.module(path):
            names.update(list(_aliases(module, names)))
            found = judge.new_findings(module, path, lines_naming(module.data, names), removed & names)
            yield from (finding for finding in found if finding.word in names or finding.kind == "missing-module")


def _aliases(module: Module, names: set[str]) -> Iterator[str]:
    """What the module calls these names, where it imports them with `as`."""
    for alias, bindings in module.bindings.items():
        if any(isinstance(binding, ImportBinding) and binding.name in names for binding in bindings):
            yield alias


def _users(loss: Loss, judge: Judge) -> list[str]:
    """A top-level name is imported from its module, or used through it. A member can be reached from anywhere."""
    after, word, home = judge.context.after, loss.word, loss.home
    paths = [path for path in after.search([home if word == "__init__" else word], SUFFIXES) if not is_test(path)]
    if word == "__init__":
        use = rf"class\s+\w+\s*\([^:]*\b{home}\b"
    elif loss.is_member:
        use = rf"\.{word}\b"
    elif not loss.is_removed:
        use = rf"{word}(\s*[(\[]|\s+as\s)"
    elif word == home:
        use = rf"(from|import)\s[\w., (\n]*\b{re.escape(word)}\b"
    else:
        source = rf"(\b{re.escape(home)}|from\s+\.+)"
        use = rf"{source}(\s+import\s+(\([^)]*|[^\n]*)\b|\.){word}\b|\b{re.escape(home)}\s+as\s"
    pattern = re.compile(use.encode())
    found = [(path, data) for path in paths if pattern.search(data := content(after, path) or b"")]
    is_common = loss.is_member and len(found) > _COMMON
    return [path for path, data in found if not is_common or home.encode() in data][:_MOST_USERS]


def losses(file: Touched, judge: Judge) -> Iterator[Loss]:
    if file.old is None or is_test(file.path):
        return
    home = posixpath.basename(file.old_path.removesuffix("/__init__.py")).partition(".")[0]
    if content(judge.context.after, file.old_path) is None:
        yield Loss(home, home)
    old, new = judge.before.project.module(file.old_path), judge.after.project.module(file.old_path)
    if old and (moved := judge.after.project.source_of(Location(file.old_path.removesuffix(".py")))):
        new = judge.after.project.module(moved)  # A module may have become a package of the same name.
    if old is None or new is None:
        return
    for word, bindings in old.bindings.items():
        if word in new.bindings:
            yield from _altered(bindings[-1], new.bindings[word][-1], home, file.old_lines, judge)
        elif word != "*" and not _is_plain_import(bindings[-1], old, judge):
            yield Loss(word, home)


def _is_plain_import(binding: Binding, module: Module, judge: Judge) -> bool:
    """Nobody imports a library's name through another module, unless that is a package or declares its exports."""
    exports = module.path.endswith("__init__.py") or "__all__" in module.bindings
    return (
        isinstance(binding, ImportBinding)
        and not exports
        and not isinstance(judge.before.imported(binding, module), Location)
    )


def _serves_callers_of(new: Function, old: Function) -> bool:
    takes_all = written_signature(new).accepts_all_calls_of(written_signature(old))
    is_bound_alike = all((name in new.decorators) == (name in old.decorators) for name in _BINDING_DECORATORS)
    return takes_all and is_bound_alike and outputs_of(new) in (None, outputs_of(old))


def _altered(old: Binding, new: Binding, home: str, lines: Sequence[int], judge: Judge) -> Iterator[Loss]:
    if isinstance(old, Function) and isinstance(new, Function):
        if meets(lines, *span(old.node)) and not _serves_callers_of(new, old):
            yield Loss(old.node.name, home, isinstance(old.parent, Class), is_removed=False)
            if old.node.name == "__init__":
                yield Loss(home, home, is_removed=False)
    elif isinstance(old, Class) and isinstance(new, Class) and meets(lines, *span(old.node)):
        name = old.node.name
        for word in sorted(old.bindings.keys() | old.attributes.keys()):
            if not new.member(word):
                yield Loss(word, name, is_member=True)
            elif word in old.bindings and word in new.bindings:
                yield from _altered(old.bindings[word][-1], new.bindings[word][-1], name, lines, judge)
        if _constructor_changed(old, new, judge):
            subclasses = itertools.islice(judge.descendants(new), _MOST_USERS)
            yield from (Loss(one.node.name, one.node.name, is_removed=False) for one in (new, *subclasses))


def _constructor_changed(old: Class, new: Class, judge: Judge) -> bool:
    """Whether a call of the class, or of a subclass that adds fields behind its own, may no longer fit."""
    before, after = signature_of(old, judge.before), signature_of(new, judge.after)
    if before is None or after is None:
        return False
    moves_later_fields = makes_constructor(new, judge.after) and after.positional != before.positional
    return moves_later_fields or not after.accepts_all_calls_of(before)

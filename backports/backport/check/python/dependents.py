"""Finds the fork's code that relies on what a change removes or gives another signature."""

from __future__ import annotations

import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from backport.check.context import Touched, content, lines_naming
from backport.check.python.fields import makes_constructor
from backport.check.python.project import Location
from backport.check.python.scopes import Binding, Class, Function, ImportBinding, Module, line_span, touches
from backport.check.python.signatures import count_returned_values, signature_of, written_signature
from backport.check.python.use_filter import SUFFIXES, UseFilter
from backport.check.python.uses import BadUse
from backport.model.roles import is_test

_MOST_USERS = 60
# A word in more files than this is common, and counts only in those that also name its class.
_COMMON = 25
_BINDING_DECORATORS = ("staticmethod", "classmethod")


class ChangedName(Struct, frozen=True):
    """A name that the change removes, or gives another signature.

    `word` is what the code that uses it spells out, and `home` is the class or module that it comes from.
    """

    word: str
    home: str
    is_member: bool = False
    is_removed: bool = True


def broken_users(changed_names: Iterable[ChangedName], use_filter: UseFilter) -> Iterator[BadUse]:
    """The uses of these names that no longer resolve.

    Tests do not count: they are often left out of a backport, and a failing one is seen at once.
    """
    words: dict[str, set[str]] = defaultdict(set)
    removed: set[str] = set()
    for changed in dict.fromkeys(changed_names):
        if changed.is_member and changed.is_removed:
            removed.add(changed.word)
        for path in _files_using(changed, use_filter):
            words[path].add(changed.word)
    for path, names in sorted(words.items()):
        use_filter.release()
        if module := use_filter.after.project.module(path):
            names.update(list(_aliases(module, names)))
            found = use_filter.new_bad_uses(module, path, lines_naming(module.data, names), removed & names)
            yield from (use for use in found if use.word in names or use.kind == "missing-module")


def _aliases(module: Module, names: set[str]) -> Iterator[str]:
    """What the module calls these names, where it imports them with `as`."""
    for alias, bindings in module.bindings.items():
        if any(isinstance(binding, ImportBinding) and binding.name in names for binding in bindings):
            yield alias


def _files_using(changed: ChangedName, use_filter: UseFilter) -> list[str]:
    """The files whose text may use the name.

    A top-level name is imported from its module, or used through it. A member can be reached from anywhere.
    """
    after, word, home = use_filter.context.after, changed.word, changed.home
    paths = [path for path in after.search([home if word == "__init__" else word], SUFFIXES) if not is_test(path)]
    if word == "__init__":
        use = rf"class\s+\w+\s*\([^:]*\b{home}\b"
    elif changed.is_member:
        use = rf"\.{word}\b"
    elif not changed.is_removed:
        use = rf"{word}(\s*[(\[]|\s+as\s)"
    elif word == home:
        use = rf"(from|import)\s[\w., (\n]*\b{re.escape(word)}\b"
    else:
        source = rf"(\b{re.escape(home)}|from\s+\.+)"
        use = rf"{source}(\s+import\s+(\([^)]*|[^\n]*)\b|\.){word}\b|\b{re.escape(home)}\s+as\s"
    pattern = re.compile(use.encode())
    found = [(path, data) for path in paths if pattern.search(data := content(after, path) or b"")]
    is_common = changed.is_member and len(found) > _COMMON
    return [path for path, data in found if not is_common or home.encode() in data][:_MOST_USERS]


def removed_or_altered(file: Touched, use_filter: UseFilter) -> Iterator[ChangedName]:
    """The names of a file that other code may rely on, and that the change removes or gives another signature."""
    if file.old is None or is_test(file.path):
        return
    home = posixpath.basename(file.old_path.removesuffix("/__init__.py")).partition(".")[0]
    if content(use_filter.context.after, file.old_path) is None:
        yield ChangedName(home, home)
    old, new = use_filter.before.project.module(file.old_path), use_filter.after.project.module(file.old_path)
    if old and (moved := use_filter.after.project.source_of(Location(file.old_path.removesuffix(".py")))):
        new = use_filter.after.project.module(moved)  # A module may have become a package of the same name.
    if old is None or new is None:
        return
    for word, bindings in old.bindings.items():
        if word in new.bindings:
            yield from _altered_names(bindings[-1], new.bindings[word][-1], home, file.old_lines, use_filter)
        elif word != "*" and not _is_plain_import(bindings[-1], old, use_filter):
            yield ChangedName(word, home)


def _is_plain_import(binding: Binding, module: Module, use_filter: UseFilter) -> bool:
    """Whether the binding only imports a library's name, which nobody would import through this module.

    A package's `__init__.py` and a module with `__all__` may well export such names.
    """
    exports = module.path.endswith("__init__.py") or "__all__" in module.bindings
    return (
        isinstance(binding, ImportBinding)
        and not exports
        and not isinstance(use_filter.before.imported(binding, module), Location)
    )


def _serves_callers_of(new: Function, old: Function) -> bool:
    takes_all = written_signature(new).accepts_all_calls_of(written_signature(old))
    is_bound_alike = all((name in new.decorators) == (name in old.decorators) for name in _BINDING_DECORATORS)
    return takes_all and is_bound_alike and count_returned_values(new) in (None, count_returned_values(old))


def _altered_names(
    old: Binding, new: Binding, home: str, lines: Sequence[int], use_filter: UseFilter
) -> Iterator[ChangedName]:
    if isinstance(old, Function) and isinstance(new, Function):
        if touches(lines, *line_span(old.node)) and not _serves_callers_of(new, old):
            yield ChangedName(old.node.name, home, isinstance(old.parent, Class), is_removed=False)
            if old.node.name == "__init__":
                yield ChangedName(home, home, is_removed=False)
    elif isinstance(old, Class) and isinstance(new, Class) and touches(lines, *line_span(old.node)):
        name = old.node.name
        for word in sorted(old.bindings.keys() | old.attributes.keys()):
            if not new.member(word):
                yield ChangedName(word, name, is_member=True)
            elif word in old.bindings and word in new.bindings:
                yield from _altered_names(old.bindings[word][-1], new.bindings[word][-1], name, lines, use_filter)
        if _constructor_changed(old, new, use_filter):
            subclasses = itertools.islice(use_filter.descendants(new), _MOST_USERS)
            yield from (ChangedName(one.node.name, one.node.name, is_removed=False) for one in (new, *subclasses))


def _constructor_changed(old: Class, new: Class, use_filter: UseFilter) -> bool:
    """Whether a call of the class, or of a subclass that adds fields behind its own, may no longer fit."""
    before, after = signature_of(old, use_filter.before), signature_of(new, use_filter.after)
    if before is None or after is None:
        return False
    moves_later_fields = makes_constructor(new, use_filter.after) and after.positional != before.positional
    return moves_later_fields or not after.accepts_all_calls_of(before)

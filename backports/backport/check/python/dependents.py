"""Finds the fork's code that relies on what a change removes or gives another signature."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backport.check.context import Touched, content, holders, lines_naming
from backport.check.python.judge import SUFFIXES, Judge
from backport.check.python.project import Location
from backport.check.python.scopes import Binding, Class, Function, Imported, Module, meets, span
from backport.check.python.signatures import fields, written_signature
from backport.check.python.uses import Finding
from backport.roles import is_test

_MOST_USERS = 60
# A word in more files than this is common, and counts only in those that also name its class or module.
_COMMON = 25


@dataclass(frozen=True)
class _Loss:
    """`word` is what a user would spell out, and `home` the class or module that it comes from."""

    word: str
    home: str
    is_member: bool = False
    is_removed: bool = True


def broken_users(files: Sequence[Touched], judge: Judge) -> Iterator[Finding]:
    """Tests are not counted as users: they are often left out of a backport, and a failing one is seen at once."""
    words: dict[str, set[str]] = defaultdict(set)
    removed: set[str] = set()
    for loss in dict.fromkeys(loss for file in files if file.old is not None for loss in _losses(file, judge)):
        if loss.is_member and loss.is_removed:
            removed.add(loss.word)
        for path in _users(loss, judge):
            words[path].add(loss.word)
    for path, names in sorted(words.items()):
        if module := judge.after.project.module(path):
            found = judge.new_findings(module, path, lines_naming(module.data, names), removed & names)
            yield from (finding for finding in found if finding.word in names or finding.kind == "missing-module")


def _users(loss: _Loss, judge: Judge) -> list[str]:
    after = judge.context.after
    # A constructor is called by its class's name, so those who spell out `__init__` name the class too.
    rare, other = (loss.home, loss.word) if loss.word == "__init__" else (loss.word, loss.home)
    found = [(path, data) for path, data in holders(after, rare, SUFFIXES) if not is_test(path)]
    is_anywhere = loss.word != "__init__" and (loss.is_member or not loss.is_removed) and len(found) <= _COMMON
    near = [path for path, data in found if is_anywhere or other.encode() in data or f"/{other}/" in f"/{path}"]
    return near[:_MOST_USERS]


def _losses(file: Touched, judge: Judge) -> Iterator[_Loss]:
    if is_test(file.path):
        return
    folder, name = posixpath.split(file.old_path.removesuffix("/__init__.py"))
    home = name.partition(".")[0]
    if content(judge.context.after, file.old_path) is None:
        yield _Loss(home, home)
        if not judge.after.project.exists(Location(posixpath.join(folder, home))):
            return
    old, new = judge.before.project.module(file.old_path), judge.after.project.module(file.path)
    if old is None or new is None:
        return
    for word, bindings in old.bindings.items():
        if word in new.bindings:
            yield from _altered(bindings[-1], new.bindings[word][-1], home, file.old_lines)
        elif word != "*" and not _is_plain_import(bindings[-1], old, judge):
            yield _Loss(word, home)


def _is_plain_import(binding: Binding, module: Module, judge: Judge) -> bool:
    """Nobody imports a library's name through another module, unless that is a package or declares its exports."""
    exports = module.path.endswith("__init__.py") or "__all__" in module.bindings
    return (
        isinstance(binding, Imported)
        and not exports
        and not isinstance(judge.before.imported(binding, module), Location)
    )


def _altered(old: Binding, new: Binding, home: str, lines: Sequence[int]) -> Iterator[_Loss]:
    if isinstance(old, Function) and isinstance(new, Function):
        if meets(lines, *span(old.node)) and not written_signature(new).accepts_all_calls_of(written_signature(old)):
            yield _Loss(old.node.name, home, isinstance(old.parent, Class), is_removed=False)
            if old.node.name == "__init__":
                yield _Loss(home, home, is_removed=False)
    elif isinstance(old, Class) and isinstance(new, Class) and meets(lines, *span(old.node)):
        name = old.node.name
        for word in sorted(old.bindings.keys() | old.attributes.keys()):
            if not new.member(word):
                yield _Loss(word, name, is_member=True)
            elif word in old.bindings and word in new.bindings:
                yield from _altered(old.bindings[word][-1], new.bindings[word][-1], name, lines)
        before, after = fields(old), fields(new)
        if before.keys() - after.keys() or any(needed and not before.get(word) for word, needed in after.items()):
            yield _Loss(name, name, is_removed=False)

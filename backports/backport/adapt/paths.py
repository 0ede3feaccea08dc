"""Upstream's paths as paths in the fork."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from backport.adapt.conditions import holds_for, is_for_files
from backport.formats.rules import ImportRule, PathRule
from backport.model.adapter import Adapter
from backport.model.change import FileChange
from backport.model.tree import Tree


def fork_path(path: str, adapter: Adapter, tree: Tree | None = None) -> str:
    """Where the fork keeps a file of upstream's, by the adapter's roots and path rules.

    If the tree is given and has the file in upstream's place, it stays there.
    """
    inner = package_path(path, adapter)
    if tree is None or not adapter.rules.paths or not tree.read(under_fork_root(inner, adapter)):
        for rule in sorted(adapter.rules.paths, key=lambda rule: -len(rule.upstream)):
            source = rule.upstream.rstrip("/")
            if f"{inner}/".startswith(f"{source}/") and is_for_files(rule, [inner]) and _has_moved(rule, adapter, tree):
                return under_fork_root(rule.fork.rstrip("/") + inner.removeprefix(source), adapter)
    return under_fork_root(inner, adapter)


def package_path(path: str, adapter: Adapter) -> str:
    """A path from the root of the packages, without upstream's or the fork's folder above them.

    A path outside the packages stays as it is.
    """
    for root in (adapter.upstream_root, adapter.root):
        inner = path.removeprefix(f"{root}/")
        if inner != path and inner.partition("/")[0] in adapter.packages:
            return inner
    return path


def under_fork_root(path: str, adapter: Adapter) -> str:
    """The reverse of `package_path`, in the fork."""
    return posixpath.normpath(adapter.locate(path)) if path.partition("/")[0] in adapter.packages else path


def _has_moved(rule: PathRule, adapter: Adapter, tree: Tree | None) -> bool:
    """Whether a path rule applies. It does not in a tree that has upstream's file or package too."""
    source = under_fork_root(rule.upstream.rstrip("/"), adapter)
    return holds_for(rule, adapter, tree) and not (tree and (tree.read(source) or tree.read(f"{source}/__init__.py")))


def moved_modules(adapter: Adapter, tree: Tree) -> list[ImportRule]:
    """The import rules that path rules imply."""
    rules = []
    for rule in sorted(adapter.rules.paths, key=lambda rule: -len(rule.upstream)):
        old, new = (path.rstrip("/").removesuffix(".py").split("/") for path in (rule.upstream, rule.fork))
        is_module = all(part.isidentifier() for part in old + new) and len(old) > 1 and not rule.files
        if is_module and _has_moved(rule, adapter, tree):
            rules.append(ImportRule(upstream=".".join(old), fork=".".join(new)))
    return rules


def missing_prefix(files: Sequence[FileChange], adapter: Adapter, tree: Tree) -> tuple[str, str]:
    """What to take off the front of a patch file's paths, and what to put there, where its labels left that open.

    Only when none of the files that it edits exists as named, and all do under exactly one other reading.
    """
    edited = [file.old_path for file in files if file.old_path and file.clues]
    if not edited or any(tree.read(fork_path(path, adapter, tree)) for path in edited):
        return "", ""
    readings = [(f"{label}/", "") for label in "ab" if all(file.path.startswith(f"{label}/") for file in files)]
    if not any(file.clues and file.clues.old_id for file in files):
        # `diff -ru vllm.orig vllm` compares the package itself, and its name is lost with the prefix.
        readings += [("", f"{package}/") for package in adapter.packages]
    fitting = [
        (drop, add)
        for drop, add in readings
        if all(tree.read(fork_path(add + path.removeprefix(drop), adapter, tree)) for path in edited)
    ]
    return fitting[0] if len(fitting) == 1 else ("", "")

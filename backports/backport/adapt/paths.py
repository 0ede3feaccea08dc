"""Upstream's paths as paths in the fork."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence

from backport.adapter import Adapter
from backport.change import FileChange
from backport.tree import Tree


def fork_path(path: str, adapter: Adapter) -> str:
    """By the adapter's roots and its unconditional path map."""
    return mapped_path(path, adapter, adapter.rules.paths)


def package_path(path: str, adapter: Adapter) -> str | None:
    """The path relative to the packages' root, if it lies in one of them under upstream's root or the fork's."""
    for root in (adapter.upstream_root, adapter.root, ""):
        inner = path.removeprefix(f"{root}/") if root not in ("", ".") else path
        if inner.partition("/")[0] in adapter.packages:
            return inner
    return None


def mapped_path(path: str, adapter: Adapter, moves: Mapping[str, str]) -> str:
    inner = package_path(path, adapter)
    moved = moved_path(inner or path, moves)
    return posixpath.normpath(adapter.locate(moved)) if moved.partition("/")[0] in adapter.packages else moved


def moved_path(path: str, moves: Mapping[str, str]) -> str:
    """The longest entry that names this file or a folder above it applies."""
    for source in sorted(moves, key=len, reverse=True):
        if f"{path}/".startswith(source.rstrip("/") + "/"):
            return moves[source].rstrip("/") + path[len(source.rstrip("/")) :]
    return path


def missing_prefix(files: Sequence[FileChange], adapter: Adapter, tree: Tree) -> tuple[str, str]:
    """What to take off the front of a patch file's paths, and what to put there, where its labels left that open.

    Only when none of the files that it edits exists as named, and all do under exactly one other reading.
    """
    edited = [file.old_path for file in files if file.old_path and file.clues]
    if not edited or any(tree.read(fork_path(path, adapter)) for path in edited):
        return "", ""
    readings = [(f"{label}/", "") for label in "ab" if all(file.path.startswith(f"{label}/") for file in files)]
    if not any(file.clues and file.clues.old_id for file in files):
        # `diff -ru vllm.orig vllm` compares the package itself, and its name is lost with the prefix.
        readings += [("", f"{package}/") for package in adapter.packages]
    fitting = [
        (drop, add)
        for drop, add in readings
        if all(tree.read(fork_path(add + path.removeprefix(drop), adapter)) for path in edited)
    ]
    return fitting[0] if len(fitting) == 1 else ("", "")

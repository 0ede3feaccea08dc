"""A checkout as its last commit has it. A proof or a document that names a commit must not rest on unsaved work."""

from __future__ import annotations

import os
from collections.abc import Collection

from backport.model.tree import STATE_FOLDER, File, Overlay, Tree
from backport.prove.shared import Shared
from backport.read.target import Target
from backport.read.trees import GitTree


def uncommitted_paths(target: Target) -> list[str]:
    """The files that are edited, staged, deleted or untracked. Ignored files, such as built modules, are not listed."""
    if target.git is None or target.onto or target.head is None:
        return []
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
    listing = os.fsdecode(target.git.run("status", *options, "--", ".", env={"GIT_OPTIONAL_LOCKS": "0"}))
    paths = (row[3:].removeprefix(target.prefix) for row in listing.split("\0") if row)
    return [path for path in paths if not path.endswith("/") and not path.startswith(f"{STATE_FOLDER}/")]


def as_committed(target: Target, tree: Tree, keep: Collection[str] = (), shared: Shared | None = None) -> Tree:
    """`tree`, which is the target's or lies over it, without the user's uncommitted work in any file but `keep`.

    With `shared`, git is asked once in a run, so an edit made during the run goes unseen. No proof may rest on that.
    """
    planned = tree.files if isinstance(tree, Overlay) else {}
    unsaved = shared.once("uncommitted", lambda: uncommitted_paths(target)) if shared else uncommitted_paths(target)
    paths = [path for path in unsaved if path not in keep and path not in planned]
    if not paths or target.git is None or target.head is None:
        return tree
    head = GitTree(target.git, target.head, target.prefix)
    committed: dict[str, File | None] = {path: head.read(path) for path in paths}
    return Overlay(tree, committed)

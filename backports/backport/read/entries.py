"""What a commit or the index holds at each path."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from backport.system.git import Git

SUBMODULE = 0o160000
FOLDER = 0o40000


class Entry(NamedTuple):
    mode: int
    blob: str


class Index(NamedTuple):
    """`skipped` paths are marked skip-worktree, as those outside a sparse checkout are; `assumed` assume-unchanged."""

    entries: dict[str, Entry]
    skipped: set[str]
    assumed: set[str]
    unmerged: set[str]


def tree_entries(git: Git, revision: str | None) -> dict[str, Entry]:
    """Everything in a commit or tree, submodules included. None is a branch that has no commit yet."""
    entries = {}
    listing = git.run("ls-tree", "-r", "-z", "--full-tree", revision) if revision else b""
    for row in os.fsdecode(listing).split("\0")[:-1]:
        head, _, path = row.partition("\t")
        mode, _, blob = head.split()
        entries[path] = Entry(int(mode, 8), blob)
    return entries


def folder_entries(data: bytes, id_bytes: int) -> dict[str, Entry]:
    """From a raw tree object. Early versions of git wrote group permissions, which it ignores since."""
    rows = re.findall(rb"(\d+) ([^\0]+)\0(.{%d})" % id_bytes, data, re.DOTALL)
    return {os.fsdecode(name): Entry(int(mode, 8) & ~0o020, blob.hex()) for mode, name, blob in rows}


def read_index(git: Git, env: Mapping[str, str] | None = None) -> Index:
    """The part of the index below git's folder, with paths relative to that."""
    return _parse_index(git.run("ls-files", "--stage", "-v", "-z", env=env))


@functools.lru_cache(maxsize=1)  # One write looks at the index several times, and mostly finds it unchanged.
def _parse_index(listing: bytes) -> Index:
    index = Index({}, set(), set(), set())
    for row in os.fsdecode(listing).split("\0")[:-1]:
        head, _, path = row.partition("\t")
        tag, mode, blob, stage = head.split()
        index.entries[path] = Entry(int(mode, 8), blob)
        if tag in "Ss":
            index.skipped.add(path)
        if tag.islower():
            index.assumed.add(path)
        if stage != "0":
            index.unmerged.add(path)
    return index

"""Carries a patch file through the pure stages, and compares the reader with git."""

import os
import subprocess
from collections import Counter

from backport.adapt.rewrite import adapt
from backport.merge.files import merge_change
from backport.model.adapter import NO_ADAPTER
from backport.model.tree import Overlay
from backport.patch.patchfile import read_patch
from backport.syntax.lines import split_lines
from support.git import encode, memory_tree


class Stopped(Exception):
    """A conflict, with its message."""


def carry_changes(changes, files, adapter=NO_ADAPTER):
    """The files afterwards, as bytes by path."""
    tree = memory_tree(files)
    for change in changes:
        adapted = adapt(change, adapter, tree)
        merged = merge_change(adapted.change, tree)
        if conflicts := adapted.conflicts + merged.conflicts:
            raise Stopped(conflicts[0].message)
        tree = Overlay(tree, merged.files)
    return {path: tree.read(path).data for path in tree.paths()}


def carry(patch, files, adapter=NO_ADAPTER):
    return carry_changes(read_patch(encode(patch), "fix.patch"), files, adapter)


def as_bytes(files):
    return {path: encode(content) for path, content in files.items()}


def git_output(folder, *arguments, stdin=None):
    return subprocess.run(["git", *arguments], cwd=folder, input=stdin, check=True, capture_output=True).stdout


def diff(repo, old, new, *options):
    """What `git diff` prints for these two trees."""
    repo.git("rm", "-rqf", "--ignore-unmatch", ".")
    repo.commit(old)
    repo.commit({**dict.fromkeys(old), **new})
    return git_output(repo, "diff", *options, "HEAD~", "HEAD")


def git_numstat(folder, patch):
    """Added and removed lines by path and sign. A binary file counts as none."""
    counts = Counter()
    for entry in git_output(folder, "apply", "--numstat", "-z", stdin=patch).split(b"\0")[:-1]:
        added, removed, path = entry.split(b"\t", 2)
        for sign, number in (("+", added), ("-", removed)):
            counts[os.fsdecode(path), sign] += 0 if number == b"-" else int(number)
    return dict(counts)


def our_numstat(changes, binary=()):
    counts = Counter()
    for file in (file for change in changes for file in change.files):
        for sign, image in (("+", file.new), ("-", file.old)):
            counts[file.path, sign] += sum(tag == sign for hunk in file.hunks for tag, _ in hunk.lines)
            counts[file.path, sign] += len(split_lines(image)) if image and file.path not in binary else 0
    return dict(counts)


def binary_paths(folder, patch):
    entries = git_output(folder, "apply", "--numstat", "-z", stdin=patch).split(b"\0")
    return {os.fsdecode(entry[4:]) for entry in entries if entry.startswith(b"-\t-\t")}

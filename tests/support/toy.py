"""A toy engine with one bug, and fixes for it that are built in memory."""

import textwrap

import pytest

from backport.formats.patchset import PatchSet
from backport.formats.regression import Regression
from backport.model.adapter import Adapter
from backport.model.fix import Fix
from backport.model.tree import File
from backport.read.trees import FolderTree
from support.git import write_files

BUGGY = "def mean(values):\n    return sum(values) / (len(values) + 1)\n"
FIXED = "def mean(values):\n    return sum(values) / len(values)\n"
ENGINE = {"toy/__init__.py": "", "toy/stats.py": BUGGY}
FIX = {"toy/stats.py": File(FIXED.encode())}
ADAPTER = Adapter("toy", "it is the toy", packages=("toy",))


def dedented(files):
    return {path: text and textwrap.dedent(text) for path, text in files.items()}


def folder_tree(folder, files):
    return FolderTree(write_files(folder, dedented(files)))


def make_fix(folder, contents=None, changes=(), **regression):
    write_files(folder, dedented(contents or {}))
    spec = PatchSet(
        format=1, name="mean", version=1, title="Mean", diffs=("change.patch",), regression=Regression(**regression)
    )
    return Fix("mean@1", "patch-set", spec, "0" * 64, tuple(changes), folder)


def outcomes(run):
    return {case.id.rpartition("::")[2]: case.outcome for case in run.cases}


def skip_without_gpu():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")

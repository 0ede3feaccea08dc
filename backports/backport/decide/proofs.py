"""Runs a fix's regression and grades what happened. The flows ask for a proof here and nowhere else."""

from __future__ import annotations

from backport.model.adapter import Adapter
from backport.model.fix import Fix
from backport.model.tree import Files, Tree
from backport.prove import proof
from backport.prove.options import ProveOptions
from backport.result import Proof


def prove_fix(fix: Fix, adapter: Adapter, before: Tree, files: Files, options: ProveOptions) -> Proof:
    """Runs the regression on `before`, where it should fail, and with `files` laid over that, where it should pass."""
    return proof.prove(fix, adapter, before, files, options)


def confirm_fix(fix: Fix, adapter: Adapter, tree: Tree, options: ProveOptions) -> Proof:
    """Runs the regression on a tree that has the fix already."""
    return proof.confirm(fix, adapter, tree, options)

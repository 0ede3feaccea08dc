"""Runs a fix's regression and grades what happened. The flows ask for a proof here and nowhere else."""

from __future__ import annotations

from backport.decide.grade import grade, unverified
from backport.model.adapter import Adapter
from backport.model.fix import Fix
from backport.model.tree import Files, Tree
from backport.prove.evidence import gather_evidence
from backport.prove.options import ProveOptions
from backport.result import Proof

_NO_TEST = "the fix has no regression test"


def prove_fix(fix: Fix, adapter: Adapter, before: Tree, files: Files, options: ProveOptions) -> Proof:
    """Runs the regression on `before`, where it should fail, and with `files` laid over that, where it should pass."""
    return grade(gather_evidence(fix, adapter, before, files, options)) if fix.spec.regression else unverified(_NO_TEST)


def confirm_fix(fix: Fix, adapter: Adapter, tree: Tree, options: ProveOptions) -> Proof:
    """Runs the regression on a tree that has the fix already."""
    return grade(gather_evidence(fix, adapter, tree, None, options)) if fix.spec.regression else unverified(_NO_TEST)

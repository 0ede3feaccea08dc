"""Runs a fix's regression and grades what happened. The flows ask for a proof here and nowhere else."""

from __future__ import annotations

from backport.decide.grade import grade, unverified, with_observations
from backport.model.adapter import Adapter
from backport.model.fix import Fix
from backport.model.tree import Files, Tree
from backport.model.values import replace
from backport.prove.evidence import gather_evidence
from backport.prove.options import ProveOptions
from backport.result import OwnTest, Proof

_NO_TEST = "the fix has no regression test"


def prove_fix(fix: Fix, adapter: Adapter, before: Tree, files: Files, options: ProveOptions) -> Proof:
    """Runs the regression on `before`, where it should fail, and with `files` laid over that, where it should pass."""
    return grade(gather_evidence(fix, adapter, before, files, options)) if fix.spec.regression else unverified(_NO_TEST)


def confirm_fix(fix: Fix, adapter: Adapter, tree: Tree, options: ProveOptions) -> Proof:
    """Runs the regression on a tree that has the fix already."""
    return grade(gather_evidence(fix, adapter, tree, None, options)) if fix.spec.regression else unverified(_NO_TEST)


def prove_by_own_test(
    test: OwnTest, fix: Fix, adapter: Adapter, tree: Tree, files: Files | None, options: ProveOptions
) -> Proof:
    """The same for a test of the user's. Without `files`, the tree has the fix already."""
    from backport.prove.own_tests import gather_own_evidence

    return replace(grade(gather_own_evidence(test, fix, adapter, tree, files, options)), own_test=test)


def observe_fix(proof: Proof, fix: Fix, adapter: Adapter, before: Tree, files: Files, options: ProveOptions) -> Proof:
    """Adds what can be seen of an unverified fix. Only in an environment built for the fork can that reject it."""
    from backport.prove.observations import observe

    found = observe(fix, adapter, before, files, options)
    return with_observations(proof, found.seen, found.broken if options.env else ())
